"""Trains a small model for three steps on the GPU and the CPU, and compares the losses.

Arguments: the model, and `f32` or `autocast`.
"""

import sys
from collections.abc import Callable
from typing import Any

import checks
import torch
from torch import nn

CLASSES = 10
STEPS = 3
BATCH = 4
# mypy sees no PyTorch, and so no base class.
Module: Any = nn.Module


def convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class Residual(Module):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        first = convolution(inputs, outputs, 3, outputs // inputs)
        self.path = nn.Sequential(first, nn.ReLU(), convolution(outputs, outputs, 3, 1))
        self.shortcut = nn.Identity() if inputs == outputs else convolution(inputs, outputs, 1, 2)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.path(x) + self.shortcut(x)).relu()


class LastOutput(Module):  # type: ignore[misc]
    def forward(self, x: torch.Tensor | tuple[torch.Tensor, ...]) -> torch.Tensor:
        return (x[0] if isinstance(x, tuple) else x)[:, -1]


def resnet18() -> tuple[nn.Module, torch.Tensor]:
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, CLASSES)
    blocks = map(Residual, widths, widths[1:])
    return nn.Sequential(*stem, *blocks, *head), torch.randn(BATCH, 3, 33, 33)


def on_tokens(body: nn.Module) -> tuple[nn.Module, torch.Tensor]:
    model = nn.Sequential(nn.Embedding(50, 64), body, LastOutput(), nn.Linear(64, CLASSES))
    return model, torch.randint(50, (BATCH, 12))


def lstm() -> tuple[nn.Module, torch.Tensor]:
    return on_tokens(nn.LSTM(64, 32, num_layers=2, bidirectional=True, batch_first=True))


def transformer() -> tuple[nn.Module, torch.Tensor]:
    layer = nn.TransformerEncoderLayer(64, 2, 128, dropout=0, batch_first=True)
    return on_tokens(nn.TransformerEncoder(layer, 2))


MODELS: dict[str, tuple[Callable[[], tuple[nn.Module, torch.Tensor]], float]] = {
    "resnet18": (resnet18, 2e-4),
    "lstm": (lstm, 0.3),
    "transformer": (transformer, 0.01),
}


def losses(name: str, device: str, is_mixed: bool) -> torch.Tensor:
    torch.manual_seed(0)
    make, rate = MODELS[name]
    model, inputs = make()
    model, inputs = model.to(device), inputs.to(device)
    labels = torch.randint(CLASSES, (BATCH,)).to(device)
    optimiser = torch.optim.SGD(model.parameters(), rate, momentum=0.9)
    scaler = torch.amp.GradScaler(device, init_scale=128, enabled=is_mixed)
    seen = []
    for step in range(STEPS + 1):
        with torch.autocast(device, enabled=is_mixed):
            loss = nn.functional.cross_entropy(model(inputs), labels)
        seen.append(loss.item())
        if step < STEPS:
            optimiser.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
    return torch.tensor(seen)


name, is_mixed = sys.argv[1], sys.argv[2] == "autocast"
expected, actual = losses(name, "cpu", False), losses(name, "cuda", is_mixed)
# Wrong gradients must show, so the tolerance is a part of what the steps achieve.
fall = (expected[0] - expected[-1]).item()
assert fall > 0.1, expected
print("CPU:", expected.tolist(), "GPU:", actual.tolist())
torch.testing.assert_close(actual, expected, atol=fall * (0.03 if is_mixed else 0.005), rtol=0)
error = (actual - expected).abs().max()
checks.finish(f"the loss falls by {fall:.3f}, and differs by at most {error:.1e}")
