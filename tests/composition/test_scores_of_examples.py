"""A mean of each example's score, and other values that are no class labels, in groups, buckets and tables."""

import math

import pytest
import torch

import torchmetrics_lite as lite
from torchmetrics_lite import ByGroup, InvalidInputError, MeanMetric, MetricCollection, Resampled, classification as c

from .. import custom
from ..helpers import assert_close, assert_same, fed, generator, kernel_launches


def answers(right, questions):
    return (torch.arange(questions) < right).float()


@pytest.mark.parametrize("wrap", [lambda metric: metric, Resampled])
@pytest.mark.parametrize(("right", "questions"), [(49, 50), (50, 50), (0, 12), (751, 1000)])
def test_a_share_has_the_interval_of_an_accuracy(wrap, right, questions):
    scores = answers(right, questions)
    want = fed(wrap(c.BinaryAccuracy()), scores, torch.ones(questions)).confidence_interval()
    assert_same(fed(wrap(MeanMetric()), scores.bool()).confidence_interval(), want, 1e-9)


@pytest.mark.parametrize(
    ("make", "keywords"),
    [
        (MeanMetric, {}),
        (lambda: Resampled(MeanMetric()), {}),
        (lambda: ByGroup(MeanMetric(), 1), {"groups": [0] * 1000}),
    ],
)
def test_a_table_shows_a_share_in_percent_and_no_other_mean(make, keywords):
    for scale, shown in ((1, "75.1"), (0.5, "0.4")):
        summary = lite.table({"model": fed(make(), scale * answers(751, 1000), **keywords)})
        assert shown in summary.to_text(percent=True, digits=1)


def test_no_interval_leaves_the_limits_and_none_are_guessed():
    scores = 10 * answers(49, 50)
    assert 9.8 < fed(Resampled(MeanMetric(limits=(0, 10))), scores).confidence_interval().high <= 10
    assert fed(Resampled(MeanMetric()), scores / 10.001).confidence_interval().high > 1
    perfect = fed(Resampled(MeanMetric(limits=(0, 10))), 10 * answers(50, 50)).confidence_interval()
    assert 9 < perfect.low < 9.7


def test_a_value_outside_the_limits_is_refused_and_changes_nothing():
    metric = fed(MeanMetric(limits=(0, 10)), 4)
    with pytest.raises(InvalidInputError, match="runs from 1 to 11"):
        metric.update([1, 11])
    assert fed(metric, [6, 11], mask=[True, False]).compute() == 5


def test_a_weight_and_a_sample_weight_multiply():
    metric = fed(MetricCollection([MeanMetric()]), [1.0, 0.0], weight=[1, 2], sample_weight=[6, 1])
    assert metric.compute() == {"MeanMetric": 0.75}


def test_a_mean_in_parts_takes_one_launch():
    metric = Resampled(ByGroup(MeanMetric(), 3))
    with kernel_launches() as launches:
        metric.update(torch.rand(90), groups=torch.arange(90) % 3)
    assert len(launches) == 2  # They are the tally and the rows of that one.


@pytest.mark.parametrize("kind", [lite.MaxMetric, lite.MinMetric, lite.SumMetric])
def test_the_jackknife_leaves_out_each_cluster(kind):
    values, cluster = torch.randn(50, generator=generator()), torch.arange(50) % 5
    results = fed(Resampled(kind(), range(5)), values, cluster=cluster).subset_results()[0]
    assert_close(
        list(results.precise_values(slice(0, 5), 5, None))[1:], [kind()(values[cluster != i]) for i in range(5)]
    )


def test_a_collection_refuses_a_mask_that_one_member_cannot_take():
    metrics = MetricCollection([c.BinaryRecall(), custom.Errors()])
    with pytest.raises(InvalidInputError, match="Errors does not take mask"):
        metrics.update(torch.ones(2), torch.ones(2), mask=[True, False])
    assert not metrics["BinaryRecall"].update_called


def test_each_task_may_have_its_own_mask():
    metrics = lite.MultitaskWrapper({"age": lite.MeanAbsoluteError(), "sick": c.BinaryAccuracy()})
    preds, targets = {"age": [30.0, 50.0], "sick": [1, 1]}, {"age": [32.0, math.nan], "sick": [1, 0]}
    assert metrics(preds, targets, mask={"age": [True, False]}) == {"age": 2, "sick": 0.5}
    with pytest.raises(ValueError, match="'ages'"):
        metrics.update(preds, targets, mask={"ages": [True, False]})


class Spread(lite.CatMetric):
    def update(self, value, head=None):
        super().update(value)

    def compute(self):
        return torch.std_mean(super().compute())


def test_an_argument_that_is_not_by_sample_is_refused_before_it_could_be_split():
    with pytest.raises(InvalidInputError, match="an item for each of the 6 samples"):
        ByGroup(Spread(), 2).update(torch.ones(6), torch.eye(8), groups=[0, 1] * 3)


def test_a_users_pair_is_no_operating_point():
    assert not any("threshold" in key for key in fed(Spread(), torch.arange(5.0)).flat())


def test_torchmetrics_metrics_in_parts_fail_early_or_only_for_their_group():
    torchmetrics, target = pytest.importorskip("torchmetrics"), torch.arange(20.0)
    with pytest.raises(ValueError, match="states merge"):
        Resampled(torchmetrics.ConcordanceCorrCoef())
    with pytest.warns(UserWarning, match="group 1: the result is NaN, as it raised"):
        result = fed(ByGroup(torchmetrics.R2Score(), 2), target, target, groups=(target == 0).long()).compute()
    assert_close(list(result.groups.values()), [1, math.nan])
