"""What the kernels that add a batch to a state are given, and what they give back.

Such a kernel is a function of a spec, a `Batch` and a `State`. It *stages* the batch, so that several states can take
it together or not at all.
"""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .._common.devices import as_list
from .backends import forced
from .tally import BAD, NAN, TALLY

# The states that kernels add to. Checkpoints have these names.
TABLE = "_table"  # int64: the tally, then the spec's table if it has a fixed size
WEIGHTED = "_weighted"  # float64: the same table for weighted batches
SUMS = "_sums"  # float64
SUPPORT = "_support"  # float64: each class's weight, and then by how much soft targets fall short of one-hot ones
MOMENTS, BY_OUTPUT = "_moments", "_moments_by_output"  # float64: of one output, and of several
ROWS = "_rows"  # int64: the rows of each group, but for those that its int64 table shows
TARGETS = "_targets"  # int64: the rows that it covers, and a checksum of the targets in each bucket
SCORES, LABELS = "_scores", "_labels"  # lists
KEPT_PAIRS = ("_kept_preds", "_kept_target")  # lists
PARTS, WEIGHTED_PARTS = "_parts", "_weighted_parts"  # lists: the group of each row that is kept
# Weighted rows are kept apart, so that the others need no weights, on any rank.
WEIGHTED_STATES = ("_weighted_scores", "_weighted_labels", "_weights")

ALIGNMENT = 16  # The only multiple that Triton notices, of bytes in an address and of units in an integer.

State: TypeAlias = Mapping[str, Any]
Step: TypeAlias = tuple[Any, ...]  # a function and its arguments
# The bad rows and the NaN rows, which are 0 if the host would have to wait for them. Then `commit`, which adds the
# batch and cannot fail, and `undo`, for a kernel that has counted in place already. Objects would cost more.
Staged: TypeAlias = tuple[int, int, Step | None, Step | None]


class Batch(NamedTuple):
    """Before a statistic has prepared it, the fields hold whatever the user gave."""

    preds: Tensor
    target: Tensor  # None for plain values, unless they have a factor
    weight: Tensor | None = None  # shaped like the target
    groups: Tensor | None = None  # shaped like the target: which table each row goes to
    mask: Tensor | None = None  # shaped like the target: False for a row that does not count
    extra: Tensor | None = None  # an input that only its statistic knows, such as ids or a second model's scores

    def rows(self) -> Tensor:
        """The tensor that has an entry for each row. It is no property, which older versions of Dynamo cannot trace."""
        return self.preds if self.target is None else self.target

    def changed(self, **fields: Any) -> "Batch":
        """As `_replace`, which older versions of Dynamo cannot trace."""
        own = self.preds, self.target, self.weight, self.groups, self.mask, self.extra
        values: list[Any] = [fields.get(name, value) for name, value in zip(_FIELDS, own)]
        return Batch(*values)

    def detached(self) -> "Batch":
        return self.changed(preds=self.preds.detach(), target=None if self.target is None else self.target.detach())

    def with_groups(self, groups: Tensor) -> "Batch":
        return self.changed(groups=groups)

    def on_cpu(self) -> "Batch":
        return Batch._make(None if tensor is None else tensor.cpu() for tensor in self)


_FIELDS = Batch._fields


def spread_samples(values: Tensor, target: Tensor) -> Tensor:
    """One value for each sample, as a view in the target's shape."""
    return values.view(len(target), *[1] * (target.ndim - 1)).expand_as(target)


def by_sample(spread: Tensor) -> Tensor:
    """Undoes `spread_samples`."""
    return spread.as_strided(spread.shape[:1], spread.stride()[:1])


def layout_of(batch: Batch, _: State | None = None) -> Hashable:
    """All that the checks of a batch and a kernel's plan depend on. None unless it is made of strided tensors."""
    preds, target, weight, groups, mask, extra = batch
    if type(preds) is not Tensor or extra is not None or is_dynamo_compiling():
        return None
    try:
        layout: Hashable = preds.shape, preds.is_contiguous() or preds.stride(), preds.dtype
        if target is not None:
            layout = layout, _layout_of_rows(target)
        if (backend := forced.get()) or not preds.is_cpu:
            placing = [(x.device, x.data_ptr() % ALIGNMENT) for x in batch if type(x) is Tensor]
            layout = layout, backend, *placing
        if weight is not None:
            layout = layout, "weight", _layout_of_rows(weight)
        if groups is not None:
            layout = layout, "groups", _layout_of_rows(groups)
        if mask is not None:
            layout = layout, "mask", _layout_of_rows(mask)
    except RuntimeError:
        return None
    return layout


def _layout_of_rows(rows: Any) -> Hashable:
    if type(rows) is not Tensor:
        raise RuntimeError("Only a tensor has a layout.")
    return rows.shape, rows.is_contiguous() or rows.stride(), rows.dtype, rows.is_cpu


def on_host(tensor: Tensor) -> bool:
    """Whether looking at the values costs nothing."""
    return tensor.is_cpu and not torch.compiler.is_compiling()


def fetch_tally(table: Tensor) -> list[int]:
    return as_list(table)[:TALLY] if table.numel() <= 64 else as_list(table[:TALLY])


def left_out(tally: Tensor) -> tuple[int, int]:
    """The bad and the NaN rows if the host can see them without waiting, else zeros."""
    bad, nan = fetch_tally(tally)[BAD : NAN + 1] if on_host(tally) else (0, 0)
    return bad, nan


def staged_sums(state: State, parts: Mapping[str, Tensor]) -> Staged:
    """For a reference that has summed a batch apart. A table's part may be just its tally."""

    def commit() -> None:
        for name, part in parts.items():
            state[name][: len(part)].add_(part)

    return *left_out(parts[TABLE]), (commit,), None


def commit_now(staged: Staged) -> None:
    """For a state that is scratch."""
    _, _, commit, _ = staged
    if commit is not None:
        commit[0](*commit[1:])
