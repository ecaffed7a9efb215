"""Compares the operators and modules of PyTorch's own tables on the GPU and the CPU.

Arguments: a log, and a group. The group is `linalg`, `layers`, a shard of the rest such as `2/8`,
or a regular expression for names. What the log already holds does not run again, so start the
script anew after a crash. Any miss must be in `misses.txt`.
"""

import contextlib
import copy
import faulthandler
import json
import random
import re
import sys
import time
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import checks
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db
from torch.utils._pytree import tree_leaves, tree_map

MODES = {
    "f32": torch.float32,
    "backward": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
}
# As a part of a result's largest value. The last bits of a sum depend on its order.
TOLERANCES = {torch.float16: 8e-3, torch.bfloat16: 6e-2}
USUAL_TOLERANCE = 2e-4
SAMPLES = 3
MOST_ELEMENTS = 20_000
SECONDS_UNTIL_HUNG = 1800
GROUPS = {
    "linalg": r"linalg|cholesky|^lu|svd|^qr|qrf|ormqr|pinverse|logdet|_solve|lowrank|matrix_exp",
    "layers": r"(?i)conv|\..*norm|batch_norm|layer_norm|rnn|lstm|gru|grid|ctc",
}
NOT_IN_PYTORCH = r"NotImplementedError: (\S+ not implemented for '|Could not run 'aten::)"
# Of equal elements, these may give the index of any.
WITH_TIES = {"kthvalue", "median", "mode", "nanmedian", "sort", "topk"}
# Their values are random or unspecified, so only shapes are compared.
ARBITRARY = re.compile(
    r"empty|^rand|dropout(?!_backward|.without)|^(bernoulli|cauchy|exponential|geometric)$"
    r"|^(log_)?normal|^multinomial|^uniform|rrelu|resize_|fractional_max_pool|_lowrank"
)

WIDER = {torch.float32: torch.float64, torch.float16: torch.float32, torch.bfloat16: torch.float32}

# Computes one sample's results on a device. Floats of the type, if one is given, are widened.
Sample = Callable[[str, torch.dtype | None], list[Any]]


def is_inexact(value: Any) -> bool:
    return bool(torch.is_tensor(value) and (value.is_floating_point() or value.is_complex()))


def moved(value: Any, device: str, narrow: torch.dtype | None) -> Any:
    if isinstance(value, torch.nn.utils.rnn.PackedSequence):
        return value._replace(data=moved(value.data, device, narrow)).to(device)
    if isinstance(value, torch.nn.Module):
        return copy.deepcopy(value).to(device, WIDER.get(narrow))
    if isinstance(value, torch.dtype) and value == narrow:
        return WIDER[value]
    if not torch.is_tensor(value):
        return value
    dtype, result = moved(value.dtype, device, narrow), value.detach()
    if value.layout == torch.strided and value.storage_offset():
        # An operator may look at the storage around a view.
        whole = result.as_strided([value.untyped_storage().size() // value.itemsize], [1], 0)
        view = value.shape, value.stride(), value.storage_offset()
        result = whole.to(device, dtype, copy=True).as_strided(*view).detach()
    else:
        result = result.to(device, dtype, copy=True)
    return result.requires_grad_(value.requires_grad)


def placed(arguments: Any, device: str, narrow: torch.dtype | None) -> Any:
    def is_whole(value: Any) -> bool:
        return isinstance(value, torch.nn.utils.rnn.PackedSequence | torch.Size)

    positional, named = tree_map(lambda it: moved(it, device, narrow), arguments, is_leaf=is_whole)
    return positional, named | ({"device": device} if named.get("device") else {})


def with_gradients(outputs: Any, inputs: Any) -> list[Any]:
    def tracked(tree: Any) -> list[torch.Tensor]:
        return [it for it in tree_leaves(tree) if torch.is_tensor(it) and it.requires_grad]

    outputs, inputs = [it.to_dense() for it in tracked(outputs)], tracked(inputs)
    if not outputs or not inputs:
        return []
    generator = torch.Generator().manual_seed(0)
    seeds = [torch.randn(it.shape, generator=generator) for it in outputs]
    seeds = [seed.to(output) for seed, output in zip(seeds, outputs, strict=True)]
    return [*outputs, *torch.autograd.grad(outputs, inputs, seeds, allow_unused=True)]


def indices_hold(source: torch.Tensor, values: torch.Tensor, indices: torch.Tensor) -> bool:
    """Whether they lead to those values, along some dimension."""
    source, values, indices = source.cpu(), values.cpu(), indices.cpu()
    for dim in range(source.dim()):
        along = indices if indices.dim() == source.dim() else indices.unsqueeze(dim)
        with contextlib.suppress(RuntimeError):
            if torch.equal(source.gather(dim, along).flatten(), values.flatten()):
                return True
    return False


def chosen(samples: list[Any], arguments: Callable[[Any], Any]) -> list[Any]:
    def size(sample: Any) -> int:
        return sum(it.numel() for it in tree_leaves(arguments(sample)) if torch.is_tensor(it))

    # Many samples are empty or scalars, which show little.
    fitting = [it for it in samples if 3 < size(it) <= MOST_ELEMENTS]
    fitting = fitting or [it for it in samples if size(it) <= MOST_ELEMENTS] or samples[:1]
    return random.Random(0).sample(fitting, min(SAMPLES, len(fitting)))


def operator_samples(op: Any, mode: str) -> Iterator[Sample]:
    is_backward = mode == "backward"
    offered = op.supported_backward_dtypes("cuda") if is_backward else op.supported_dtypes("cuda")
    wanted = [MODES[mode], *([torch.complex64, torch.int32, torch.int64] if mode == "f32" else [])]
    dtype = next((it for it in wanted if it in offered), None)
    if dtype is None or (is_backward and not op.supports_autograd):
        return

    def arguments(sample: Any) -> Any:
        positional, named = (sample.input, *sample.args), sample.kwargs
        if "attention" in op.name:
            # The one float among these is the rate of dropout, whose draws differ between devices.
            positional = tuple(0.0 if isinstance(it, float) else it for it in positional)
            named = named | ({"dropout_p": 0.0} if "dropout_p" in named else {})
        return positional, named

    def compute(sample: Any, device: str, narrow: torch.dtype | None) -> list[Any]:
        positional, named = placed(arguments(sample), device, narrow)
        if op.name == "tensor_split":
            # Its indices must stay on the CPU.
            positional = positional[0], *sample.args
        # This takes out what is not unique, such as the signs of singular vectors.
        outputs = sample.output_process_fn_grad(op(*positional, **named))
        if is_backward:
            return with_gradients(outputs, (positional, named))
        if op.name in WITH_TIES and isinstance(outputs, tuple):
            return [outputs[0], indices_hold(positional[0], *outputs)]
        return [outputs]

    samples = list(op.sample_inputs("cpu", dtype, requires_grad=is_backward, set_seed=False))
    yield from (partial(compute, sample) for sample in chosen(samples, arguments))


def module_samples(info: Any, mode: str) -> Iterator[Sample]:
    is_backward, dtype = mode == "backward", MODES[mode]

    def arguments(sample: Any) -> Any:
        return sample.forward_input.args, sample.forward_input.kwargs

    def compute(original: Any, sample: Any, device: str, narrow: torch.dtype | None) -> list[Any]:
        module = moved(original, device, narrow)
        positional, named = placed(arguments(sample), device, narrow)
        with torch.set_grad_enabled(is_backward):
            outputs = module(*positional, **named)
        inputs = (positional, named, list(module.parameters()))
        return with_gradients(outputs, inputs) if is_backward else [outputs]

    make = partial(info.module_inputs_func, info, device="cpu", dtype=dtype)
    samples = make(requires_grad=is_backward, training=is_backward)
    for sample in chosen([it for it in samples if it.forward_input], arguments):
        module = info.module_cls(*sample.constructor_input.args, **sample.constructor_input.kwargs)
        for part in module.modules():
            for name in {"p"} if isinstance(part, torch.nn.Dropout) else {"dropout"}:
                if isinstance(getattr(part, name, None), float):
                    setattr(part, name, 0.0)
        module.to(dtype).train(is_backward)
        if isinstance(module, torch.nn.modules.lazy.LazyModuleMixin):
            # The first call draws its weights.
            module(*sample.forward_input.args)
        yield partial(compute, module, sample)


def largest(values: torch.Tensor) -> float:
    finite = values[values.isfinite()].abs()
    return float(finite.max()) if finite.numel() else 0.0


def compare(ours: Any, references: list[Any], tolerance: float, has_values: bool) -> None:
    """One of the references must agree."""
    if not torch.is_tensor(ours):
        assert not has_values or repr(ours) in map(repr, references), (ours, references)
        return
    ours, *references = (it.detach().cpu().to_dense() for it in [ours, *references])
    references = [it for it in references if it.shape == ours.shape]
    assert references, f"the shape is {ours.shape}"
    if not has_values:
        return
    margin = 0.0
    if is_inexact(ours):
        wide = torch.complex128 if ours.is_complex() else torch.float64
        ours, *references = (it.to(ours.dtype).to(wide) for it in [ours, *references])
        margin = tolerance * max(largest(references[0]), 0.1)
        # Where rounding costs the CPU more than that, it may cost the GPU too.
        margin += min(3 * largest(references[0] - references[-1]), 10 * margin)
    close = partial(torch.testing.assert_close, atol=margin, rtol=0, equal_nan=True)
    try:
        close(ours, references[0])
    except AssertionError:
        close(ours, references[-1])


def check(name: str, samples: Iterator[Sample], mode: str) -> str:
    """Raises at a miss."""
    outcome, has_values = "absent", not ARBITRARY.search(name)
    tolerance = TOLERANCES.get(MODES[mode], USUAL_TOLERANCE)
    for sample in samples:
        actual, references = tree_leaves(sample("cuda", None)), []
        torch.cuda.synchronize()
        # The CPU lacks some operators, and others in some types.
        for narrow in None, MODES[mode]:
            with contextlib.suppress(RuntimeError, AssertionError):
                references.append(tree_leaves(sample("cpu", narrow)))
        if references:
            for ours, *theirs in zip(actual, *references, strict=True):
                compare(ours, theirs, tolerance, has_values)
        if outcome != "agrees":
            outcome = "agrees" if references and has_values and actual else "ran"
    return outcome


def select(group: str) -> dict[str, Callable[[str], Iterator[Sample]]]:
    subjects: dict[str, Callable[[str], Iterator[Sample]]] = {
        op.full_name: partial(operator_samples, op) for op in op_db
    }
    subjects |= {info.name: partial(module_samples, info) for info in module_db}

    def belongs(name: str) -> bool:
        home = next((key for key, pattern in GROUPS.items() if re.search(pattern, name)), None)
        if shard := re.fullmatch(r"(\d+)/(\d+)", group):
            return not home and zlib.crc32(name.encode()) % int(shard[2]) + 1 == int(shard[1])
        return home == group if group in GROUPS else bool(re.search(group, name))

    return {name: samples for name, samples in subjects.items() if belongs(name)}


def read(log: Path) -> dict[str, dict[str, Any]]:
    lines = log.read_text().splitlines() if log.exists() else []
    return {entry["name"]: entry for entry in map(json.loads, lines)}


def run(log: Path, group: str) -> None:
    def note(**entry: Any) -> None:
        with log.open("a") as file:
            print(json.dumps(entry), file=file)

    done = read(log)
    for name, samples in select(group).items():
        for mode in (mode for mode in MODES if f"{name}/{mode}" not in done):
            note(name=f"{name}/{mode}", outcome="miss", detail="it crashed or hung")
            faulthandler.dump_traceback_later(SECONDS_UNTIL_HUNG, exit=True)
            torch.manual_seed(0)
            random.seed(0)
            start, detail = time.monotonic(), ""
            try:
                outcome = check(name, samples(mode), mode)
            except Exception as error:
                detail = " ".join(f"{type(error).__name__}: {error}".split())
                outcome = "absent" if re.match(NOT_IN_PYTORCH, detail) else "miss"
            seconds = round(time.monotonic() - start, 1)
            note(name=f"{name}/{mode}", outcome=outcome, detail=detail[:400], seconds=seconds)
            # After a sticky error this raises, and the next start has a new context.
            torch.cuda.synchronize()


def judge(log: Path) -> str:
    lines = Path(__file__).with_name("misses.txt").read_text().splitlines()
    listed = {name for line in lines if line[:1] != "#" for name in line.split(":")[0].split()}
    outcomes: dict[str, set[str]] = {}
    unlisted = []
    for name, entry in read(log).items():
        outcomes.setdefault(name.split("/")[0], set()).add(entry["outcome"])
        if entry["outcome"] == "miss" and name not in listed:
            unlisted.append(f"{name}: {entry['detail']}")
    if unlisted or not outcomes:
        sys.exit("\n".join([f"of {len(outcomes)} operators, misses.txt lacks these:", *unlisted]))
    missed = sum("miss" in each for each in outcomes.values())
    agreed = sum("agrees" in each and "miss" not in each for each in outcomes.values())
    unjudged = len(outcomes) - missed - agreed
    return f"{agreed} operators, with {missed} listed misses and {unjudged} without a reference"


warnings.simplefilter("ignore")
run(Path(sys.argv[1]), sys.argv[2])
checks.finish(judge(Path(sys.argv[1])))
