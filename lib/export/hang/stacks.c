#include "lib/export/hang/stacks.h"

#include "lib/base/array.h"
#include "lib/export/json_path.h"
#include "lib/symbols/outline.h"

#define MAX_FRAMES 16
#define MAX_OTHER_FRAMES 6
#define MAX_OTHER_STACKS 3

/* A node of the merged tree shows so many children, and the tree so many lines. */
#define MAX_BRANCHES 4
#define MAX_TREE_LINES 30

static const struct {
    const char *word, *phrase;
} states[CT_THREAD_STATE_COUNT] = {
    [CT_THREAD_UNKNOWN] = {NULL, "outside any call"},
    [CT_THREAD_RUNNING] = {"running", "running"},
    [CT_THREAD_FILE_IO] = {"file_io", "in file I/O"},
    [CT_THREAD_LOCK] = {"lock", "waiting on a lock"},
    [CT_THREAD_PIPE] = {"pipe", "waiting on a pipe"},
    [CT_THREAD_SOCKET] = {"socket", "waiting on a socket"},
    [CT_THREAD_POLL] = {"poll", "waiting for input"},
    [CT_THREAD_SLEEP] = {"sleep", "asleep"},
    [CT_THREAD_CHILD] = {"child", "waiting for a child process"},
    [CT_THREAD_DEVICE] = {"device", "in a device's driver"},
    [CT_THREAD_OTHER_CALL] = {"system_call", "in a system call"},
};

static const char *const lacks[] = {
    [CT_LACKS_PERF_EVENTS] = "the thread was running, and the system forbids perf events (kernel.perf_event_paranoid "
                             "above 2, or a container's filter)",
    [CT_LACKS_ACCESS] = "the system does not let a process read the registers of its threads and children",
    [CT_LACKS_STILLNESS] = "the stack changed each time that it was read",
};

/* What the thread is doing: a lead, and a word or a name. */
static const char *lead_of(const struct ct_hang_stack *stack)
{
    return stack->seen.is_exception ? "ended by an uncaught " : stack->call != NULL ? "in " : "";
}

static const char *doing_of(const struct ct_hang_stack *stack)
{
    if (stack->seen.is_exception || stack->call != NULL)
        return stack->seen.is_exception ? stack->seen.name : stack->call->name;
    bool is_collecting = stack->seen.state == CT_THREAD_RUNNING && (stack->seen.flags & CT_THREAD_COLLECTING);
    return is_collecting ? "collecting garbage" : states[stack->seen.state].phrase;
}

/* Besides the outline, a reader wants to know what the user's line has called, and where Python ends. */
static bool is_shown(const struct ct_site *path, size_t i)
{
    bool is_innermost_python = path->frames[i].is_python;
    for (size_t inner = 0; is_innermost_python && inner < i; inner++)
        is_innermost_python = !path->frames[inner].is_python;
    return i == 0 || i + 1 == path->named_frame || is_innermost_python || ct_outline_has(path, i);
}

static void write_frames(const struct ct_hang_stack *stack, size_t most, FILE *out)
{
    const struct ct_site *path = stack->path;
    size_t shown = 0, left_out = 0;
    for (size_t i = 0; i < path->frame_count; i++) {
        char label[CT_FRAME_LABEL_BYTES];
        if (shown == most || !is_shown(path, i)) {
            left_out++;
            continue;
        }
        if (left_out > 0)
            fprintf(out, "    ... %zu in libraries\n", left_out);
        ct_outline_label(&path->frames[i], label);
        fprintf(out, "    %s\n", label);
        shown++;
        left_out = 0;
    }
    if (shown == most && left_out > 0)
        fprintf(out, "    ... %zu more (--json lists them)\n", left_out);
    if (stack->seen.lack != CT_LACKS_NOTHING)
        fprintf(out, "    There are no native frames: %s.\n", lacks[stack->seen.lack]);
}

static size_t count_equal(const struct ct_hang_stack *first, const struct ct_hang_stack *end,
                          const struct ct_site *path)
{
    size_t count = 0;
    for (; first != end; first++)
        count += first->path == path;
    return count;
}

static void write_others(const struct ct_hang_rank *rank, FILE *out)
{
    const struct ct_hang_stack *end = rank->stacks + arrlen(rank->stacks);
    size_t shown = 0;
    for (const struct ct_hang_stack *stack = rank->stacks + 1; stack != end && shown < MAX_OTHER_STACKS; stack++) {
        bool is_child = stack->seen.pid != rank->process->pid;
        const struct ct_site *path = stack->path;
        bool is_telling = path->frame_count > 0 && path->frames[path->named_frame].kind != CT_CODE_FRAMEWORK;
        if ((!is_telling && !is_child) || count_equal(rank->stacks + 1, stack, path) > 0)
            continue;
        if (is_child)
            fprintf(out, "  Its child process %u (%s)", stack->seen.pid, stack->seen.name);
        else
            fprintf(out, "  Its thread %s", stack->seen.name);
        size_t equal = path->frame_count > 0 ? count_equal(stack + 1, end, path) : 0;
        if (equal > 0)
            fprintf(out, " and %zu more", equal);
        fprintf(out, ", %s%s%s\n", lead_of(stack), doing_of(stack), is_telling ? ":" : "");
        if (is_telling)
            write_frames(stack, MAX_OTHER_FRAMES, out);
        shown++;
    }
}

static void write_rank(const struct ct_hang_rank *rank, FILE *out)
{
    const struct ct_hang_stack *stack = rank->stacks;
    if (stack == NULL || (stack->path->frame_count == 0 && stack->call != NULL))
        return;
    fprintf(out, "\nThe stack of rank %d, %s%s:\n", rank->rank, lead_of(stack), doing_of(stack));
    write_frames(stack, MAX_FRAMES, out);
    if (stack->path->frame_count == 0 && stack->seen.lack == CT_LACKS_NOTHING)
        fputs("    It is not known.\n", out);
    write_others(rank, out);
}

/* A rank that an exception has ended is shown even if the verdict blames another, or none. */
void ct_stacks_write_culprit(const struct ct_phrasing *phrasing)
{
    const struct ct_hang *hang = phrasing->hang;
    const struct ct_hang_finding *finding = hang->findings;
    int32_t rank = finding == NULL                                   ? -1
                   : finding->rank >= 0 || finding->culprits == NULL ? finding->rank
                                                                     : finding->culprits[0];
    const struct ct_hang_rank *raiser = NULL;
    for (const struct ct_hang_rank *other = hang->ranks; other != hang->ranks + arrlen(hang->ranks); other++) {
        if (other->stacks != NULL && other->stacks->seen.is_exception &&
            (raiser == NULL || other->stacks->seen.time < raiser->stacks->seen.time))
            raiser = other;
    }
    if (rank >= 0)
        write_rank(&hang->ranks[rank], phrasing->out);
    if (raiser != NULL && raiser->rank != rank)
        write_rank(raiser, phrasing->out);
}

struct branch {
    int32_t *ranks;
    const char *lead;
    size_t indent, children_seen;
    size_t largest; /* its child with the most ranks, which is never left out */
    bool is_hidden;
};

/* Where the tree does not fork, a frame follows its caller with no more indentation and no list of ranks. */
static void write_node(const struct ct_phrasing *phrasing, const struct ct_tree_node *node, bool is_fork,
                       const struct branch *branch)
{
    char label[CT_FRAME_LABEL_BYTES];
    if (is_fork) {
        fprintf(phrasing->out, "%*s", (int)branch->indent - 2, "");
        ct_phrase_ranks(phrasing, branch->ranks);
        fputs(":\n", phrasing->out);
    }
    if (node->frame != NULL)
        ct_outline_label(node->frame, label);
    fprintf(phrasing->out, "%*s%s%s\n", (int)branch->indent, "", node->frame != NULL ? "" : branch->lead,
            node->frame != NULL ? label : node->leaf);
}

static void write_tree(const struct ct_phrasing *phrasing, const struct ct_path_tree *tree, struct branch *branches)
{
    size_t *order = ct_path_tree_order(tree), lines = 0;
    int32_t *hidden = NULL;
    branches[0].indent = 2;
    for (size_t i = 1; i < arrlenu(tree->nodes); i++) {
        size_t *largest = &branches[tree->nodes[i].parent].largest;
        *largest = arrlen(branches[i].ranks) > arrlen(branches[*largest].ranks) ? i : *largest;
    }
    for (size_t i = 0; i < arrlenu(order); i++) {
        const struct ct_tree_node *node = &tree->nodes[order[i]];
        struct branch *branch = &branches[order[i]], *parent = &branches[node->parent];
        bool is_fork = node->parent == 0 || tree->nodes[node->parent].child_count > 1;
        branch->indent = parent->indent + (is_fork ? 2 : 0);
        bool has_room = parent->largest == order[i]
                            ? lines < MAX_TREE_LINES
                            : ++parent->children_seen < MAX_BRANCHES && lines < MAX_TREE_LINES * 2 / 3;
        branch->is_hidden = parent->is_hidden || !has_room;
        for (size_t j = 0; branch->is_hidden && !parent->is_hidden && j < arrlenu(branch->ranks); j++)
            arrput(hidden, branch->ranks[j]);
        if (!branch->is_hidden)
            write_node(phrasing, node, is_fork, branch);
        lines += branch->is_hidden ? 0 : 1 + is_fork;
    }
    if (hidden != NULL) {
        ct_hang_ranks_settle(hidden);
        fputs("  Not shown to the end: ", phrasing->out);
        ct_phrase_ranks(phrasing, hidden);
        fputs(" (--json lists them)\n", phrasing->out);
    }
    arrfree(hidden);
    arrfree(order);
}

/* The few ranks that differ are the interesting ones, so a branch with a culprit comes first, and then the smaller. */
void ct_stacks_write_merged(const struct ct_phrasing *phrasing)
{
    const struct ct_hang *hang = phrasing->hang;
    const int32_t *culprits = hang->findings != NULL ? hang->findings->culprits : NULL;
    struct ct_path_tree tree = {0};
    struct branch *branches = NULL;
    bool has_news = false;
    for (const struct ct_hang_rank *rank = hang->ranks; rank != hang->ranks + arrlen(hang->ranks); rank++) {
        const struct ct_hang_stack *stack = rank->stacks;
        if (stack == NULL || stack->path->frame_count == 0)
            continue;
        int64_t weight = ct_hang_ranks_have(culprits, rank->rank) ? arrlen(hang->ranks) : -1;
        size_t at = ct_path_tree_add(&tree, stack->path, doing_of(stack), weight);
        CT_ARRAY_AT(branches, at)->lead = lead_of(stack);
        for (; at != 0; at = tree.nodes[at].parent)
            arrput(branches[at].ranks, rank->rank);
        /* A lone call site has been named already. */
        has_news |= stack->call == NULL || stack->path->frame_count > 1;
    }
    if (has_news && branches != NULL) {
        fputs("\nThe stacks of all ranks, merged (callers first):\n", phrasing->out);
        write_tree(phrasing, &tree, branches);
    }
    for (size_t i = 0; i < arrlenu(branches); i++)
        arrfree(branches[i].ranks);
    arrfree(branches);
    ct_path_tree_free(&tree);
}

static void add_stack(const struct ct_hang_stack *stack, json_t *object)
{
    const char *state = stack->call != NULL ? "call" : states[stack->seen.state].word;
    json_object_update_new(object, json_pack("{s:o, s:s?, s:s?}", "stack", ct_json_path(stack->path), "stack_state",
                                             state, "stack_lacks", lacks[stack->seen.lack]));
}

void ct_stacks_add_json(const struct ct_hang_rank *rank, json_t *object)
{
    static const struct ct_hang_stack none;
    const struct ct_hang_stack *chief = rank->stacks != NULL ? rank->stacks : &none;
    json_t *others = json_array();
    for (size_t i = 1; i < arrlenu(rank->stacks); i++) {
        const struct ct_hang_stack *stack = &rank->stacks[i];
        json_t *other = json_pack("{s:I, s:s, s:b}", "pid", (json_int_t)stack->seen.pid, "thread", stack->seen.name,
                                  "child", stack->seen.pid != rank->process->pid);
        add_stack(stack, other);
        json_array_append_new(others, other);
    }
    add_stack(chief, object);
    json_object_set_new(object, "other_stacks", others);
    struct ct_signal_name signal = ct_phrase_signal(rank);
    json_object_update_new(object,
                           json_pack("{s:s?, s:s?}", "exception", chief->seen.is_exception ? chief->seen.name : NULL,
                                     "signal", signal.text[0] != '\0' ? signal.text : NULL));
}
