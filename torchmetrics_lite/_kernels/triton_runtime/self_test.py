"""Checks a compiled variant against the torch reference before it may touch a state.

A compiler can get a kernel wrong for one card or in one version. The user's batch would be a poor test: it may be huge,
and it rarely holds a tie, a NaN or a bad label. So the variant counts a small made-up batch that has all of those, with
whole blocks and a partial one on each axis, in the same dtypes and the same kind of layout.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ..batch import ALIGNMENT, Batch, Staged, State, commit_now
from ..bins import Cuts
from ..modes import HISTOGRAM, OCTAVES, THRESHOLD
from ..spec import KernelSpec
from ..strides import Strides
from .tiling import C, Layout, M, N, Operand
from .variants import Launch, Runner

_ODD_SCORES = (torch.nan, torch.inf, -torch.inf, 0.0, 0.5, 1.0, 1.005, 1.25, -3.0)
_ODD_WEIGHTS = (0.0, -1.0, torch.inf, torch.nan)
PROBE_PROGRAMS = 1  # As if on the smallest device, so that each program takes several blocks.


def probe_spec(spec: KernelSpec, layout: Layout, classes: int) -> KernelSpec:
    """The spec with fewer classes, so that its table is small too."""
    if spec.multiclass and not layout.scored:
        classes = 1024

    def narrowed(cuts: Cuts | None) -> Cuts | None:
        if cuts is None or spec.mode != THRESHOLD:
            return cuts
        return dataclasses.replace(cuts, values=cuts.values[:, :classes].contiguous())

    single, double = narrowed(spec.single), narrowed(spec.double)
    return dataclasses.replace(spec, classes=min(spec.classes, classes), single=single, double=double)


def uniform(shape: Strides, random: torch.Generator) -> Tensor:
    return torch.rand(shape, generator=random, dtype=torch.float64, device="cpu")


def made_up_labels(shape: Strides, limit: int, ignore_index: int | None, random: torch.Generator) -> Tensor:
    """A third crowd into one class, and a few are ignored or out of range."""
    labels = (uniform(shape, random) * limit).long()
    kind = uniform(shape, random)
    labels[kind < 0.3] = limit // 2
    labels[kind > 0.85] = limit if ignore_index is None else ignore_index
    labels[kind > 0.95] = -1
    return labels


def made_up_scores(spec: KernelSpec, shape: Strides, random: torch.Generator) -> Tensor:
    """Rows of probabilities and rows of logits, some with ties, and a few odd values."""
    scores = uniform(shape, random)
    kind = uniform((shape[N], 1, shape[M]), random)
    if not bins_log_odds(spec):  # Tied logits would put their log-odds right on an edge.
        scores = torch.where(kind < 0.25, (4 * scores).round() / 4, scores)
    scores = torch.where(kind > 0.7, 8 * scores - 4, scores)
    choices = torch.tensor(_ODD_SCORES, dtype=torch.float64, device="cpu")
    odd = choices[(uniform(shape, random) * len(choices)).long()]
    return torch.where(uniform(shape, random) < 0.2 / (shape[C] if spec.multiclass else 1), odd, scores)


def made_up_weights(shape: Strides, dtype: torch.dtype, random: torch.Generator) -> Tensor:
    """Up to 4, and a few that are zero or not usable."""
    choices = torch.tensor(_ODD_WEIGHTS[: None if dtype.is_floating_point else 1], dtype=torch.float64, device="cpu")
    odd = choices[(uniform(shape, random) * len(choices)).long()]
    return torch.where(uniform(shape, random) < 0.1, odd, 4 * uniform(shape, random))


def laid_out_like(values: Tensor, model: Operand, aligned: bool) -> Operand:
    """The values on the model's device, with its dtype, its order of axes, and its steps' remainders."""
    steps, extent = [0, 0, 0], 1
    for axis in sorted((N, C, M), key=lambda axis: model.steps[axis] or torch.inf):
        step = model.steps[axis]
        least = max(extent, 2)  # A step of 1 could give another variant.
        steps[axis] = 1 if step == 1 else least + (step - least) % ALIGNMENT
        extent = max(extent, steps[axis] * values.shape[axis])
    start = 0 if aligned else 1
    memory = torch.zeros(start + 2 * extent, dtype=model.tensor.dtype, device="cpu")
    memory.as_strided(values.shape, steps, start).copy_(values)
    tensor = memory.to(model.tensor.device).as_strided(values.shape, steps, start)
    return Operand(tensor, (steps[N], steps[C] if values.shape[C] > 1 else 0, steps[M]))


def bins_log_odds(spec: KernelSpec) -> bool:
    return spec.multiclass and spec.mode in (HISTOGRAM, OCTAVES) and spec.from_logits is not False


class Probe(NamedTuple):
    """A made-up batch, and the launch that adds it to `state`, which holds zeros."""

    spec: KernelSpec
    batch: Batch  # on the device, in the shapes that the reference takes
    state: dict[str, Tensor]
    launch: Launch


def sums_agree(got: State, expected: State) -> bool:
    """Integers must be equal, and floats as close as sums in another order, of float32 terms, can be."""
    return all(
        torch.allclose(got[name], want, rtol=1e-5, atol=1e-6, equal_nan=True)
        if want.is_floating_point()
        else torch.equal(got[name], want)
        for name, want in expected.items()
    )


def adds_rightly(
    probe: Probe, reference: Callable[..., Staged], agree: Callable[[State, State], bool], run: Runner
) -> bool:
    """Whether `run` leaves in the probe's state what the reference gives on the CPU."""
    expected = {name: torch.zeros_like(out, device="cpu") for name, out in probe.state.items()}
    commit_now(reference(probe.spec, probe.batch.on_cpu(), expected))
    run(probe.launch)
    return agree({name: out.cpu() for name, out in probe.state.items()}, expected)
