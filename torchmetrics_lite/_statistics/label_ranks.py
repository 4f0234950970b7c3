"""How each example's labels are ordered by their scores."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._common.settings import Settings
from .._formulas.sums import Sums
from .._kernels import label_ranks
from .._kernels.batch import SUMS
from .._kernels.label_ranks.options import RankOptions
from .._kernels.modes import THRESHOLD
from .._kernels.spec import KernelSpec
from .._metric_state.slots import Values
from .base import ScoreEvidence
from .sample_sums import BySample, SampleSums


class _RankedLabels(SampleSums):
    needs_scores: ClassVar[bool] = True
    keeps_targets: ClassVar[bool] = False

    @property
    def reads_scale(self) -> bool:
        return False

    @property
    def _options(self) -> RankOptions:
        return RankOptions(None)

    def _sums(self, found: Tensor) -> Tensor:
        """Each example's, from what the kernel found."""
        return found[:, None]

    def spec(self, device: torch.device) -> KernelSpec:
        return self._spec(device, THRESHOLD, pooled=True, evidence=self.from_logits is False, options=self._options)

    def by_sample(self, spec: KernelSpec, preds: Tensor, target: Tensor) -> BySample:
        if target.ndim == 2:
            tally, rows, found = label_ranks.KERNEL.run(spec, preds, target)
            return BySample(tally, self._sums(found), rows)
        tally, *by_example = self.by_sample(spec, *(x.movedim(1, -1).flatten(0, -2) for x in (preds, target)))
        return BySample(tally, *(x.unflatten(0, (len(target), -1)).sum(1) for x in by_example))


class LabelRanking(_RankedLabels):
    """Measures of the whole order, in which a tie counts against the model."""

    saved_name: ClassVar[str] = "LabelRanking"
    weighs: ClassVar[bool] = False

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, 4

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Sums:
        return Sums(dict(zip(("rows", "coverage", "precision", "loss"), values[SUMS][0].unbind())))


def depth_for(settings: Settings) -> int:
    """The next power of ten, so that the usual values of k share a state."""
    return min(int(10 ** max(math.ceil(math.log10(settings.k)), 1)), settings.num_labels or 1)


@dataclass(frozen=True)
class BestLabels(_RankedLabels):
    """Precision, recall and nDCG for every k up to `depth`."""

    depth: int = 1

    saved_name: ClassVar[str] = "BestLabels"

    @property
    def shape(self) -> tuple[int, ...]:
        """The last row has the examples, and those with a true label."""
        return 4, max(self.depth, 2)

    @property
    def _options(self) -> RankOptions:
        return RankOptions(self.depth)

    def _sums(self, found: Tensor) -> Tensor:
        whole, positives, is_hit = found[:, :1], found[:, 1:2], found[:, 2:]
        ranks = torch.arange(1, self.depth + 1, dtype=found.dtype, device=found.device)
        hits, gains = is_hit.cumsum(1), 1 / (1 + ranks).log2()
        ideal = ((ranks <= positives.clamp(min=1)) * gains).cumsum(1)
        values = torch.stack([hits / ranks, hits / positives.clamp(min=1), (is_hit * gains).cumsum(1) / ideal], 1)
        counts = pad(torch.cat([whole, positives.sign()], 1), (0, self.shape[1] - 2))
        return torch.cat([pad(values, (0, self.shape[1] - self.depth)), counts[:, None]], 1)

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Sums:
        precision, recall, ndcg, counts = values[SUMS].unbind()
        examples, with_labels = counts[0], counts[1]
        defined = {"precision_defined": examples, "recall_defined": with_labels, "ndcg_defined": with_labels}
        return Sums({"precision": precision, "recall": recall, "ndcg": ndcg, "examples": examples, **defined})
