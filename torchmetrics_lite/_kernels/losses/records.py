"""The plan of the CPU's loss kernels."""

import numpy as np

from ..numba_runtime.records import VIEW

ROWS = 512  # in a tile, so that all that is kept about them stays in the nearest cache

# `preds` goes row by row, and `planes` class by class. `probabilities` and `logits` say which readings there are,
# and the sums for logits begin at `logit_start` of all `cells`. With `keeps`, a tile's planes are gathered only once.
_NUMBERS = "classes rows tile keeps limit ignore has_ignore strict probabilities logits logit_start cells"
_NUMBERS += " log unclipped brier hinge squared one_vs_all bins halved distributions with_support"
LOSS_PLAN = np.dtype(
    [(name, VIEW) for name in ("preds", "planes", "target", "weight")]
    + [(name, np.int64) for name in _NUMBERS.split()]
    + [("epsilon", np.float64)]
)
