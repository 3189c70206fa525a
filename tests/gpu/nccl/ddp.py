"""Under torchrun: trains a small model with DDP for five steps, then uses the other collectives once each. With the
argument `profiled`, it trains three times, and the second time under torch.profiler."""

import os
import sys
import time

os.environ.update(NCCL_HOSTID=f"host-{os.environ['RANK']}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")

import torch
from torch import distributed


def train() -> None:
    layers = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 128))
    model = torch.nn.parallel.DistributedDataParallel(layers.cuda())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(5):
        optimizer.zero_grad()
        model(torch.randn(64, 256, device="cuda")).square().mean().backward()
        optimizer.step()


def communicate(rank: int, size: int) -> None:
    mine, whole = torch.full((1001,), float(rank), device="cuda"), torch.zeros(1001 * size, device="cuda")
    distributed.all_gather_into_tensor(whole, mine)
    distributed.reduce_scatter_tensor(mine, whole)
    distributed.all_to_all_single(torch.empty_like(whole), whole)
    received = torch.empty_like(mine)
    shift = [
        distributed.P2POp(distributed.isend, mine, (rank + 1) % size),
        distributed.P2POp(distributed.irecv, received, (rank - 1) % size),
    ]
    for request in distributed.batch_isend_irecv(shift):
        request.wait()
    assert received[0].item() == (rank - 1) % size * size
    distributed.all_reduce(mine, group=distributed.new_group(list(range(size))))


distributed.init_process_group("nccl", device_id=torch.device("cuda", 0))
train()
if sys.argv[1:] == ["profiled"]:
    with torch.profiler.profile():
        train()
        torch.cuda.synchronize()
    time.sleep(1.5)
    train()
communicate(distributed.get_rank(), distributed.get_world_size())
torch.cuda.synchronize()
distributed.destroy_process_group()
