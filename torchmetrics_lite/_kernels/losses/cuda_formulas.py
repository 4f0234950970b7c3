"""Device functions for one row's loss or confidence. They agree with `reference.py`.

They work from the probability that the true class misses, which keeps its digits in float32 where 1 - p would not.
"""

import torch
import triton
import triton.language as tl

from . import options
from .cuda_softmax import Scan, as_probability, exp, gap

LOG, BRIER, HINGE, CALIBRATION = map(tl.constexpr, (options.LOG, options.BRIER, options.HINGE, options.CALIBRATION))
UNCLIPPED_LOG = tl.constexpr(options.UNCLIPPED_LOG)
SINGLE_EPS, DOUBLE_EPS = (tl.constexpr(torch.finfo(dtype).eps) for dtype in (torch.float32, torch.float64))


@triton.jit
def _log1p(x: tl.tensor) -> tl.tensor:
    """The second term makes up for the rounding of 1 + x. The interpreter lacks libdevice's function."""
    rounded = 1 + x
    return tl.log(rounded) + (x - (rounded - 1)) / rounded


@triton.jit
def _log1p_of_fraction(x: tl.tensor) -> tl.tensor:
    """For x from 0 to 1. It is 2 atanh(x / (2 + x)), and seven terms of that series fill a float32."""
    if x.dtype == tl.float64:
        result = _log1p(x)
    else:
        ratio, series = x / (2 + x), tl.zeros_like(x)
        for term in tl.static_range(7):
            series = series * (ratio * ratio) + 2 / (13 - 2 * term)
        result = ratio * series
    return result


@triton.jit
def _clip(probabilities: tl.tensor) -> tl.tensor:
    least = tl.full([], DOUBLE_EPS if probabilities.dtype == tl.float64 else SINGLE_EPS, probabilities.dtype)
    return tl.minimum(tl.maximum(probabilities, least), 1 - least)


@triton.jit
def _sigmoid(logits: tl.tensor) -> tl.tensor:
    odds = exp(-tl.abs(logits))
    return tl.where(logits >= 0, 1, odds) / (1 + odds)


@triton.jit
def binary_loss(scores: tl.tensor, positive: tl.tensor, MEASURE: tl.constexpr, LOGITS: tl.constexpr) -> tl.tensor:
    against = tl.where(positive, -scores, scores)  # As a logit, that of the wrong label.
    if MEASURE == LOG and LOGITS:
        loss = tl.maximum(against, 0.0) + _log1p_of_fraction(exp(-tl.abs(scores)))
    elif MEASURE == LOG:
        clipped = _clip(scores)
        own = tl.where(positive, clipped, 1 - clipped)
        lost_in_rounding = tl.where(positive, 0, (1 - own) - clipped)
        loss = -(tl.log(own) + lost_in_rounding)
    else:
        miss = _sigmoid(against) if LOGITS else as_probability(tl.where(positive, 1 - scores, scores))
        loss = miss * miss if MEASURE == BRIER else tl.where(positive, miss, 1 + miss)
    return loss.to(tl.float64)


@triton.jit
def multiclass_loss(scan: Scan, own: tl.tensor, MEASURE: tl.constexpr, LOGITS: tl.constexpr) -> tl.tensor:
    """`own` is the score of the true class. The rival is the most probable of the wrong classes."""
    if (MEASURE == LOG or MEASURE == UNCLIPPED_LOG) and LOGITS:  # noqa: SIM109 (Triton has no `in`.)
        loss = _log1p(scan.rest).to(tl.float64) - gap(own, scan.top, tl.float64)
    elif MEASURE == LOG:
        loss = -tl.log(_clip(own))
    elif MEASURE == UNCLIPPED_LOG:
        loss = -tl.log(as_probability(own.to(tl.float64)))
    else:
        leads = own == scan.top
        if LOGITS:
            term, norm = exp(gap(own, scan.top, own.dtype)), 1 + scan.rest
            miss = tl.where(leads, scan.rest, norm - term) / norm
            rival = tl.where(leads, exp(gap(scan.second, scan.top, own.dtype)), 1) / norm
            wrong_squares = (scan.rest_squares + (1 - term * term)) / (norm * norm)
        else:
            probability, top = as_probability(own), as_probability(scan.top)
            miss = 1 - probability
            rival = tl.where(leads, as_probability(scan.second), top)
            wrong_squares = scan.squares + (top - probability) * (top + probability)
        loss = miss * miss + wrong_squares if MEASURE == BRIER else miss + rival
    return loss.to(tl.float64)


@triton.jit
def one_vs_all_losses(scan: Scan, scores: tl.tensor, truth: tl.tensor, LOGITS: tl.constexpr) -> tl.tensor:
    """The hinge losses of a block of (rows, classes)."""
    if LOGITS:
        top, rest = scan.top[:, None], scan.rest[:, None]
        term = exp(gap(scores, top, scores.dtype))
        losses = tl.where(truth, rest + (1 - term), 1 + rest + term) / (1 + rest)
    else:
        losses = tl.where(truth, 1 - as_probability(scores), 1 + as_probability(scores))
    return losses.to(tl.float64)


@triton.jit
def binary_confidence(scores: tl.tensor, LOGITS: tl.constexpr) -> tl.tensor:
    return _sigmoid(scores.to(tl.float64)) if LOGITS else as_probability(scores).to(tl.float64)


@triton.jit
def multiclass_confidence(scan: Scan, LOGITS: tl.constexpr) -> tl.tensor:
    return 1 / (1 + scan.rest) if LOGITS else as_probability(scan.top).to(tl.float64)


@triton.jit
def confidence_bin(confidence: tl.tensor, BINS: tl.constexpr, SCORE: tl.constexpr) -> tl.tensor:
    """Only the nearest edge can be in doubt. It and the confidence are compared in the scores' precision."""
    nearest = (confidence * BINS + 0.5).to(tl.int32)
    edge = (nearest.to(tl.float64) / BINS).to(SCORE)
    return tl.minimum(nearest - (confidence.to(SCORE) < edge).to(tl.int32), BINS - 1)
