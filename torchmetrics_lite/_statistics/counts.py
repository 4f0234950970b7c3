"""TP, FP, TN and FN for each class, and the confusion matrix."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from .._common.devices import as_list, storage_device, to_float64
from .._common.errors import InvalidInputError
from .._common.settings import Settings
from .._formulas.agreement import Matrix
from .._formulas.counts import WEIGHT_ROUNDING, Counts
from .._kernels.batch import TABLE, WEIGHTED, Batch
from .._kernels.bins import plain_cuts
from .._kernels.modes import COUNTS, MATRIX, THRESHOLD
from .._kernels.spec import KernelSpec
from .._kernels.tally import TALLY
from .._kernels.weighted_counts import count_apart
from .._metric_state.slots import GROWING, Slot, Values
from . import inputs
from .base import SMALL_TABLE, ScoreEvidence, joined
from .classes import ClassStatistic, Tabulated, choose, logit

SAMPLES = "_samples"


def cut_fields(settings: Settings) -> dict[str, Any]:
    return {"threshold": settings.raw_threshold or settings.threshold, "raw": settings.raw_threshold is not None}


@dataclass(frozen=True)
class Thresholded(ClassStatistic):
    """A statistic of predicted labels: by a threshold for binary and multilabel scores, else by the top k."""

    threshold: tuple[float, ...] = (0.5,)
    raw: bool = False  # whether the threshold is in the scores' own units
    top_k: int = 1

    @property
    def reads_scale(self) -> bool:
        return self.task != "multiclass" and not self.raw

    def _fit(self, owner: str, preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        if self.task != "multiclass":
            return ClassStatistic._fit(self, owner, preds, target)
        return inputs.fit_multiclass(owner, preds, target, self.classes, self.top_k > 1)

    def _counting_spec(self, device: torch.device, **fields: Any) -> KernelSpec:
        if self.task == "multiclass":
            return self._spec(device, COUNTS, top_k=self.top_k, evidence=self.from_logits is False, **fields)
        return self._spec(device, THRESHOLD, **threshold_cuts(self.threshold, self.raw, device), **fields)

    def _counts(self, table: Any, logits: Tensor | bool) -> Counts:
        """Counts from a tensor or an array whose last axis holds one class's cells."""
        if isinstance(table, Tensor):
            weighted, cells = table.is_floating_point(), to_float64(table.movedim(-1, 0).contiguous())
        else:
            weighted, cells = False, table.transpose(-1, *range(table.ndim - 1)).astype(np.float64, order="C")
        if self.task == "multiclass":
            tp, fp, fn = cells
            support = tp + fn
            total = support.sum(-1)[..., None]
            tn = total - support - fp
            return Counts(tp, fp, tn.where(tn > WEIGHT_ROUNDING * total, 0) if weighted else tn, fn, weighted)
        tn, fp, fn, tp = choose(logits, lambda reading: outcomes(cells, reading))
        return Counts(tp, fp, tn, fn, weighted)


def outcomes(cells: Tensor, reading: int) -> Tensor:
    """TN, FP, FN and TP from the eight cells on the first axis, for probabilities (0) or for logits (1)."""
    # The cells go by target, then above the logit cut, then above the other cut.
    return cells.reshape(2, 2, 2, *cells.shape[1:]).sum(1 + reading).reshape(4, *cells.shape[1:])


def _binary_counts(cells: list[int], logits: bool) -> Counts:
    """As `outcomes`, in NumPy scalars: even arrays are slow beside eight numbers."""
    n00, n01, n10, n11, p00, p01, p10, p11 = cells
    if logits:
        tn, fp, fn, tp = n00 + n01, n10 + n11, p00 + p01, p10 + p11
    else:
        tn, fp, fn, tp = n00 + n10, n01 + n11, p00 + p10, p01 + p11
    return Counts(np.float64(tp), np.float64(fp), np.float64(tn), np.float64(fn))  # type: ignore[arg-type, unused-ignore]


def threshold_cuts(threshold: tuple[float, ...], raw: bool, device: torch.device) -> dict[str, Any]:
    cuts = np.array([threshold, threshold if raw else [logit(x) for x in threshold]])
    with np.errstate(over="ignore"):
        single = plain_cuts(cuts.astype(np.float32), device)
    return {"single": single, "double": plain_cuts(cuts, storage_device(device, torch.float64))}


def require_sample_axes(owner: str, task: str, target: Tensor) -> None:
    if target.ndim < (needed := 3 if task == "multilabel" else 2):
        shape = f"a target of at least {needed} axes, but its shape is {tuple(target.shape)}"
        raise InvalidInputError(f"{owner}: a multidim_average of 'samplewise' or 'mean' needs {shape}.")


@dataclass(frozen=True)
class ClassCounts(Thresholded, Tabulated):
    groups: int = 0

    saved_name: ClassVar[str] = "ClassCounts"
    needs_float64: ClassVar[bool] = False

    def cells(self) -> int:
        return (3 if self.task == "multiclass" else 8) * (self.classes or 1) * (self.groups or 1)

    def spec(self, device: torch.device) -> KernelSpec:
        return self._counting_spec(device, pooled=self.classes is None, groups=self.groups)

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Counts:
        one_class, logits = self.task == "binary" and not self.groups, self.logits(evidence)
        if not evidence.arrays or spec.table_size > SMALL_TABLE or WEIGHTED in values:
            table = self.table(values)
        elif one_class:
            return _binary_counts(as_list(values[TABLE])[TALLY:], bool(logits))
        else:
            table = values[TABLE].numpy(force=True)[TALLY:]
        return self._counts(table if one_class else table.reshape(-1, spec.cells), logits)


class GroupCounts(ClassCounts):
    saved_name: ClassVar[str] = "GroupCounts"

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        batch = super().prepare(owner, device, given)
        groups = inputs.as_tensor(owner, "groups", given.groups, batch.preds.device).detach()
        return batch.with_groups(inputs.fit_rows(owner, "groups", groups, batch.target))


class SampleCounts(Thresholded):
    """The counts of each sample, over its further axes."""

    saved_name: ClassVar[str] = "SampleCounts"
    needs_float64: ClassVar[bool] = False

    @property
    def grows(self) -> bool:
        return True

    def slots(self) -> dict[str, Slot]:
        return super().slots() | {SAMPLES: GROWING}

    def spec(self, device: torch.device) -> KernelSpec:
        return self._counting_spec(device, pooled=self.classes is None, per_sample=True)

    def _fit(self, owner: str, preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        preds, target = super()._fit(owner, preds, target)
        require_sample_axes(owner, self.task, target)
        return preds, target

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        tally, table = count_apart(spec, batch)
        return {TABLE: tally, SAMPLES: [table.view(len(batch.target), -1)]}

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Counts:
        table = joined(values[SAMPLES], (spec.table_size,), torch.int64, spec.device)
        table = table if self.task == "binary" else table.unflatten(1, (-1, spec.cells))
        is_small = evidence.arrays and table.numel() <= SMALL_TABLE and not table.is_floating_point()
        return self._counts(table.numpy(force=True) if is_small and table.is_cpu else table, self.logits(evidence))


class ConfusionTable(Tabulated):
    saved_name: ClassVar[str] = "ConfusionTable"
    needs_float64: ClassVar[bool] = False
    cheaper: ClassVar[str] = "MulticlassStatScores(average=None) and the ratio metrics need three counts per class."

    @property
    def reads_scale(self) -> bool:
        return False

    def cells(self) -> int:
        return (self.classes or 0) ** 2

    def spec(self, device: torch.device) -> KernelSpec:
        return self._spec(device, MATRIX, evidence=self.from_logits is False)

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Matrix:
        return Matrix(self.table(values).view(spec.classes, spec.classes))
