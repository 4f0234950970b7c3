"""Groups and resamples that are scored all at once equal the plain metric on each one's rows."""

import math

import pytest
import torch

import torchmetrics_lite as lite
from torchmetrics_lite import ByGroup, Resampled, classification as c
from torchmetrics_lite._composition import tree
from torchmetrics_lite._presentation.groups import main_value
from torchmetrics_lite._resampling.replicates import draws_for

from ..helpers import assert_close, assert_same, fed, generator
from ..registry import REGISTRY, Case

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:(?!torch)", "error:There is a performance drop")


class Numbers(Case):
    task = "numbers"

    def make(self):
        return getattr(lite, self.name)(**self.arguments)

    @property
    def weighs(self):
        return self.name not in ("SpearmanCorrCoef", "MaxMetric")

    def inputs(self, logits, rows):
        pairs = (4 * torch.randn(2, rows, generator=generator())).round()
        return [pairs[0]] if self.name.endswith("Metric") else [pairs.sum(0), pairs[1]]


def is_score(case):
    return "Comparison" not in case.name and "num_groups" not in case.arguments and tree.describe(case.make()).is_score


OF_NUMBERS = "MeanMetric MaxMetric SumMetric MeanSquaredError R2Score PearsonCorrCoef SpearmanCorrCoef"
SCORES = [*filter(is_score, REGISTRY), *(Numbers(name, {}) for name in OF_NUMBERS.split())]
# Every fifth is quick to test, and the others are left to the exhaustive tests.
MARKED = [pytest.param(case, marks=[pytest.mark.exhaustive] * bool(index % 5)) for index, case in enumerate(SCORES)]
every_score = pytest.mark.parametrize("case", MARKED, ids=repr)


def data_of(case, rows, weighted):
    """Scores that tie."""
    inputs = case.inputs(logits=True, rows=rows)
    inputs[0] = inputs[0].round(decimals=1)
    weights = {"sample_weight": 0.5 + torch.arange(rows) % 3} if weighted and case.weighs else {}
    return inputs, weights


def plain_value(case, inputs, keywords, rows):
    """NaN for 0 / 0."""
    metric = case.make().set_dtype(torch.float64)
    if hasattr(metric, "from_logits"):
        metric.from_logits = True
    metric.update(*(x[rows] for x in inputs), **{name: x[rows] for name, x in keywords.items()})
    value = main_value(tree.outcome_of(metric).defined()).double()
    return value if len(inputs[0][rows]) else value * math.nan


@every_score
@pytest.mark.parametrize("weighted", [False, True])
def test_many_groups_and_their_averages(case, weighted):
    if "auto" in repr(case):
        pytest.skip("Its bins for a hundred groups take long")
    inputs, keywords = data_of(case, 300, weighted)
    groups = torch.tensor([0] * 150 + [3] * 70 + [5] * 70 + [7] * 9 + [100])[torch.randperm(300, generator=generator())]
    filled, rows = groups.unique(return_counts=True)
    expected = torch.stack([plain_value(case, inputs, keywords, groups == group) for group in filled])
    for average, weights in (("macro", rows > 0), ("weighted", rows)):
        metric = fed(ByGroup(case.make(), 101, average), *inputs, groups=groups, **keywords)
        weights = weights.view(-1, *[1] * (expected.ndim - 1)) * ~expected.isnan()
        assert_close(metric.compute(), (expected * weights).nansum(0) / weights.sum(0), 2e-5)
    by_group = metric.by_group()
    assert_close(torch.stack([main_value(by_group[group]) for group in filled.tolist()]), expected, 2e-5)
    assert main_value(by_group[1]).isnan().all()


@every_score
@pytest.mark.parametrize("resamples", [0, 2])
def test_each_variation_of_each_group(case, resamples):
    """With two resamples there are more groups than variations, and with four buckets fewer."""
    inputs, keywords = data_of(case, 240, weighted=bool(resamples))
    groups, cluster = torch.arange(240) % 3, torch.arange(240) // 60
    metric = fed(Resampled(ByGroup(case.make(), 3), range(4)), *inputs, groups=groups, cluster=cluster, **keywords)
    (results,) = metric.subset_results()
    draws = draws_for(results, metric.partition, resamples)
    times = [torch.ones(4), *(1 - torch.eye(4) if draws is None else draws.each())]
    of_each, of_all = (results.numbers(slice(0, 12), count, 4, draws) for count in (3, 1))
    for numbers, is_among in ((of_each[1], groups == 1), (of_all[0], True)):
        for index, own in enumerate(times):
            expected = plain_value(case, inputs, keywords, torch.repeat_interleave(own.long()[cluster] * is_among))
            if "auto" in repr(case) and index:  # Only the value itself is NaN where bins are too coarse.
                expected = expected.where(~expected.isnan(), numbers[index])
            assert_close(numbers[index], expected, 2e-5)


@every_score
def test_a_groups_interval_is_that_of_its_rows_alone(case):
    inputs, _ = data_of(case, 240, weighted=False)
    groups, cluster = torch.arange(240) % 2, torch.arange(240) // 4
    got = fed(Resampled(ByGroup(case.make(), 2), 8), *inputs, groups=groups, cluster=cluster).confidence_interval()[1]
    alone = fed(Resampled(case.make(), 8), *(x[1::2] for x in inputs), cluster=cluster[1::2]).confidence_interval()
    assert_close([got.value, got.low, got.high], [alone.value, alone.low, alone.high], 1e-9)


@pytest.mark.parametrize(
    "case", [Case("BinaryAveragePrecision", {}), Case("MultilabelAveragePrecision", {"num_labels": 4})], ids=repr
)
@pytest.mark.parametrize("decimals", [0, 1, 5])
def test_average_precision_without_each_of_many_small_clusters(case, decimals):
    (scores, target), cluster = case.inputs(logits=True, rows=150), torch.randint(48, (150,), generator=generator())
    inputs, mask = [scores.round(decimals=decimals), target], torch.arange(150) % 11 > 0
    (results,) = fed(Resampled(case.make(), range(50)), *inputs, cluster=cluster, mask=mask).subset_results()
    expected = torch.stack([plain_value(case, inputs, {}, mask & (cluster != i)) for i in range(50)])
    assert_close(results.numbers(slice(0, 50), 1, 50, None)[0, 1:], expected, 1e-12)


@pytest.mark.parametrize("kind", [c.BinaryAUROC, c.BinaryRecall, c.BinaryLogLoss])
def test_nan_rows_spoil_the_same_groups_among_few_and_many(kind):
    scores, target = Case("BinaryRecall", {}).inputs(rows=600)
    scores[:12], groups = math.nan, torch.tensor([0] * 570 + [1] * 5 + [2] * 25)
    few, many = (fed(ByGroup(kind(), count), scores, target, groups=groups).compute() for count in (3, 200))
    assert_same([many[group] for group in range(3)], list(few.values()))
    assert few[1].isnan() and not few[0].isnan()
