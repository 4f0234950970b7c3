"""Device functions for rows of few classes, whose loop is unrolled so that all its loads are under way at once.

A tile's scores are held as a tuple of columns, one for each class.
"""

import math

import triton
import triton.language as tl

from .blocks import INF, load


@triton.constexpr_function
def _gcd(a: int, b: int) -> int:
    return math.gcd(a, b)


@triton.jit
def _split_columns(block: tl.tensor) -> tl.tuple:
    """The four or eight columns of a block. A split takes the even and the odd entries apart."""
    if block.shape[1] == 4:
        even, odd = tl.split(tl.reshape(block, [block.shape[0], 2, 2]))
        evens, odds = tl.split(even), tl.split(odd)
        columns: tl.tuple = (evens[0], odds[0], evens[1], odds[1])
    else:
        even, odd = tl.split(tl.reshape(block, [block.shape[0], 2, 2, 2]))
        evens, odds = tl.split(even), tl.split(odd)
        a, b, c, d = tl.split(evens[0]), tl.split(odds[0]), tl.split(evens[1]), tl.split(odds[1])
        columns = (a[0], b[0], c[0], d[0], a[1], b[1], c[1], d[1])
    return columns


@triton.jit
def _interleave(parts: tl.tuple, FIRST: tl.constexpr, STEP: tl.constexpr) -> tl.tensor:
    """A block that, read flat, takes its entries in turn from the vectors `parts[FIRST::STEP]`: 1, 2, 4 or 8."""
    if len(parts) <= FIRST + STEP:
        block = parts[FIRST]
    else:
        block = tl.join(_interleave(parts, FIRST, 2 * STEP), _interleave(parts, FIRST + STEP, 2 * STEP))
    return block


@triton.jit
def load_columns(rows: tl.tensor, mask: tl.tensor, step: tl.tensor, CLASSES: tl.constexpr) -> tl.tuple:
    columns: tl.tuple = ()
    for _ in tl.static_range(CLASSES):
        columns += (load(rows, mask, False),)
        rows += step
    return columns


@triton.jit
def load_packed_columns(start: tl.tensor, CLASSES: tl.constexpr, ALONG: tl.constexpr) -> tl.tuple:
    """For a whole tile of rows that follow each other without a gap.

    A single row seldom fills whole loads of 16 bytes. So a thread takes the shortest run of rows that does, and sorts
    their scores into columns within its own registers. The columns hold the rows in order, but are not flat.
    """
    WIDTH: tl.constexpr = 128 // start.dtype.element_ty.primitive_bitwidth
    RUN: tl.constexpr = WIDTH // _gcd(CLASSES, WIDTH)
    first_rows = tl.arange(0, ALONG // RUN)[:, None] * RUN
    pointers = start + first_rows * CLASSES + tl.arange(0, WIDTH)[None, :]
    scores: tl.tuple = ()
    for offset in tl.static_range(0, RUN * CLASSES, WIDTH):
        scores += _split_columns(load(pointers + offset, None, True))
    columns: tl.tuple = ()
    for index in tl.static_range(CLASSES):
        columns += (_interleave(scores, index, CLASSES),)
    return columns


@triton.constexpr_function
def packed_shape(classes: int, bits: int, rows: int) -> tuple[int, ...]:
    """The shape of the columns that `load_packed_columns` gives."""
    run = 128 // math.gcd(classes * bits, 128)
    return rows // run, *[2] * (run.bit_length() - 1)


@triton.jit
def reshape_each(blocks: tl.tuple, SHAPE: tl.constexpr) -> tl.tuple:
    reshaped: tl.tuple = ()
    for index in tl.static_range(len(blocks)):
        reshaped += (tl.reshape(blocks[index], SHAPE),)
    return reshaped


@triton.jit
def pick_winner(columns: tl.tuple, ALONG: tl.constexpr) -> tl.tuple:
    """Each row's first class with the top score, and whether the row has a NaN or nothing but -inf."""
    top = columns[0]
    winner = tl.zeros(top.shape, tl.int32)
    for index in tl.static_range(1, len(columns)):
        winner = tl.where(columns[index] > top, index, winner)
        top = tl.maximum(top, columns[index], propagate_nan=tl.PropagateNan.ALL)
    return tl.reshape(winner, [ALONG]), ~(tl.reshape(top, [ALONG]) > -INF)
