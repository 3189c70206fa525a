"""Trains a model on one rank for two steps, and then waits for a loader whose worker is stuck."""

import os
import time

import torch
import torch.distributed as dist


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 3

    def __getitem__(self, index):
        if index == 2:
            time.sleep(1000)  # at: decode
        return torch.ones(64)


os.environ["NCCL_SOCKET_IFNAME"] = "lo"
dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1, device_id=torch.device("cuda", 0))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64).cuda())
for batch in torch.utils.data.DataLoader(Samples(), num_workers=1, multiprocessing_context="fork"):  # at: load
    loss = model(batch.cuda()).sum()
    loss.backward()  # at: backward
    dist.all_reduce(loss.detach())  # at: reduce
