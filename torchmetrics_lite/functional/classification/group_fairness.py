"""Binary rates by group."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate, evaluate_fairness
from ..._common.types import CountKeywords, Data, FairnessTask, Threshold
from ..._definitions import catalog


def binary_groups_stat_rates(
    preds: Data,
    target: Data,
    groups: Data,
    num_groups: int,
    threshold: Threshold = 0.5,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> dict[str, Tensor]:
    """The shares of TP, FP, TN and FN among each group's rows.

    Takes `preds` (N, ...) of scores or labels, `target` (N, ...) of 0 and 1, and `groups` (N, ...) of indices from 0.
    Returns a dict with a tensor (4,) for each group.

    Args:
        num_groups: The number of groups.

    >>> binary_groups_stat_rates([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], [0, 1, 0, 0, 1], num_groups=2)
    {'group_0': tensor([0.3333, 0.0000, 0.3333, 0.3333]), 'group_1': tensor([0.5000, 0.5000, 0.0000, 0.0000])}
    """
    return evaluate(
        "binary_groups_stat_rates",
        catalog.GROUP_STAT_RATES,
        "binary",
        (preds, target, groups),
        kwargs,
        num_groups=num_groups,
        threshold=threshold,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def binary_fairness(
    preds: Data,
    target: Data | None,
    groups: Data,
    task: FairnessTask = "all",
    threshold: Threshold = 0.5,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> dict[str, Tensor]:
    """The lowest rate of a group over the highest: of predicted positives (DP), and of recall (EO).

    Takes `preds` (N, ...) of scores or labels, `target` (N, ...) of 0 and 1, and `groups` (N, ...) of indices from 0.
    Returns a dict of scalars, whose keys end in the lowest and the highest group.

    Args:
        task: "demographic_parity" (which needs no target), "equal_opportunity" or "all".

    >>> binary_fairness([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], [0, 1, 0, 0, 1])
    {'DP_0_1': tensor(0.3333), 'EO_0_1': tensor(0.5000)}
    """
    return evaluate_fairness(
        "binary_fairness",
        (preds, target, groups),
        kwargs,
        task=task,
        threshold=threshold,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def demographic_parity(
    preds: Data,
    groups: Data,
    threshold: Threshold = 0.5,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> dict[str, Tensor]:
    """The lowest share of predicted positives in a group over the highest.

    Takes `preds` (N, ...) of scores or labels, and `groups` (N, ...) of indices from 0. Returns a dict of scalars,
    whose keys end in the lowest and the highest group.

    >>> demographic_parity([0.1, 0.6, 0.4, 0.8, 0.7], [0, 1, 0, 0, 1])
    {'DP_0_1': tensor(0.3333)}
    """
    return evaluate_fairness(
        "demographic_parity",
        (preds, None, groups),
        kwargs,
        threshold=threshold,
        ignore_index=ignore_index,
        validate_args=validate_args,
        task="demographic_parity",
    )


def equal_opportunity(
    preds: Data,
    target: Data,
    groups: Data,
    threshold: Threshold = 0.5,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> dict[str, Tensor]:
    """The lowest recall in a group over the highest.

    Takes `preds` (N, ...) of scores or labels, `target` (N, ...) of 0 and 1, and `groups` (N, ...) of indices from 0.
    Returns a dict of scalars, whose keys end in the lowest and the highest group.

    >>> equal_opportunity([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], [0, 1, 0, 0, 1])
    {'EO_0_1': tensor(0.5000)}
    """
    return evaluate_fairness(
        "equal_opportunity",
        (preds, target, groups),
        kwargs,
        threshold=threshold,
        ignore_index=ignore_index,
        validate_args=validate_args,
        task="equal_opportunity",
    )
