"""The rule for every interval, in its hard corners. `make coverage` runs the whole grid."""

import math
import pickle

import numpy as np
import pytest
import torch
from scipy import stats

from benchmarks import coverage
from torchmetrics_lite import ByGroup, ClasswiseWrapper, MeanMetric, MetricCollection, Resampled, classification as c
from torchmetrics_lite._formulas.counts import Ratio
from torchmetrics_lite._formulas.intervals import wilson_interval

from ..helpers import fed
from ..registry import REGISTRY

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SETTINGS = {setting.name: setting for members in coverage.GRID.values() for setting in members}


@pytest.mark.parametrize(
    ("name", "runs"),
    [
        ("BinaryAUROC, AUROC 0.85, 60 + 200 rows", 200),
        ("BinaryAUROC, AUROC 0.99, 30 + 300 rows", 200),
        ("BinaryBalancedAccuracy, recalls 0.9 and 0.98, 4% of 500 rows", 150),
        ("MulticlassF1Score, gap 4.4, rarest class 20.0% of 500 rows", 60),
        ("Resampled(BinaryAUROC), AUROC 0.97, 15 + 300 rows", 50),
        ("Resampled(BinaryF1Score), AUROC 0.85, 50% of 120 clusters", 80),
    ],
)
def test_few_silent_intervals_miss(name, runs):
    found = coverage.simulate(SETTINGS[name], runs)
    assert found.misses <= coverage.MOST_MISSES
    assert found.silent >= 0.75
    assert not found.breaks_the_rule(SETTINGS[name].ordinary, runs)


@pytest.mark.parametrize("rows", [2, 5, 13, 16, 20, 30, 40, 100, 1000])
def test_the_exact_chance_that_a_share_is_missed(rows):
    hits = torch.arange(rows + 1.0, dtype=torch.float64)
    interval = wilson_interval(Ratio(hits, torch.full_like(hits, rows)), 0.95)
    low, high = np.array(interval.low), np.array(interval.high)
    truths = np.concatenate([low - 1e-9, high + 1e-9]).clip(0, 1)[:, None]  # The worst lie just outside an interval.
    chances = stats.binom.pmf(hits.numpy(), rows, truths)
    assert (chances * ((truths < low) | (truths > high))).sum(1).max() <= coverage.MOST_MISSES


@pytest.mark.parametrize("wrap", [lambda metric: metric, Resampled])
@pytest.mark.parametrize("kind", [c.BinaryAUROC, c.BinaryAveragePrecision, c.BinaryBalancedAccuracy, c.BinaryF1Score])
def test_a_perfect_score_allows_for_errors_that_were_not_seen(kind, wrap):
    interval = fed(wrap(kind()), np.linspace(0, 1, 40), np.arange(40) >= 20).confidence_interval()
    assert 0.7 < interval.low < 0.95
    assert interval.high == pytest.approx(1)


def test_a_share_of_few_rows_gets_the_exact_interval():
    interval = fed(c.BinaryPrecision(), np.arange(100) < 7, np.arange(100) < 5).confidence_interval()
    assert (interval.low, interval.high) == pytest.approx(stats.binomtest(5, 7).proportion_ci())


def test_a_class_without_rows_widens_a_mean_unless_it_is_ignored():
    target = np.arange(200) % 2
    preds = np.where(np.arange(200) % 7, target, 1 - target)
    for wrap in (lambda metric: metric, Resampled):
        with pytest.warns(UserWarning, match="33% of the classes have no rows"):
            interval = fed(wrap(c.MulticlassF1Score(3)), preds, target).confidence_interval()
        assert interval.low < 2 / 3 * interval.value
        fed(wrap(c.MulticlassF1Score(3, ignore_index=2)), preds, target).confidence_interval()


# Resampled


@pytest.mark.parametrize("mean", [-3, 0.01, 0.99, 5])
def test_a_value_without_known_limits_may_cross_0_and_1(mean):
    values = stats.zscore(np.random.default_rng(0).normal(size=640)) + mean
    interval = fed(Resampled(MeanMetric(), 16), torch.from_numpy(values)).confidence_interval()
    assert 0.04 < mean - interval.low < 0.16
    assert 0.04 < interval.high - mean < 0.16


def test_few_or_dominant_clusters_widen_the_interval():
    preds, target = np.random.default_rng(0).permutation(600) % 5 > 0, np.ones(600)
    few, dominant, many = (
        fed(Resampled(c.BinaryAccuracy()), preds, target, cluster=cluster).confidence_interval()
        for cluster in (np.arange(600) // 201, np.arange(600).clip(max=200), np.arange(600))
    )
    assert max(few.low, dominant.low) < many.low
    with pytest.warns(UserWarning, match="one bucket"):
        interval = fed(Resampled(c.BinaryAccuracy()), preds, target, cluster=[7] * 600).confidence_interval()
    assert (interval.value, math.isnan(interval.low), math.isnan(interval.high)) == (0.8, True, True)


@pytest.mark.parametrize("kind", [c.MulticlassRecall, c.MulticlassAUROC])
def test_a_named_class_has_the_interval_of_that_class(kind):
    rows = coverage.classes(np.random.default_rng(0), 1, rows=200, shares=[0.6, 0.25, 0.15], gap=3)
    listed = fed(Resampled(kind(3, average=None)), *rows[:2]).confidence_interval()
    named = fed(Resampled(ClasswiseWrapper(kind(3, average=None))), *rows[:2]).confidence_interval()
    assert [each.low for each in named.values()] == pytest.approx(listed.low)


def test_a_group_without_rows_is_nan_in_silence():
    metric = Resampled(ByGroup(c.BinaryAccuracy(), ["here", "absent"]))
    groups = fed(metric, np.arange(200) % 5 > 0, np.ones(200), groups=[0] * 200).confidence_interval().groups
    assert groups["here"].low < 0.8 < groups["here"].high
    assert np.isnan([groups["absent"].value, groups["absent"].low, groups["absent"].high]).all()


def test_the_scale_of_weights_does_not_matter():
    rows = coverage.scores(np.random.default_rng(0), 1, auroc=0.97, positives=40, negatives=100, weight_spread=0.3)
    members = MetricCollection([c.BinaryAUROC(), c.BinaryBalancedAccuracy(), c.BinaryLogLoss()])
    small, large = (
        fed(Resampled(members), *rows[:2], sample_weight=rows.weight * scale).confidence_interval()
        for scale in (1e-6, 1e6)
    )
    for name, interval in small.items():
        assert [interval.low, interval.high] == pytest.approx([large[name].low, large[name].high])


@pytest.mark.exhaustive
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", REGISTRY, ids=str)
def test_every_resampled_interval_holds_its_value(case):
    try:
        metric = fed(Resampled(case.make(), 8), *case.inputs())
        found = metric.confidence_interval()
    except ValueError as refusal:
        assert str(refusal).startswith("Resampled")
        return
    if "Report" in case.name:
        cells = found.to_pandas()
        assert (cells["f1_low"] <= cells["f1"]).all() and (cells["f1"] <= cells["f1_high"]).all()
        return
    for interval in found.values() if isinstance(found, dict) else [found]:
        value, low, high = np.array([interval.value, interval.low, interval.high])
        assert not np.any((low > value) | (high < value))


# Further axes

PIXELS = torch.arange(80).view(5, 4, 4) % 2


def is_refused(metric):
    try:
        metric.confidence_interval()
    except ValueError as error:
        return "further axes" in str(error) and "Resampled" in str(error)
    return False


@pytest.mark.parametrize("kind", [c.BinaryRecall, c.BinaryAUROC])
@pytest.mark.parametrize("route", ["update", "forward", "collection"])
def test_further_axes_are_known_by_every_route(kind, route):
    metric = kind()
    add = MetricCollection([metric]).update if route == "collection" else getattr(metric, route)
    for target in (PIXELS, PIXELS, PIXELS.view(-1, 1), PIXELS.flatten(), PIXELS):  # A known layout takes a shortcut.
        metric.reset()
        add(target.float(), target)
        assert is_refused(metric) == (target is PIXELS)


def test_further_axes_survive_merging_and_saving():
    seen = fed(c.BinaryRecall(), PIXELS, PIXELS)
    merged, loaded = fed(c.BinaryRecall(), PIXELS.flatten(), PIXELS.flatten()), c.BinaryRecall()
    merged.merge_state(seen)
    seen.persistent(True)
    loaded.load_state_dict(seen.state_dict())
    assert all(map(is_refused, [merged, loaded, seen.clone(), pickle.loads(pickle.dumps(seen))]))


def test_labels_whole_samples_and_refused_batches_are_no_further_axes():
    labels = torch.arange(120).view(40, 3) % 2
    assert not is_refused(fed(c.MultilabelRecall(3, average=None), labels, labels))
    assert is_refused(fed(c.MultilabelRecall(4, average=None), *[PIXELS] * 2))
    assert not is_refused(fed(c.MulticlassExactMatch(2), labels, labels))
    metric = fed(c.BinaryRecall(), labels[:, 0], labels[:, 0])
    with pytest.raises(ValueError, match="invalid"):
        metric.update(PIXELS, PIXELS + 2)
    assert not is_refused(metric)
