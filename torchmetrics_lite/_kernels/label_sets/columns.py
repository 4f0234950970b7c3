"""The sums that are kept for each reading, in their order."""

RATIOS = ("precision", "recall", "f_beta", "jaccard")
NAMES = ("rows", "exact", "weighted", "examples", "labels", *RATIOS, *(f"{name}_defined" for name in RATIOS))
ROWS, EXACT, WEIGHTED, EXAMPLES, LABELS, FIRST_RATIO = range(6)
FIRST_DEFINED = FIRST_RATIO + len(RATIOS)
