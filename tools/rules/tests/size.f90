! Prints the number of ranks. Under another MPI's launcher, every rank would print 1.
program print_size
    use mpi_f08
    implicit none
    integer :: ranks

    call MPI_Init()
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    print *, ranks
    call MPI_Finalize()
end program
