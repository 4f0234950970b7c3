"""Adds a batch's scratch to the state in one call, which Ctrl-C cannot divide."""

import numpy as np

from ..moments.columns import COLUMNS
from ..moments.cpu_merging import merge_into
from ..numba_blocks.entry import Kernel
from ..numba_blocks.memory import pointer
from ..numba_blocks.rows import reduced
from .records import MERGED


@Kernel
def add_scratch(
    scratch: int,
    shares: int,
    share_cells: int,
    table_cells: int,
    sums_cells: int,
    amounts_cells: int,
    weighted_cells: int,
    rows_cells: int,
    lists: int,
    reduction: int,
    table_at: int,
    sums_at: int,
    weighted_at: int,
    rows_at: int,
) -> int:
    table, rows = pointer(table_at, 0, np.int64), pointer(rows_at, 0, np.int64)
    sums, weighted = pointer(sums_at, 0, np.float64), pointer(weighted_at, 0, np.float64)
    for share in range(shares):
        own_table = pointer(scratch, share * share_cells, np.int64)
        own_sums = pointer(own_table, table_cells, np.float64)
        amounts = pointer(own_sums, sums_cells, np.float64)
        cells = pointer(amounts, amounts_cells, np.int64)
        for i in range(table_cells):
            table[i] += own_table[i]
        for i in range(rows_cells):
            rows[i] += cells[i]
        if reduction == MERGED:
            for first in range(0, sums_cells, COLUMNS):
                merge_into(pointer(sums, first, sums), pointer(own_sums, first, sums))
        else:
            for i in range(sums_cells):
                sums[i] = reduced(reduction, sums[i], own_sums[i])
        if lists:
            for i in range(amounts_cells):
                weighted[cells[i]] += amounts[i]
        else:
            for first in range(0, amounts_cells, max(weighted_cells, 1)):
                for i in range(weighted_cells):
                    weighted[i] += amounts[first + i]
    return 0
