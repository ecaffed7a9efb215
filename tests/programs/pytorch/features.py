"""Compares one feature of PyTorch, named by the argument, on the GPU and the CPU."""

import sys
from collections.abc import Callable
from unittest import TestCase

import checks
import torch
from torch.nn.functional import scaled_dot_product_attention as attend

Result = list[torch.Tensor]


def random(device: str, *shape: int) -> torch.Tensor:
    return torch.randn(shape).to(device).requires_grad_()


def with_gradient(output: torch.Tensor, x: torch.Tensor) -> Result:
    return [output, *torch.autograd.grad(output, x, output.detach().relu())]


def arithmetic(device: str) -> Result:
    x = random(device, 33, 20)
    return with_gradient((x @ x.T).softmax(1).sum(0), x)


def attention_backward(device: str) -> Result:
    """One thread of this kernel takes a lock."""
    x = random(device, 1, 2, 40, 64)
    return with_gradient(attend(x, x, x), x)


def attention_wide_heads(device: str) -> Result:
    """PyTorch has no kernel for these within 64 KiB of shared memory."""
    x = random(device, 1, 2, 40, 256).detach()
    return [attend(x, x, x)]


def batch_norm_channels_last(device: str) -> Result:
    x = random(device, 2, 32, 8, 8).contiguous(memory_format=torch.channels_last)
    return with_gradient(torch.nn.BatchNorm2d(32).to(device)(x), x)


def capability_9(device: str) -> Result:
    """At 9.0 the sum of halves picks a kernel that is empty in the PTX, which is for 12.0."""
    ones = torch.ones(4096).to(device)
    if device == "cuda":
        halves = torch.ones(4096, dtype=torch.float16).to(device)
        with TestCase().assertRaisesRegex(torch.AcceleratorError, "no kernel image"):
            halves + halves
    return [ones + ones]


def cholesky(device: str) -> Result:
    return [torch.linalg.cholesky((torch.eye(6) * 7 + 1).to(device))]


def compile(device: str) -> Result:
    def layer(x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.gelu(x @ x.T + 1).softmax(1) * x.sum(1)

    x = random(device, 48, 24)
    if device == "cpu":
        return with_gradient(layer(x), x)
    results = with_gradient(torch.compile(layer, fullgraph=True)(x), x)
    assert torch._inductor.metrics.generated_kernel_count > 0
    return results


def run(feature: Callable[[str], Result], device: str) -> Result:
    torch.manual_seed(0)
    return [result.cpu() for result in feature(device)]


chosen = globals()[sys.argv[1].replace("-", "_")]
tolerance = 1e-3 if "attention" in sys.argv[1] else 1e-4
torch.testing.assert_close(run(chosen, "cuda"), run(chosen, "cpu"), atol=tolerance, rtol=tolerance)
checks.finish()
