"""Under torchrun: cued_training.py CUES trains with DDP for ever. Rank 1 is slow, hangs or dies while the folder CUES
holds a file of that name, and prints the step and the date when that changes, as tests/watch/job.c does."""

import itertools
import os
import signal
import sys
import time
from pathlib import Path

os.environ.update(NCCL_HOSTID=f"host-{os.environ['RANK']}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")

import torch
from torch import distributed

CUES = Path(sys.argv[1])
seen = set()


def is_cued(name, step):
    if (CUES / name).exists() != (name in seen):
        seen.symmetric_difference_update([name])
        print(name, step, time.time(), flush=True)
    return name in seen


def misbehave(step):
    if is_cued("slow", step):
        time.sleep(0.2)
    while is_cued("hang", step):
        time.sleep(0.5)
    if is_cued("die", step):
        os.kill(os.getpid(), signal.SIGKILL)


distributed.init_process_group("nccl", device_id=torch.device("cuda", 0))
layers = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 128))
model = torch.nn.parallel.DistributedDataParallel(layers.cuda())
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in itertools.count():
    time.sleep(0.05)
    if distributed.get_rank() == 1:
        misbehave(step)
    optimizer.zero_grad()
    loss = model(torch.randn(64, 256, device="cuda")).square().mean()
    loss.backward()
    optimizer.step()
    loss.item()
