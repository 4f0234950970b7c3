"""Unknown inputs and selective prediction, as formulas over the binary curve."""

import torch
from torch import Tensor

from .._common.settings import Settings
from .areas import class_average
from .counts import Ratio
from .curves import Curve, Ranking


def fpr_at_tpr(ranking: Ranking, settings: Settings) -> Tensor:
    def lowest(curve: Curve) -> Tensor:
        rates = (piece.closed_rates() for piece in curve.pieces())
        return torch.stack([fpr.where(tpr >= settings.min_tpr - curve.rounding, 1).min() for fpr, tpr in rates]).min()

    return class_average(lambda ranking: ranking.each(lowest), ranking, settings)


def risk_coverage_curve(ranking: Ranking, settings: Settings) -> tuple[Tensor, Tensor, Tensor]:
    """Positives are the rows that are right. The risk is NaN at a threshold that no row reaches."""
    curve = ranking.curve()
    answered = curve.tp + curve.fp
    coverage, risk = answered / (curve.positives + curve.negatives), curve.fp / answered
    return coverage.to(settings.dtype), risk.to(settings.dtype), curve.thresholds()


def aurc(ranking: Ranking, _: Settings) -> Tensor:
    def summed_risk(piece: Curve) -> Tensor:
        right, wrong = piece.closed_counts()
        return ((right + wrong).diff() * Ratio(wrong, right + wrong).value(0)[1:]).sum()

    total = torch.stack([summed_risk(piece) for piece in ranking.curve().pieces()]).sum()
    return total / (ranking.positives + ranking.negatives)
