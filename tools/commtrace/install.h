/* Where the other parts of this installation are. */
#pragma once

#include "lib/base/error.h"

/* Both give absolute paths, in buffers of PATH_MAX bytes. The second fails for a path that LD_PRELOAD cannot hold. */
bool ct_install_find_self(char *path, struct ct_error *error);
bool ct_install_find_preload(char *path, struct ct_error *error);
