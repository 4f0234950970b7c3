"""The kinds of table that a kernel counts into."""

# The modes, with the cells that each keeps per class.
THRESHOLD = 0  # (target, score > logit cut, score > probability cut)
HISTOGRAM = 1  # (target, number of cuts at or below the score)
OCTAVES = 2  # (target, bin that follows the float format)
COUNTS = 3  # (tp, fp, fn)
MATRIX = 4  # (predicted class,)
NUMBERS = 5  # none, as the rows are no class labels

ANY_CLASS = 2**31 - 1

# Bins that follow the float format cover four ranges: below 0, up to 0.5, up to 1, and above. In each, a score's
# distance from 0 or 1 is binned by its leading bits, over 32 octaves that start at these float64 bit patterns.
OUTER_BASE = (1023 - 16) << 52
INNER_BASE = (1023 - 33) << 52
