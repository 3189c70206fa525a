"""The PyTorch work that the GPU tests trace: torch_work.py products|profiled."""

import json
import sys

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
    """Makes two products before the profiler, three under it and one after. Prints the profiler's microseconds."""
    a = torch.ones(2048, 2048, device="cuda")
    a @ a @ a
    with torch.profiler.profile() as profile:
        a @ a @ a @ a
        torch.cuda.synchronize()
    (a @ a).sum().item()
    kernels = [event for event in profile.events() if event.device_type.name == "CUDA" and "gemm" in event.name]
    print(json.dumps([event.time_range.elapsed_us() for event in kernels]))


{"products": products, "profiled": profiled}[sys.argv[1]]()
