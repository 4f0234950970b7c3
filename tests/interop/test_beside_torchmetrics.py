"""Our metrics beside torchmetrics' and within its containers, and subclasses that were written for it."""

import inspect
import io
import pickle
import re
from pathlib import Path

import pytest
import torch
import torchmetrics as tm

import torchmetrics_lite as lite
from torchmetrics_lite import Metric, MetricCollection, classification as c
from torchmetrics_lite._interop import torchmetrics_compat

from ..helpers import assert_close, assert_same, fed, generator, python

SCORES, LABELS = torch.randn(48, 3, generator=generator()), torch.randint(3, (48,), generator=generator(1))
PREDS, TARGET = SCORES[:, 0].sigmoid(), (LABELS > 0).long()


def in_batches(metric, *inputs, call="update"):
    steps = [getattr(metric, call)(*batch) for batch in zip(*(x.split(16) for x in inputs))]
    return steps, metric.compute()


def test_the_names_that_we_rely_on_are_in_its_source():
    base = inspect.getsource(tm.Metric)
    for hook in torchmetrics_compat.HOOKS:
        assert f"def {hook}(" in base
    folder = Path(tm.__file__).parent
    containers = [folder / "collections.py", *(folder / "wrappers").glob("*.py")]
    sources = "".join(path.read_text() for path in containers if path.stem != "feature_share")
    used = set(re.findall(r"\b(?:m|m0|mi|metric\d?|base_metric|_base_metric)\.(_[a-z]\w*)", sources))
    assert used >= {"_defaults", "_reduce_states", "_filter_kwargs"}
    metric = c.BinaryAUROC()
    assert [name for name in used - {"_set_name"} if not hasattr(metric, name)] == []
    states = "".join(path.read_text() for path in (folder / "classification").glob("*.py"))
    assert set(re.findall(r'add_state\(\s*"(\w+)"', states)) == set(torchmetrics_compat.RAW_STATES)


def test_our_collection_overrides_every_public_method_of_theirs():
    public = {name for name in vars(tm.MetricCollection) if not name.startswith("_")}
    assert public <= set(vars(MetricCollection))


@pytest.mark.exhaustive
def test_instances_pass_for_each_other_whichever_package_came_first():
    code = """
import importlib.util, sys, torchmetrics_lite as lite
ours, collection = lite.MeanMetric(), lite.MetricCollection([])
assert importlib.util.find_spec("torchmetrics") and "torchmetrics" not in sys.modules
import torchmetrics as tm
print(isinstance(ours, tm.Metric), isinstance(collection, tm.MetricCollection), isinstance(tm.R2Score(), lite.Metric))
"""
    assert python("-c", code).stdout.split() == ["True"] * 3


def test_isinstance_goes_no_further_than_the_base_classes():
    assert isinstance(tm.MeanSquaredError(), Metric)
    assert isinstance(c.BinaryRecall(), tm.Metric)
    assert not isinstance(tm.MeanSquaredError(), c.BinaryRecall)
    assert not isinstance(c.BinaryRecall(), tm.MeanSquaredError)
    assert not isinstance(torch.nn.Linear(1, 1), Metric | tm.Metric)


def members(package):
    kinds = "BinaryF1Score", "BinaryRecall", "BinaryAUROC", "BinaryAveragePrecision"
    found = {kind: getattr(package.classification, kind)() for kind in kinds}
    # This one and the recall have the same state until a score falls between their thresholds.
    return found | {"strict": package.classification.BinaryRecall(0.51), "mse": tm.MeanSquaredError()}


@pytest.mark.parametrize("container", [MetricCollection, tm.MetricCollection])
@pytest.mark.parametrize("call", ["update", "forward"])
def test_a_mixed_collection_gives_what_its_members_give_alone(container, call):
    preds = PREDS.index_fill(0, torch.arange(16, 48, 3), 0.505)
    metrics = container(members(lite), prefix="val/")
    alone = tm.MetricCollection(members(tm), prefix="val/", compute_groups=False)
    want = in_batches(alone, preds, TARGET, call=call)
    for each in (metrics, metrics, metrics.clone(), pickle.loads(pickle.dumps(metrics))):
        assert_same(in_batches(each, preds, TARGET, call=call), want)
        each.reset()


def test_collections_nest_either_way_and_merge():
    for outer, nested in ((MetricCollection, tm.MetricCollection), (tm.MetricCollection, MetricCollection)):
        metrics = outer([nested([c.BinaryRecall(), tm.MeanSquaredError()], prefix="a/")])
        assert list(fed(metrics, PREDS, TARGET).compute()) == ["a/BinaryRecall", "a/MeanSquaredError"]
    halves = [fed(MetricCollection(members(lite)), *half) for half in zip(PREDS.chunk(2), TARGET.chunk(2))]
    halves[0].merge_state(halves[1])
    assert_same(halves[0].compute(), fed(MetricCollection(members(lite)), PREDS, TARGET).compute())
    assert ["mse"] in halves[0].compute_groups.values()


def test_compute_groups_by_name_are_right_or_refused():
    def make(second, package=lite):
        found = {"a": package.classification.MulticlassConfusionMatrix(3), "b": second(package.classification)}
        return tm.MetricCollection(found, compute_groups=[["a", "b"]])

    def kappa(module):
        return module.MulticlassCohenKappa(3, weights="linear")

    ours, theirs = make(kappa), make(kappa, tm)
    for metrics in (ours, theirs):
        in_batches(metrics, SCORES[:16], LABELS[:16])
        metrics(SCORES[16:], LABELS[16:])
    assert_same(ours.compute(), theirs.compute())
    with pytest.raises(ValueError, match="its own group"):
        make(lambda module: module.MulticlassMatthewsCorrCoef(3)).update(SCORES, LABELS)


WRAPPERS = {
    "classwise": lambda c: tm.ClasswiseWrapper(c.MulticlassRecall(3, average=None)),
    "running": lambda c: tm.wrappers.Running(c.MulticlassF1Score(3), window=2),
    "min-max": lambda c: tm.MinMaxMetric(c.MulticlassF1Score(3)),
    "lambda": lambda c: tm.wrappers.LambdaInputTransformer(c.MulticlassAUROC(3), transform_pred=torch.neg),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize("call", ["update", "forward"])
def test_ours_in_their_wrappers(wrap, call):
    ours, theirs = (in_batches(wrap(module), SCORES, LABELS, call=call) for module in (c, tm.classification))
    assert_same(ours, theirs, dtypes=False)


def test_their_window_keeps_our_lists_and_weights():
    weights = torch.arange(48.0)
    for kind in (c.BinaryAUROC, c.BinaryRecall):
        running = tm.wrappers.Running(kind(), window=2)
        for preds, target, weight in zip(PREDS.split(16), TARGET.split(16), weights.split(16)):
            running.update(preds, target, sample_weight=weight)
        assert_same(running.compute(), kind()(PREDS[16:], TARGET[16:], sample_weight=weights[16:]))
    mean = tm.wrappers.Running(lite.MeanMetric(), window=2)
    assert [mean(value) for value in (1.0, 2.0, 4.0)] == [1, 2, 4]
    assert mean.compute() == 3


def test_our_collection_in_their_tracker():
    tracker = tm.MetricTracker(MetricCollection({"accuracy": c.MulticlassAccuracy(3)}), maximize=True)
    for scores in (SCORES, torch.eye(3)[LABELS], -SCORES):
        tracker.increment()
        tracker.update(scores, LABELS)
    assert tracker.best_metric(return_step=True) == ({"accuracy": 1}, {"accuracy": 1})


def test_theirs_in_our_wrapper_and_in_a_metric_of_the_users():
    class Doubled(Metric):
        def __init__(self):
            super().__init__()
            self.error = tm.MeanSquaredError()

        def update(self, preds, target):
            self.error.update(preds, target)

        def compute(self):
            return 2 * self.error.compute()

    steps, whole = in_batches(Doubled(), PREDS, TARGET, call="forward")
    errors = (PREDS - TARGET) ** 2
    assert_close([*steps, whole], [*2 * errors.view(3, 16).mean(1), 2 * errors.mean()])
    wrapped = MetricCollection([lite.ClasswiseWrapper(tm.classification.MulticlassRecall(3, average=None))])
    assert_close(list(wrapped(SCORES, LABELS).values()), c.MulticlassRecall(3, average=None)(SCORES, LABELS))


class Seen(Metric):
    full_state_update = False

    def __init__(self):
        super().__init__()
        self.add_state("rows", torch.tensor(0), "sum")

    def update(self, batch):
        self.rows += len(batch)

    def compute(self):
        return self.rows


def test_a_state_that_was_read_keeps_its_value():
    donor = fed(Seen(), PREDS)
    donor.persistent(True)
    changes = [Seen.reset, lambda m: m(PREDS), lambda m: m.merge_state(donor)]
    for change in [*changes, lambda m: m.load_state_dict(donor.state_dict())]:
        metric = fed(Seen(), PREDS[:5])
        held = metric.rows
        change(metric)
        metric.update(PREDS)
        assert held == 5
    total = fed(lite.SumMetric(), 2.0)
    held = total.sum_value
    total.reset()
    assert (held, fed(total, 1.0).compute()) == (2, 1)


def test_a_subclass_may_carry_its_state_over_a_reset():
    class Lifetime(Seen):
        def reset(self):
            rows = self.rows
            super().reset()
            self.rows = rows

    metric = fed(Lifetime(), PREDS)
    metric.reset()
    assert fed(metric, PREDS).compute() == 96


def test_what_callers_read():
    ours, theirs = (fed(module.MulticlassF1Score(3), SCORES, LABELS) for module in (c, tm.classification))
    assert (ours._update_count, ours.beta, ours._computed) == (1, 1, None)
    assert_same(ours._final_state(), theirs._final_state())
    result, file = ours.compute(), io.BytesIO()
    torch.save(ours._computed, file)
    file.seek(0)
    assert torch.load(file, weights_only=True) == result
    assert fed(ours, SCORES, LABELS)._computed is None
    with pytest.raises(AttributeError, match="FBetaScore"):
        ours.beta = 2


@pytest.mark.parametrize("hook", torchmetrics_compat.HOOKS)
def test_an_overridden_hook_is_refused_when_it_is_instantiated(hook):
    mixin = type("Mixin", (), {hook: lambda self: None})
    for bases, body in (((Seen,), vars(mixin)), ((mixin, c.BinaryRecall), {})):
        mine = type(Seen)("Mine", bases, {"__module__": __name__} | ({hook: body[hook]} if body else {}))
        with pytest.raises(TypeError, match=f"Mine overrides {hook}.*Keep that class on torchmetrics"):
            mine()


@pytest.mark.parametrize(
    ("metric", "state"),
    [(c.BinaryAUROC(), "preds"), (c.BinaryROC(5), "confmat"), (c.BinaryCalibrationError(), "confidences")],
)
def test_a_raw_state_that_we_do_not_keep_names_the_public_way(metric, state):
    with pytest.raises(AttributeError, match=f"raw state '{state}'. Use "):
        getattr(metric, state)


def test_likely_private_names_are_free_for_subclasses():
    likely = "score scorer task stage settings update result count state store spec step add flatten members reset"
    names = {f"_{name}": None for name in likely.split()}
    for base, arguments in ((c.BinaryF1Score, ()), (lite.MeanMetric, ()), (MetricCollection, ([c.BinaryRecall()],))):
        metric = type(base)("Mine", (base,), {"__module__": __name__, **names})(*arguments)
        for name in names:
            setattr(metric, name, "mine")
        step = metric(PREDS, TARGET)
        assert_same([step, metric.clone().compute()], [fed(base(*arguments), PREDS, TARGET).compute()] * 2)


@pytest.mark.parametrize("library", [tm, lite], ids=["theirs", "ours"])
def test_an_update_may_take_back_its_count(library):
    class Skipping(library.classification.BinaryF1Score):
        def update(self, preds, target):
            if target is None:
                self._update_count -= 1
            else:
                super().update(preds, target)

    class Derived(Skipping):
        def update(self, preds, target):
            super().update(preds, target)

    metric, preds, target = Derived(), torch.tensor([0.9, 0.2]), torch.tensor([1, 1])
    for labels in (target, None, target, None, None):
        metric.update(preds, labels)
    assert metric.update_count == 2


@pytest.mark.parametrize("name", ["MinMaxMetric", "BootStrapper", "MetricTracker", "Running"])
def test_wrappers_take_a_metric_without_the_names_that_came_after_release_0_11(monkeypatch, name):
    for later in ("update_called", "update_count", "_update_called"):
        monkeypatch.delattr(tm.Metric, later)
    monkeypatch.setattr(tm.Metric, "_wrap_compute", lambda self, compute: compute)  # It reads them.
    wrapper = getattr(lite.wrappers, name)(tm.MeanSquaredError())
    if name == "MetricTracker":
        wrapper.increment()
    wrapper.update(torch.ones(50), torch.zeros(50))
    assert 1 in wrapper.flat().values()
    assert name == "MetricTracker" or (wrapper.update_called, wrapper.update_count) == (True, 1)
