"""Sums over whole examples: exact matches, and the ratios of each example's set of labels.

It adds to the tally in TABLE, and to SUMS, which is (reading, name). Reading 0 is for probabilities, 1 for logits. With
`by_label` it also adds each label's cells to TABLE, or for a batch with weights to WEIGHTED.

A multilabel example is one position's labels; a multiclass one is a sample with all its further axes. An example with a
refused entry is left out whole, as is one whose entries are all ignored. A weight must be the same throughout a sample.
"""

from ..batch import Staged, layout_of
from ..dispatch import Family
from . import reference
from .options import LabelSetSpec

KERNEL: Family[LabelSetSpec, Staged] = Family(__name__, reference.stage, layout_of)
