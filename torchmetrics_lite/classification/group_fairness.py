"""Binary rates by group."""

from typing_extensions import Unpack

from .._common.types import CountOptions, FairnessTask, Threshold
from .._definitions import catalog
from ._bases import GroupMetric


class BinaryGroupStatRates(GroupMetric, definition=catalog.GROUP_STAT_RATES, task="binary"):
    """The shares of TP, FP, TN and FN among each group's rows.

    `update` takes `preds` (N, ...) of scores or labels, `target` (N, ...) of 0 and 1, and `groups` (N, ...) of indices
    from 0. It also takes `sample_weight`. `compute` returns a dict with a tensor (4,) for each group.

    Args:
        num_groups: The number of groups.

    >>> metric = BinaryGroupStatRates(num_groups=2)
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], [0, 1, 0, 0, 1])
    >>> metric.compute()
    {'group_0': tensor([0.3333, 0.0000, 0.3333, 0.3333]), 'group_1': tensor([0.5000, 0.5000, 0.0000, 0.0000])}
    """

    def __init__(
        self,
        num_groups: int,
        threshold: Threshold = 0.5,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(
            kwargs, num_groups=num_groups, threshold=threshold, ignore_index=ignore_index, validate_args=validate_args
        )


class BinaryFairness(GroupMetric, definition=catalog.FAIRNESS, task="binary"):
    """The lowest rate of a group over the highest: of predicted positives (DP), and of recall (EO).

    `update` takes `preds` (N, ...) of scores or labels, `target` (N, ...) of 0 and 1, and `groups` (N, ...) of indices
    from 0. It also takes `sample_weight`. `compute` returns a dict of scalars, whose keys end in the lowest and the
    highest group.

    Args:
        num_groups: The number of groups.
        task: "demographic_parity" (which needs no target), "equal_opportunity" or "all".

    >>> metric = BinaryFairness(num_groups=2)
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], [0, 1, 0, 0, 1])
    >>> metric.compute()
    {'DP_0_1': tensor(0.3333), 'EO_0_1': tensor(0.5000)}
    """

    def __init__(
        self,
        num_groups: int,
        task: FairnessTask = "all",
        threshold: Threshold = 0.5,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(
            kwargs,
            num_groups=num_groups,
            task=task,
            threshold=threshold,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )
