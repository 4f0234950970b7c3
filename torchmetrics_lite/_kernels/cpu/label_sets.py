"""Sums over whole examples. See `reference.label_sets`.

Multilabel examples go in blocks. Each entry becomes a word with a 1 in the byte of its cell. Summed over an example,
the words give its counts; summed over a label, that label's.
"""

import functools
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..addresses import NotPlainError, address_of, span
from ..layout import batch_strides, layout_key, remember
from ..reference.label_sets import EXACT, EXAMPLES, FIRST_DEFINED, FIRST_RATIO, LABELS, ROWS, WEIGHTED
from ..spec import BAD, COUNTED, NAN, TALLY, KernelSpec
from . import ELEMENTS_PER_THREAD, plain_copy, plan_batch, precision, view_record
from .cache import Kernel
from .entries import cell_of, load_entries, one_in_byte, screen_tile
from .memory import KINDS, TILE, inner, plan_at, pointer, summing, tile
from .rows import is_left_out, predict_rows
from .threads import side_by_side
from .tiles import BAD_LABEL, IGNORED, load_labels, load_numbers, load_scores

i32, f64 = np.int32, np.float64
_BLOCK = 224  # As many examples, or labels, as a byte can count and whole vectors can hold.


@inner
def _load_shares(plan: Any, weight: int, first: int, count: int, shares: Any) -> bool:
    """What examples count for, with -1 for a weight that is unusable. Returns whether there is such a one."""
    if weight:
        load_numbers(weight, plan.weight, first, count, shares)
    unusable = False
    for i in range(count):
        share = shares[i] if weight else 1.0
        shares[i] = share if (share >= 0) & (share < np.inf) else -1.0
        unusable |= shares[i] < 0
    return unusable


@inner
def _refuse(labels: Any, begin: int, end: int) -> None:
    for i in range(begin, end):
        labels[i] = i32(IGNORED) if labels[i] == IGNORED else i32(BAD_LABEL)


@inner
def _add_matches(rows: float, exact: float, weighted: bool, sums: Any) -> None:
    sums[ROWS] += rows
    sums[EXACT] += exact
    sums[WEIGHTED] += rows * weighted


# Multilabel


@inner
def _add_to_examples(words: Any, examples: int, width: int, totals: Any) -> None:
    """`words` is (examples, width), here and below."""
    if width == 1:
        for i in range(examples):
            totals[i] += words[i]
        return
    for example in range(examples):
        total = np.uint64(0)
        for i in range(width):
            total += words[example * width + i]
        totals[example] += total


@inner
def _add_to_labels(words: Any, examples: int, width: int, totals: Any) -> None:
    if width == 1:
        _add_to_examples(words, np.int64(1), examples, totals)
        return
    for example in range(examples):
        for i in range(width):
            totals[i] += words[example * width + i]


@inner
def _weigh_labels(entries: Any, examples: int, width: int, shares: Any, cells: Any) -> None:
    scores, labels, cuts, logit_cuts = entries
    for example in range(examples):
        for label in range(width):
            i = example * width + label
            cell = cell_of(scores[i], labels[i], cuts[i], logit_cuts[i])
            cells[8 * label + cell] += shares[example] if labels[i] >= 0 else 0.0


@inner
def _byte(word: Any, cell: int) -> Any:
    return i32((word >> np.uint64(8 * cell)) & np.uint64(255))


@inner
def _unpack_examples(totals: Any, count: int, cells: Any) -> None:
    """`cells` is (8, _BLOCK)."""
    for cell in range(8):
        for i in range(count):
            cells[cell * _BLOCK + i] += _byte(totals[i], cell)
    for i in range(count):
        totals[i] = 0


@inner
def _unpack_labels(totals: Any, count: int, cells: Any) -> None:
    """`cells` is (count, 8)."""
    for label in range(count):
        for cell in range(8):
            cells[8 * label + cell] += _byte(totals[label], cell)
        totals[label] = 0


@summing
def _ratio_sums(shares: Any, outcomes: Any, count: int, a: float, b: float) -> tuple[float, float]:
    """The weighted sum of tp / (tp + a * fn + b * fp), and the weight of the examples for which that is defined."""
    tp, fp, fn = outcomes
    total = defined = 0.0
    for i in range(count):
        whole = tp[i] + a * fn[i] + b * fp[i]
        total += shares[i] * (tp[i] / whole if tp[i] > 0 else 0.0)
        defined += shares[i] if whole > 0 else 0.0
    return total, defined


@summing
def _add_reading(cells: Any, reading: int, shares: Any, count: int, weighted: bool, factors: Any, sums: Any) -> None:
    """Adds a block of examples, with their scores read as probabilities (0) or as logits (1)."""
    tp, fp, fn = outcomes = tile(i32), tile(i32), tile(i32)
    # Of a target's four cells, the first is below both cuts and the last above both.
    above, below = (1 + reading) * _BLOCK, (2 - reading) * _BLOCK
    negatives, positives = cells, pointer(cells, 4 * _BLOCK, cells)
    rows = exact = examples = labels = 0.0
    for i in range(count):
        tp[i], fn[i] = positives[above + i] + positives[3 * _BLOCK + i], positives[i] + positives[below + i]
        fp[i], tn = negatives[above + i] + negatives[3 * _BLOCK + i], i32(negatives[i] + negatives[below + i])
        rows += shares[i]
        exact += shares[i] if (fp[i] | fn[i]) == 0 else 0.0
        examples += shares[i] if (tp[i] | fp[i] | fn[i] | tn) != 0 else 0.0
        labels += shares[i] * i32(tp[i] + fn[i])
    _add_matches(rows, exact, weighted, sums)
    if len(factors):
        sums[EXAMPLES] += examples
        sums[LABELS] += labels
    for ratio in range(len(factors)):
        total, defined = _ratio_sums(shares, outcomes, count, factors[ratio, 0], factors[ratio, 1])
        sums[FIRST_RATIO + ratio] += total
        sums[FIRST_DEFINED + ratio] += defined


@inner
def _count_block(plan: Any, inputs: Any, first: int, count: int, rooms: Any, tables: Any) -> None:
    """Fills `cells` with the counts of each of a block's examples, and `shares` with what each counts for.

    The block is read in pieces of some examples by some labels. `plan.planes` takes one label of all examples at once.
    """
    (preds, target, weight), (room, cut_rooms, cells, shares), (out, label_totals, weighted_table) = (
        inputs,
        rooms,
        tables,
    )
    labels, spare, words, totals, refused = tile(i32), tile(i32), tile(np.uint64), tile(np.uint64), tile(i32)
    classes, (cuts, logit_cuts) = plan.classes, cut_rooms
    any_unusable = _load_shares(plan, weight, first, count, shares)
    for i in range(count):
        totals[i], refused[i] = 0, 0
    for i in range(8 * _BLOCK):
        cells[i] = 0
    widest = 1 if plan.planes else min(classes, _BLOCK)
    for row in range(0, count, plan.tile):
        examples = min(plan.tile, count - row)
        for label in range(0, classes, widest):
            width = min(widest, classes - label)
            start = label * plan.rows + first + row if plan.planes else (first + row) * classes + label
            entries = examples * width
            load_labels(target, plan.target, start, entries, (plan.limit, plan.ignore, plan.has_ignore), labels)
            scores = load_entries(plan, preds, start, entries, labels, spare, room)
            for i in range(examples if any_unusable else 0):
                if shares[row + i] < 0:
                    _refuse(labels, i * width, (i + 1) * width)
            if screen_tile(plan, scores, labels, entries, out):
                for i in range(entries):
                    if labels[i] == BAD_LABEL:
                        refused[row + i // width] = 1
            if not plan.periodic:
                cuts = load_scores(plan.cuts, plan.cut, start, entries, cut_rooms[0])
                logit_cuts = load_scores(plan.logit_cuts, plan.cut, start, entries, cut_rooms[1])
            counted = i32(0)
            for i in range(entries):
                words[i] = one_in_byte(cell_of(scores[i], labels[i], cuts[i], logit_cuts[i]), labels[i])
                counted = i32(counted + (labels[i] >= 0))
            out[COUNTED] += counted
            _add_to_examples(words, examples, width, pointer(totals, row, totals))
            if (label + width) % _BLOCK == 0 or label + width == classes:
                _unpack_examples(pointer(totals, row, totals), examples, pointer(cells, row, cells))
            if plan.class_step and weight:
                by_label = pointer(weighted_table, TALLY + 8 * label, f64)
                _weigh_labels((scores, labels, cuts, logit_cuts), examples, width, pointer(shares, row, f64), by_label)
            elif plan.class_step:
                _add_to_labels(words, examples, width, pointer(label_totals, label, label_totals))
    for i in range(count):
        shares[i] = 0.0 if (refused[i] != 0) | (shares[i] < 0) else shares[i]
    if plan.class_step and not weight:
        _unpack_labels(label_totals, classes, pointer(out, TALLY, out))


@inner
def _sum_blocks(plan: Any, inputs: Any, share: Any, factors: Any, own: Any, label_totals: Any, like: float) -> None:
    (begin, end), (counts, sums, weighted) = share, own
    cells, shares, cut_rooms = tile(i32), tile(f64), (tile(like), tile(like))
    if plan.periodic:  # Every piece has the same cuts in the same places.
        for address, room in ((plan.cuts, cut_rooms[0]), (plan.logit_cuts, cut_rooms[1])):
            entries = min(plan.tile, end - begin) * (1 if plan.planes else min(plan.classes, _BLOCK))
            cuts = load_scores(address, plan.cut, np.int64(0), entries, room)
            for i in range(entries):
                room[i] = cuts[i]
    out, totals = pointer(counts.ctypes.data, 0, np.int64), pointer(label_totals.ctypes.data, 0, np.uint64)
    tables, rooms = (out, totals, pointer(weighted.ctypes.data, 0, f64)), (tile(like), cut_rooms, cells, shares)
    while begin < end:
        sample, position = divmod(begin, plan.run)
        count = min(_BLOCK, end - begin, plan.run - position)
        _count_block(plan, inputs, begin, count, rooms, tables)
        for reading in range(2):
            at = pointer(sums.ctypes.data, (2 * sample + reading) * sums.shape[2], f64)
            _add_reading(cells, reading, shares, count, inputs[2] != 0, factors, at)
        begin += count


@Kernel
def _sum_label_sets(
    plan_address: int,
    preds: int,
    target: int,
    weight: int,
    begin: int,
    end: int,
    factors: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    weighted: np.ndarray,
    like: float,
) -> None:
    """Adds the examples from `begin` to `end`, of which `plan.run` in a row share their sums."""
    plan, own = plan_at(plan_address), (counts, sums, weighted)
    label_totals = np.zeros(plan.classes if plan.class_step else 0, np.uint64)
    _sum_blocks(plan, (preds, target, weight), (begin, end), factors, own, label_totals, like)


# Multiclass


@inner
def _judge_rows(labels: Any, predicted: Any, begin: int, end: int, out: Any) -> tuple[bool, bool]:
    """Whether any of the rows is wrong, and whether any is refused."""
    wrong = refused = counted = i32(0)
    for i in range(begin, end):
        counts = (labels[i] | predicted[i]) >= 0
        counted = i32(counted + counts)
        wrong = i32(wrong + (counts & (labels[i] != predicted[i])))
        refused = i32(refused + ((not counts) & (labels[i] != IGNORED)))
    out[COUNTED] += counted
    for i in range(begin, end if refused else begin):
        is_left_out(labels[i], predicted[i], out)
    return wrong > 0, refused > 0


@inner
def _match_block(plan: Any, inputs: Any, first: int, count: int, room: Any, shares: Any, wrong: Any, out: Any) -> None:
    """Says of a block of samples which are wrong, and what each counts for."""
    (preds, target, weight), labels, predicted, refused = inputs, tile(i32), tile(i32), tile(i32)
    length, end = plan.weight_repeat, (first + count) * plan.weight_repeat
    any_unusable = _load_shares(plan, weight, first, count, shares)
    for i in range(count):
        wrong[i], refused[i] = 0, 0
    for start in range(first * length, end, plan.tile):
        rows = min(plan.tile, end - start)
        load_labels(target, plan.target, start, rows, (plan.limit, plan.ignore, plan.has_ignore), labels)
        samples = range(start // length, (start + rows - 1) // length + 1)
        for sample in samples:
            if any_unusable and shares[sample - first] < 0:
                _refuse(labels, max(sample * length - start, 0), min((sample + 1) * length - start, rows))
        predict_rows(plan, preds, start, rows, room, labels, predicted, out)
        for sample in samples:
            own_rows = max(sample * length - start, 0), min((sample + 1) * length - start, rows)
            any_wrong, any_refused = _judge_rows(labels, predicted, *own_rows, out)
            wrong[sample - first] |= any_wrong
            refused[sample - first] |= any_refused
    for i in range(count):
        shares[i] = 0.0 if (refused[i] != 0) | (shares[i] < 0) else shares[i]


@inner
def _match_blocks(plan: Any, inputs: Any, begin: int, end: int, counts: Any, sums: Any, scratch: Any) -> None:
    room, out = pointer(scratch.ctypes.data, 0, scratch[0]), pointer(counts.ctypes.data, 0, np.int64)
    shares, wrong = tile(f64), tile(i32)
    for first in range(begin, end, TILE):
        count = min(TILE, end - first)
        _match_block(plan, inputs, first, count, room, shares, wrong, out)
        for i in range(count):
            sample = first + i if len(sums) > 1 else 0
            for reading in range(2):
                at = pointer(sums.ctypes.data, (2 * sample + reading) * sums.shape[2], f64)
                _add_matches(shares[i], 0.0 if wrong[i] else shares[i], inputs[2] != 0, at)


@Kernel
def _match_samples(
    plan_address: int,
    preds: int,
    target: int,
    weight: int,
    begin: int,
    end: int,
    factors: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    weighted: np.ndarray,
    like: float,
) -> None:
    """Adds the samples from `begin` to `end`, each of `plan.weight_repeat` rows."""
    plan = plan_at(plan_address)
    scratch = np.empty(max(2 * TILE, plan.classes), type(like))
    _match_blocks(plan, (preds, target, weight), begin, end, counts, sums, scratch)


# Launching


@inner
def _add_to(address: int, amounts: Any, like: Any) -> None:
    out, own = pointer(address, 0, like), pointer(amounts.ctypes.data, 0, like)
    for i in range(amounts.size):
        out[i] += own[i]


@Kernel
def _commit(
    counts: np.ndarray, sums: np.ndarray, weighted: np.ndarray, table: int, totals: int, weighted_table: int
) -> None:
    """One call, so that no interrupt comes between the outs."""
    _add_to(table, counts, np.int64(0))
    _add_to(totals, sums, 0.0)
    _add_to(weighted_table, weighted, 0.0)


class _Known(NamedTuple):
    kernel: Any
    commit: Any
    plan: np.ndarray
    address: int  # of the plan
    examples: int
    factors: np.ndarray
    spans: tuple[int, ...]  # of the operands
    shapes: tuple[int, tuple[int, int, int], int]  # of the table, the sums and the weighted table
    most_threads: int


def _plan_blocks(spec: KernelSpec, plan: Any, preds: Tensor, target: Tensor) -> None:
    sizes = n, c, m = spec.extent(preds, target)
    steps = batch_strides(spec, preds, target, None)
    assert steps is not None
    example_step, line = (steps[0][2], m) if m > 1 else (steps[0][0], n)
    planes = c == 1 or (example_step < steps[0][1] and line >= min(c, 16))
    order = (1, 0, 2) if planes else (0, 2, 1)
    for name, step in (("preds", steps[0]), ("target", steps[1]), ("cut", (0, int(not plan["one_cut"]), 0))):
        plan[name] = view_record(int(plan[name]["kind"]), sizes, step, order)
    plan["planes"], plan["rows"], plan["run"] = planes, n * m, m if spec.options.samplewise else n * m
    plan["tile"] = _BLOCK if planes else 1 if c > _BLOCK else min(_BLOCK, TILE // 2 // c)
    plan["periodic"] = plan["one_cut"] or (not planes and c <= _BLOCK)


def _scratch(shapes: tuple[Any, ...]) -> tuple[np.ndarray, ...]:
    return np.zeros(shapes[0], np.int64), np.zeros(shapes[1]), np.zeros(shapes[2])


def _prepare(spec: KernelSpec, preds: Tensor, target: Tensor, weight: Tensor | None) -> _Known | None:
    """None if an input has to be copied first."""
    if (record := plan_batch(spec, preds, target, None)) is None or (weight is not None and weight.dtype not in KINDS):
        return None
    plan, options, (n, _, m) = record[0], spec.options, spec.extent(preds, target)
    per_sample = 1 if spec.multiclass else m
    if spec.multiclass:
        plan["weight_repeat"] = m
    else:
        _plan_blocks(spec, plan, preds, target)
    if weight is not None:
        plan["weight"] = view_record(KINDS[weight.dtype], (n, per_sample), (weight.stride(0), 0), (0, 1))
    cells = TALLY + options.by_label * spec.table_size
    sums = n if options.samplewise else 1, 2, len(options.names)
    shapes = cells, sums, cells if options.by_label and weight is not None else 0
    factors, own = np.array(options.factors, f64).reshape(-1, 2), _scratch(shapes)
    kernel = _match_samples if spec.multiclass else _sum_label_sets
    compiled = kernel.entry_point(0, 0, 0, 0, 0, 0, factors, *own, precision(spec, preds, target))
    spans = span(preds), span(target), 0 if weight is None else span(weight)
    # Each further thread fills tables of its own, which must be small beside its share of the input.
    most_threads = min(n * per_sample, preds.numel() // max(ELEMENTS_PER_THREAD, 16 * sum(x.size for x in own)))
    commit = _commit.entry_point(*own, 0, 0, 0)
    return _Known(compiled, commit, record, record.ctypes.data, n * per_sample, factors, spans, shapes, most_threads)


def _out_address(out: Tensor, dtype: torch.dtype, cells: int) -> int:
    if out.dtype is not dtype or out.numel() != cells or not out.is_contiguous():
        raise NotPlainError
    return address_of(out, 8 * cells)


def _launch(known: _Known, inputs: list[int], outs: list[int], owners: object, only_if_clean: bool) -> bool:
    def sum_share(begin: int, end: int, _owners: object) -> tuple[np.ndarray, ...]:
        """A task holds on to all the memory that it touches."""
        own = _scratch(known.shapes)
        known.kernel(known.address, *inputs, begin, end, known.factors, *own, 0.0)
        return own

    if known.most_threads < 2 or (threads := min(known.most_threads, torch.get_num_threads())) < 2:
        own = sum_share(0, known.examples, owners)
    else:
        ends = [known.examples * part // threads for part in range(threads + 1)]
        parts = side_by_side([functools.partial(sum_share, *share, owners) for share in pairwise(ends)])
        own = tuple(functools.reduce(np.add, tables) for tables in zip(*parts))
    if only_if_clean and (own[0][BAD] or own[0][NAN]):
        return False
    known.commit(*own, *outs)
    return True


def launcher(
    spec: KernelSpec, operands: tuple[Any, ...], outs: tuple[Tensor, ...], if_known: bool
) -> Callable[[bool], bool] | None:
    """A function that adds the batch. With `if_known`, a new layout gives None."""
    preds, target, weight = operands
    weighing = None if weight is None else (weight.shape, weight.stride(), weight.dtype)
    if (known := spec.launches.get(key := (__name__, layout_key(preds, target, None), weighing))) is None:
        if if_known:
            return None
        if (known := remember(spec, key, _prepare(spec, *operands))) is None:
            return launcher(spec, tuple(None if x is None else plain_copy(x) for x in operands), outs, False)
    inputs = [0 if tensor is None else address_of(tensor, nbytes) for tensor, nbytes in zip(operands, known.spans)]
    cells, (samples, readings, names), weighted_cells = known.shapes
    addresses = [
        _out_address(outs[0], torch.int64, cells),
        _out_address(outs[1], torch.float64, samples * readings * names),
        _out_address(outs[2], torch.float64, weighted_cells) if weighted_cells else 0,
    ]
    return functools.partial(_launch, known, inputs, addresses, (spec, operands, outs))
