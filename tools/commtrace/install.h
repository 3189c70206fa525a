/* Where the other parts of this installation are. */
#pragma once

#include "lib/base/error.h"

/* Both give absolute paths, in buffers of PATH_MAX bytes. */
bool ct_install_find_self(char *path, struct ct_error *error);
bool ct_install_find_preload(char *path, struct ct_error *error);
