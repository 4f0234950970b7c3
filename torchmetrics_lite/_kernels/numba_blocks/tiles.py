"""Reads any dtype and any strides into contiguous tiles, so that the counting loops exist once per precision."""

from typing import Any

import numpy as np

from ..modes import ANY_CLASS, HISTOGRAM, INNER_BASE, OUTER_BASE
from ..numba_runtime.records import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, UINT8
from .memory import KIND_BYTES, convert, inline, inner, kind_of, pointer, prefetch, read, tile

# What a tile of labels holds in place of a label that is not counted.
BAD_LABEL, IGNORED, NAN_SCORE = -1, -2, -3


@inner
def segment(view: Any, start: int, count: int) -> tuple[int, int]:
    """The offset of element `start`, and how many of the next `count` lie on the same inner axis."""
    if start < view.inner:
        return start * view.inner_step, min(count, view.inner - start)
    line, along = divmod(start, view.inner)
    outer, middle = divmod(line, view.middle)
    return outer * view.outer_step + middle * view.middle_step + along * view.inner_step, min(count, view.inner - along)


@inner
def locate(address: int, view: Any, start: int) -> tuple[int, int]:
    """For `fetch`: where element `start` lies, and an element's bytes, or 0 if the next ones lie elsewhere."""
    size = KIND_BYTES[view.kind] * (view.inner_step == 1)
    return address + segment(view, start, 1)[0] * size, size


@inner
def fetch(place: tuple[int, int], first: int, count: int, like: Any) -> None:
    """Prefetches scores. The processor alone stalls at a row's mispredicted end, and while a copy is worked on."""
    # By the width of `like` and not of the scores, so that the loop has a constant length.
    for line in range(0, count * (4 + 4 * (kind_of(like) == FLOAT64)), 64):
        prefetch(place[0] + first * place[1] + line)


@inline
def copy_numbers(kind: int, address: int, offset: int, step: int, count: int, out: Any) -> None:
    for i in range(count):
        out[i] = read(kind, address, offset + i * step)


@inner
def load_scores(address: int, view: Any, start: int, count: int, room: Any) -> Any:
    """A pointer to `count` scores in a row: the input itself if it already is one, else `room`."""
    done, step = 0, view.inner_step
    while done < count:
        offset, length = segment(view, start + done, count - done)
        if length == count and step == 1 and view.kind == kind_of(room):
            return pointer(address, offset, room)
        out = pointer(room, done, room)
        if kind_of(room) == FLOAT64:
            copy_numbers(FLOAT64, address, offset, step, length, out)
        elif view.kind == FLOAT32:
            copy_numbers(FLOAT32, address, offset, step, length, out)
        elif view.kind == FLOAT16:
            copy_numbers(FLOAT16, address, offset, step, length, out)
        else:
            copy_numbers(BFLOAT16, address, offset, step, length, out)
        done += length
    return room


@inner
def load_numbers(address: int, view: Any, start: int, count: int, room: Any) -> None:
    """Fills `room` with numbers of any dtype."""
    done, kind, step = 0, view.kind, view.inner_step
    while done < count:
        offset, length = segment(view, start + done, count - done)
        out = pointer(room, done, room)
        if kind == FLOAT32:
            copy_numbers(FLOAT32, address, offset, step, length, out)
        elif kind == FLOAT64:
            copy_numbers(FLOAT64, address, offset, step, length, out)
        elif kind == FLOAT16:
            copy_numbers(FLOAT16, address, offset, step, length, out)
        elif kind == BFLOAT16:
            copy_numbers(BFLOAT16, address, offset, step, length, out)
        elif kind == INT64:
            copy_numbers(INT64, address, offset, step, length, out)
        elif kind == INT32:
            copy_numbers(INT32, address, offset, step, length, out)
        elif kind == INT16:
            copy_numbers(INT16, address, offset, step, length, out)
        elif kind == INT8:
            copy_numbers(INT8, address, offset, step, length, out)
        elif kind == UINT8:
            copy_numbers(UINT8, address, offset, step, length, out)
        else:
            copy_numbers(BOOL, address, offset, step, length, out)
        done += length


@inline
def _copy_labels(kind: int, like: Any, source: Any, rule: Any, out: Any) -> None:
    address, offset, step, count = source
    limit, ignore = convert(rule[0], like), convert(rule[1], like)
    ignoring = (rule[2] != 0) & (ignore == rule[1])
    for i in range(count):
        value = convert(read(kind, address, offset + i * step), like)
        label = np.int32(value if (value >= 0) & (value < limit) else convert(BAD_LABEL, like))
        label = label if convert(label, like) == value else np.int32(BAD_LABEL)
        out[i] = np.int32(IGNORED) if ignoring & (value == ignore) else label


@inline
def _copy_integers(kind: int, source: Any, rule: Any, out: Any) -> bool:
    """As `_copy_labels`, but in 32 bits, which is three times as fast. Returns whether every value fitted."""
    address, offset, step, count = source
    limit, ignore = np.uint32(rule[0]), np.int32(rule[1])
    ignoring, high_bits = (rule[2] != 0) & (ignore == rule[1]), np.int64(0)
    for i in range(count):
        value = np.int64(read(kind, address, offset + i * step))
        if kind == INT64:
            high_bits |= value + 2**31
        label = np.int32(value) if np.uint32(value) < limit else np.int32(BAD_LABEL)
        out[i] = np.int32(IGNORED) if ignoring & (np.int32(value) == ignore) else label
    return bool(high_bits >> 32 == 0)


@inner
def load_labels(address: int, view: Any, start: int, count: int, rule: Any, room: Any) -> None:
    """Fills `room` with int32 labels. `rule` is (limit, ignore_index, whether there is one)."""
    done, kind = 0, view.kind
    while done < count:
        offset, length = segment(view, start + done, count - done)
        source, out = (address, offset, view.inner_step, length), pointer(room, done, room)
        if kind == INT64:
            if not _copy_integers(INT64, source, rule, out):
                _copy_labels(INT64, np.int64, source, rule, out)
        elif kind == UINT8:
            _copy_integers(UINT8, source, rule, out)
        elif kind == BOOL:
            _copy_integers(BOOL, source, rule, out)
        elif kind == INT32:
            _copy_integers(INT32, source, rule, out)
        elif kind == INT16:
            _copy_integers(INT16, source, rule, out)
        elif kind == INT8:
            _copy_integers(INT8, source, rule, out)
        elif kind == FLOAT32:
            _copy_labels(FLOAT32, np.float32, source, rule, out)
        elif kind == FLOAT64:
            _copy_labels(FLOAT64, np.float64, source, rule, out)
        elif kind == FLOAT16:
            _copy_labels(FLOAT16, np.float32, source, rule, out)
        else:
            _copy_labels(BFLOAT16, np.float32, source, rule, out)
        done += length


@inner
def spoil(labels: Any, others: Any, count: int) -> None:
    """Marks a row as bad if its predicted label or its group is."""
    for i in range(count):
        labels[i] = min(labels[i], np.int32(BAD_LABEL) if others[i] < 0 else np.int32(ANY_CLASS))


@inner
def repeat_each(stored: Any, repeat: int, served: int, count: int, room: Any) -> None:
    """Fills `room` with each stored value `repeat` times, less the `served` times of the first that came before."""
    done, index, left = 0, 0, repeat - served
    while done < count:
        value, length, out = stored[index], min(left, count - done), pointer(room, done, room)
        for i in range(length):
            out[i] = value
        done, index, left = done + length, index + 1, repeat


@inner
def _load_repeated(address: int, view: Any, repeat: int, limit: int, start: int, count: int, room: Any) -> None:
    """Fills `room` with labels below `limit`, or BAD_LABEL. Each stored one serves `repeat` rows in turn."""
    rule = (limit, np.int64(0), np.int64(0))
    if repeat == 1:
        load_labels(address, view, start, count, rule, room)
        return
    (first, served), stored = divmod(start, repeat), tile(np.int32)
    load_labels(address, view, first, (served + count - 1) // repeat + 1, rule, stored)
    repeat_each(stored, repeat, served, count, room)


@inner
def load_groups(plan: Any, groups: int, start: int, count: int, room: Any) -> None:
    _load_repeated(groups, plan.group, plan.group_repeat, plan.groups, start, count, room)


@inner
def load_mask(plan: Any, mask: int, start: int, count: int, room: Any) -> None:
    _load_repeated(mask, plan.mask, plan.mask_repeat, np.int64(2), start, count, room)


@inner
def load_weights(plan: Any, weight: int, start: int, count: int, weights: Any) -> None:
    """Each stored weight serves `plan.weight_repeat` rows in turn."""
    repeat = plan.weight_repeat
    if repeat == 1:
        load_numbers(weight, plan.weight, start, count, weights)
        return
    first, served = divmod(start, repeat)
    stored, stored_count = tile(np.float64), (served + count - 1) // repeat + 1
    load_numbers(weight, plan.weight, first, stored_count, stored)
    repeat_each(stored, repeat, served, count, weights)


@inner
def load_offsets(view: Any, start: int, count: int, room: Any) -> None:
    """Fills `room` with the offsets that `view` gives its elements."""
    done, step = 0, view.inner_step
    while done < count:
        offset, length = segment(view, start + done, count - done)
        for i in range(length):
            room[done + i] = offset + i * step
        done += length


@inner
def find_bins(plan: Any, scores: Any, count: int, bins: Any) -> None:
    """Each score's bin of a histogram. A NaN gets some bin within the table."""
    if plan.mode == HISTOGRAM:
        cuts, guide = pointer(plan.cuts, 0, scores), pointer(plan.guide, 0, np.int32)
        origin, scale = convert(plan.origin, scores), convert(plan.scale, scores)
        zero, last = convert(0, scores), convert(plan.cells - 1, scores)
        for i in range(count):
            place = (scores[i] - origin) * scale
            place = place if place > zero else zero
            bins[i] = np.int32(place if place < last else last)
        for i in range(count):
            bins[i] = guide[bins[i]]
        for power in range(plan.steps - 1, -1, -1):
            for i in range(count):
                bins[i] += (cuts[bins[i] + (1 << power) - 1] <= scores[i]) << power
        return
    quarter, shift = plan.bins // 4, plan.shift
    for i in range(count):
        score = np.float64(scores[i])
        part = np.int64(score >= 0) + np.int64(score >= 0.5) + np.int64(score >= 1)
        falling = 1 - (part & 1)
        distance = np.float64(abs(score - np.float64(part >> 1))).view(np.int64)
        base = INNER_BASE if (part == 1) | (part == 2) else OUTER_BASE
        step = min(max(distance - falling - base, 0) >> shift, quarter - 1)
        bins[i] = part * quarter + (quarter - 1 - step if falling else step)
