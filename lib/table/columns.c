/* Says which field of which struct each column shows. */
#include "lib/table/columns.h"

/* clang-format off */
#define COLUMN(row, key, heading, type, field, ...) \
    {key, heading, CT_COLUMN_##type, .offset = offsetof(struct row, field), __VA_ARGS__}
#define SUMMARY(...) COLUMN(ct_report_summary, __VA_ARGS__)
#define FINDING(...) COLUMN(ct_finding_row, __VA_ARGS__)
#define DOUBT(...) COLUMN(ct_doubt_row, __VA_ARGS__)
#define PART(...) COLUMN(ct_time_row, __VA_ARGS__)
#define PROFILE(...) COLUMN(ct_profile_row, __VA_ARGS__)
#define TREE(...) COLUMN(ct_tree_row, __VA_ARGS__)
#define COMM(...) COLUMN(ct_comm_row, __VA_ARGS__)
#define STEP(...) COLUMN(ct_step_row, __VA_ARGS__)
#define BANDWIDTH(...) COLUMN(ct_bandwidth_row, __VA_ARGS__)
#define RANK(...) COLUMN(ct_rank_row, __VA_ARGS__)
#define WAIT(...) COLUMN(ct_wait_row, __VA_ARGS__)
#define CELL(...) COLUMN(ct_matrix_cell, __VA_ARGS__)
#define LINK(...) COLUMN(ct_link_row, __VA_ARGS__)
#define SUSPICIOUS(...) COLUMN(ct_suspicious_row, __VA_ARGS__)

#define PROFILE_FIGURES \
    PROFILE("calls", "calls", COUNT, sums.calls, CT_USE_MEASURE), \
    PROFILE("seconds", "host time", TIME, sums.host_ns, CT_USE_HOST_COST), \
    PROFILE("median_seconds", "median", TIME, host_median_ns), \
    PROFILE("p99_seconds", "p99", TIME, host_p99_ns), \
    PROFILE("gpu_runs", "GPU runs", COUNT, sums.gpu_runs, CT_USE_MEASURE), \
    PROFILE("gpu_seconds", "GPU time", TIME, sums.gpu_ns, CT_USE_GPU_COST), \
    PROFILE("gpu_median_seconds", "GPU median", TIME, gpu_median_ns), \
    PROFILE("gpu_p99_seconds", "GPU p99", TIME, gpu_p99_ns), \
    PROFILE("wait_seconds", "waiting", TIME, sums.wait_ns, CT_USE_MEASURE), \
    PROFILE("transfer_seconds", "transfer", TIME, sums.transfer_ns, CT_USE_MEASURE), \
    PROFILE("operations", NULL, COUNT, sums.operations, CT_USE_MEASURE), \
    PROFILE("bytes", "bytes", BYTES, sums.bytes, CT_USE_MEASURE)

#define PROFILE_FLOPS \
    PROFILE("flops", NULL, COUNT, sums.flops), \
    PROFILE("flops_per_second", "speed", FLOP_RATE, flop_rate)

const struct ct_column ct_columns_summary[] = {
    SUMMARY("program", "program", TEXT, program),
    SUMMARY("command", "command", TEXT, command),
    SUMMARY("folder", "folder", TEXT, folder),
    SUMMARY("slurm_job", "Slurm job", TEXT, slurm_job),
    SUMMARY("ranks", "ranks", NUMBER, ranks),
    SUMMARY("traced_ranks", "traced ranks", NUMBER, traced_ranks),
    SUMMARY("selected_ranks", "selected ranks", NUMBER, selected_ranks),
    SUMMARY("hosts", "hosts", NUMBER, hosts),
    SUMMARY("seconds", "length of the trace", TIME, duration_ns),
    SUMMARY("from_seconds", "--from", TIME, from_ns),
    SUMMARY("to_seconds", "--to", TIME, to_ns),
    SUMMARY("rank_list", "--ranks", TEXT, rank_list),
    SUMMARY("range", "--range", TEXT, range),
    SUMMARY("step_range", "--steps", TEXT, step_range),
    SUMMARY("steps", "steps", COUNT, steps),
    SUMMARY("warm_up_steps", "of them warm-up", COUNT, warm_up_steps),
    SUMMARY("median_step_seconds", "median step", TIME, median_step_ns),
    SUMMARY("p10_step_seconds", "10% of steps are below", TIME, p10_step_ns),
    SUMMARY("p90_step_seconds", "90% of steps are below", TIME, p90_step_ns),
    SUMMARY("events", "events", COUNT, events),
    SUMMARY("calls", "calls", COUNT, total.own.calls),
    SUMMARY("failed_polls", "of those, polls that found nothing", COUNT, total.own.failed_polls),
    SUMMARY("rank_seconds", "time of all ranks", TIME, total.ns),
    SUMMARY("call_seconds", "in traced calls", TIME, total.own.call_ns),
    SUMMARY("communication_seconds", "in host communication", TIME, total.own.communication_ns),
    SUMMARY("wait_seconds", "waiting", TIME, total.wait_ns),
    SUMMARY("late_sender_seconds", "for late senders", TIME, total.wait_ns_by_kind[CT_EDGE_LATE_SENDER]),
    SUMMARY("late_receiver_seconds", "for late receivers", TIME, total.wait_ns_by_kind[CT_EDGE_LATE_RECEIVER]),
    SUMMARY("collective_wait_seconds", "at collectives", TIME, total.wait_ns_by_kind[CT_EDGE_COLLECTIVE]),
    SUMMARY("tracer_wait_seconds", "for ranks that commtrace stalled", TIME, tracer_caused_ns),
    SUMMARY("tracer_stall_seconds", "stalled by commtrace", TIME, total.own.stall_ns),
    SUMMARY("transfer_seconds", "transfer", TIME, transfer_ns),
    SUMMARY("unfinished_seconds", "in calls that never ended", TIME, unfinished_ns),
    SUMMARY("critical_path_seconds", "critical path", TIME, total.critical_ns),
    SUMMARY("gpu_compute_seconds", "GPU compute", TIME, total.own.gpu_compute_ns),
    SUMMARY("gpu_communication_seconds", "GPU communication", TIME, total.own.gpu_communication_ns),
    SUMMARY("gpu_unsampled_seconds", "GPU not sampled", TIME, total.own.gpu_blind_ns),
    SUMMARY("gpu_hidden_seconds", "hidden by compute", TIME, total.own.gpu_hidden_ns),
    SUMMARY("gpu_exposed_seconds", "not hidden", TIME, total.own.gpu_exposed_ns),
    SUMMARY("balanced_seconds", "length with work evened out", TIME, outlook.balanced_ns),
    SUMMARY("efficiencies_of", "efficiencies of", TEXT, outlook.efficiencies_of),
    SUMMARY("parallel_efficiency", "parallel efficiency", REAL, outlook.chief.parallel),
    SUMMARY("load_balance", "load balance", REAL, outlook.chief.load_balance),
    SUMMARY("serialisation_efficiency", "serialisation efficiency", REAL, outlook.chief.serialisation),
    SUMMARY("transfer_efficiency", "transfer efficiency", REAL, outlook.chief.transfer),
    SUMMARY("host_parallel_efficiency", NULL, REAL, outlook.host.parallel),
    SUMMARY("host_load_balance", NULL, REAL, outlook.host.load_balance),
    SUMMARY("host_serialisation_efficiency", NULL, REAL, outlook.host.serialisation),
    SUMMARY("host_transfer_efficiency", NULL, REAL, outlook.host.transfer),
    SUMMARY("replayed_share", "share of events replayed", REAL, outlook.replayed_share),
    SUMMARY("messages", "messages", COUNT, messages),
    SUMMARY("unpaired_sends", "unpaired sends", COUNT, unpaired_sends),
    SUMMARY("unpaired_receives", "unpaired receives", COUNT, unpaired_receives),
    SUMMARY("collectives", "collectives", COUNT, collectives),
    SUMMARY("incomplete_collectives", "incomplete collectives", COUNT, incomplete_collectives),
    SUMMARY("untimed_operations", "operations without GPU time", COUNT, untimed_operations),
    SUMMARY("dropped_calls", "calls kept only as sums", COUNT, dropped_calls),
    SUMMARY("lost_records", "lost records", COUNT, lost_records),
    SUMMARY("clock_error_seconds", "clock error", TIME, clock_error_ns),
    SUMMARY("percentile_precision", NULL, REAL, percentile_precision),
    SUMMARY("collective_block_ranks", NULL, NUMBER, collective_block_ranks),
    {0},
};

const struct ct_column ct_columns_findings[] = {
    FINDING("kind", "kind", TEXT, kind),
    FINDING("seconds", "cost", TIME, ns),
    FINDING("rank", "rank", NUMBER, rank),
    FINDING("function", NULL, TEXT, function),
    FINDING("site", NULL, TEXT, site),
    FINDING("range", NULL, TEXT, range),
    FINDING("message", "finding", TEXT, message),
    FINDING("advice", "what to change", TEXT, advice),
    FINDING("severity", NULL, TEXT, severity),
    FINDING("ranks", NULL, RANKS, ranks),
    FINDING("cause", NULL, TEXT, cause),
    FINDING("side", NULL, TEXT, side),
    FINDING("gain_seconds", "gain", TIME, gain_ns),
    FINDING("first_step", NULL, INDEX, first_step),
    FINDING("last_step", NULL, INDEX, last_step),
    FINDING("path", NULL, PATH, path),
    {0},
};

const struct ct_column ct_columns_doubts[] = {
    DOUBT("lost_records", "lost records", COUNT, lost_records),
    DOUBT("message", "doubt", TEXT, message),
    {0},
};

const struct ct_column ct_columns_time[] = {
    PART("side", "on", TEXT, side),
    PART("part", "part", TEXT, part),
    PART("seconds", "time", TIME, ns),
    PART("share", "share", REAL, share),
    {0},
};

const struct ct_column ct_columns_functions[] = {
    PROFILE("name", "function", TEXT, name, CT_USE_KEY),
    PROFILE("library", NULL, TEXT, library),
    PROFILE_FIGURES,
    PROFILE_FLOPS,
    {0},
};

const struct ct_column ct_columns_communicators[] = {
    PROFILE("name", "communicator", TEXT, name, CT_USE_KEY),
    PROFILE("library", "library", TEXT, library, CT_USE_KEY),
    PROFILE("ranks", "ranks", NUMBER, comm_size),
    PROFILE_FIGURES,
    COMM("role", "role", TEXT, role, CT_USE_LABEL),
    COMM("members", "members", RANKS, members),
    {0},
};

const struct ct_column ct_columns_sizes[] = {
    PROFILE("function", "function", TEXT, name),
    PROFILE("min_bytes", "from", BYTES, sums.min_bytes),
    PROFILE("max_bytes", "to", BYTES, sums.max_bytes),
    PROFILE_FIGURES,
    {0},
};

const struct ct_column ct_columns_ranges[] = {
    PROFILE("name", "range", TEXT, name),
    PROFILE("instances", "times", COUNT, sums.instances),
    PROFILE("range_seconds", "length", TIME, sums.range_ns),
    PROFILE_FIGURES,
    {0},
};

const struct ct_column ct_columns_sites[] = {
    PROFILE("site", "call site", TEXT, site, CT_USE_LABEL),
    PROFILE("function", "function", TEXT, name, CT_USE_KEY),
    PROFILE_FIGURES,
    PROFILE_FLOPS,
    PROFILE("work_before_seconds", "work before", TIME, sums.work_ns, CT_USE_HOST_COST),
    PROFILE("path", "path", PATH, key.site.site, CT_USE_KEY),
    {0},
};

const struct ct_column ct_columns_paths[] = {
    TREE("label", "call path", TEXT, label),
    TREE("depth", NULL, NUMBER, depth),
    TREE("function", NULL, TEXT, function),
    TREE("site", NULL, TEXT, site),
    TREE("calls", "calls", COUNT, calls),
    TREE("seconds", "host time", TIME, host_ns),
    TREE("gpu_seconds", "GPU time", TIME, gpu_ns),
    TREE("wait_seconds", "waiting", TIME, wait_ns),
    TREE("bytes", "bytes", BYTES, bytes),
    {0},
};

const struct ct_column ct_columns_kernels[] = {
    PROFILE("name", "kernel or copy", TEXT, name, CT_USE_KEY),
    PROFILE("gpu_runs", "runs", COUNT, sums.gpu_runs, CT_USE_MEASURE),
    PROFILE("gpu_seconds", "GPU time", TIME, sums.gpu_ns, CT_USE_GPU_COST),
    PROFILE("gpu_median_seconds", "median", TIME, gpu_median_ns),
    PROFILE("gpu_p99_seconds", "p99", TIME, gpu_p99_ns),
    PROFILE("bytes", "bytes", BYTES, sums.bytes, CT_USE_MEASURE),
    PROFILE("bandwidth", "bandwidth", BYTE_RATE, byte_rate),
    {0},
};

const struct ct_column ct_columns_bandwidth[] = {
    BANDWIDTH("function", "function", TEXT, function),
    BANDWIDTH("pattern", "pattern", TEXT, pattern),
    BANDWIDTH("ranks", "ranks", NUMBER, ranks),
    BANDWIDTH("min_bytes", "from", BYTES, min_bytes),
    BANDWIDTH("max_bytes", "to", BYTES, max_bytes),
    BANDWIDTH("algorithm", "algorithm", TEXT, algorithm),
    BANDWIDTH("protocol", "protocol", TEXT, protocol),
    BANDWIDTH("operations", "operations", COUNT, operations),
    BANDWIDTH("bytes", NULL, BYTES, bytes),
    BANDWIDTH("seconds", "time", TIME, ns),
    BANDWIDTH("algorithm_bandwidth", "algbw", BYTE_RATE, algorithm_rate),
    BANDWIDTH("bus_bandwidth", "busbw", BYTE_RATE, bus_rate),
    BANDWIDTH("median_algorithm_bandwidth", NULL, BYTE_RATE, median_algorithm_rate),
    BANDWIDTH("median_bus_bandwidth", "median busbw", BYTE_RATE, median_bus_rate),
    {0},
};

const struct ct_column ct_columns_ranks[] = {
    RANK("rank", "rank", NUMBER, rank, CT_USE_KEY),
    RANK("host", "host", TEXT, host, CT_USE_LABEL),
    RANK("seconds", NULL, TIME, ns),
    RANK("calls", "calls", COUNT, own.calls, CT_USE_MEASURE),
    RANK("call_seconds", NULL, TIME, own.call_ns),
    RANK("work_seconds", "host work", TIME, work_ns, CT_USE_HOST_COST),
    RANK("communication_seconds", "host comm.", TIME, own.communication_ns, CT_USE_MEASURE),
    RANK("wait_seconds", "waiting", TIME, wait_ns, CT_USE_MEASURE),
    RANK("late_sender_seconds", NULL, TIME, wait_ns_by_kind[CT_EDGE_LATE_SENDER]),
    RANK("late_receiver_seconds", NULL, TIME, wait_ns_by_kind[CT_EDGE_LATE_RECEIVER]),
    RANK("collective_wait_seconds", NULL, TIME, wait_ns_by_kind[CT_EDGE_COLLECTIVE]),
    RANK("caused_wait_seconds", "caused", TIME, caused_ns, CT_USE_MEASURE),
    RANK("passed_on_wait_seconds", "passed on", TIME, passed_on_ns),
    RANK("late_seconds", "late by", TIME, delay_ns),
    RANK("critical_path_seconds", "critical path", TIME, critical_ns),
    RANK("gpu_compute_seconds", "GPU compute", TIME, own.gpu_compute_ns, CT_USE_GPU_COST),
    RANK("gpu_communication_seconds", NULL, TIME, own.gpu_communication_ns),
    RANK("gpu_hidden_seconds", "GPU comm. hidden", TIME, own.gpu_hidden_ns),
    RANK("gpu_exposed_seconds", "GPU comm. exposed", TIME, own.gpu_exposed_ns, CT_USE_MEASURE),
    {0},
};

const struct ct_column ct_columns_waits[] = {
    WAIT("site", "waiting at", TEXT, site),
    WAIT("function", "function", TEXT, function),
    WAIT("kind", "kind", TEXT, kind),
    WAIT("caused_by", "caused by rank", NUMBER, cause),
    WAIT("waits", "waits", COUNT, waits),
    WAIT("seconds", "time", TIME, ns),
    WAIT("indirect_seconds", "through others", TIME, inherited_ns),
    WAIT("path", "path", PATH, path),
    {0},
};

const struct ct_column ct_columns_matrix[] = {
    CELL("from", "from", NUMBER, from),
    CELL("to", "to", NUMBER, to),
    CELL("messages", "messages", COUNT, messages),
    CELL("bytes", "bytes", BYTES, bytes),
    {0},
};

const struct ct_column ct_columns_collective_matrix[] = {
    CELL("from", "from", NUMBER, from),
    CELL("to", "to", NUMBER, to),
    CELL("bytes", "bytes", BYTES, bytes),
    {0},
};

const struct ct_column ct_columns_links[] = {
    LINK("from", "from", NUMBER, from),
    LINK("to", "to", NUMBER, to),
    LINK("from_host", "from host", TEXT, from_host),
    LINK("to_host", "to host", TEXT, to_host),
    LINK("source", NULL, TEXT, source),
    LINK("operations", "operations", COUNT, operations),
    LINK("bytes", "bytes", BYTES, bytes),
    LINK("collective_bytes", NULL, BYTES, collective_bytes),
    LINK("bandwidth", "rate", BYTE_RATE, rate),
    LINK("slowness", NULL, REAL, slowness),
    LINK("gpu_wait_seconds", "for GPU", TIME, waited[CT_TRANSFER_GPU]),
    LINK("peer_wait_seconds", "for peer", TIME, waited[CT_TRANSFER_PEER]),
    LINK("network_seconds", "in network", TIME, waited[CT_TRANSFER_NETWORK]),
    {0},
};

const struct ct_column ct_columns_suspicious[] = {
    SUSPICIOUS("kind", "kind", TEXT, kind),
    SUSPICIOUS("site", "call site", TEXT, site),
    SUSPICIOUS("function", "function", TEXT, function),
    SUSPICIOUS("communicator", NULL, TEXT, comm),
    SUSPICIOUS("rank", NULL, NUMBER, rank),
    SUSPICIOUS("count", "cases", COUNT, count),
    SUSPICIOUS("seconds", "time", TIME, ns),
    SUSPICIOUS("detail", "first case", CHARS, detail),
    SUSPICIOUS("path", NULL, PATH, path.site),
    {0},
};

const struct ct_column ct_columns_steps[] = {
    STEP("step", "step", INDEX, step),
    STEP("steps", "steps", COUNT, steps),
    STEP("begin_seconds", "begins", TIME, begin),
    STEP("seconds", "takes", TIME, ns),
    STEP("work_seconds", "work", TIME, work_ns),
    STEP("host_work_seconds", "on the host", TIME, host_ns),
    STEP("gpu_work_seconds", "on the GPU", TIME, gpu_ns),
    STEP("file_seconds", "file I/O", TIME, file_ns),
    STEP("wait_seconds", "waiting", TIME, wait_ns),
    STEP("transfer_seconds", "transfer", TIME, transfer_ns),
    STEP("phase", "phase", TEXT, phase),
    {0},
};
/* clang-format on */
