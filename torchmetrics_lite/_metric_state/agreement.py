"""What ranks must have in common before their states are combined, and the words for how they differ."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .._common.errors import InvalidInputError
from .._common.names import Names, clash_of
from .slots import Slot


def declaration(slots: Mapping[str, Slot]) -> dict[str, Any]:
    """How states were declared, as far as that decides how they travel and combine."""
    declared: dict[str, Any] = {"the list of states": sorted(slots)}
    for name in sorted(slots):
        default, reduction = slots[name].default, slots[name].reduction
        if callable(reduction):
            reduction = getattr(reduction, "__name__", type(reduction).__name__) + "()"
        declared[f"dist_reduce_fx of state {name!r}"] = reduction
        declared[f"the kind of state {name!r}"] = "list" if default is None else "tensor"
        if default is not None and reduction != "cat":
            declared[f"the shape of state {name!r}"] = list(default.shape)
        if default is not None and reduction == "sum":
            declared[f"the dtype of state {name!r}"] = str(default.dtype)
    return declared


def require_agreement(ranks: Sequence[Sequence[tuple[str, dict[str, Any], Names]]]) -> None:
    """Given each rank's metrics as (owner, terms, names). It raises the same error on every rank."""
    for rank, parts in enumerate(ranks):
        for (owner, ours, _), (other_owner, theirs, _) in zip(ranks[0], parts):
            for key in {**ours, **theirs}:
                if json.dumps(ours.get(key)) != json.dumps(theirs.get(key)):
                    who = owner if owner == other_owner else f"{owner} on rank 0 meets {other_owner} on rank {rank}"
                    raise _refusal(who, _difference(key, ours.get(key), theirs.get(key), rank))
    if len(set(counts := [len(parts) for parts in ranks])) > 1:
        raise _refusal(ranks[0][0][0], f"the number of metrics that each rank syncs at once is {counts}")
    for of_each_rank in zip(*ranks):
        known: dict[str, Any] = {}
        for owner, _, names in of_each_rank:
            if clash := clash_of(known, names):
                raise _refusal(owner, clash)
            known.update(names)


def _difference(key: str, first: Any, other: Any, rank: int) -> str:
    shown = [json.dumps(value, ensure_ascii=False) for value in (first, other)]
    if isinstance(first, list) and isinstance(other, list) and max(map(len, shown)) > 100:
        for index, (ours, theirs) in enumerate(zip(first, other)):
            if ours != theirs:
                return _difference(f"item {index} of {key}", ours, theirs, rank)
        if len(first) != len(other):
            return _difference(f"the length of {key}", len(first), len(other), rank)
    return f"{key} is {shown[0]:.100} on rank 0 and {shown[1]:.100} on rank {rank}"


def check_shapes(owner: str, name: str, slot: Slot, ranks: Sequence[Any]) -> None:
    """Refuses a state whose values, one for each rank, would not combine, or only by broadcasting."""
    if slot.reduction == "cat":
        what, shapes = f"the shape of a row of state {name!r}", _row_shapes(ranks)
    else:
        what, shapes = f"the shape of state {name!r}", _whole_shapes(slot, ranks)
    for rank, shape in shapes:
        if shape != shapes[0][1]:
            raise _refusal(owner, f"{what} is {shapes[0][1]} on rank {shapes[0][0]} and {shape} on rank {rank}")


def _row_shapes(ranks: Sequence[Any]) -> list[tuple[int, list[int]]]:
    return [
        (rank, list(piece.shape[1:]))
        for rank, value in enumerate(ranks)
        for piece in (value if isinstance(value, list) else [value])
        if isinstance(piece, Tensor) and piece.shape != (0,)
    ]


def _whole_shapes(slot: Slot, ranks: Sequence[Any]) -> list[tuple[int, list[int]]]:
    """A state may take its shape from the first batch, so a rank that still holds one default value fits any."""
    default = slot.default
    may_broadcast = isinstance(slot.reduction, str) and default is not None and default.numel() == 1

    def is_default(value: Tensor) -> bool:
        return default is not None and torch.equal(value.cpu(), default.cpu())

    shapes = [(rank, list(value.shape)) for rank, value in enumerate(ranks) if isinstance(value, Tensor)]
    return [(rank, shape) for rank, shape in shapes if not (may_broadcast and is_default(ranks[rank]))]


def _refusal(owner: str, difference: str) -> InvalidInputError:
    return InvalidInputError(f"{owner}: the ranks disagree, as {difference}. Nothing was combined.")
