"""A batch as the Triton kernels see it, and how they walk it."""

from typing import Any, NamedTuple

from torch import Tensor

from ..batch import ALIGNMENT, Batch
from ..spec import KernelSpec
from ..strides import Strides, batch_strides, strides
from .variants import address, int64

N, C, M = range(3)
WARP = 32


class Operand(NamedTuple):
    tensor: Tensor
    steps: Strides


class Layout(NamedTuple):
    """A batch as (N, C, M)."""

    sizes: Strides
    operands: dict[str, Operand]  # by the kernels' names for them
    scored: bool  # whether preds holds scores rather than predicted labels
    # A sequence of length 1 looks as if its classes were dense. Taking it for that would cost one more variant.
    single_position: bool = False


class Tiling(NamedTuple):
    """How a kernel walks a layout, and what its compiler is told about it."""

    axes: tuple[int, int, int]  # which of N, C and M are outer, across and along
    across: int  # a block's extent
    along: int
    warps: int = 4
    dense: tuple[int, ...] = ()  # the axes on which a step of 1 is compiled in
    aligned: bool = False  # whether the addresses and all other steps are multiples of ALIGNMENT
    unit: int = 0  # for wide rows of scores: each starts at a multiple of this many, and only they count as aligned
    unrolled: bool = False  # whether the number of classes is compiled in
    packed: bool = False  # whether it is also the step from row to row, which then need not be aligned
    whole_rows: bool = False  # whether a block holds all classes
    together: int = 1  # how many blocks along are loaded at once

    @property
    def aligned_length(self) -> bool:
        """Whether the length along is a multiple of ALIGNMENT too, so that masked loads can be wide."""
        return self.aligned and self.unrolled and not self.packed


def describe(spec: KernelSpec, batch: Batch) -> Layout | None:
    """None if an input has to be copied first."""
    preds, target, groups, weight = batch.preds, batch.target, batch.groups, batch.weight
    steps = batch_strides(spec, preds, target, groups)
    if steps is None:
        return None
    tensors = {"preds": preds, "target": target, "groups": groups}
    operands = {
        name: Operand(tensor, step) for (name, tensor), step in zip(tensors.items(), steps) if tensor is not None
    }
    if weight is not None:
        if (weight_steps := strides(weight, spec.class_axis)) is None:
            return None
        operands["weight"] = Operand(weight, weight_steps)
    n, c, m = spec.extent(preds, target)
    single_position = c > 1 and m == 1 and preds.ndim > 2
    if m > 1 and not spec.per_sample and all(steps[N] == m * steps[M] for _, steps in operands.values()):
        n, m = 1, n * m
    if n == 1 and m > 1:
        operands = {name: Operand(tensor, (0, steps[C], steps[M])) for name, (tensor, steps) in operands.items()}
    return Layout((n, c, m), operands, spec.has_scores(preds, target), single_position)


def block_size(size: int, most: int) -> int:
    return min(most, 1 << (size - 1).bit_length())


def is_aligned(layout: Layout, dense: tuple[int, ...]) -> bool:
    for tensor, steps in layout.operands.values():
        free_steps = [step for axis, step in enumerate(steps) if step != 1 or axis not in dense]
        if any(number % ALIGNMENT for number in (tensor.data_ptr(), *free_steps)):
            return False
    return True


def is_packed(layout: Layout, along: int) -> bool:
    """Whether the rows follow each other without a gap, and all else is aligned."""
    preds, steps = layout.operands["preds"]
    if (steps[C], steps[along]) != (1, layout.sizes[C]):
        return False
    other_steps = (0, 0, steps[M]) if along == N else (steps[N], 0, 0)
    return is_aligned(layout._replace(operands=layout.operands | {"preds": Operand(preds, other_steps)}), (along,))


def operand_arguments(layout: Layout, tiling: Tiling) -> dict[str, Any]:
    arguments: dict[str, Any] = dict.fromkeys(("groups", "groups_steps", "weight", "weight_steps"))
    for name, (tensor, steps) in layout.operands.items():
        arguments[name] = address(tensor, tiling.aligned)
        arguments[f"{name}_steps"] = tuple(
            1 if steps[axis] == 1 and axis in tiling.dense else int64(steps[axis], tiling.aligned)
            for axis in tiling.axes
        )
    return arguments
