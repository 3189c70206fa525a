#!/usr/bin/env python3
"""What NCCL's proxy events add to a training step. Two ranks share one GPU and pose as hosts, and the events are on for
every other step of the same processes. Run it with: bazel run //bench/links_cost"""

import ctypes
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# With this name, commtrace takes the timer for its own plugin.
TIMER = Path("bench/links_cost/libcommtrace.so.timer").absolute()
PRELOAD = Path("interpose/libcommtrace.so").absolute()
SECONDS = 15


def report(steps: list[dict[bool, float]], plugin_seconds: float) -> None:
    step = statistics.median(pair[False] for pair in steps)
    added = [100 * (pair[True] - pair[False]) / step for pair in steps]
    error = 1.25 * statistics.stdev(added) / len(added) ** 0.5
    inside = plugin_seconds / len(steps)
    print(f"One training step without the events: {1e3 * step:.1f} ms, over {len(steps)} pairs of steps")
    print(f"Added by them: {statistics.median(added):.2f}% (median; standard error {error:.2f})")
    print(f"In the plugin, on NCCL's proxy thread: {1e6 * inside:.1f} us a step, or {100 * inside / step:.3f}%")


def train(rank: int, folder: str) -> None:
    import torch

    torch.distributed.init_process_group("nccl", f"file://{folder}/store", rank=rank, world_size=2)
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True, device="cuda", dtype=torch.bfloat16)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.TransformerEncoder(layer, 2))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    batch = torch.randn(32, 512, 1024, device="cuda", dtype=torch.bfloat16)
    timer = ctypes.CDLL(str(TIMER))
    timer.proxy_nanoseconds.restype = ctypes.c_uint64

    def measure(with_events: bool) -> float:
        timer.set_proxy_events(with_events)
        begin = time.perf_counter()
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()
        return time.perf_counter() - begin

    count = torch.tensor(SECONDS / 2 / min(measure(False) for _ in range(8)), device="cuda")
    torch.distributed.broadcast(count, 0)
    before = timer.proxy_nanoseconds()
    steps = [{on: measure(on) for on in random.Random(i).sample([False, True], 2)} for i in range(int(count))]
    if rank == 0:
        report(steps, (timer.proxy_nanoseconds() - before) / 1e9)
    torch.distributed.destroy_process_group()


def main() -> None:
    if len(sys.argv) == 3:
        return train(int(sys.argv[1]), sys.argv[2])
    with tempfile.TemporaryDirectory() as folder:
        env = {
            **os.environ,
            "LD_PRELOAD": str(PRELOAD),
            "COMMTRACE_DIR": f"{folder}/trace",
            "COMMTRACE_CONVERT": "off",
            "COMMTRACE_QUIET": "on",
            "NCCL_PROFILER_PLUGIN": str(TIMER),
            "NCCL_SOCKET_IFNAME": "lo",
            "NCCL_IB_DISABLE": "1",
        }
        ranks = [
            subprocess.Popen([sys.executable, __file__, rank, folder], env={**env, "NCCL_HOSTID": rank})
            for rank in "01"
        ]
        sys.exit(max(abs(rank.wait()) for rank in ranks))


if __name__ == "__main__":
    main()
