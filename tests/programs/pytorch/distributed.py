"""DistributedDataParallel over NCCL gives each rank the gradients of one process on the CPU."""

import checks
import torch
import torch.distributed as dist
from torch.nn.functional import mse_loss
from torch.nn.parallel import DistributedDataParallel

STEPS = 3
ROWS_OF_A_RANK = 4


def model_from(seed: int) -> torch.nn.Module:
    torch.manual_seed(seed)
    return torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 3))


def main() -> None:
    dist.init_process_group("nccl")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    device = torch.device("cuda", rank % torch.cuda.device_count())
    torch.cuda.set_device(device)

    # The ranks start with different weights, and must all take rank 0's.
    single = model_from(0)
    parallel = DistributedDataParallel(model_from(rank).to(device))
    pairs = list(zip(parallel.parameters(), single.parameters(), strict=True))
    torch.manual_seed(100)
    for _ in range(STEPS):
        inputs, targets = (torch.randn(ranks, ROWS_OF_A_RANK, width) for width in (8, 3))
        mse_loss(single(inputs), targets).backward()
        mse_loss(parallel(inputs[rank].to(device)), targets[rank].to(device)).backward()
        for ours, reference in pairs:
            torch.testing.assert_close(ours.grad.cpu(), reference.grad)
            for parameter in ours, reference:
                parameter.data -= 0.1 * parameter.grad
                parameter.grad = None

    dist.barrier(device_ids=[device.index])
    dist.destroy_process_group()
    checks.finish()


main()
