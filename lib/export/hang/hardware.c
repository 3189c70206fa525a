#include "lib/export/hang/hardware.h"

#include <inttypes.h>
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/table/units.h"

#define MAX_OTHERS 3
#define MAX_ERRORS 8

static void say_amounts(const struct ct_phrasing *phrasing, const struct ct_hang_transfer *transfer)
{
    FILE *out = phrasing->out;
    if (!transfer->is_measured) {
        fprintf(out, ": a message of %s has not arrived although both ranks are in MPI for it",
                ct_figure_bytes(transfer->sent_bytes).text);
        return;
    }
    fprintf(out, ", after %s had arrived; rank %d has a buffer ready, and rank %d ",
            ct_figure_bytes(transfer->received_bytes).text, transfer->to->rank, transfer->from->rank);
    if (transfer->holds_sender)
        fputs("waits for the network to take more", out);
    else
        fprintf(out, "has handed %s to the network", ct_figure_bytes(transfer->sent_bytes).text);
}

void ct_phrase_stopped(const struct ct_phrasing *phrasing, const struct ct_hang_finding *finding)
{
    FILE *out = phrasing->out;
    const struct ct_hang_transfer *first = finding->transfers;
    size_t count = arrlenu(finding->transfers);
    fprintf(out, "the link from rank %d (host %s) to rank %d (host %s) %s %s for %s in ", first->from->rank,
            first->from->host->name, first->to->rank, first->to->host->name, phrasing->hang->is_live ? "has" : "had",
            first->is_measured ? "stood still" : "stood still, or been very slow,",
            ct_figure_time(first->duration).text);
    ct_phrase_operation(phrasing, &first->operation);
    say_amounts(phrasing, first);
    for (size_t i = 1; i < count && i <= MAX_OTHERS; i++)
        fprintf(out, "%s from rank %d to rank %d", i == 1 ? "; nor does anything arrive" : ", or",
                finding->transfers[i].from->rank, finding->transfers[i].to->rank);
    if (count > 1 + MAX_OTHERS)
        fprintf(out, ", or in %zu more transfers", count - 1 - MAX_OTHERS);
    if (finding->waiting != NULL) {
        fputs("; behind them, ", out);
        ct_phrase_ranks(phrasing, finding->waiting);
        fputs(!phrasing->hang->is_live        ? " waited too"
              : arrlen(finding->waiting) == 1 ? " waits too"
                                              : " wait too",
              out);
    }
}

json_t *ct_hardware_json_transfers(const struct ct_hang_finding *finding)
{
    json_t *list = json_array();
    for (const struct ct_hang_transfer *each = finding->transfers;
         each != finding->transfers + arrlen(finding->transfers); each++)
        json_array_append_new(list, json_pack("{s:i, s:i, s:s, s:s, s:I, s:o?, s:f}", "from", each->from->rank, "to",
                                              each->to->rank, "function", each->operation.function->name,
                                              "communicator", each->operation.comm->name, "sent_bytes",
                                              (json_int_t)each->sent_bytes, "received_bytes",
                                              each->is_measured ? json_integer((json_int_t)each->received_bytes) : NULL,
                                              "seconds", (double)each->duration / 1e9));
    return list;
}

static void say_error(const struct ct_phrasing *phrasing, const struct ct_hang_error *error)
{
    const struct ct_health *health = &error->health;
    FILE *out = phrasing->out;
    if (health->instrument.kind != CT_INSTRUMENT_GPU) {
        fprintf(out, "Port %s of %s lost its link", health->instrument.name, error->host->name);
        return;
    }
    fprintf(out, "%s of %s (PCI %s%s", health->instrument.name, error->host->name, health->instrument.address,
            error->ranks != NULL ? "; " : "");
    if (error->ranks != NULL)
        ct_phrase_ranks(phrasing, error->ranks);
    if (health->xid == 0)
        fputs(") had an uncorrected ECC error", out);
    else
        fprintf(out, ") reported Xid %" PRIu64, health->xid);
    if (ct_xid_meaning(health->xid) != NULL)
        fprintf(out, " (%s)", ct_xid_meaning(health->xid));
    fprintf(out, " about %s into the run", ct_figure_time(health->error_time).text);
}

void ct_hardware_write_errors(const struct ct_phrasing *phrasing)
{
    for (size_t i = 0; i < arrlenu(phrasing->hang->errors) && i < MAX_ERRORS; i++) {
        say_error(phrasing, &phrasing->hang->errors[i]);
        fputs(".\n", phrasing->out);
    }
}

json_t *ct_hardware_json_errors(const struct ct_phrasing *phrasing)
{
    const struct ct_hang_error *errors = phrasing->hang->errors;
    json_t *list = json_array();
    for (const struct ct_hang_error *error = errors; error != errors + arrlen(errors); error++) {
        struct ct_phrase_text text;
        json_t *ranks = json_array();
        for (size_t i = 0; i < arrlenu(error->ranks); i++)
            json_array_append_new(ranks, json_integer(error->ranks[i]));
        ct_phrase_begin(phrasing, &text);
        say_error(&text.phrasing, error);
        json_array_append_new(list,
                              json_pack("{s:s, s:s, s:o, s:o?, s:s}", "host", error->host->name, "device",
                                        error->health.instrument.name, "ranks", ranks, "xid",
                                        error->health.xid != 0 ? json_integer((json_int_t)error->health.xid) : NULL,
                                        "message", ct_phrase_end(&text)));
        free(text.text);
    }
    return list;
}
