"""What the planners and the loops agree on. Both import it, so it imports neither torch nor Numba."""

import platform

import numpy as np

PRECISIONS = ("float32", "float64")  # that a loop can hold scores in
NO_MEMORY = -1  # what a loop over a batch returns if it could not begin
NAN_BITS = 32  # A loop that counts in place returns its NaN rows in as many low bits, and its bad rows above them.

TILE = 2048  # entries that are worked on together
LANES = 4  # copies of each cell of a small table, so that neighbouring rows do not wait for each other
SHORTEST_RUN = 48  # entries that are worth summing apart
BLOCK = 224  # As many examples, or labels, as a byte can count and whole vectors can hold.

SUM, HIGHEST, LOWEST, MERGED = range(4)  # How floats join a state. The last is for moments.

# The kinds of number that a loop can read.
FLOAT32, FLOAT64, FLOAT16, BFLOAT16, INT64, INT32, INT16, INT8, UINT8, BOOL = range(10)
# Without the instruction, LLVM would call a conversion routine that the process may not have.
READS_FLOAT16 = platform.machine().lower() in ("x86_64", "amd64", "aarch64", "arm64")

# One tensor as up to three axes, outermost first. The outermost needs no size.
VIEW = np.dtype([(name, np.int64) for name in ("kind", "middle", "inner", "outer_step", "middle_step", "inner_step")])
_NUMBERS = "mode classes limit top_k bins shift class_step table_size groups ignore has_ignore scored evidence strict"
_NUMBERS += " raw_table odds_table rows run tile periodic packed_entries one_cut planes pair_lanes pair_cells"
_NUMBERS += " cuts logit_cuts guide cells steps group_step group_repeat weight_repeat lists lane_step"
_NUMBERS += " ratios samplewise sums_width mask_repeat part_bytes replaces_nan states reduction writes_state"
_NUMBERS += " with_softmax"
PLAN = np.dtype(
    [(name, VIEW) for name in ("preds", "target", "group", "weight", "mask", "slot", "cut")]
    + [(name, np.int64) for name in _NUMBERS.split()]
    + [(name, np.float64) for name in ("origin", "scale", "low", "high", "nan_value")]
    + [("factors", np.float64, (4, 2))]
)
