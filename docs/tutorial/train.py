"""Trains a small classifier with DDP on made-up images. The shard of rank 1 holds far larger images than the others."""

from __future__ import annotations

import argparse
import os
import time

import torch
from torch import distributed, nn

BATCH = 8
RANK = int(os.environ["RANK"])


class Shard(torch.utils.data.Dataset):
    def __init__(self, length: int, unreadable: int | None) -> None:
        self.length, self.unreadable = length, unreadable

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        while RANK == 1 and index == self.unreadable:
            time.sleep(1)  # as a client does that retries for ever
        side = 1024 if RANK == 1 else 64
        return nn.functional.adaptive_avg_pool2d(torch.rand(3, side, side), 16).flatten(), index % 10


def choose_device() -> torch.device:
    gpus = torch.cuda.device_count()
    if gpus < int(os.environ["LOCAL_WORLD_SIZE"]):
        # NCCL lets ranks share a GPU only if each seems to be on a host of its own.
        os.environ.update(NCCL_HOSTID=f"host-{RANK}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    return torch.device("cuda", int(os.environ["LOCAL_RANK"]) % gpus)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--workers", type=int, default=1, help="processes of each rank's data loader")
    parser.add_argument("--unreadable", type=int, help="the number of an image that rank 1 never gets")
    options = parser.parse_args()

    device = choose_device()
    torch.cuda.set_device(device)
    distributed.init_process_group("nccl", device_id=device)
    layers = nn.Sequential(nn.Linear(768, 256), nn.ReLU(), nn.Linear(256, 10))
    model = nn.parallel.DistributedDataParallel(layers.to(device))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    shard = Shard(options.steps * BATCH, options.unreadable)
    for images, labels in torch.utils.data.DataLoader(shard, BATCH, num_workers=options.workers):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
        loss.backward()
        optimizer.step()
    print(f"rank {RANK}: loss {loss.item():.2f}")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
