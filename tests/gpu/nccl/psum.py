"""`psum.py PORT` starts two JAX processes, which sum an array across themselves five times."""

import os
import subprocess
import sys


def work(port: str, rank: int) -> None:
    os.environ.update(NCCL_HOSTID=f"host-{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import numpy as np
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(address, 2, rank, local_device_ids=[0], coordinator_bind_address=address)
    mesh, split = Mesh(np.array(jax.devices()), ("i",)), PartitionSpec("i")
    values = jax.make_array_from_process_local_data(NamedSharding(mesh, split), np.full(3003, rank + 1, np.float32))
    total = jax.jit(jax.shard_map(lambda x: jax.lax.psum(x, "i"), mesh=mesh, in_specs=split, out_specs=split))
    for _ in range(5):
        values = total(values)
    assert np.asarray(values.addressable_data(0))[0] == 48
    jax.distributed.shutdown()


if len(sys.argv) > 2:
    work(sys.argv[1], int(sys.argv[2]))
else:
    ranks = [subprocess.Popen([sys.executable, *sys.argv, str(rank)]) for rank in range(2)]
    sys.exit(any([rank.wait() for rank in ranks]))  # noqa: C419
