"""What the statistics of class labels have in common: a task, its checks, and the scale of its scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from .._common.devices import has_float64, storage_device
from .._common.settings import Settings
from .._kernels import counts, weighted_counts
from .._kernels.batch import TABLE, WEIGHTED, Batch
from .._kernels.modes import ANY_CLASS, COUNTS, MATRIX, THRESHOLD
from .._kernels.screening import bad_label
from .._kernels.spec import KernelSpec
from .._kernels.tally import ABOVE, COUNTED, FAR, OUTSIDE, TALLY
from .._metric_state.slots import Slot, Values, summed
from . import inputs
from .base import Kernel, LazyState, ScoreEvidence, Statistic

SCORES_PER_CLEAR_LOGIT = 20


@dataclass(frozen=True)
class ClassStatistic(Statistic):
    task: str
    classes: int | None
    ignore_index: int | None
    from_logits: bool | None

    needs_scores: ClassVar[bool] = False
    outside_cells: ClassVar[tuple[int, ...]] = (OUTSIDE,)  # in the tally, for each model

    @classmethod
    def of(cls, settings: Settings, **fields: Any) -> Statistic:
        statistic = cls(settings.task, settings.classes, settings.ignore_index, settings.from_logits, **fields)
        return statistic.unless_too_large(settings.name)

    def spec(self, device: torch.device) -> KernelSpec:
        """By default, one that does no more than judge rows."""
        return self._spec(device, COUNTS if self.task == "multiclass" else THRESHOLD, pooled=True)

    def _spec(self, device: torch.device, mode: int, **fields: Any) -> KernelSpec:
        multiclass, multilabel = self.task == "multiclass", self.task == "multilabel"
        classes = self.classes or ANY_CLASS
        return KernelSpec(device, mode, classes, multiclass, multilabel, self.ignore_index, self.from_logits, **fields)

    @property
    def masks_by_label(self) -> bool:
        return True

    @property
    def labelled(self) -> tuple[str, ...]:
        return "target", "preds"

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        batch = super().prepare(owner, device, given)
        if self.task != "multiclass" or not self._may_be_one_hot(batch):
            return batch
        return batch.changed(target=torch.where(_is_one_hot(batch), bad_label(self.ignore_index), batch.target.long()))

    def _may_be_one_hot(self, batch: Batch) -> bool:
        """Or else labels, with a second axis that happens to be as long as the list of classes."""
        shape = batch.target.shape
        return batch.preds.shape == shape and len(shape) > 1 and shape[1] == self.classes and shape.numel() > 0

    def _fit(self, owner: str, preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        if self.task == "multiclass":
            return inputs.fit_multiclass(owner, preds, target, self.classes, self.needs_scores)
        if self.needs_scores and not preds.is_floating_point():
            preds = preds.double() if preds.element_size() > 2 and has_float64(preds.device) else preds.float()
        if self.task == "multilabel":
            return inputs.fit_multilabel(owner, preds, target, self.classes or 0)
        return (
            (preds, target) if preds.shape == target.shape and target.ndim else inputs.fit_binary(owner, preds, target)
        )

    def has_extra_dims(self, batch: Batch) -> bool:
        return any(length > 1 for length in batch.target.shape[2 if self.task == "multilabel" else 1 :])

    def rules(self, settings: Settings, batch: Batch | None) -> list[str]:
        rules = _label_rules(settings, batch)
        if self.task == "multiclass" and not self.needs_scores and (batch is None or self._may_be_one_hot(batch)):
            one_hot = "For one-hot preds and target pass the argmax(1) of each"
            if batch is not None and (batch.target == bad_label(self.ignore_index)).all():
                return [one_hot, "If they are labels, flatten both"]
            rules.append(one_hot)
        if self.from_logits is False:
            rules.append("With from_logits=False, scores must be probabilities")
        return [*rules, "Padding and missing labels need ignore_index or mask="]

    @property
    def reads_scale(self) -> bool:
        return True

    def thinly_proved_logits(self, settings: Settings, values: Values, tally: list[int]) -> list[int]:
        """It takes one score in every 20 to prove logits, and overshoot proves nothing."""
        if self.from_logits is not None or settings.normalization is None or not self.reads_scale:
            return []
        needed = tally[COUNTED] * (settings.num_classes or 1) // SCORES_PER_CLEAR_LOGIT
        cells = [cell for cell in self.outside_cells if tally[cell]]
        return [cell for cell in cells if (0 if self._overshoots(values, tally, cell) else tally[cell]) < needed]

    def _overshoots(self, values: Values, tally: list[int], cell: int) -> bool:
        """Whether one model's scores pass 1 and none goes far on either side, as after bicubic upsampling."""
        return tally[ABOVE] > 0 and not tally[FAR]

    def logits(self, evidence: ScoreEvidence, cell: int = OUTSIDE) -> Tensor | bool:
        """Whether the scores are read as logits. A tensor lies where the formulas run."""
        if self.from_logits is not None:
            return self.from_logits
        outside = evidence.tally[cell] > 0
        return outside.to(storage_device(outside.device, torch.float64)) if isinstance(outside, Tensor) else outside


class Tabulated(ClassStatistic):
    """A statistic whose state is a kernel's table."""

    def slots(self) -> dict[str, Slot]:
        return super().slots() | {WEIGHTED: summed(TALLY + self.cells(), dtype=torch.float64, lazy=True)}

    def kernel(self, batch: Batch) -> Kernel | None:
        return counts.KERNEL if batch.weight is None else weighted_counts.KERNEL

    def lazy_state(self, batch: Batch) -> LazyState | None:
        return None if batch.weight is None else (WEIGHTED, self.slots()[WEIGHTED])

    def rows_in(self, spec: KernelSpec, tables: Tensor) -> Tensor:
        """For each of several int64 tables, the entries of the target that it has counted."""
        if spec.mode == COUNTS:
            tables = tables.view(len(tables), -1, 3)[..., ::2].flatten(1)  # TP and FN
        elif spec.multiclass and spec.mode != MATRIX:
            tables = tables[:, -spec.cells :]  # Every class's histogram has every row.
        return tables.sum(1)

    def table(self, values: Values) -> Tensor:
        """int64, or float64 if any rows were weighted."""
        table: Tensor = values[TABLE][TALLY:]
        return table if WEIGHTED not in values else table.to(values[WEIGHTED].device) + values[WEIGHTED][TALLY:]


def choose(logits: Tensor | bool, reading: Callable[[int], Tensor]) -> Tensor:
    """Reading 1 if the scores are logits, else reading 0."""
    if isinstance(logits, bool):
        return reading(int(logits))
    as_logits = reading(1)
    return torch.where(logits.to(as_logits.device), as_logits, reading(0))


def logit(probability: float) -> float:
    if not 0 < probability < 1:
        return math.inf if probability >= 1 else -math.inf
    return math.log(probability / (1 - probability))


def _is_one_hot(batch: Batch) -> Tensor:
    """Of a batch whose preds and target have a class axis. It does not wait for the device."""
    preds, target = batch.preds.long(), batch.target.long()
    return ((preds == 0) | (preds == 1)).all() & (target >= 0).all() & (target.sum(1) == 1).all()


def _has_fractions(batch: Batch) -> bool:
    preds = batch.preds
    return preds.shape == batch.target.shape and preds.is_floating_point() and bool((preds.frac().abs() > 0).any())


def _label_rules(settings: Settings, batch: Batch | None) -> list[str]:
    labels, multiclass = "0 or 1", settings.task == "multiclass"
    if multiclass:
        labels = "whole numbers from 0 to " + (f"{settings.classes - 1}" if settings.classes else "the last class")
    ignored = "" if settings.ignored_label is None else f", or ignore_index={settings.ignored_label}"
    if settings.labels_are_names:
        return [f"As class_names are numbers, labels must be among {list(settings.class_keys or ())!r:.200}{ignored}"]
    rules = [f"Labels must be {labels}{ignored}"]
    if batch is None:
        return rules
    if multiclass and _has_fractions(batch):
        shape = f"(N, {settings.classes or 'C'}, ...)"
        return [f"preds has the target's shape, and so must hold labels, but has fractions. Scores must be {shape}"]
    holds_labels = batch.preds.shape == batch.target.shape and (multiclass or not batch.preds.is_floating_point())
    roles = {"target": batch.target, "preds": batch.preds} if holds_labels else {"target": batch.target}
    rules += [inputs.range_of(role, given, batch.mask) for role, given in roles.items()]
    has_strays = (
        holds_labels
        and multiclass
        and bool(((batch.preds < 0) | (batch.preds >= (settings.classes or math.inf))).any())
    )
    return [*rules, inputs.AS_A_MISS] if has_strays else rules
