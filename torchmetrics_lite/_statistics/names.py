"""Reads a batch as users have it: frames get their columns in order, names become indices, and percentages shares."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._common.errors import InvalidInputError
from .._common.names import Key, Names, is_missing
from .._common.settings import Settings
from .._kernels.batch import Batch
from .._kernels.screening import bad_label
from .._kernels.tally import sum_tolerance
from .._metric_state.store import Store
from .base import Statistic
from .columns import array_of, column_name, holds_numbers, with_column
from .frames import matched_columns
from .inputs import AS_A_MISS, is_usual, number_as_text
from .name_index import UNKNOWN, NameIndex

_NUMBERS = Tensor, float, int
_SHOWN = {"extra": "preds_b", "weight": "sample_weight"}
_FIELD_OF = {_SHOWN.get(field, field): field for field in ("target", "preds", "extra", "weight", "mask")}


class Reading(NamedTuple):
    batch: Batch
    remark: str | None = None  # on a label that is no name, and has become a bad one
    columns: Names | None = None  # that the state is to keep


@functools.lru_cache(maxsize=64)
def _index_of(class_keys: tuple[Key, ...]) -> NameIndex:
    return NameIndex(class_keys, "class_names")


def _remark_on(role: str, data: Any, stranger: Any, settings: Settings) -> str:
    subject = f"{with_column(role, data)} holds {stranger!r:.60}"
    if is_missing(stranger):
        return f"{subject}, a missing value. Leave such rows out with mask=."
    if advice := number_as_text(stranger):
        return f"{subject}, {advice}."
    advice = f" {AS_A_MISS}." if role != "target" and settings.task == "multiclass" else ""
    return f"{subject}, which is not among class_names {list(settings.class_names or ())!r:.200}.{advice}"


def _are_labels(role: str, numbers: Any, given: dict[str, Any], settings: Settings) -> bool:
    """As opposed to scores, a soft target, or the outcome of a comparison."""
    is_float = numbers.is_floating_point() if isinstance(numbers, Tensor) else numbers.dtype.kind == "f"
    if numbers.dtype in (torch.bool, np.bool_) and set(settings.class_keys or ()) != {0, 1}:
        return False
    if settings.task == "binary":
        return role == "target" or not is_float
    has_class_axis = numbers.ndim > 1 and numbers.shape[1] == settings.classes
    if role == "target":
        return not (is_float and has_class_axis and np.shape(given["preds"]) == numbers.shape)
    return bool(numbers.ndim <= np.ndim(given["target"]) and not (is_float and has_class_axis))


def _as_indices(role: str, data: Any, given: dict[str, Any], settings: Settings) -> tuple[Any, str | None]:
    """With a bad label for each name that is unknown or missing, and what to say of the first."""
    labels, index, bad = given[role], _index_of(settings.class_keys or ()), bad_label(settings.ignore_index)
    has_numbers = isinstance(labels, Tensor) or holds_numbers(labels)
    if has_numbers and not _are_labels(role, labels, given, settings):
        return data, None
    subject, remark = f"{settings.name}: {with_column(role, data)}", None
    indices: Any = index.of_tensor(labels) if isinstance(labels, Tensor) else index.of_array(subject, labels)
    if indices is labels:
        return data, None
    where: Callable[..., Any] = torch.where if isinstance(labels, Tensor) else np.where
    is_unknown = indices == UNKNOWN
    if role == "target" and settings.ignored_label is not None:
        is_ignored = (labels if has_numbers else _known_only(labels)) == settings.ignored_label
        indices, is_unknown = where(is_ignored, settings.ignore_index, indices), is_unknown & ~is_ignored
    if not isinstance(labels, Tensor) and is_unknown.any():
        remark = _remark_on(role, data, labels[is_unknown].tolist()[0], settings)
    return where(is_unknown, bad, indices), remark


def _known_only(labels: np.ndarray) -> np.ndarray:
    """Without the missing values, as pandas' cannot be compared."""
    return np.array([None if is_missing(item) else item for item in labels.flat], object).reshape(labels.shape)


def _readable(data: Any) -> Any:
    """A tensor, or an array of numbers or names. None for what the checks will refuse."""
    if isinstance(data, Tensor):
        return data if is_usual(data) or not data.is_nested else None
    try:
        array = array_of(data)
        if array.dtype == object and all(isinstance(item, int | float | np.number) for item in array.flat):
            array = np.array(array.tolist())
        set(array.flat if array.dtype == object else ())  # Each name must be hashable.
    except (TypeError, ValueError, RuntimeError):
        return None
    return None if data is None or np.ma.is_masked(data) else array


def _refuse_the_negatives_column(role: str, data: Any, labels: Any, settings: Settings) -> None:
    negative, positive = settings.class_names or ("", "")
    if isinstance(labels, np.ndarray) and holds_numbers(labels) and column_name(data) == negative:
        problem = f"{role} is the column {negative!r}, which class_names makes the negative class"
        raise InvalidInputError(f"{settings.name}: {problem}. Pass the column {positive!r}.")


def _as_probabilities(scores: Any, settings: Settings) -> Any:
    """Rows of an array or a frame that are not negative and sum to 100 hold percentages. A NaN row says nothing."""
    if isinstance(scores, Tensor) or settings.task != "multiclass" or settings.from_logits or settings.tags:
        return scores
    array = _readable(scores)
    if array is None or not (holds_numbers(array) and array.size) or array.shape[1:2] != (settings.classes,):
        return scores
    for rows in (array[:1], array):  # The first row mostly settles it.
        sums = rows.sum(1, dtype=float)
        if (rows < 0).any() or (abs(sums - 100) > 100 * sum_tolerance(array.shape[1])).any():
            return scores
    return scores if np.isnan(sums).all() else array / 100


def _by_names(statistic: Statistic, given: Batch, settings: Settings, earlier: Names) -> Reading:
    inputs = {role: getattr(given, field) for role, field in _FIELD_OF.items()}
    frames, columns = matched_columns(settings.name, inputs, settings.class_keys, earlier)
    inputs, remark = inputs | frames, None
    if settings.class_keys is not None and settings.task != "multilabel":
        labels = {_SHOWN.get(field, field): _readable(inputs[_SHOWN.get(field, field)]) for field in statistic.labelled}
        for role in labels if all(own is not None for own in labels.values()) else ():
            if settings.task == "binary":
                _refuse_the_negatives_column(role, inputs[role], labels[role], settings)
            inputs[role], own_remark = _as_indices(role, inputs[role], labels, settings)
            remark = remark or own_remark
    inputs["preds"] = _as_probabilities(inputs["preds"], settings)
    return Reading(given.changed(**{_FIELD_OF[role]: data for role, data in inputs.items()}), remark, columns)


def _with_names_of(lender: Settings, settings: Settings) -> Settings:
    ignored = settings.ignore_index
    if lender.labels_are_names and ignored is not None and lender.ignored_label != ignored and ignored >= 0:
        problem = f"it has ignore_index={ignored}, and {lender.name} beside it takes labels for its class_names"
        raise InvalidInputError(f"{settings.name}: {problem}. Give both the same class_names.")
    if lender.labels_are_names and lender.ignored_label == ignored and lender.ignore_index != ignored:
        problem = f"ignore_index={ignored} is a label by the class_names of {lender.name} beside it"
        raise InvalidInputError(f"{settings.name}: {problem}. Give both the same class_names.")
    return replace(settings, class_names=lender.class_names, class_keys=lender.class_keys)


def _readers(sharers: Sequence[Settings], relatives: Sequence[Settings]) -> list[Settings]:
    """The settings by which these metrics read a batch. Those without class names take their relatives'."""
    named, own = [settings for settings in sharers if settings.class_keys is not None], sharers[0]
    if not (named or own.tags):
        alike = [x for x in relatives if x.task == own.task and own.classes in (None, x.classes)]
        named = [_with_names_of(lender, own) for lender in alike]
    return list({settings.class_keys: settings for settings in named}.values()) or [own]


def _are_alike(ours: Any, theirs: Any) -> bool:
    if ours is theirs:
        return True
    if isinstance(ours, Tensor) and not ours.is_cpu:  # Only numbers as names change a tensor, and each in its way.
        return False
    return np.array_equal(array_of(ours), array_of(theirs))


def read_by_names(
    statistic: Statistic, given: Batch, sharers: Sequence[Settings], relatives: Sequence[Settings], store: Store | None
) -> Reading:
    """`sharers` count into one state, and so must read a batch alike. `relatives` take the same batch."""
    readers, earlier = _readers(sharers, relatives), {} if store is None else store.names
    first, *others = (_by_names(statistic, given, settings, earlier) for settings in readers)
    if not all(all(map(_are_alike, first.batch, other.batch)) for other in others):
        found = " and ".join(f"{list(settings.class_names or ())!r:.80}" for settings in readers[:2])
        raise InvalidInputError(f"MetricCollection: members that must read a batch alike have the class_names {found}.")
    return first


def has_columns_or_text(given: Batch) -> bool:
    """False if the batch is made of tensors and plain numbers."""
    for data in given:  # noqa: SIM110  A generator would cost more than all else here.
        if data is not None and type(data) not in _NUMBERS:
            return True
    return False
