! Two routines of a module reduce through MPI's Fortran binding.
module ocean
  use mpi
  implicit none
  integer :: mine = 1, total, error
contains
  subroutine pressure()
    call MPI_Allreduce(mine, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error) ! at: pressure
    mine = total
  end subroutine

  subroutine energy()
    call MPI_Allreduce(mine, total, 1, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, error) ! at: energy
    mine = total
  end subroutine
end module

program model
  use ocean
  implicit none
  call MPI_Init(error)
  call pressure() ! at: first
  call energy() ! at: second
  call MPI_Finalize(error)
end program
