"""Trains a small model with DDP, finding its peers from the job's variables alone."""
import hashlib
import json
import os

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
with open(os.environ["RANK_TABLE_FILE"]) as file:
    assert int(json.load(file)["server_count"]) == dist.get_world_size()


def digest(model):
    return hashlib.sha256(repr([p.tolist() for p in model.parameters()]).encode()).hexdigest()


# Each rank has its own weights and data, so they end up equal only if the ranks talk.
torch.manual_seed(rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
before = digest(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(5):
    inputs = torch.randn(16, 8)
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True)).backward()
    optimizer.step()
assert digest(model) != before

with open(f"/out/rank-{rank}", "w") as file:
    file.write(digest(model))
dist.barrier()
dist.destroy_process_group()
