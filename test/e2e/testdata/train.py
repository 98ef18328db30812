"""Trains a small model with DDP, finding its peers from the job's variables alone, and resumes from its checkpoint."""

import hashlib
import json
import os
import signal

import torch
import torch.distributed as dist

STEPS = 10
CHECKPOINT = "/out/checkpoint"

dist.init_process_group("gloo")
rank = dist.get_rank()
with open(os.environ["RANK_TABLE_FILE"]) as file:
    assert int(json.load(file)["server_count"]) == dist.get_world_size()


def digest(model):
    return hashlib.sha256(repr([p.tolist() for p in model.parameters()]).encode()).hexdigest()


# Each rank has its own weights and data, so they end up equal only if the ranks talk.
torch.manual_seed(rank)
layer, first_step = torch.nn.Linear(8, 1), 0
if os.path.exists(CHECKPOINT):
    first_step, weights = torch.load(CHECKPOINT)
    layer.load_state_dict(weights)
model = torch.nn.parallel.DistributedDataParallel(layer)
before = digest(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

for step in range(first_step, STEPS):
    if rank == 2 and first_step == 0 and str(step) == os.environ.get("KILL_AT_STEP"):
        os.kill(os.getpid(), signal.SIGKILL)
    torch.manual_seed(rank * STEPS + step)
    inputs = torch.randn(16, 8)
    optimizer.zero_grad()
    loss = torch.nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True))
    if rank == 1 and first_step == 0 and str(step) == os.environ.get("STOP_AT_STEP"):
        # This stops the rank during the backward pass, whose all-reduce the other ranks enter.
        layer.weight.register_hook(lambda _: os.kill(os.getpid(), signal.SIGSTOP))
    loss.backward()
    optimizer.step()
    if rank == 0:
        torch.save((step + 1, layer.state_dict()), CHECKPOINT + ".new")
        os.replace(CHECKPOINT + ".new", CHECKPOINT)
    dist.barrier()
    if rank == dist.get_world_size() - 1:
        print(f" iteration {step + 1:8d}/{STEPS:8d} | loss: {loss.item():.4f} |", flush=True)
assert digest(model) != before

with open(f"/out/rank-{rank}", "w") as file:
    file.write(f"{first_step} {digest(model)}")
dist.barrier()
dist.destroy_process_group()
