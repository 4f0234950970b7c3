"""An averaged ratio of a table of counts, in one launch of one program."""

import functools
from collections.abc import Callable

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..._common.devices import refuse_during_capture
from .. import tally as tallies
from ..addresses import table_address
from ..bins import upload
from ..triton_runtime.blocks import COUNTED, NAN, OUTSIDE, TALLY
from ..triton_runtime.launcher import SelfTested
from ..triton_runtime.variants import Launch, Runner, address, int32
from . import codes
from .options import RatioOptions
from .reference import by_formula

_BLOCK = 256
PART, WHOLE, SIZE = tl.constexpr(codes.PART), tl.constexpr(codes.WHOLE), tl.constexpr(codes.SIZE)
ZERO_DIVISION = tl.constexpr(codes.ZERO_DIVISION)
PER_CLASS, MICRO = tl.constexpr(codes.PER_CLASS), tl.constexpr(codes.MICRO)
EVERY_CLASS, WEIGHTED = tl.constexpr(codes.EVERY_CLASS), tl.constexpr(codes.WEIGHTED)
WEIGHTED_OR_ALIKE = tl.constexpr(codes.WEIGHTED_OR_ALIKE)
FEW_NANS, ROWS_PER_NAN = tl.constexpr(tallies.FEW_NANS), tl.constexpr(tallies.ROWS_PER_NAN)


@triton.jit
def _two_cells(cells: tl.tensor, first: tl.tensor, second: tl.tensor, live: tl.tensor) -> tl.tensor:
    return tl.load(cells + first, live, 0) + tl.load(cells + second, live, 0)


@triton.jit
def _outcomes(
    table: tl.tensor, index: tl.tensor, live: tl.tensor, logits: tl.tensor, MULTICLASS: tl.constexpr
) -> tl.tensor:
    """Some classes' TP, FP, TN and FN."""
    if MULTICLASS:
        cells = table + TALLY + 3 * index
        tp, fp, fn = tl.load(cells, live, 0), tl.load(cells + 1, live, 0), tl.load(cells + 2, live, 0)
        tn = tl.where(live, tl.load(table + COUNTED) - tp - fp - fn, 0)
    else:
        # The cells go by target, then above the logit cut, then above the probability cut.
        cells = table + TALLY + 8 * index
        above, below = 1 + logits, 2 - logits
        tp, fp = _two_cells(cells, 4 + above, 7, live), _two_cells(cells, above, 3, live)
        tn, fn = _two_cells(cells, 0, below, live), _two_cells(cells, 4, 4 + below, live)
    return tp.to(tl.float64), fp.to(tl.float64), tn.to(tl.float64), fn.to(tl.float64)


@triton.jit
def _combined(first: tl.tensor, tp: tl.tensor, fp: tl.tensor, tn: tl.tensor, fn: tl.tensor) -> tl.tensor:
    return tl.load(first) * tp + tl.load(first + 3) * fn + tl.load(first + 1) * fp + tl.load(first + 2) * tn


@triton.jit
def _quotient(part: tl.tensor, whole: tl.tensor, zero_division: tl.tensor) -> tl.tensor:
    return tl.where(whole != 0, part / tl.where(whole != 0, whole, 1), zero_division)


@triton.jit
def average_ratio(
    table: tl.tensor,
    evidence: tl.tensor,
    out: tl.tensor,
    numbers: tl.tensor,
    logits: tl.tensor,
    classes: tl.tensor,
    ignored: tl.tensor,
    checks_nans: tl.tensor,
    MULTICLASS: tl.constexpr,
    AVERAGE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    if evidence is not None:
        logits = (tl.load(evidence + OUTSIDE) > 0).to(tl.int32)
    zero_division = tl.load(numbers + ZERO_DIVISION)
    counted, nans = tl.load(table + COUNTED), tl.load(table + NAN)
    too_many_nans = (counted < nans) | ((counted < nans * (ROWS_PER_NAN - 1)) & (nans >= FEW_NANS))
    nan_without_rows = tl.where((counted == 0) | (too_many_nans & (checks_nans != 0)), float("nan"), 0.0)
    total, weights = tl.zeros([BLOCK], tl.float64), tl.zeros([BLOCK], tl.float64)
    plain_total, known = tl.zeros([BLOCK], tl.float64), tl.zeros([BLOCK], tl.float64)
    start = 0
    while start < classes:
        index = (start + tl.arange(0, BLOCK)).to(tl.int64)
        live = index < classes
        tp, fp, tn, fn = _outcomes(table, index, live, logits, MULTICLASS)
        part, whole = _combined(numbers + PART, tp, fp, tn, fn), _combined(numbers + WHOLE, tp, fp, tn, fn)
        value = tl.where(tp + fp + tn + fn == 0, float("nan"), _quotient(part, whole, zero_division))
        if AVERAGE == PER_CLASS:
            tl.store(out + index, (value + nan_without_rows).to(out.dtype.element_ty), live)
        elif AVERAGE == MICRO:
            total, weights = total + part, weights + whole
        else:
            weight = _combined(numbers + SIZE, tp, fp, tn, fn)
            if AVERAGE != WEIGHTED and AVERAGE != WEIGHTED_OR_ALIKE:
                weight = ((weight > 0) | (AVERAGE == EVERY_CLASS)).to(tl.float64)
            counts = live & (value == value) & (index != ignored)
            total, weights = total + tl.where(counts, weight * value, 0), weights + tl.where(counts, weight, 0)
            if AVERAGE == WEIGHTED_OR_ALIKE:
                plain_total, known = plain_total + tl.where(counts, value, 0), known + counts.to(tl.float64)
        start += BLOCK
    if AVERAGE != PER_CLASS:
        otherwise = zero_division
        if AVERAGE == WEIGHTED_OR_ALIKE:
            otherwise = _quotient(tl.sum(plain_total), tl.sum(known), zero_division)
        average = _quotient(tl.sum(total), tl.sum(weights), otherwise)
        tl.store(out, (average + nan_without_rows).to(out.dtype.element_ty))


def _launch(ratio: RatioOptions, table: Tensor, logits: bool | Tensor, out: Tensor, numbers: Tensor) -> Launch:
    arguments = {
        "table": address(table),
        "evidence": None if isinstance(logits, bool) else address(logits),
        "out": address(out),
        "numbers": address(numbers),
        "logits": int32(int(logits is True)),
        "classes": int32(ratio.classes),
        "ignored": int32(ratio.ignored_class),
        "checks_nans": int32(int(ratio.checks_nans)),
        "MULTICLASS": ratio.multiclass,
        "AVERAGE": ratio.average,
        "BLOCK": _BLOCK,
    }
    return Launch(average_ratio, 1, 4, arguments)


def _scores_rightly(ratio: RatioOptions, numbers: Tensor, has_evidence: bool, run: Runner) -> bool:
    """On a made-up table, some of whose classes are empty, and for both readings."""
    cells = (torch.arange(ratio.cells, device="cpu") * 7919 % 11).view(ratio.classes, -1)
    cells[2::5] = 0
    tally = torch.zeros(tallies.TALLY, dtype=torch.int64, device="cpu")
    tally[tallies.COUNTED] = (cells[:, ::2] if ratio.multiclass else cells).sum()  # There TP and FN make up the rows.
    table = torch.cat([tally, cells.flatten()])
    for logits in (False, True):
        out = torch.empty(ratio.shape, dtype=ratio.dtype, device=numbers.device)
        reading = (
            (torch.arange(tallies.TALLY, device=numbers.device) == tallies.OUTSIDE).long() * logits
            if has_evidence
            else logits
        )
        run(_launch(ratio, table.to(numbers.device), reading, out, numbers))
        if not torch.allclose(out.cpu(), by_formula(ratio, table, logits), rtol=1e-6, atol=0, equal_nan=True):
            return False
    return True


def plan(ratio: RatioOptions, table: Tensor, logits: bool | Tensor) -> Callable[..., Tensor]:
    device, has_evidence = table.device, isinstance(logits, Tensor)
    refuse_during_capture(device)
    numbers = upload(ratio.numbers, device)
    planned = _launch(ratio, table, logits, torch.empty(ratio.shape, dtype=ratio.dtype, device="meta"), numbers)
    names = ("table", "out", "evidence") if has_evidence else ("table", "out")
    kernel = SelfTested(planned, names, device, functools.partial(_scores_rightly, ratio, numbers, has_evidence))

    def launch(ratio: RatioOptions, table: Tensor, logits: bool | Tensor) -> Tensor:
        table_at, out = (
            table_address(table, tallies.TALLY + ratio.cells),
            table.new_empty(ratio.shape, dtype=ratio.dtype),
        )
        if isinstance(logits, Tensor):
            kernel.run((table, out, logits), (table_at, out.data_ptr(), table_address(logits, tallies.TALLY)))
        else:
            kernel.run((table, out), (table_at, out.data_ptr()))
        return out

    return launch
