"""Stands in for the train.py of the examples. It takes one step with DDP, and saves what each rank has seen."""

import argparse
import os

print("has started")  # The import of PyTorch is slow on a busy machine.

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402

parser = argparse.ArgumentParser()
parser.add_argument("--checkpoint-dir", required=True)
directory = parser.parse_args().checkpoint_dir

dist.init_process_group("gloo")
rank = dist.get_rank()
print("has joined")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1, bias=False))
# Each rank's own gradient is its rank, and DDP replaces it with the mean of all.
model(torch.tensor([float(rank)])).backward()
shm = os.statvfs("/dev/shm")

with open(os.path.join(directory, f"rank-{rank}"), "w") as file:
    print(
        f"node={os.environ['NODE_RANK']} world={dist.get_world_size()} gradient={model.module.weight.grad.item()}",
        f"shm={'large' if shm.f_blocks * shm.f_frsize > 64 << 20 else 'default'}",
        end="",
        file=file,
    )
dist.barrier()
dist.destroy_process_group()
