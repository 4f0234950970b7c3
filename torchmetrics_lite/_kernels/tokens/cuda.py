"""The digest in one launch, with a program for each token. Each lane keeps a running softmax, and they meet once."""

import functools
from collections.abc import Callable

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..addresses import address_of, require_plain, span
from ..batch import ALIGNMENT
from ..triton_runtime.blocks import INF, load, validate_labels
from ..triton_runtime.launcher import SelfTested
from ..triton_runtime.self_test import made_up_labels, uniform
from ..triton_runtime.variants import Launch, Runner, address, int32, int64
from . import reference
from .options import Digest, TokenOptions, precision_for, room_for_digest

_DEPTH = 4  # logits that a lane takes at once, and so rescales its sums once for
_SMALL_VOCABULARY = 8192  # up to which one warp takes a token
_WARP = 32
ALIGNED = tl.constexpr(ALIGNMENT)
LOG2_E = tl.constexpr(1.4426950408889634)
# Where a chunk lies. Only one that holds the target, or an end of the row, needs to know each logit's id.
BEFORE_TARGET, AFTER_TARGET, ANYWHERE = tl.constexpr(0), tl.constexpr(1), tl.constexpr(2)


@triton.jit
def _exp_of_half_gap(half_gap: tl.tensor) -> tl.tensor:
    return tl.exp2(half_gap * tl.full([], 2 * LOG2_E, half_gap.dtype))


@triton.jit
def _rescaled(top: tl.tensor, higher: tl.tensor, total: tl.tensor, weighted: tl.tensor) -> tl.tensor:
    """The sums for a higher top. Gaps are halved, so that those between finite numbers are finite."""
    half_gap = 0.5 * top - 0.5 * higher
    factor = _exp_of_half_gap(half_gap)
    return total * factor, weighted * factor + half_gap * factor * total


@triton.jit
def _take_chunk(
    row: tl.tensor,
    start: tl.tensor,
    bounds: tl.tensor,
    own: tl.tensor,
    lanes: tl.tensor,
    PLACE: tl.constexpr,
    WITH_SOFTMAX: tl.constexpr,
    MOST: tl.constexpr,
    DEPTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> tl.tensor:
    """`bounds` has the places of the row's first logit, of the target's, and after the last. A NaN reaches `total`."""
    first, own_place, end = bounds
    top, total, weighted, better = lanes
    places = start + tl.arange(0, DEPTH)[:, None] * BLOCK + tl.arange(0, BLOCK)[None, :]
    live = (places >= first) & (places < end)
    logits = load(row + places, live, PLACE != ANYWHERE)
    if PLACE == BEFORE_TARGET:
        is_better = logits >= own
    elif PLACE == AFTER_TARGET:
        is_better = logits > own
    else:
        is_better = live & ((logits > own) | ((logits == own) & (places < own_place)))
        logits = tl.where(live, logits, -INF)
    most = tl.full([], MOST, logits.dtype)
    finite = tl.minimum(tl.maximum(logits, -most, tl.PropagateNan.ALL), most, tl.PropagateNan.ALL)
    higher = tl.maximum(top, tl.max(finite, 0))
    if WITH_SOFTMAX:
        total, weighted = _rescaled(top, higher, total, weighted)
        half_gaps = 0.5 * finite - 0.5 * higher[None, :]
        shares = _exp_of_half_gap(half_gaps)
        if PLACE == ANYWHERE:
            shares = tl.where(live, shares, 0)
        total, weighted = total + tl.sum(shares, 0), weighted + tl.sum(shares * half_gaps, 0)
    else:
        total += tl.sum(finite * 0, 0)
    return higher, total, weighted, better + tl.sum(is_better.to(tl.int32), 0)


@triton.jit
def digest_tokens(
    logits: tl.tensor,
    target: tl.tensor,
    numbers: tl.tensor,
    is_kept: tl.tensor,
    tokens: tl.tensor,
    vocabulary: tl.tensor,
    sample_step: tl.tensor,
    token_step: tl.tensor,
    target_sample_step: tl.tensor,
    target_token_step: tl.tensor,
    IGNORE: tl.constexpr,
    WITH_SOFTMAX: tl.constexpr,
    MOST: tl.constexpr,
    ITEM_BYTES: tl.constexpr,
    DEPTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Infinite logits are clamped to MOST, the largest finite number of their precision."""
    real: tl.constexpr = numbers.dtype.element_ty
    index = tl.program_id(0)
    sample, token = index // tokens, index % tokens
    given = load(target + sample * target_sample_step + token * target_token_step, None, True)
    label, is_known, kept = validate_labels(given, vocabulary, IGNORE)
    loss, entropy, rank = tl.full([], -INF, real), tl.full([], -INF, real), tl.full([], -INF, real)
    if is_known:
        row = logits + sample * sample_step + token * token_step
        own = load(row + label, None, True)
        # Wide loads need an aligned start, which the rows of an odd vocabulary lack. So places count from before it.
        first = (row.to(tl.int64) % ALIGNED).to(tl.int32) // ITEM_BYTES
        row, own_place, end = tl.multiple_of(row - first, ALIGNED), first + label, first + vocabulary
        bounds, nothing = (first, own_place, end), tl.zeros([BLOCK], real)
        lanes = tl.full([BLOCK], -MOST, real), nothing, nothing, tl.zeros([BLOCK], tl.int32)
        start = 0
        while start < end:
            at, stop = tl.multiple_of(start, BLOCK), start + DEPTH * BLOCK
            if (start >= first) & (stop <= own_place):
                lanes = _take_chunk(row, at, bounds, own, lanes, BEFORE_TARGET, WITH_SOFTMAX, MOST, DEPTH, BLOCK)
            elif (start >= own_place) & (stop <= end):
                lanes = _take_chunk(row, at, bounds, own, lanes, AFTER_TARGET, WITH_SOFTMAX, MOST, DEPTH, BLOCK)
            else:
                lanes = _take_chunk(row, at, bounds, own, lanes, ANYWHERE, WITH_SOFTMAX, MOST, DEPTH, BLOCK)
            start = stop
        tops, totals, weighteds, better = lanes
        top, most = tl.max(tops), tl.full([], MOST, real)
        totals, weighteds = _rescaled(tops, top, totals, weighteds)
        total = tl.sum(totals)
        is_nan = (total != total) | ((top == -most) & (own == -INF))
        total = total if WITH_SOFTMAX else tl.full([], 1, real)
        behind = tl.where(own >= top, 0, tl.where(top == most, INF, top - own))
        loss = tl.where(is_nan, float("nan"), tl.log(total) + behind)
        entropy = tl.where(is_nan, float("nan"), tl.log(total) - 2 * tl.sum(weighteds) / total)
        rank = tl.where(is_nan, float("nan"), tl.sum(better).to(real))
    plane = tl.num_programs(0).to(tl.int64)
    tl.store(numbers + index, loss)
    tl.store(numbers + plane + index, entropy)
    tl.store(numbers + 2 * plane + index, rank)
    tl.store(is_kept + index, kept)


def _launch(options: TokenOptions, logits: Tensor, target: Tensor, room: tuple[Tensor, Tensor], warps: int) -> Launch:
    arguments = {
        "logits": address(logits),
        "target": address(target),
        "numbers": address(room[0]),
        "is_kept": address(room[1]),
        "tokens": int32(target.shape[1]),
        "vocabulary": int32(logits.shape[2]),
        "sample_step": int64(logits.stride(0)),
        "token_step": int64(logits.stride(1)),
        "target_sample_step": int64(target.stride(0)),
        "target_token_step": int64(target.stride(1)),
        "IGNORE": options.ignore_index,
        "WITH_SOFTMAX": options.with_softmax,
        "MOST": torch.finfo(precision_for(logits)).max,
        "ITEM_BYTES": logits.itemsize,
        "DEPTH": _DEPTH,
        "BLOCK": _block(logits, warps),
    }
    return Launch(digest_tokens, target.numel(), warps, arguments)


def _block(logits: Tensor, warps: int) -> int:
    """Each thread loads 16 bytes at a time."""
    return warps * _WARP * ALIGNMENT // logits.itemsize


def _digests_rightly(options: TokenOptions, dtypes: tuple[Tensor, Tensor], warps: int, run: Runner) -> bool:
    """On rows of a few chunks and of an odd length, with ties, masked entries, an infinity, a NaN and bad ids."""
    random, vocabulary = torch.Generator().manual_seed(0), 4 * _DEPTH * _block(dtypes[0], warps) + 3
    logits = (64 * uniform((2, 6, vocabulary), random)).round() / 4 - 8
    logits = logits.where(uniform((2, 6, vocabulary), random) < 0.9, -torch.inf).to(dtypes[0].dtype)
    logits[0, 0, 5], logits[0, 1, -1], logits[0, 2, : vocabulary // 2] = torch.inf, torch.nan, -torch.inf
    target = made_up_labels((2, 6, 1), vocabulary, options.ignore_index, random)[..., 0]
    target[0, :3], target[1, 0] = torch.tensor([5, 0, vocabulary - 1], device="cpu"), -1
    target = target.to(dtypes[1].dtype)
    on_device = logits.to(dtypes[0].device), target.to(dtypes[0].device)
    numbers, is_kept = room = room_for_digest(*on_device)
    run(_launch(options, *on_device, room, warps))
    expected, asked = reference.digest(options, logits, target), slice(0 if options.with_softmax else 2, 3)
    are_close = torch.isclose(numbers.cpu(), torch.stack(expected[:3]), rtol=1e-5, atol=1e-5, equal_nan=True)
    return bool(are_close[asked].all()) and torch.equal(is_kept.cpu(), expected.is_kept)


def plan(options: TokenOptions, logits: Tensor, target: Tensor) -> Callable[..., Digest] | None:
    require_plain(logits, target)
    if logits.stride(2) != 1:
        return None
    warps, spans = 1 if logits.shape[2] <= _SMALL_VOCABULARY else 4, (span(logits), span(target))
    planned = _launch(options, logits, target, room_for_digest(logits, target), warps)
    self_test = functools.partial(_digests_rightly, options, (logits, target), warps)
    kernel = SelfTested(planned, ("logits", "target", "numbers", "is_kept"), logits.device, self_test)

    def launch(options: TokenOptions, logits: Tensor, target: Tensor) -> Digest:
        numbers, is_kept = room_for_digest(logits, target)
        inputs = address_of(logits, spans[0]), address_of(target, spans[1])
        outputs = address_of(numbers, numbers.nbytes), address_of(is_kept, is_kept.nbytes)
        kernel.run((logits, target, numbers, is_kept), (*inputs, *outputs))
        loss, entropy, rank = numbers.unbind()
        return Digest(loss, entropy, rank, is_kept)

    return launch
