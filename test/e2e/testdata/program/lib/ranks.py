import torch
import torch.distributed as dist


def sum_of_ranks():
    total = torch.tensor([dist.get_rank()])
    dist.all_reduce(total)
    return int(total)
