"""An ordinary torchrun program. It knows nothing about Kubernetes."""

import json
import os
import sys

import torch.distributed as dist
from lib.ranks import sum_of_ranks

dist.init_process_group("gloo")
rank = dist.get_rank()
total = sum_of_ranks()
if sys.argv[1:] == ["--crash"] and rank == 1:
    raise RuntimeError("the loss is not a number")

with open("greeting.txt", encoding="utf-8") as file:
    seen = [file.read(), os.environ.get("NOTE"), *sys.argv[1:]]
sys.stdout.write(f"rank {rank} of {dist.get_world_size()}, sum {total}: {json.dumps(seen, separators=(',', ':'))}\n")
dist.barrier()
dist.destroy_process_group()
