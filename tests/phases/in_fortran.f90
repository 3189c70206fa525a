! Seven steps, each with three barriers in a range of their own.
program in_fortran
  use mpi
  use commtrace_phases
  implicit none
  character(16) :: padded = "solve"
  integer :: step, i, status
  call MPI_Init(status)
  do step = 1, 7
    call commtrace_begin_step()
    call commtrace_begin(padded)
    do i = 1, 3
      call MPI_Barrier(MPI_COMM_WORLD, status)
    end do
    call commtrace_end()
    call commtrace_end_step()
  end do
  call MPI_Finalize(status)
end program
