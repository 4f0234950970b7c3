"""Each row's confidence and whether it came true, for calibration in bins with equally many rows."""

from typing import ClassVar

import torch
from torch import Tensor

from .._common.devices import storage_device
from .._common.settings import Settings
from .._formulas.curves import Ranking
from .._kernels.batch import Batch
from .._kernels.kept_scores.narrowing import HIGHEST, LOG_ODDS, LOWEST, WIDTH, narrowed, with_narrow_rows
from .._kernels.screening import is_outside, widen
from .._kernels.spec import KernelSpec
from .._metric_state.slots import Values
from .base import Kernel, ScoreEvidence
from .scores import Exact, Scores


class Confidences(Scores):
    """Rows of more than a few classes are kept narrowed. It reads out as a binary ranking."""

    saved_name: ClassVar[str] = "UnweightedScores"

    @property
    def _is_narrowed(self) -> bool:
        return self.task == "multiclass" and (self.classes or 0) > WIDTH

    def upgraded(self, values: Values) -> Values:
        return with_narrow_rows(values)

    def kernel(self, batch: Batch) -> Kernel | None:
        return None if self._is_narrowed else super().kernel(batch)

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        return with_narrow_rows(super().summarise(spec, batch))

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Ranking:
        if self.task == "binary":
            return super().read(spec, values, evidence, settings)
        rows, labels, weights = self._stored(spec, values)
        device, logits = storage_device(rows.device, torch.float64), bool(self.logits(evidence))
        rows, hits = (widen(rows), labels) if self._is_narrowed else narrowed(rows, labels)
        rows, hits = rows.to(device), hits.to(device, torch.int8)
        counts: Tensor = rows[:, HIGHEST] > -torch.inf
        if self.from_logits is False:
            counts &= ~(is_outside(rows[:, HIGHEST]) | is_outside(rows[:, LOWEST]))
        scores = rows[:, LOG_ODDS if logits else HIGHEST].contiguous()
        return Exact(
            scores[None], hits.where(counts, -1)[None], None if weights is None else weights[None], logits, True
        )
