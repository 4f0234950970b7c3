"""A metric declares what its result means, and tables, trackers and wrappers go by that."""

import math

import numpy as np
import pytest
import torch

from torchmetrics_lite import ByGroup, ClasswiseWrapper, MetricCollection, Resampled, classification as c, table
from torchmetrics_lite._composition.tree import describe
from torchmetrics_lite._presentation.description import Kind, leaves
from torchmetrics_lite.wrappers import BootStrapper, MetricTracker, MultitaskWrapper

from ..helpers import assert_close, assert_same, fed, generator
from ..registry import CLASSES, REGISTRY, ROWS, every_metric

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@every_metric
def test_a_result_has_the_declared_axes_and_lies_within_the_declared_limits(case):
    metric = fed(case.make(), *case.inputs())
    description = describe(metric)
    assert description.kind is not Kind.UNKNOWN
    lengths = {
        "sample": ROWS,
        "class": 2 if "tags" in case.arguments else len(case.arguments.get("classes", range(CLASSES))),
    }
    for _, _, value, own in leaves(description, metric.compute()):
        if own.kind is Kind.NUMBER and own.is_measure:
            assert value.shape == tuple(lengths.get(axis.kind, value.shape[-1]) for axis in own.axes)
            assert own.limits[0] <= value.min() <= value.max() <= own.limits[1]


SCORES_OF_SKILL = [case for case in REGISTRY if describe(case.make()).is_score and "Calibration" not in case.name]


@pytest.mark.parametrize("case", SCORES_OF_SKILL, ids=repr)
def test_the_better_model_is_better_in_the_declared_direction(case):
    description, (scores, *rest) = describe(case.make()), case.inputs()
    good, bad = (fed(case.make(), x, *rest).compute() for x in (scores, scores.roll(1, 0)))
    gain = (next(leaves(description, good)).value - next(leaves(description, bad)).value).mean()
    assert bool(gain > 0) == description.higher_is_better


def mean_over_runs(make, runs, target):
    return table({"ours": [fed(Resampled(make()), preds, target) for preds in runs]}).entries[0]


def test_the_interval_of_a_mean_over_runs_ends_at_the_metrics_own_limits():
    target, noise = torch.arange(600) % 2, 0.9 + 0.2 * torch.rand(600, generator=generator())
    runs = [(1 - target - noise * math.exp(-loss)).abs() for loss in (0.5, 0.7, 0.9)]
    assert mean_over_runs(c.BinaryLogLoss, runs, target).high > 1.05
    runs = [target ^ (torch.rand(600, generator=generator(1)) < share) for share in (0.05, 0.08, 0.52)]
    entry = mean_over_runs(c.BinaryMatthewsCorrCoef, runs, target)
    assert -1 <= entry.low < entry.value < entry.high <= 1


def test_a_group_at_0_over_0_is_not_the_worst():
    metric = ByGroup(c.BinaryRecall(), ["a", "b", "c"])
    result = fed(metric, [1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 0, 0], groups=list("aabbcc")).compute()
    assert (result.worst(), result.gap()) == (("b", 0.5), 0.5)


@pytest.mark.parametrize("kind", [c.BinaryRecall, c.BinaryAUROC])
def test_a_resample_without_positives_is_left_out(kind):
    torch.manual_seed(0)
    target = (torch.arange(50) < 2).long()
    result = fed(BootStrapper(kind(), 60, raw=True), 0.1 + 0.8 * target, target).compute()
    assert (result["raw"] != 1).any()
    assert (result["mean"], result["std"]) == (1, 0)


def best_step(metric, *epochs):
    tracker = MetricTracker(metric)
    for batch in epochs:
        tracker.increment()
        tracker.update(*batch)
    return tracker.best_metric(return_step=True)[1]


def test_the_best_step_is_one_with_rows_and_the_fairest():
    target = [1, 0, 1, 0]
    assert best_step(c.BinaryHammingDistance(), ([0.8, 0.3, 0.4, 0.1], target), ([math.nan] * 4, target)) == 0
    rest = [1] * 8, [0] * 4 + [1] * 4
    steps = best_step(c.BinaryFairness(2), ([1, 0, 0, 0, 1, 1, 1, 1], *rest), ([1, 1, 1, 0, 1, 1, 1, 1], *rest))
    assert set(steps.values()) == {1}


def test_a_table_finds_the_scores_of_each_task_and_no_counts():
    tasks = {"spam": c.BinaryStatScores(), "urgent": MetricCollection([c.BinaryRecall(), c.BinaryPrecision()])}
    batch = (dict.fromkeys(tasks, torch.tensor(x)) for x in ([1, 0, 0, 0], [1, 0, 1, 0]))
    assert sorted(x.value for x in table({"ours": fed(MultitaskWrapper(tasks), *batch)}).entries) == [0.5, 1]


def test_columns_whose_names_would_collide_are_refused():
    both = MetricCollection({"a": c.BinaryAccuracy(), "a, north": c.BinaryRecall()})
    metric = fed(ByGroup(both, ["north", "south"]), [1, 0, 0, 0], [1, 1, 0, 0], groups=[0, 1, 0, 1])
    with pytest.raises(ValueError, match="a, north"):
        table({"m": metric})


def test_the_names_of_classes_go_to_classes_and_not_to_samples():
    metric, target = c.MulticlassRecall(3, average=None, multidim_average="samplewise"), torch.tensor([[0, 1, 2]] * 3)
    named = ClasswiseWrapper(metric, ["road", "car", "sky"], prefix="of ")(torch.zeros_like(target), target)
    assert_same(named, {"of road": torch.ones(3), "of car": torch.zeros(3), "of sky": torch.zeros(3)})


def test_a_decision_curve_is_true_between_distinct_scores():
    scores, target = torch.tensor([0.05] * 50 + [0.6] * 50), torch.tensor([0] * 45 + [1] * 5 + [0] * 20 + [1] * 30)
    _, ax = fed(c.BinaryThresholdSweep(), scores, target).plot_net_benefit(label="ours")
    line, cuts = next(line for line in ax.lines if "ours" in line.get_label()), [0.1, 0.2, 0.4, 0.5, 0.55]
    assert_close(np.interp(cuts, *line.get_path().vertices.T), [0.3 - 0.2 * cut / (1 - cut) for cut in cuts], 5e-3)
