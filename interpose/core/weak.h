/* Programs test a weak reference to learn whether their library has a function, as mpi4py does for most of MPI 4. The
 * loader binds it to our export whether the library has it or not. */
#pragma once

/* Sets such references back to null in the objects that were loaded since the last call, where no loaded library has
 * the function. Keeps errno. */
void ct_weak_restore(void);
