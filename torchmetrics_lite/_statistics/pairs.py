"""Two models on the same rows. A row that is out for one model is out for both."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from .._common.devices import CPU, storage_device
from .._common.errors import InvalidInputError
from .._common.settings import Settings
from .._formulas.comparison import DEPENDENT_ROWS, Paired
from .._kernels import screening
from .._kernels.batch import LABELS, TABLE, Batch
from .._kernels.spec import KernelSpec
from .._kernels.tally import OTHER_OUTSIDE, OUTSIDE, TALLY
from .._metric_state.slots import GROWING, Slot, Values
from .base import ScoreEvidence, joined
from .counts import Thresholded
from .scores import Exact

_SCORES = ("_scores_a", "_scores_b")


class Pairs(Thresholded):
    """For binary scores a copy of both, and otherwise the rows by whether each model is right."""

    saved_name: ClassVar[str] = "Pairs"
    weighs: ClassVar[bool] = False
    needs_float64: ClassVar[bool] = False
    outside_cells: ClassVar = (OUTSIDE, OTHER_OUTSIDE)

    @property
    def grows(self) -> bool:
        return self.task == "binary"

    def cells(self) -> int:
        return 0 if self.grows else 4

    def slots(self) -> dict[str, Slot]:
        return super().slots() | dict.fromkeys((*_SCORES, LABELS) if self.grows else (), GROWING)

    def spec(self, device: torch.device) -> KernelSpec:
        return self._counting_spec(device, pooled=True)

    @property
    def labelled(self) -> tuple[str, ...]:
        return "target", "preds", "extra"

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        batch = super().prepare(owner, device, given)
        if batch.target[:1].numel() > 1:
            raise InvalidInputError(f"{owner}: {DEPENDENT_ROWS}")
        other: Any = given.extra
        other_preds = super().prepare(owner, device, Batch(other, batch.target)).preds
        return batch.changed(extra=other_preds)

    def _row_outcomes(self, spec: KernelSpec, preds: Tensor, target: Tensor) -> list[Tensor]:
        """For each row: whether it is valid, refused, or NaN, and its verdict or, if binary, its label."""
        pieces = [
            (
                rows.valid,
                rows.refused,
                rows.nan,
                rows.labels if self.grows else screening.predict(spec, rows) == rows.labels,
            )
            for rows in screening.screen(spec, preds, target)
        ]
        return [torch.cat([piece.flatten() for piece in column]) for column in zip(*pieces)]

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        assert batch.extra is not None
        models = batch.preds, batch.extra
        (valid, refused, nan, a), (valid_b, refused_b, nan_b, b) = (
            self._row_outcomes(spec, x, batch.target) for x in models
        )
        valid, bad = valid & valid_b, (refused & ~nan) | (refused_b & ~nan_b)
        masks = [valid, bad, (nan | nan_b) & ~bad, *[torch.zeros_like(valid)] * (TALLY - 3)]
        if not self.grows:
            masks += [valid & x & y for x in (~a, a) for y in (~b, b)]
            return {TABLE: torch.stack([mask.sum() for mask in masks])}
        change: Values = {LABELS: [a.where(valid, -1).to(torch.int8)]}
        for name, cell, preds in zip(_SCORES, (OUTSIDE, OTHER_OUTSIDE), models):
            # Predicted labels become the probabilities that are on their side of every threshold but 1.
            scores = preds.flatten().to(preds.dtype if preds.is_floating_point() else torch.float32, copy=True)
            change[name] = [scores]
            masks[cell : cell + 2] = [
                valid & test(screening.widen(scores)) for test in (screening.is_outside, screening.is_far)
            ]
        return {**change, TABLE: torch.stack([mask.sum() for mask in masks])}

    def _overshoots(self, values: Values, tally: list[int], cell: int) -> bool:
        """The tally has each model's FAR after its OUTSIDE, but no room for ABOVE."""
        if tally[cell + 1]:
            return False
        scores, labels = (joined(values[name], (), torch.float32, CPU) for name in (_SCORES[cell != OUTSIDE], LABELS))
        return bool((screening.is_above(scores) & (labels.to(scores.device) >= 0)).any())

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Paired:
        if not self.grows:
            return Paired(values[TABLE][TALLY:].view(2, 2).tolist(), [], None)
        labels = joined(values[LABELS], (), torch.int8, spec.device)
        labels = labels.to(storage_device(labels.device, torch.float64))
        kept, scored, verdicts = labels >= 0, [], []
        labels = labels[kept]
        for name, cell in zip(_SCORES, (OUTSIDE, OTHER_OUTSIDE)):
            scores = screening.widen(joined(values[name], (), torch.float32, spec.device).to(kept.device)[kept])
            logits = bool(self.logits(evidence, cell))
            verdicts.append((scores > spec.cuts(scores.dtype).values[int(logits)].to(kept.device)) == labels)
            scored.append((scores, Exact(scores[None], labels[None], None, logits, True).curve()))
        a, b = verdicts
        return Paired([[int((x & y).sum()) for y in (~b, b)] for x in (~a, a)], scored, labels)
