"""A worker of overhead.py: training.py large|small REQUESTS REPLIES. Answers each byte that it reads with the
nanoseconds per training step of a transformer. The GPU bounds the large one's step, and launches the small one's."""

import os
import sys
import time
from pathlib import Path

import torch

STEPS = 2

# Layers, width, heads, sequences and their length.
SHAPES = {"large": (8, 1024, 16, 32, 512), "small": (12, 128, 4, 8, 64)}


def bind_to_last_cores() -> None:
    """Every worker launches from the same two cores. Other threads, a tracer's among them, stay free."""
    cores = sorted(os.sched_getaffinity(0))[-2:]
    for task in Path("/proc/self/task").iterdir():
        if int(task.name) == os.getpid():
            os.sched_setaffinity(int(task.name), cores[-1:])
        elif (task / "comm").read_text().startswith("pt_autograd"):
            os.sched_setaffinity(int(task.name), cores[:1])


def main() -> None:
    layers, width, heads, sequences, length = SHAPES[sys.argv[1]]
    options = {"device": "cuda", "dtype": torch.bfloat16}
    layer = torch.nn.TransformerEncoderLayer(width, heads, 4 * width, batch_first=True, **options)
    model = torch.nn.TransformerEncoder(layer, layers)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    batch = torch.randn(sequences, length, width, **options)

    def step(inputs: torch.Tensor) -> int:
        begin = time.perf_counter_ns()
        optimizer.zero_grad()
        loss = model(inputs).square().mean()
        loss.backward()
        optimizer.step()
        loss.item()
        return time.perf_counter_ns() - begin

    def measure() -> float:
        """The first step finds the caches cold. Many large workers fit on one GPU only if each frees its memory."""
        times = [step(batch) for _ in range(1 + STEPS)]
        if sys.argv[1] == "large":
            torch.cuda.empty_cache()
        return sum(times[1:]) / STEPS

    warm_up = step(batch[:2])
    bind_to_last_cores()
    with open(sys.argv[2], "rb", buffering=0) as requests, open(sys.argv[3], "w") as replies:
        print(warm_up, file=replies, flush=True)
        while requests.read(1):
            print(measure(), file=replies, flush=True)


if __name__ == "__main__":
    main()
