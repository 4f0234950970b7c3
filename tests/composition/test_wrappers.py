"""The wrappers, against torchmetrics' and against plain metrics on the same rows."""

import copy
import inspect
import math
import pickle

import pytest
import torch
import torchmetrics as tm

import torchmetrics_lite as lite
from torchmetrics_lite import MetricCollection, classification as c, wrappers as w

from ..helpers import assert_same, fed, generator

pytestmark = pytest.mark.filterwarnings("ignore")
SCORES, LABELS = torch.rand(5, 30, 3, generator=generator()), torch.randint(2, (5, 30, 3), generator=generator(1))
BATCHES = list(zip(SCORES, LABELS))

# Each takes the library of the wrapper, and that of the metrics within it.
MAKERS = {
    "running": lambda a, b: a.wrappers.Running(b.classification.MultilabelF1Score(3, average=None), 2),
    "minmax": lambda a, b: a.MinMaxMetric(b.classification.BinaryAccuracy()),
    "multioutput": lambda a, b: a.MultioutputWrapper(b.classification.BinaryRecall(), 3),
    "unsqueezed": lambda a, b: a.MultioutputWrapper(b.classification.BinaryRecall(), 3, 1, False, False),
    "poisson": lambda a, b: a.BootStrapper(b.classification.BinaryF1Score(), 3, quantile=0.25, raw=True),
    "multinomial": lambda a, b: a.BootStrapper(b.classification.BinaryF1Score(), 3, sampling_strategy="multinomial"),
    "lambda": lambda a, b: a.wrappers.LambdaInputTransformer(b.classification.BinaryRecall(), torch.square),
    "binary target": lambda a, b: a.wrappers.BinaryTargetTransformer(
        b.MetricCollection([b.classification.BinaryRecall(), b.classification.BinaryPrecision()]), 0.5
    ),
}
each_wrapper = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


def history(metric, batches=BATCHES, call="update"):
    torch.manual_seed(0)
    return [(getattr(metric, call)(*batch), metric.compute()) for batch in batches]


@pytest.mark.parametrize("name", [*w.__all__, "RunningMean", "RunningSum"])
def test_arguments_and_the_top_level_are_those_of_torchmetrics(name):
    def arguments(library):
        cls = getattr(library.wrappers, name, None) or getattr(library, name)
        return [(p.name, p.default, p.kind) for p in inspect.signature(cls.__init__).parameters.values()]

    assert arguments(lite) == arguments(tm)
    assert hasattr(lite, name) == hasattr(tm, name)


@each_wrapper
@pytest.mark.parametrize("within", [lite, tm], ids=["ours", "theirs"])
def test_a_stream_gives_the_results_of_torchmetrics_also_after_a_reset(make, within):
    ours, theirs = make(lite, within), make(tm, tm)
    assert_same(history(ours), history(theirs))
    assert (ours.update_called, ours.update_count) == (True, 5)
    ours.reset()
    theirs.reset()
    assert not ours.update_called
    assert_same(history(ours, BATCHES[3:]), history(theirs, BATCHES[3:]))


@each_wrapper
def test_forward_gives_the_batchs_result_and_keeps_the_stream(make):
    def plain(result):
        return result["raw"] if isinstance(result, dict) and "max" in result else result

    steps, updates = history(make(lite, lite), call="forward"), history(make(tm, tm))
    assert_same(steps[0][0], updates[0][1])
    assert_same([plain(total) for _, total in steps], [plain(total) for _, total in updates])


@each_wrapper
def test_copies_and_saved_states_go_on_alike(make):
    metric, loaded = make(lite, lite), make(lite, lite)
    history(metric, BATCHES[:3])
    metric.persistent(True)
    loaded.load_state_dict(metric.state_dict())
    twins = [loaded, copy.deepcopy(metric), pickle.loads(pickle.dumps(metric)), metric.clone().half()]
    want = history(metric, BATCHES[3:])
    for twin in twins:
        assert_same(history(twin, BATCHES[3:]), want)
    assert metric.to("meta").device.type == "meta"


@each_wrapper
@pytest.mark.parametrize("collection", [MetricCollection, tm.MetricCollection], ids=["ours", "theirs"])
def test_in_a_collection_as_alone(make, collection):
    together = history(collection({"it": make(lite, lite), "plain": c.BinaryAccuracy()}))[-1][1]
    alone = history(make(lite, lite))[-1][1]
    del together["plain"]
    assert_same(together, alone if isinstance(alone, dict) else {"it": alone})


@pytest.mark.parametrize("name", ["running", "minmax", "multioutput", "binary target"])
@pytest.mark.parametrize("within", [lite, tm], ids=["ours", "theirs"])
def test_sync_context_leaves_the_stream_as_it_was(name, within):
    metric, want = MAKERS[name](lite, within), history(MAKERS[name](tm, tm))
    history(metric, BATCHES[:3])
    with metric.sync_context():
        assert_same(metric.compute(), want[2][1])
    assert_same(history(metric, BATCHES[3:]), want[3:])


@pytest.mark.parametrize("name", ["multioutput", "lambda", "binary target"])
@pytest.mark.parametrize("within", [lite, tm], ids=["ours", "theirs"])
def test_merging_equals_one_stream(name, within):
    first, second = (fed(MAKERS[name](lite, within), *batch) for batch in BATCHES[:2])
    first.merge_state(second)
    assert_same(first.compute(), history(MAKERS[name](tm, tm))[1][1])


@pytest.mark.parametrize("name", ["RunningMean", "RunningSum"])
def test_running_aggregators(name):
    values = [(1.5,), (torch.tensor([2.0, math.nan, 7.0]),), (4,), (torch.tensor(0.25),), (3.0,)]
    assert_same(*(history(getattr(library, name)(2), values, "forward") for library in (lite, tm)))


@pytest.mark.parametrize("within", [lite, tm], ids=["ours", "theirs"])
def test_a_window_of_list_states_is_saved_with_a_persistent_metric(within):
    def make():
        metric = within.classification.BinaryAUROC()
        metric.persistent(True)
        return w.Running(metric, 3)

    first, loaded = make(), make()
    history(first, BATCHES[:4])
    loaded.load_state_dict(first.state_dict())
    want = tm.functional.auroc(SCORES[2:], LABELS[2:], task="binary")
    assert_same(fed(loaded, *BATCHES[4]).compute(), want)


def test_a_window_is_in_order_and_outlives_a_refused_batch():
    assert history(w.Running(lite.CatMetric(), 3), [(x,) for x in range(5)])[-1][1].tolist() == [2, 3, 4]
    metric = fed(w.Running(c.BinaryAccuracy(), 1), [1, 0], [1, 1])
    with pytest.raises(lite.InvalidInputError):
        metric.update([1], [7])
    assert metric.compute() == 0.5
    metric.persistent(True)
    with pytest.raises(lite.InvalidInputError, match="window"):
        w.Running(c.BinaryAccuracy(), 2).load_state_dict(metric.state_dict())


@pytest.mark.parametrize("library", [lite, tm], ids=["ours", "theirs"])
def test_a_window_weighs_mean_states_evenly(library):
    class Level(library.Metric):
        full_state_update = False

        def __init__(self):
            super().__init__()
            self.add_state("level", torch.tensor(0.0), "mean")

        def update(self, value):
            self.level = self.level + value

        def compute(self):
            return self.level

    assert_same(history(w.Running(Level(), 3), [(x,) for x in (50, 1, 2, 6)])[-1][1], torch.tensor(3.0))


def test_a_window_within_a_users_metric():
    class Smoothed(w.abstract.WrapperMetric):
        full_state_update = False

        def __init__(self):
            super().__init__()
            self.recent = lite.RunningSum(2)

        def update(self, value):
            self.recent.update(value)

        def compute(self):
            return self.recent.compute()

    found = history(Smoothed(), [(x,) for x in (1, 2, 4, 8)], "forward")
    assert [(int(step), int(total)) for step, total in found] == [(1, 1), (2, 3), (4, 6), (8, 12)]


def test_min_and_max_share_state_and_span_epochs():
    metrics = MetricCollection({"best": lite.MinMaxMetric(c.BinaryAccuracy()), "f1": c.BinaryF1Score()})
    assert metrics([1, 0], [1, 0])["max"] == 1
    assert metrics.compute_groups == {0: ["best", "f1"]}
    metrics.reset()
    result = fed(metrics, [1, 0], [1, 1]).compute()
    assert [result[key] for key in ("raw", "max", "min")] == [0.5, 1, 0.5]


def test_multitask():
    def make(library):
        both = library.MetricCollection([library.classification.BinaryRecall(), tm.MeanSquaredError()], postfix="!")
        return library.MultitaskWrapper({"z": library.classification.BinaryAUROC(), "a": both}, "val/")

    batches = [({"z": x[:, 0], "a": x[:, 1]}, {"a": y[:, 1], "z": y[:, 0]}) for x, y in BATCHES]
    ours, theirs = make(lite), make(tm)
    assert_same(history(ours, batches, "forward"), history(theirs, batches, "forward"))
    assert list(ours.keys()) == list(theirs.keys())
    assert list(ours.clone(postfix="?").keys(False)) == list(theirs.clone(postfix="?").keys(False))
    with pytest.raises(ValueError, match="task_preds must be a dict with the keys"):
        ours({**batches[0][0], "other": SCORES}, batches[0][1])


def test_multioutput_drops_nan_rows_and_shares_weights():
    scores, weights = SCORES[0].clone(), SCORES[1, :, 0]
    scores[:4, 1] = math.nan
    want = [
        fed(c.BinaryRecall(), scores[start:, i], LABELS[0, start:, i], sample_weight=weights[start:]).compute()
        for i, start in enumerate((0, 4, 0))
    ]
    metric = lite.MultioutputWrapper(c.BinaryRecall(), 3)
    assert_same(metric(scores.numpy(), target=LABELS[0].tolist(), sample_weight=weights), torch.stack(want))
    by_rows = lite.MultioutputWrapper(c.BinaryRecall(), 3, output_dim=0)
    assert_same(by_rows(scores.T, LABELS[0].T, sample_weight=weights), torch.stack(want))


def test_bootstrap_quantiles_are_by_class_and_any_container_is_resampled():
    def result(convert):
        metric = lite.BootStrapper(c.MultilabelRecall(3, average=None), 5, quantile=0.5, raw=True)
        return history(metric, [(SCORES[0], convert(LABELS[0]))])[0][1]

    want = result(torch.clone)
    assert_same(want["quantile"], want["raw"].median(0).values)
    assert_same([result(torch.Tensor.tolist), result(torch.Tensor.numpy)], [want, want])


def test_transformers_take_keywords_and_modules_and_keep_nan():
    assert w.BinaryTargetTransformer(c.BinaryAccuracy(), 1)([0, 1], target=[1, 2]) == 1
    zeroed = w.LambdaInputTransformer(c.BinaryAccuracy(), torch.nn.Threshold(0.8, 0.0))
    assert zeroed(torch.tensor([0.7, 0.9]), torch.tensor([0, 1])) == 1
    with pytest.raises(lite.InvalidInputError):
        w.BinaryTargetTransformer(c.BinaryAccuracy()).update([0, 1], [math.nan, 2.0])


def tracked(tracker, batches=BATCHES):
    for batch in batches:
        tracker.increment()
        tracker.update(*batch)
    return tracker


@pytest.mark.parametrize("within", [lite, tm], ids=["ours", "theirs"])
@pytest.mark.parametrize("maximize", [None, False])
@pytest.mark.parametrize("several", [False, True])
def test_the_tracker_agrees_with_torchmetrics(within, maximize, several):
    def results(library, inner):
        f1, hamming = inner.classification.BinaryF1Score(), inner.classification.BinaryHammingDistance()
        tracker = tracked(library.MetricTracker(inner.MetricCollection([f1, hamming]) if several else f1, maximize))
        return tracker.compute_all(), tracker.best_metric(True), tracker.n_steps, tracker[2].compute()

    assert_same(results(lite, within), results(tm, tm))


def test_the_best_step_passes_over_nan_and_follows_each_members_direction():
    means = tracked(lite.MetricTracker(lite.MeanMetric("disable"), True), [(math.nan,), (2,), (1,)])
    assert means.best_metric(return_step=True) == (2, 1)
    members = [lite.ClasswiseWrapper(c.MultilabelRecall(3, average=None)), c.BinaryHammingDistance()]
    tracker = tracked(lite.MetricTracker(MetricCollection(members), [True, False]))
    *recalls, hamming = tracker.compute_all().values()
    assert list(tracker.best_metric().values()) == [*(recall.max().item() for recall in recalls), hamming.min().item()]
    assert len(tracker.plot()[1].lines) == 4
    with pytest.warns(UserWarning, match="not one number"):
        assert tracked(lite.MetricTracker(c.BinaryROC(), True)).best_metric() is None


def test_a_fresh_tracker_loads_every_step():
    tracker, loaded = (lite.MetricTracker(MetricCollection([c.BinaryF1Score(), c.BinaryAUROC()])) for _ in range(2))
    tracker.persistent(True)
    loaded.load_state_dict(tracked(tracker).state_dict())
    for twin in (loaded, pickle.loads(pickle.dumps(tracker))):
        assert_same(twin.compute_all(), tracker.compute_all())


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: lite.MetricTracker(c.BinaryRecall()).compute(), "increment"),
        (lambda: lite.MetricTracker(lite.SumMetric()), "pass maximize"),
        (lambda: lite.MetricTracker(c.BinaryRecall(), [True]), "must be a bool"),
        (lambda: lite.RunningMean(0), "positive integer"),
        (lambda: lite.RunningMean().merge_state(lite.RunningMean()), "two windows"),
        (lambda: w.Running(lite.MinMaxMetric(c.BinaryRecall())), "full_state_update"),
        (lambda: lite.MinMaxMetric(c.BinaryStatScores())([1], [1]), "one number"),
        (lambda: lite.MultioutputWrapper(c.BinaryRecall(), 2)(*BATCHES[0]), "2 outputs"),
        (lambda: lite.MultitaskWrapper(dict.fromkeys("ab", c.BinaryRecall())), "same metric"),
        (lambda: lite.BootStrapper(c.BinaryRecall())([1, 0], [1, 0, 1]), "one number of rows"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises((ValueError, RuntimeError, AttributeError), match=message):
        misuse()


@pytest.mark.parametrize("wrap", [lite.BootStrapper, lite.MetricTracker, lambda x: lite.MultioutputWrapper(x, 2)])
def test_copies_of_a_used_metric_start_empty_and_it_keeps_its_batches(wrap):
    used = fed(c.BinaryRecall(), [1], [1])
    with pytest.warns(UserWarning, match="empty copies"):
        wrapper = wrap(used)
        if isinstance(wrapper, lite.MetricTracker):
            wrapper.increment()
    copies = [module for module in wrapper.modules() if type(module) is c.BinaryRecall and module is not used]
    assert ({int(copy.tp) for copy in copies}, used.tp) == ({0}, 1)


def test_a_model_that_holds_wrappers_can_be_scripted():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.tracker = tracked(lite.MetricTracker(c.BinaryRecall()), BATCHES[:1])
            self.loss, self.best = lite.RunningMean(2), lite.MinMaxMetric(c.BinaryRecall())

        def forward(self, x):
            return x + 1

    assert torch.jit.script(Model())(torch.tensor(1)) == 2
