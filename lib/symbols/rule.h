/* The rule that tells the user's own code from libraries, and picks the frame that names a site. docs/call-paths.md
 * states it for users. */
#pragma once

#include "lib/symbols/site.h"

/* The user's additions to the rule: shell patterns, separated by commas. */
struct ct_site_rule {
    const char *own_code, *library_code;
};

/* `binary` is the program or library that holds the frame, and "" for Python. */
enum ct_code_kind ct_rule_classify(const struct ct_site_rule *rule, const struct ct_frame *frame, const char *binary);

/* The index of the frame that names a path. `count` must not be 0. */
size_t ct_rule_choose(const struct ct_frame *frames, size_t count);
