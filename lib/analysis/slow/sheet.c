#include "lib/analysis/slow/sheet.h"

#include <sys/param.h>

#include "lib/analysis/steps/quantile.h"
#include "lib/base/memory.h"

/* A column says nothing if more of some rank's time in it was not recorded, or was commtrace's doing. */
#define MOST_UNSEEN 0.1

static bool is_seen(const struct ct_sheet *sheet, size_t column)
{
    const struct ct_ledger *ledger = sheet->ledger;
    double limit = MOST_UNSEEN * (double)(ledger->column_bounds[column + 1] - ledger->column_bounds[column]);
    for (uint32_t process = 0; process < sheet->process_count; process++)
        if ((double)ledger->cells[process * sheet->column_count + column].ns[CT_ACCOUNT_UNSEEN] > limit)
            return false;
    return true;
}

static void fill_column(struct ct_sheet *sheet, size_t column, size_t source)
{
    const struct ct_ledger *ledger = sheet->ledger;
    double steps = MAX((double)ledger->column_steps[source], 1);
    sheet->steps[column] = MAX((double)ledger->column_steps[column], 1);
    sheet->lengths[column] = sheet->measured_lengths[column] =
        (double)(ledger->column_bounds[source + 1] - ledger->column_bounds[source]) / steps;
    for (uint32_t process = 0; process < sheet->process_count; process++)
        ct_sheet_work(sheet, process)[column] = (double)ct_ledger_spending(ledger, process, source).work_ns / steps;
}

/* A steady column that says nothing is made to look like the last one that does, or else the first. */
static void fill_columns(struct ct_sheet *sheet)
{
    size_t seen = sheet->steady.first;
    while (seen < sheet->steady.end && !is_seen(sheet, seen))
        seen++;
    for (size_t column = 0; column < sheet->column_count; column++) {
        bool is_steady = column >= sheet->steady.first && column < sheet->steady.end;
        seen = is_steady && is_seen(sheet, column) ? column : seen;
        fill_column(sheet, column, is_steady && seen < sheet->steady.end ? seen : column);
    }
    sheet->steady_ns = ct_sheet_sum(sheet, sheet->lengths, sheet->steady);
}

/* Group 0 has all ranks. It serves those that have no peers. */
static void find_peers(struct ct_sheet *sheet)
{
    const uint32_t *lowest = sheet->analysis->roles.groups;
    uint32_t *sizes = ct_memory_allocate(sheet->process_count, sizeof *sizes);
    for (uint32_t process = 0; process < sheet->process_count; process++)
        sizes[lowest[process]]++;
    arrput(sheet->peers, NULL);
    for (uint32_t process = 0; process < sheet->process_count; process++) {
        arrput(sheet->peers[0], process);
        if (sizes[lowest[process]] == 1 || sizes[lowest[process]] == sheet->process_count)
            continue;
        if (lowest[process] == process)
            arrput(sheet->peers, NULL);
        sheet->groups[process] =
            lowest[process] == process ? (uint32_t)arrlenu(sheet->peers) - 1 : sheet->groups[lowest[process]];
        arrput(sheet->peers[sheet->groups[process]], process);
    }
    free(sizes);
}

static void find_levels(struct ct_sheet *sheet)
{
    double *values = ct_memory_allocate(sheet->process_count, sizeof *values);
    for (size_t group = 0; group < arrlenu(sheet->peers); group++) {
        const uint32_t *peers = sheet->peers[group];
        arrput(sheet->levels, ct_memory_allocate(sheet->column_count, sizeof(double)));
        for (size_t column = 0; column < sheet->column_count; column++) {
            for (size_t i = 0; i < arrlenu(peers); i++)
                values[i] = ct_sheet_work(sheet, peers[i])[column];
            sheet->levels[group][column] = ct_quantile_in_place(values, arrlenu(peers), 0.5);
        }
    }
    free(values);
}

void ct_sheet_open(struct ct_analysis *analysis, struct ct_sheet *sheet)
{
    size_t processes = analysis->scope.info->process_count, columns = analysis->ledger.column_count;
    *sheet = (struct ct_sheet){analysis,
                               &analysis->ledger,
                               (uint32_t)processes,
                               columns,
                               .steady = {CT_FIRST_STEADY_COLUMN, columns - 1},
                               .steps = ct_memory_allocate(columns, sizeof(double)),
                               .lengths = ct_memory_allocate(columns, sizeof(double)),
                               .measured_lengths = ct_memory_allocate(columns, sizeof(double)),
                               .work = ct_memory_allocate(processes * columns, sizeof(double)),
                               .groups = ct_memory_allocate(processes, sizeof(uint32_t))};
    fill_columns(sheet);
    find_peers(sheet);
    find_levels(sheet);
}

void ct_sheet_close(struct ct_sheet *sheet)
{
    for (size_t group = 0; group < arrlenu(sheet->peers); group++) {
        arrfree(sheet->peers[group]);
        free(sheet->levels[group]);
    }
    arrfree(sheet->peers);
    arrfree(sheet->levels);
    free(sheet->steps);
    free(sheet->lengths);
    free(sheet->measured_lengths);
    free(sheet->work);
    free(sheet->groups);
}

double ct_sheet_sum(const struct ct_sheet *sheet, const double *values, struct ct_columns columns)
{
    double sum = 0;
    for (size_t column = columns.first; column < columns.end; column++)
        sum += values[column] * sheet->steps[column];
    return sum;
}

double ct_sheet_quantile(const double *values, struct ct_columns columns, double share)
{
    return ct_quantile(values + columns.first, ct_columns_count(columns), share);
}

double ct_sheet_steps(const struct ct_sheet *sheet, struct ct_columns columns)
{
    double steps = 0;
    for (size_t column = columns.first; column < columns.end; column++)
        steps += sheet->steps[column];
    return steps;
}

double ct_sheet_most_work(const struct ct_sheet *sheet, size_t column)
{
    double most = 0;
    for (uint32_t process = 0; process < sheet->process_count; process++)
        most = MAX(most, ct_sheet_work(sheet, process)[column]);
    return most;
}

double ct_sheet_waiting(const struct ct_sheet *sheet, size_t column)
{
    double sum = 0;
    for (uint32_t process = 0; process < sheet->process_count; process++)
        sum += (double)ct_sheet_waits(sheet, process)[column].waited_ns;
    return sum / sheet->process_count / sheet->steps[column];
}

double ct_sheet_transfer(const struct ct_sheet *sheet, size_t column)
{
    double work = 0;
    for (uint32_t process = 0; process < sheet->process_count; process++)
        work += (double)ct_ledger_spending(sheet->ledger, process, column).work_ns;
    work /= sheet->process_count * sheet->steps[column];
    return MAX(sheet->measured_lengths[column] - work - ct_sheet_waiting(sheet, column), 0);
}

double ct_sheet_calls(const struct ct_sheet *sheet, size_t column)
{
    double sum = 0;
    for (uint32_t process = 0; process < sheet->process_count; process++)
        sum += (double)sheet->ledger->cells[process * sheet->column_count + column].ns[CT_ACCOUNT_CALLS];
    return sum / sheet->process_count / sheet->steps[column];
}
