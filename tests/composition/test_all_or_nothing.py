"""A batch or a merge is in every built-in member or in none, and what a user holds cannot change a metric."""

import contextlib
import copy
import dataclasses
import itertools
import math
import sys
import warnings

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from torchmetrics_lite import (
    CatMetric,
    ClasswiseWrapper,
    InvalidInputError,
    MaxMetric,
    MeanMetric,
    MetricCollection,
    SumMetric,
    classification as c,
    use_backend,
)
from torchmetrics_lite.wrappers import Running

from .. import custom
from ..helpers import ROOT, assert_close, assert_same, fed
from ..registry import every_metric

PREDS, TARGET = torch.tensor([0.9, 0.2, 0.7, 0.4]), torch.tensor([1, 0, 0, 1])
PACKAGE = str(ROOT / "torchmetrics_lite")


def mixed():
    members = {
        "counts": c.BinaryStatScores(),
        "recall": c.BinaryRecall(),
        "other counts": c.BinaryStatScores(threshold=0.3),
        "exact": c.BinaryAUROC(),
        "loss": c.BinaryLogLoss(),
        "mean": MeanMetric(),
    }
    return fed(MetricCollection(members), PREDS, TARGET)


def counts_only():
    members = {"counts": c.BinaryStatScores(), "other counts": c.BinaryStatScores(threshold=0.3)}
    return fed(MetricCollection(members), PREDS, TARGET)


STEPS = {
    "update": lambda metrics, _: metrics.update(PREDS.flip(0), TARGET),
    "forward": lambda metrics, _: metrics(PREDS.flip(0), TARGET),
    "merge": lambda metrics, other: metrics.merge_state(other),
}


class MemoryRunsOut(TorchDispatchMode):
    """Fails the nth operation that returns a new tensor."""

    def __init__(self, nth):
        super().__init__()
        self.left = nth

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        returned = operation._schema.returns
        if returned and returned[0].alias_info is None and "Tensor" in str(returned[0].type):
            self.left -= 1
            if self.left == -1:
                raise torch.OutOfMemoryError
        return operation(*args, **kwargs or {})


@contextlib.contextmanager
def interrupted_at_line(nth):
    """Ctrl-C before the nth line that the package runs."""
    lines = itertools.count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(PACKAGE):
            return None
        if event == "line" and next(lines) == nth:
            raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)


def equal(ours, theirs):
    return all(torch.allclose(ours[name].double(), theirs[name].double()) for name in theirs)


@pytest.mark.parametrize("step", STEPS)
def test_lack_of_memory_leaves_the_batch_in_every_member_or_in_none(step):
    start, other = mixed(), mixed()
    before, finished = start.compute(), start.clone()
    STEPS[step](finished, other)
    after, untouched = finished.compute(), 0
    for nth in itertools.count(0, 1 if step == "merge" else 7):
        metrics = start.clone()
        try:
            with use_backend("torch"), MemoryRunsOut(nth):
                STEPS[step](metrics, other)
            break
        except torch.OutOfMemoryError:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                result = metrics.compute()
        # `forward` may still fail while it scores a batch that it has added.
        assert equal(result, before) or (step == "forward" and equal(result, after))
        untouched += equal(result, before)
    assert untouched >= 2


@pytest.mark.parametrize(("make", "stride"), [(mixed, 29), (counts_only, 2)])
@pytest.mark.parametrize("step", STEPS)
def test_an_interrupt_changes_every_member_or_none_or_gives_nan(make, stride, step):
    start, other = make(), make()
    before, finished = start.compute(), start.clone()
    STEPS[step](finished, other)
    after, reported = finished.compute(), 0
    for nth in itertools.count(0, stride):
        metrics = start.clone()
        metrics.compute()
        try:
            with interrupted_at_line(nth):
                STEPS[step](metrics, other)
            break
        except KeyboardInterrupt:
            with warnings.catch_warnings(record=True) as told:
                warnings.simplefilter("always")
                result = metrics.compute()
        warned = any("interrupted" in str(warning.message) for warning in told)
        is_nan = all(map(math.isnan, metrics.flat(result).values()))
        assert is_nan if warned else equal(result, before) or equal(result, after)
        reported += warned
    assert reported


def test_the_report_of_an_interrupt_survives_saving_and_merging_but_not_a_reset():
    metric = fed(c.BinaryRecall(), PREDS, TARGET)
    metric._metric_state.store.begin_change()
    metric.persistent(True)
    loaded, merged = c.BinaryRecall(), c.BinaryRecall()
    loaded.load_state_dict(metric.state_dict())
    merged.merge_state(metric)
    for each in (metric, loaded, merged, metric.clone()):
        with pytest.warns(UserWarning, match="interrupted"):
            assert each.compute().isnan()
        each.reset()
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            assert fed(each, PREDS, TARGET).compute() == 0.5


@pytest.mark.parametrize("call", ["update", "forward"])
def test_an_aggregator_that_refuses_stops_the_whole_batch(call):
    metrics = MetricCollection({"a": SumMetric("ignore"), "b": c.BinaryRecall(), "c": MaxMetric("error")})
    before = fed(metrics, preds=PREDS, target=TARGET, value=1.0).compute()
    with pytest.raises(InvalidInputError, match="NaN"):
        getattr(metrics, call)(preds=1 - PREDS[:1], target=TARGET[:1], value=[5.0, math.nan])
    with pytest.raises(InvalidInputError, match="invalid"):
        getattr(metrics, call)(preds=PREDS, target=TARGET + 1, value=5.0)
    assert_same(metrics.compute(), before)


def test_a_refused_merge_changes_no_member_and_an_accepted_one_keeps_the_sharing():
    def make(threshold):
        return MetricCollection({"a": c.BinaryStatScores(), "b": c.BinaryRecall(), "c": c.BinaryRecall(threshold)})

    ours = fed(make(0.3), PREDS, TARGET)
    with pytest.raises(ValueError, match="threshold"):
        ours.merge_state(fed(make(0.4), PREDS, TARGET))
    assert ours["a"].tp == 1
    ours.merge_state(fed(make(0.3), PREDS, TARGET))
    assert (ours["a"].tp, ours["b"].tp, ours["c"].tp) == (2, 2, 4)
    assert list(ours.compute_groups.values()) == [["a", "b"], ["c"]]


def test_a_merged_state_takes_the_dtype_of_the_table():
    ours, state = c.BinaryAccuracy(), fed(c.BinaryAccuracy(), PREDS, TARGET).metric_state
    ours.merge_state({name: value.double() for name, value in state.items()})
    assert fed(ours, PREDS, PREDS > 0.5).compute() == 0.75
    with pytest.raises(ValueError, match="whole numbers"):
        ours.merge_state({name: value + 0.5 for name, value in state.items()})


def test_members_share_again_after_loading():
    metrics = fed(MetricCollection([c.BinaryAUROC(), c.BinaryAveragePrecision(), c.BinaryEER()]), PREDS, TARGET)
    metrics.persistent(True)
    for resumed in (metrics, metrics.clone()):
        resumed.load_state_dict(metrics.state_dict())
        assert len(resumed.compute_groups) == 1
    metrics["BinaryEER"].update(PREDS, TARGET)
    resumed.load_state_dict(metrics.state_dict())
    assert len(resumed.compute_groups) == 2


def spoil(value):
    """Overwrites every tensor in a result."""
    if isinstance(value, torch.Tensor):
        with contextlib.suppress(RuntimeError):  # An expanded tensor cannot be written.
            value.detach().fill_(1 if value.dtype == torch.bool else 77)
    elif dataclasses.is_dataclass(value):
        spoil(vars(value))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            spoil(item)


@every_metric
def test_nothing_that_the_user_holds_can_change_a_metric(case):
    inputs = case.inputs()
    want = fed(fed(case.make(), *inputs), *inputs).compute()
    metric, given = case.make(), copy.deepcopy(inputs)
    metric.persistent(True)
    metric.update(*given)
    spoil([metric(*given), given, metric.compute(), metric.metric_state, metric.state_dict()])
    assert_same(metric.compute(), want)


def test_aggregators_keep_nothing_that_the_user_holds():
    for metric, want in ((CatMetric(), [1, 2, 1, 2]), (SumMetric(), 6), (MaxMetric(), 2)):
        values = torch.tensor([1, 2], dtype=torch.float64)
        metric.set_dtype(torch.float64).update(values)
        spoil([metric(values), values, metric.compute(), metric.metric_state])
        assert metric.compute().tolist() == want


def test_an_argument_that_is_changed_in_place_changes_nothing():
    given = [0.5]
    metric = fed(c.BinaryROC(thresholds=given), PREDS, TARGET)
    given.append(0.1)
    with pytest.raises(ValueError, match="thresholds changes what is counted"):
        metric.thresholds += [0.2, 0.3]
    assert metric.thresholds == [0.5]
    metric.thresholds.append(0.8)
    assert fed(metric.clone(), PREDS, TARGET).compute()[2] == 0.5


def test_no_cached_result_outlives_a_change_of_an_option():
    mean = fed(MeanMetric("ignore"), [1.0, math.nan])
    assert mean.compute() == 1
    mean.nan_strategy = "error"
    with pytest.raises(InvalidInputError, match="NaN"):
        mean.compute()
    total = fed(SumMetric(), 1.0)
    total.compute()
    total.sum_value.add_(2)
    assert total.compute() == 3


def test_weights_that_would_meet_every_value_are_refused():
    with pytest.raises(InvalidInputError, match="every value with every weight"):
        MeanMetric().update(torch.tensor([[1.0], [5.0]]), torch.tensor([3.0, 1.0]))
    assert MeanMetric()(torch.tensor([[1.0, 1.0], [5.0, 5.0]]), torch.tensor([[3.0], [1.0]])) == 2


def test_aggregators_follow_a_default_dtype_of_float64():
    torch.set_default_dtype(torch.float64)
    try:
        assert fed(SumMetric(), [1e8 + 0.25, 1e8 + 1.5]).compute().item() == 2e8 + 1.75
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("kind", [c.MulticlassLogLoss, c.MulticlassBrierScore])
def test_probabilities_that_do_not_sum_to_one_give_nan_but_logits_do_not(kind):
    metric = fed(kind(3), [[0.99, 0.99, 0.99], [0.2, 0.3, 0.51]], [0, 1])
    with pytest.warns(UserWarning, match="some rows do not sum to 1"):
        assert metric.compute().isnan()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fed(metric, [[4.0, -3.0, 0.0]], [0]).compute()


def test_a_subclass_of_a_wrapper_shares_state_and_is_plotted_from_a_result():
    class Named(ClasswiseWrapper):
        pass

    metrics = MetricCollection({"all": c.MulticlassRecall(2), "each": Named(c.MulticlassRecall(2, average=None))})
    result = metrics([0, 1, 1], [0, 0, 1])
    assert len(metrics.compute_groups) == 1
    (_, _), (_, axes) = metrics.plot(result)
    assert_close([max(bar.get_height(), bar.get_width()) for bar in axes.patches][1], 1)


def test_built_in_members_do_not_keep_a_batch_at_which_a_users_member_fails():
    class Hungry(custom.Errors):
        def update(self, preds, target):
            if len(preds) > 2:
                raise torch.OutOfMemoryError
            super().update(preds, target)

    members = {
        "counts": c.BinaryStatScores(),
        "own": Hungry(),
        "window": Running(c.BinaryStatScores()),
        "exact": c.BinaryAUROC(),
    }
    metrics, labels = MetricCollection(members), torch.tensor([0, 1, 0, 1])
    for add in (metrics.update, metrics):
        with pytest.raises(torch.OutOfMemoryError):
            add(labels, labels)
    for half in labels.chunk(2):
        metrics.update(half, half)
    assert [metrics.compute()[name].tolist() for name in ("counts", "window", "exact")] == [[2, 0, 2, 0, 2]] * 2 + [1]
