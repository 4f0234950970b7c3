"""Strides of a batch as (N, C, M)."""

from torch import Tensor

from .spec import KernelSpec

Strides = tuple[int, int, int]


def strides(tensor: Tensor, class_axis: bool) -> Strides | None:
    """Strides over N, C and M, or None if the trailing axes do not flatten without a copy."""
    first = 1 + class_axis
    steps = tensor.stride()
    trailing = [(size, step) for size, step in zip(tensor.shape[first:], steps[first:]) if size > 1]
    if any(outer != size * inner for (_, outer), (size, inner) in zip(trailing, trailing[1:])):  # noqa: RUF007
        return None
    return steps[0], steps[1] if class_axis else 0, trailing[-1][1] if trailing else 0


def batch_strides(spec: KernelSpec, preds: Tensor, target: Tensor, groups: Tensor | None) -> list[Strides] | None:
    """Strides of preds, target and groups, or None if one of them needs a copy."""
    found = [
        strides(preds, spec.has_scores(preds, target) if spec.multiclass else spec.class_axis),
        strides(target, spec.class_axis),
        (0, 0, 0) if groups is None else strides(groups, spec.class_axis),
    ]
    return None if None in found else [steps for steps in found if steps is not None]


def table_strides(spec: KernelSpec) -> Strides:
    """How far the first cell moves along N, C and M."""
    return spec.table_size if spec.per_sample else 0, spec.class_step, 0
