"""Adds a number from each rank. With --crash, the last rank then fails while the others still run."""

import signal
import sys

import torch
import torch.distributed as dist

from data import contribution

dist.init_process_group("gloo")
total = torch.tensor(contribution(dist.get_rank()))
dist.all_reduce(total)
print(f"rank {dist.get_rank()} of {dist.get_world_size()} has the sum {total.item()}", flush=True)
if "--crash" in sys.argv:
    if dist.get_rank() == dist.get_world_size() - 1:
        raise RuntimeError("损失 is not a number")
    signal.pause()
dist.destroy_process_group()
