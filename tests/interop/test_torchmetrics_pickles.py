"""A project's own classes, pickled while they were built on torchmetrics, and opened once they are built on ours."""

import pickle
import sys
import types

import pytest
import torch
import torchmetrics as tm

import torchmetrics_lite as lite

from .. import custom
from ..helpers import assert_close, assert_same, fed
from ..registry import REGISTRY, Case

pytestmark = pytest.mark.filterwarnings("ignore")

PREDS, TARGET = Case("BinaryRecall", {}).inputs()


@pytest.fixture
def across_the_switch(monkeypatch):
    """Takes a function from a library to a class, and one that makes an object of it. Returns that before and after."""
    monkeypatch.setitem(sys.modules, "project", project := types.ModuleType("project"))

    def publish(cls):
        project.Own, cls.__module__, cls.__qualname__ = cls, "project", "Own"
        return cls

    def switch(define, make):
        before = make(publish(define(tm)))
        saved = pickle.dumps(before)
        publish(define(lite))
        return before, pickle.loads(saved)

    return switch


def scaled_total(library):
    class Own(library.Metric):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.add_state("total", torch.tensor(1.0), "sum", persistent=True)
            self.add_state("seen", [], "cat")
            self.register_buffer("scale", torch.tensor(3.0))
            self.name, self.recall = "mine", tm.classification.BinaryRecall()

        def update(self, preds, target):
            self.total += self.scale * preds.sum()
            self.seen.append(preds)
            self.recall.update(preds, target)

        def compute(self):
            return self.total + torch.cat(self.seen).median() + self.recall.compute()

    return Own


def test_states_options_buffers_and_attributes_come_whole(across_the_switch):
    before, after = across_the_switch(
        scaled_total, lambda cls: fed(fed(cls(sync_on_compute=False), PREDS, TARGET), PREDS[:5], TARGET[:5])
    )
    assert (after.name, after.update_count, after.sync_on_compute) == ("mine", 2, False)
    assert after.distributed_available_fn is None
    assert {"total", "scale"} == after.state_dict().keys() - {"_manifest"}
    assert_same(fed(after, PREDS, TARGET).compute(), fed(before, PREDS, TARGET).compute())
    assert_same(after.clone().compute(), before.compute())
    after.reset()
    assert (after.total, after.seen) == (1, [])


@pytest.mark.parametrize("kind", [2, 3], ids=["smoothed", "mean of batches"])
def test_other_kinds_of_state_go_on(across_the_switch, kind):
    def make(cls):
        metric = cls()
        metric(PREDS[:9], TARGET[:9]), metric(PREDS[9:], TARGET[9:])
        return metric

    before, after = across_the_switch(lambda library: custom.subclasses(library.Metric)[kind], make)
    assert_same(after(PREDS[:3], TARGET[:3]), before(PREDS[:3], TARGET[:3]))
    assert_same(after.compute(), before.compute())


@pytest.mark.parametrize("case", [case for case in REGISTRY if case.oracle is None], ids=repr)
def test_a_subclass_of_a_built_in_metric_keeps_its_arguments(across_the_switch, case):
    def define(library):
        return type("Own", (getattr(library.classification, case.name),), {})

    _, after = across_the_switch(define, lambda cls: cls(**case.arguments))
    assert_same(fed(after, *case.inputs()).compute(), fed(case.make(), *case.inputs()).compute())


@pytest.mark.parametrize("name", ["BinaryF1Score", "MeanMetric", "CatMetric"])
def test_counts_and_aggregates_come_too(across_the_switch, name):
    inputs = (PREDS, TARGET) if name == "BinaryF1Score" else (PREDS,)

    def define(library):
        return type("Own", (getattr(library.classification, name, None) or getattr(library, name),), {})

    before, after = across_the_switch(define, lambda cls: fed(cls(), *inputs))
    assert_close(after.compute(), before.compute())


def test_rows_that_cannot_be_converted_give_nan_until_reset(across_the_switch):
    with pytest.warns(UserWarning, match="NaN until reset"):
        before, after = across_the_switch(
            lambda library: type("Own", (library.classification.BinaryAUROC,), {}),
            lambda cls: fed(cls(), PREDS, TARGET),
        )
    assert after.compute().isnan()
    after.reset()
    assert_close(fed(after, PREDS, TARGET).compute(), before.compute())


@pytest.mark.parametrize("name", ["MetricCollection", "MinMaxMetric", "MetricTracker"])
def test_a_subclass_of_a_container_names_the_way_out(across_the_switch, name):
    with pytest.raises(TypeError, match="Keep that class on torchmetrics"):
        across_the_switch(
            lambda library: type("Own", (getattr(library, name),), {}),
            lambda cls: cls(tm.classification.BinaryRecall()),
        )


def test_a_pickle_of_ours_with_their_private_names_is_still_ours():
    metric = fed(custom.Errors(), PREDS, TARGET)
    metric._to_sync = False
    assert_same(pickle.loads(pickle.dumps(metric)).compute(), metric.compute())
