/* Finds modules whose calls pass by the wrappers, as they do under RTLD_DEEPBIND or dlmopen, and says so in the trace.
 *
 * The loader does not tell how a module was opened, but the addresses that it has stored in the module show where its
 * calls go. A module is looked at when the program first looks something up after loading it. With lazy binding that is
 * too early, so it is looked at again when it is closed, and when the process exits. */
#pragma once

/* Looks at the objects that were loaded since the last call. Keeps errno. */
void ct_unseen_check_new(void);
