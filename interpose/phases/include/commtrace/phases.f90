! Names the phases and steps of a Fortran program for commtrace, as phases.h does. Compile this file with the program;
! there is nothing to link.
module commtrace_phases
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: commtrace_begin, commtrace_end, commtrace_begin_step, commtrace_end_step

  interface
    type(c_funptr) function dlsym(handle, name) bind(c)
      import :: c_funptr, c_ptr, c_char
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
    end function
  end interface

  abstract interface
    subroutine push_range(name) bind(c)
      import :: c_char
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine pop_range() bind(c)
    end subroutine
  end interface

  logical, volatile :: has_looked = .false.
  type(c_funptr), volatile :: push_address = c_null_funptr, pop_address = c_null_funptr

contains

  ! Threads that come at once all find the same.
  logical function is_traced()
    if (.not. has_looked) then
      push_address = dlsym(c_null_ptr, "commtrace_push_range" // c_null_char)
      pop_address = dlsym(c_null_ptr, "commtrace_pop_range" // c_null_char)
      has_looked = .true.
    end if
    is_traced = c_associated(push_address) .and. c_associated(pop_address)
  end function

  subroutine commtrace_begin(name)
    character(*), intent(in) :: name
    procedure(push_range), pointer :: push
    if (.not. is_traced()) return
    call c_f_procpointer(push_address, push)
    call push(trim(name) // c_null_char)
  end subroutine

  subroutine commtrace_end()
    procedure(pop_range), pointer :: pop
    if (.not. is_traced()) return
    call c_f_procpointer(pop_address, pop)
    call pop()
  end subroutine

  subroutine commtrace_begin_step()
    call commtrace_begin("commtrace step")
  end subroutine

  subroutine commtrace_end_step()
    call commtrace_end()
  end subroutine

end module
