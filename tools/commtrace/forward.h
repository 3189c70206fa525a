/* Gets the preload and its settings to ranks on other hosts. */
#pragma once

/* Most launchers pass on the whole environment, but Open MPI's only what it is told to. Returns the command with such
 * flags added, as an stb_ds array that ends with NULL. */
char **ct_forward_environment(int argc, char **argv);
