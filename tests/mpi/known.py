"""The messages of known.h, through mpi4py. Python loads it, and so MPI, with RTLD_LOCAL."""

from array import array

import mpi4py

mpi4py.rc.threads = False

from mpi4py import MPI  # noqa: E402

world = MPI.COMM_WORLD
rank = world.rank
out, inbox = array("i", [1] * 100), array("i", [0] * 100)

if rank == 0:
    world.Send([out, 4, MPI.INT], 1, 1)
else:
    world.Recv(inbox)
MPI.Request.Waitall([world.Irecv(inbox), world.Isend([out, 2 + rank, MPI.INT], 1 - rank, 2)])
world.Sendrecv([out, 5, MPI.INT], 1 - rank, 3, inbox, 1 - rank, 3)

backwards = world.Split(0, -rank)
backwards.Set_name("reversed")
strided = MPI.INT.Create_vector(3, 2, 4).Commit()
if rank == 0:
    backwards.Ssend([out, 6, MPI.INT], 0, 4)
    backwards.Recv(inbox, 0, 5)
else:
    backwards.Recv(inbox, tag=4)
    backwards.Send([out, 2, strided], 1, 5)
strided.Free()
backwards.Free()

request = world.Send_init([out, 7, MPI.INT], 1, 6) if rank == 0 else world.Recv_init(inbox, 0, 6)
for _ in range(2):
    request.Start()
    request.Wait()
request.Free()

world.Send([out, 1, MPI.INT], MPI.PROC_NULL, 7)
world.Recv(inbox, MPI.PROC_NULL, 7)
request = world.Irecv(inbox, tag=8)
request.Cancel()
request.Wait()

world.Allreduce(MPI.IN_PLACE, [out, 3, MPI.INT])
world.Bcast([out, 2, MPI.INT], 1)
world.Barrier()
assert out[0] == 2
