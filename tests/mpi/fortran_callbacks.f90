! An attribute whose copy and delete functions each enter a barrier.
subroutine on_copy(comm, key, state, original, copied, is_copied, error)
    use mpi
    implicit none
    integer :: comm, key, error
    integer(kind=MPI_ADDRESS_KIND) :: state, original, copied
    logical :: is_copied
    call MPI_Barrier(MPI_COMM_WORLD, error)
    copied = original
    is_copied = .true.
end subroutine

subroutine on_delete(comm, key, attribute, state, error)
    use mpi
    implicit none
    integer :: comm, key, error
    integer(kind=MPI_ADDRESS_KIND) :: attribute, state
    call MPI_Barrier(MPI_COMM_WORLD, error)
end subroutine

program callbacks
    use mpi
    implicit none
    external :: on_copy, on_delete
    integer :: key, copy, error
    call MPI_Init(error)
    call MPI_Comm_create_keyval(on_copy, on_delete, key, 0_MPI_ADDRESS_KIND, error)
    call MPI_Comm_set_attr(MPI_COMM_SELF, key, 1_MPI_ADDRESS_KIND, error)
    call MPI_Comm_dup(MPI_COMM_SELF, copy, error)
    call MPI_Comm_free(copy, error)
    call MPI_Finalize(error)
end program
