"""The PyTorch work that the GPU tests trace: torch_work.py products|profiled."""

import json
import sys
import time

import torch


def products():
    a = torch.ones(256, 512, device="cuda")
    b = torch.ones(512, 128, device="cuda")
    with torch.cuda.nvtx.range("mm"):
        a @ b
    a, b = a.bfloat16(), b.bfloat16()
    with torch.cuda.nvtx.range("bmm"):
        torch.bmm(a.repeat(4, 1, 1), b.repeat(4, 1, 1))
    with torch.cuda.nvtx.range("linear"):
        torch.nn.functional.linear(a, b.t().contiguous(), b[0])
    torch.cuda.synchronize()


def profiled():
    """Twice makes two products, and three under the profiler; then two more. Prints the profiler's microseconds."""
    a = torch.ones(2048, 2048, device="cuda")
    microseconds = []
    for _ in range(2):
        (a @ a @ a).sum().item()
        with torch.profiler.profile() as profile:
            a @ a @ a @ a
            torch.cuda.synchronize()
        events = [event for event in profile.events() if event.device_type.name == "CUDA" and "gemm" in event.name]
        microseconds += [event.time_range.elapsed_us() for event in events]
        time.sleep(1.5)
    (a @ a @ a).sum().item()
    print(json.dumps(microseconds))


{"products": products, "profiled": profiled}[sys.argv[1]]()
