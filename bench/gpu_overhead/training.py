"""A worker of overhead.py: training.py REQUESTS REPLIES. Answers each byte that it reads with the nanoseconds per
training step of a transformer."""

import sys
import time

import torch

STEPS = 4


def main() -> None:
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True, device="cuda", dtype=torch.bfloat16)
    model = torch.nn.TransformerEncoder(layer, 8)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    batch = torch.randn(32, 512, 1024, device="cuda", dtype=torch.bfloat16)

    def measure() -> float:
        begin = time.perf_counter_ns()
        for _ in range(STEPS):
            optimizer.zero_grad()
            loss = model(batch).square().mean()
            loss.backward()
            optimizer.step()
            loss.item()
        return (time.perf_counter_ns() - begin) / STEPS

    with open(sys.argv[1], "rb", buffering=0) as requests, open(sys.argv[2], "w") as replies:
        while requests.read(1):
            print(measure(), file=replies, flush=True)


if __name__ == "__main__":
    main()
