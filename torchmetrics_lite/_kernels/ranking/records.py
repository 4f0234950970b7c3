"""What the CPU's kernels for exact curves are told of a sort."""

import numpy as np

# `entries` has the last `low` bits of each key and then its label, and `weights` theirs, unless it is 0. `starts` has
# where each of the `buckets` starts, and then where the rows start that are left out.
SORT = np.dtype([(name, np.int64) for name in ("rows", "low", "buckets", "entries", "weights", "starts")])
