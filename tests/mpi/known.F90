! The messages of known.h, through mpif.h, the mpi module or the mpi_f08 module.
#ifdef USE_mpi_f08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif
program known
#if defined(USE_mpi_f08)
    use mpi_f08
#elif defined(USE_mpi)
    use mpi
#endif
    implicit none
#ifdef USE_mpif
    include 'mpif.h'
#endif
    integer :: rank, e, i, out(100), in(100)
    HANDLE(MPI_Request) :: requests(2), request
    HANDLE(MPI_Comm) :: reversed
    HANDLE(MPI_Datatype) :: strided

    out = 1
    call MPI_Init(e)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)

    if (rank == 0) then
        call MPI_Send(out, 4, MPI_INTEGER, 1, 1, MPI_COMM_WORLD, e)
    else
        call MPI_Recv(in, 100, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
    end if
    call MPI_Irecv(in, 100, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(1), e)
    call MPI_Isend(out, 2 + rank, MPI_INTEGER, 1 - rank, 2, MPI_COMM_WORLD, requests(2), e)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
    call MPI_Sendrecv(out, 5, MPI_INTEGER, 1 - rank, 3, in, 100, MPI_INTEGER, 1 - rank, 3, MPI_COMM_WORLD, &
                      MPI_STATUS_IGNORE, e)

    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed, e)
    call MPI_Comm_set_name(reversed, 'reversed', e)
    call MPI_Type_vector(3, 2, 4, MPI_INTEGER, strided, e)
    call MPI_Type_commit(strided, e)
    if (rank == 0) then
        call MPI_Ssend(out, 6, MPI_INTEGER, 0, 4, reversed, e)
        call MPI_Recv(in, 100, MPI_INTEGER, 0, 5, reversed, MPI_STATUS_IGNORE, e)
    else
        call MPI_Recv(in, 100, MPI_INTEGER, MPI_ANY_SOURCE, 4, reversed, MPI_STATUS_IGNORE, e)
        call MPI_Send(out, 2, strided, 1, 5, reversed, e)
    end if
    call MPI_Type_free(strided, e)
    call MPI_Comm_free(reversed, e)

    if (rank == 0) then
        call MPI_Send_init(out, 7, MPI_INTEGER, 1, 6, MPI_COMM_WORLD, request, e)
    else
        call MPI_Recv_init(in, 100, MPI_INTEGER, 0, 6, MPI_COMM_WORLD, request, e)
    end if
    do i = 1, 2
        call MPI_Start(request, e)
        call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    end do
    call MPI_Request_free(request, e)

    call MPI_Send(out, 1, MPI_INTEGER, MPI_PROC_NULL, 7, MPI_COMM_WORLD, e)
    call MPI_Recv(in, 1, MPI_INTEGER, MPI_PROC_NULL, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
    call MPI_Irecv(in, 1, MPI_INTEGER, MPI_ANY_SOURCE, 8, MPI_COMM_WORLD, request, e)
    call MPI_Cancel(request, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)

    call MPI_Allreduce(MPI_IN_PLACE, out, 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
    call MPI_Bcast(out, 2, MPI_INTEGER, 1, MPI_COMM_WORLD, e)
    call MPI_Barrier(MPI_COMM_WORLD, e)
    call MPI_Finalize(e)
    if (out(1) /= 2) stop 1
end program
