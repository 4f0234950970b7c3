"""State dicts that torchmetrics has saved."""

import math
import re
import warnings

import pytest
import torch
import torchmetrics

import torchmetrics_lite
from torchmetrics_lite import MetricCollection, classification as c

from .. import custom
from ..helpers import assert_same, fed
from ..registry import REGISTRY, Case

BINARY = Case("BinaryRecall", {}).inputs()
CASES = [case for case in REGISTRY if case.oracle is None]
CASES += [
    Case("MulticlassRecall", {"num_classes": 4, "ignore_index": 1, "average": None}),
    Case("BinaryF1Score", {"threshold": 0.3}),
]
WITHOUT_COUNTS = "ROC|Curve|AveragePrecision|AUC|EER|At[A-Z]|Calibration|Hinge|Ranking|Coverage|ExactMatch"


def load(ours, theirs):
    """Strictly, within a model. Returns the warnings."""
    theirs.persistent(True)
    saving, loading = (torch.nn.Sequential(metric, torch.nn.Linear(2, 2)) for metric in (theirs, ours))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        loading.load_state_dict(saving.state_dict())
    assert torch.equal(loading[1].weight, saving[1].weight)
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("case", CASES, ids=repr)
def test_a_built_in_metric_goes_on_or_is_nan_until_reset(case, logits):
    first, second = case.inputs(logits), case.inputs(logits, seed=1)
    ours, theirs = fed(case.make(), *second), fed(case.make(torchmetrics.classification), *first)
    told = load(ours, theirs)
    if case.samplewise or re.search(WITHOUT_COUNTS, case.name):
        assert ["NaN until reset" in message for message in told] == [True]
        assert ours.flat(fed(ours, *second).compute()) == pytest.approx(
            dict.fromkeys(ours.flat(), math.nan), nan_ok=True
        )
        ours.reset()
        assert_same(fed(ours, *second).compute(), fed(case.make(), *second).compute())
    else:
        assert told == []
        assert_same(ours.compute(), theirs.compute(), dtypes=False)
        assert_same(fed(ours, *second).compute(), fed(theirs, *second).compute(), dtypes=False)


def test_totals_are_not_taken_for_the_counts_of_classes():
    ours, theirs = (package.Accuracy("multiclass", num_classes=3) for package in (torchmetrics_lite, torchmetrics))
    assert load(ours, theirs) == []  # Nothing is lost yet.
    assert "NaN until reset" in load(ours, fed(theirs, torch.tensor([0, 1]), torch.tensor([0, 2])))[0]


@pytest.mark.parametrize("name", ["SumMetric", "MeanMetric", "MaxMetric", "MinMetric", "CatMetric"])
def test_aggregators(name):
    ours, theirs = (getattr(package, name)() for package in (torchmetrics_lite, torchmetrics))
    assert (load(ours, theirs), ours.update_called) == ([], False)
    assert load(ours, fed(fed(theirs, 0.25), BINARY[0])) == []
    assert_same(fed(ours, 0.5).compute(), fed(theirs, 0.5).compute())


@pytest.mark.parametrize("index", range(3))
def test_a_users_own_metric(index):
    ours, theirs = (custom.subclasses(package.Metric)[index]() for package in (torchmetrics_lite, torchmetrics))
    assert load(ours, fed(theirs, *BINARY)) == []
    assert_same(fed(ours, *BINARY).compute(), fed(theirs, *BINARY).compute())


def test_a_collection_shares_again():
    ours = MetricCollection([c.BinaryF1Score(), c.BinaryRecall()])
    theirs = torchmetrics.MetricCollection([getattr(torchmetrics.classification, name)() for name in ours])
    assert load(ours, fed(fed(theirs, *BINARY), *BINARY)) == []
    assert_same(ours.compute(), theirs.compute())
    assert len(ours.compute_groups) == 1


def test_a_subclass_keeps_a_buffer_that_is_named_like_a_raw_state():
    ours, theirs = c.BinaryRecall(), fed(torchmetrics.classification.BinaryRecall(), *BINARY)
    ours.register_buffer("total", torch.tensor(0))
    theirs.register_buffer("total", torch.tensor(7))
    assert (load(ours, theirs), ours.total) == ([], 7)
    assert_same(ours.compute(), theirs.compute())


def test_a_running_window_is_nan_until_reset():
    ours, theirs = (fed(package.aggregation.RunningMean(2), 1.0) for package in (torchmetrics_lite, torchmetrics))
    assert ["NaN until reset" in message for message in load(ours, theirs)] == [True]
    assert fed(ours, 3.0).compute().isnan()
    ours.reset()
    assert fed(ours, 3.0).compute() == 3


@pytest.mark.parametrize("name", ["MinMaxMetric", "BinaryTargetTransformer"])
def test_the_metric_within_a_wrapper(name):
    held = torchmetrics.classification.BinaryRecall()
    held.persistent(True)
    ours, theirs = (
        getattr(torchmetrics_lite.wrappers, name)(c.BinaryRecall()),
        getattr(torchmetrics.wrappers, name)(held),
    )
    assert load(ours, fed(theirs, *BINARY)) == []
    assert_same(ours.compute(), theirs.compute())
