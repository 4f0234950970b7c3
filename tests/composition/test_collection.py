"""Sharing state in a collection never changes a result."""

import pickle

import pytest
import torch
from hypothesis import given, strategies as st

from torchmetrics_lite import ClasswiseWrapper, InvalidInputError, MeanMetric, MetricCollection, classification as c

from .. import custom
from ..helpers import assert_close, assert_same, fed, generator, kernel_launches

pytestmark = pytest.mark.filterwarnings("ignore:.*(no rows|before any update)")


def batch(seed):
    return torch.rand(12, generator=generator(seed)), torch.arange(12) % 2


def members():
    kinds = (
        c.BinaryPrecision,
        c.BinaryRecall,
        c.BinaryF1Score,
        c.BinaryAUROC,
        c.BinaryAveragePrecision,
        custom.FlippedF1,
    )
    return {kind.__name__: kind() for kind in kinds} | {"strict": c.BinaryRecall(0.7), "own": custom.Errors()}


def test_a_batch_is_read_once_per_statistic():
    metrics = MetricCollection(
        c.MulticlassAccuracy(3, average="micro"),
        c.MulticlassMatthewsCorrCoef(3),
        ClasswiseWrapper(c.MulticlassRecall(3, average=None)),
        c.ClassificationReport("multiclass", 3),
        c.MulticlassConfusionMatrix(3),
        c.MulticlassCohenKappa(3, weights="linear"),
    )
    with kernel_launches() as launches:
        metrics.update([0, 1], [0, 2])
        metrics([0, 1], [0, 2])
    assert len(launches) == 4
    assert [len(group) for group in metrics.compute_groups.values()] == [4, 2]
    assert len(MetricCollection(members(), compute_groups=False).compute_groups) == len(members())


ACTIONS = [
    "update",
    "forward",
    "reset",
    "update one",
    "reset one",
    "reset each",
    "merge one",
    "copy",
    "pickle",
    "reload",
]


@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.sampled_from(sorted(members()))), max_size=12))
def test_any_history_equals_that_of_separate_metrics(history):
    together, apart = MetricCollection(members()), dict(sorted(members().items()))
    for seed, (action, name) in enumerate([("update", ""), *history]):
        if action in ("update", "forward"):
            steps = {key: getattr(metric, action)(*batch(seed)) for key, metric in apart.items()}
            assert_same(getattr(together, action)(*batch(seed)), steps if action == "forward" else None)
        for metrics in (together, apart):
            if action == "update one":
                metrics[name].update(*batch(seed))
            elif action == "merge one":
                metrics[name].merge_state(fed(members()[name], *batch(seed)))
            elif action == "reset" and metrics is together:
                together.reset()
            elif action.startswith("reset"):
                for metric in [metrics[name]] if action == "reset one" else metrics.values():
                    metric.reset()
        if action in ("copy", "pickle"):
            together = together.clone() if action == "copy" else pickle.loads(pickle.dumps(together))
        elif action == "reload":
            together.persistent(True)
            saved, together = together.state_dict(), MetricCollection(members())
            together.load_state_dict(saved)
        assert_same(together.compute(), {key: metric.compute() for key, metric in apart.items()})


def test_members_that_were_reset_one_by_one_share_again():
    metrics = fed(MetricCollection(members()), *batch(0))
    groups = metrics.compute_groups
    for metric in metrics.values():
        metric.reset()
    assert fed(metrics, *batch(0)).compute_groups == groups
    assert len(groups) == 5


def test_a_metric_in_two_collections_or_under_two_names():
    shared = c.BinaryStatScores()
    first = MetricCollection({"a": shared, "again": shared, "b": c.BinaryStatScores()})
    second = MetricCollection({"a": shared, "c": c.BinaryStatScores()})
    for metrics in (first, second, second, first, first):
        metrics.update([1], [1])
    assert [int(metric.tp) for metric in (shared, first["b"], second["c"])] == [5, 3, 2]


def test_a_member_whose_settings_change_stops_sharing():
    metrics = MetricCollection({"a": c.BinaryRecall(), "b": c.BinaryRecall()})
    metrics["b"].threshold = 0.9
    assert_same(metrics([0.7], [1]), {"a": torch.tensor(1.0), "b": torch.tensor(0.0)})


@pytest.mark.parametrize("call", ["update", "forward"])
@pytest.mark.parametrize("weight", [None, [1, 2]])
def test_one_refusal_leaves_every_member_as_it_was(call, weight):
    lenient = [
        c.BinaryRecall(),
        c.BinaryAUROC(),
        c.BinaryROC(5),
        c.BinaryLogLoss(),
        c.BinaryStatScores(validate_args=False),
    ]
    metrics = fed(MetricCollection([*lenient, c.BinaryPrecision(from_logits=False)]), *batch(0))
    before = metrics.clone().metric_state
    with pytest.raises(InvalidInputError, match="BinaryPrecision: 1 row is invalid"):
        getattr(metrics, call)([0.3, 4.0], [0, 1], sample_weight=weight)
    assert_same(metrics.metric_state, before, 0)


def test_keywords_go_to_the_members_that_take_them():
    metrics = MetricCollection([c.BinaryAccuracy(), c.BinaryGroupStatRates(1), MeanMetric()])
    result = metrics(preds=[1, 0], target=[1, 1], groups=[0, 0], value=3.0, unused=None)
    assert_close([result["BinaryAccuracy"], result["MeanMetric"], result["group_0"][0]], [0.5, 3, 0.5])


@pytest.mark.parametrize("other", [custom.Errors, custom.FlippedF1, c.BinaryHingeLoss])
def test_sample_weight_is_never_dropped(other):
    metrics = MetricCollection([c.BinaryAccuracy(), other()])
    with pytest.raises(InvalidInputError, match=f"{other.__name__} cannot weigh"):
        metrics.update(*batch(0), sample_weight=torch.ones(12))
    assert not metrics["BinaryAccuracy"].update_called


def test_it_is_a_mapping_of_the_same_modules():
    metrics = MetricCollection({"a": c.BinaryRecall(), "b": c.BinaryPrecision()}, prefix="val_")
    assert list(metrics) == ["val_a", "val_b"]
    assert dict(metrics.items())["val_a"] is metrics["a"] is metrics["val_a"] is metrics.a
    metrics.update([1], [1])
    removed = metrics.pop("a")
    assert (list(metrics([0], [1])), removed.compute()) == (["val_b"], 1)


@pytest.mark.parametrize("members", [[c.BinaryRecall(), c.BinaryRecall()], {"a": torch.nn.ReLU()}, "accuracy"])
def test_bad_members_are_refused(members):
    with pytest.raises(ValueError, match="MetricCollection"):
        MetricCollection(members)


def test_classwise_wrapper_needs_one_value_per_label():
    with pytest.raises(ValueError, match="average=None"):
        ClasswiseWrapper(c.MulticlassRecall(3))([0], [0])
    with pytest.raises(ValueError, match="2 labels, but the metric gave 3"):
        ClasswiseWrapper(c.MulticlassRecall(3, average=None), ["a", "b"])([0], [0])
