"""The mean over groups, ranks, baselines of losses, reports with intervals, nesting and progress."""

import io
import math
import pickle
import sys
from unittest import mock

import numpy as np
import pytest
import sklearn.metrics as sk
import torch
from sklearn.calibration import calibration_curve

from torchmetrics_lite import (
    ByGroup,
    InvalidInputError,
    MeanMetric,
    MetricCollection,
    MultitaskWrapper,
    Resampled,
    classification as c,
    compare,
    table,
    use_backend,
)
from torchmetrics_lite._common import progress
from torchmetrics_lite.wrappers import Running

from ..helpers import assert_close, assert_same, fed, generator, heard
from ..kernels.test_values import BACKENDS, skip_unless_it_runs
from ..registry import Case

SUBJECT = torch.tensor([0] * 600 + [1] * 150 + [2] * 50)
DIFFICULTY = torch.rand(800, generator=generator())


def model(skill, **settings):
    right = (skill > DIFFICULTY + 0.1 * SUBJECT).float()
    metric = Resampled(ByGroup(MeanMetric(), ["law", "art", "maths"], "macro"), **settings)
    return fed(metric, right, groups=SUBJECT, cluster=torch.arange(800)), right


def macro(right, rows=slice(None)):
    return np.mean([right[rows][SUBJECT[rows] == subject].double().mean() for subject in range(3)])


def test_auc_per_user_leaves_out_those_without_a_value_and_warns_once():
    scores, clicks = Case("BinaryAUROC", {}).inputs(rows=900)
    user = torch.randint(300, (900,), generator=generator(1))
    both = [u for u in range(300) if len(clicks[user == u].unique()) == 2]
    areas = [sk.roc_auc_score(clicks[user == u], scores[user == u]) for u in both]
    metric = fed(ByGroup(c.BinaryAUROC(), 300, "weighted"), scores, clicks, groups=user)
    value, told = heard(metric.compute)
    assert_close(value, np.average(areas, weights=[int((user == u).sum()) for u in both]))
    assert len(told) == 1 and f"{300 - len(both) - 5} more" in told[0]
    assert heard(metric.flat)[0] == {"BinaryAUROC": value.item()}
    assert_same(heard(pickle.loads(pickle.dumps(metric)).compute)[0], value)
    assert "average='weighted'" in repr(metric)


def test_the_average_of_a_collection_and_of_a_users_metric():
    class Own(MeanMetric):
        def compute(self):
            return super().compute()

    right = (DIFFICULTY < 0.5).float()
    metric = ByGroup(MetricCollection({"ours": MeanMetric(), "own": Own()}), 4, "macro")
    step = metric(right, groups=SUBJECT)
    for result in (step, heard(metric.compute)[0]):
        assert_close([result["ours"], result["own"]], [macro(right)] * 2)


def test_only_scores_have_an_average():
    with pytest.raises(ValueError, match="BinaryROC gives none"):
        ByGroup(c.BinaryROC(), 2, "macro")
    with pytest.raises(ValueError, match="'macro', 'weighted' or None"):
        ByGroup(c.BinaryAUROC(), 2, "micro")


def test_the_interval_of_a_macro_average_is_the_jackknifes():
    metric, right = model(0.6, buckets=range(800))
    without = np.array([macro(right, torch.arange(800) != row) for row in range(800)])
    margin, interval = 1.963 * math.sqrt(799 * without.var()), metric.confidence_interval()
    assert interval.value == pytest.approx(macro(right))
    assert (interval.high - interval.low) / 2 == pytest.approx(margin, rel=0.04)
    drawn = metric.confidence_interval(method="bootstrap", resamples=1000)
    assert (drawn.high - drawn.low) / 2 == pytest.approx(margin, rel=0.1)
    assert_close(metric.by_group()["art"], right[SUBJECT == 1].mean())
    other, other_right = model(0.5, buckets=range(800))
    assert compare(metric, other).difference == pytest.approx(macro(right) - macro(other_right))


def test_worst_gap_and_ratio_pass_over_small_groups():
    result = ByGroup(c.BinaryAccuracy(), 3)([1, 1, 1, 0, 0], [1] * 5, groups=[0, 0, 1, 1, 2])
    assert (result.worst()[0], result.worst(min_rows=2)[0]) == (2, 1)
    assert (result.gap(min_rows=2), result.ratio(min_rows=2)) == (0.5, 0.5)
    with pytest.raises(ValueError, match="too few rows"):
        result.worst(min_rows=3)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_ranks_are_those_that_paired_tests_allow():
    skills = {"weak": 0.3, "good": 0.7, "best": 0.95, "twin": 0.702}
    summary = table({name: model(skill)[0] for name, skill in skills.items()}, ranks=True)
    found = [(entry.model, entry.ranks) for entry in summary.entries]
    assert found == [("best", (1, 1)), ("twin", (2, 3)), ("good", (2, 3)), ("weak", (4, 4))]
    lines = summary.to_text({"MeanMetric": 1}).splitlines()
    assert lines[0].split() == ["model", "MeanMetric", "rank"]
    assert lines[2].split()[1::3] == ["0.6", "2-3"]
    assert list(summary.to_pandas()["worst_rank"]) == [1, 3, 3, 4]
    with pytest.raises(ValueError, match="not among the columns"):
        summary.to_latex({"accuracy": 1})


def test_a_loss_ranks_lowest_first_and_plain_metrics_have_no_ranks():
    scores, target = Case("BinaryAUROC", {}).inputs(rows=400)
    models = {
        name: fed(Resampled(c.BinaryLogLoss()), x, target) for name, x in {"bad": 1 - scores, "good": scores}.items()
    }
    assert [(entry.model, entry.ranks) for entry in table(models, ranks=True).entries] == [
        ("good", (1, 1)),
        ("bad", (2, 2)),
    ]
    with pytest.raises(ValueError, match="must be a Resampled"):
        table({"a": fed(c.BinaryLogLoss(), scores, target)}, ranks=True)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("classes", [1, 2, 5, 70])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_baselines_of_a_loss_are_those_of_constant_probabilities(backend, classes, weighted, device):
    skip_unless_it_runs(backend, device)
    count, random = max(classes, 2), generator()
    target = (torch.rand(700, generator=random) ** 2 * count).long()
    scores = torch.randn(700, *[classes] * (classes > 1), generator=random)
    weights = torch.rand(700, generator=random).double() if weighted else torch.ones(700).double()
    keywords = {"mask": torch.arange(700) > 9, "sample_weight": weights if weighted else None}
    prior = target[10:].bincount(weights[10:], count) / weights[10:].sum()
    for name, oracle in (("LogLoss", sk.log_loss), ("BrierScore", sk.brier_score_loss)):
        metric = getattr(c, f"Multiclass{name}")(classes) if classes > 1 else getattr(c, f"Binary{name}")()
        with use_backend(backend):
            metric.update(
                scores.to(device),
                target.to(device),
                **{k: x if x is None else x.to(device) for k, x in keywords.items()},
            )
        for strategy, guess in (("prior", prior), ("uniform", torch.ones(count).double() / count)):
            expected = oracle(target[10:], guess.expand(690, -1), sample_weight=weights[10:], labels=range(count))
            assert_close(metric.baseline(strategy), expected)
        with pytest.raises(ValueError, match="'prior' and 'uniform'"):
            metric.baseline()


@pytest.mark.parametrize("kind", [c.MulticlassLogLoss, c.MulticlassBrierScore])
def test_the_prior_baseline_of_soft_targets(kind):
    target = torch.randn(50, 3, generator=generator()).softmax(1)
    expected = kind(3)(target.mean(0).expand(50, 3), target)
    assert_close(fed(kind(3), target.flip(0), target).baseline("prior"), expected)


@pytest.mark.parametrize("classes", [3, 500])
def test_the_classes_counts_are_saved_and_a_loss_loads_without_them(classes):
    scores, target = torch.randn(2000, classes, generator=generator()), torch.arange(2000) % classes // 2
    (metric := fed(c.MulticlassLogLoss(classes), scores, target)).persistent(True)
    saved, loaded = metric.state_dict(), c.MulticlassLogLoss(classes)
    loaded.load_state_dict(saved)
    assert_same(loaded.baseline("prior"), metric.baseline("prior"))
    assert ("_support" in saved) is (classes == 500)
    if saved.pop("_support", None) is not None:  # as when it is copied into a new metric's state dict
        loaded.load_state_dict(saved)
        value, told = heard(lambda: loaded.baseline("prior"))
        assert value.isnan() and "did not count the classes" in told[0]
        assert_same(loaded.compute(), metric.compute())


@pytest.mark.parametrize("classes", [3, 40])
@pytest.mark.parametrize("logits", [False, True])
def test_quantile_calibration_keeps_a_few_bytes_for_each_row(classes, logits):
    raw = 3 * torch.randn(500, classes, generator=generator())
    target, (confidence, predicted) = (raw + 2 * raw.roll(1, 0)).argmax(1), raw.double().softmax(1).max(1)
    metric = fed(
        c.MulticlassCalibrationError(classes, 7, strategy="quantile"), raw if logits else raw.softmax(1), target
    )
    accuracy, mean = calibration_curve(predicted == target, confidence, n_bins=7, strategy="quantile")
    assert_close([metric.bins().accuracy.tolist(), metric.bins().confidence.tolist()], np.array([accuracy, mean]), 1e-5)
    metric.persistent(True)
    assert sum(x.nbytes for x in metric.state_dict().values()) < 32 * 500


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_each_cell_of_a_report_has_its_own_metrics_interval(task):
    inputs, size = (
        Case(f"{task.title()}Recall", {}).inputs(rows=300),
        {"multiclass": {"num_classes": 4}, "multilabel": {"num_labels": 4}}.get(task, {}),
    )

    def interval(metric):
        return fed(Resampled(metric), *inputs).confidence_interval()

    report = interval(c.ClassificationReport(task, **size))
    recall, accuracy = (
        interval(c.Recall(task, average=None, **size)),
        interval(c.Accuracy(task, average="micro", **size)),
    )
    last = list(report.per_class.values())[-1]
    assert_close([last["recall_low"], last["recall_high"]], [np.ravel(recall.low)[-1], np.ravel(recall.high)[-1]], 0.02)
    assert f"{accuracy.value:.4f} [" in str(report)
    if size:
        f1 = interval(c.F1Score(task, average="macro", **size))
        assert_close([report.one_class["f1_score_low"], report.one_class["f1_score_high"]], [f1.low, f1.high])
    cell = f"{last['f1']:.4f} [{last['f1_low']:.4f}, {last['f1_high']:.4f}]"
    assert all(cell in text for text in (str(report), report.to_markdown(), report._repr_html_(), report.to_html()))
    assert report.to_pandas()["f1_low"].notna().all()
    assert "data:image/png;base64," in report.to_html()


def test_reports_by_group_have_intervals_too():
    inputs = Case("MulticlassRecall", {}).inputs(rows=300)
    metric = fed(Resampled(ByGroup(c.ClassificationReport("multiclass", 4), 2)), *inputs, groups=torch.arange(300) % 2)
    reports = metric.confidence_interval()
    assert reports[1].one_class["accuracy_low"] < reports.overall.one_class["accuracy_low"]


def test_a_window_goes_around_groups_and_buckets():
    scores, target = Case("BinaryAUROC", {}).inputs(logits=True, rows=200)
    scores[100:], groups = scores[100:].sigmoid(), torch.arange(200) % 2  # The first batches prove them logits.
    window = Running(Resampled(ByGroup(c.BinaryF1Score(), 2)), 50)
    for rows in torch.arange(200).split(2):
        window.update(scores[rows], target[rows], groups=groups[rows])
    expected = c.BinaryF1Score(from_logits=True)(scores[101::2], target[101::2])
    assert_close(window.compute()[1], expected)
    assert window.confidence_interval()[1].low < expected < window.confidence_interval()[1].high
    for kind, arguments in ((ByGroup, [2]), (Resampled, [])):
        with pytest.raises(ValueError, match=rf"Running\({kind.__name__}\("):
            kind(Running(c.BinaryF1Score()), *arguments)
        with pytest.raises(ValueError, match=rf"MultitaskWrapper\({{task: {kind.__name__}\("):
            kind(MultitaskWrapper({"a": c.BinaryF1Score()}), *arguments)


def test_tasks_take_weights_groups_and_clusters():
    tasks = MultitaskWrapper({"a": Resampled(ByGroup(c.BinaryRecall(), {"site": [0, 1]})), "b": c.BinaryRecall()})
    preds, target = dict.fromkeys("ab", (1, 0, 1)), dict.fromkeys("ab", (1, 1, 1))
    result = tasks(preds, target, sample_weight={"b": [3, 4, 1]}, groups={"site": [0, 0, 1]}, cluster=[5, 6, 7])
    assert (result["a"][0,], result["a"][1,], result["b"]) == (0.5, 1, 0.5)
    with pytest.raises(InvalidInputError, match="task 'b' does not take groups"):
        MultitaskWrapper({"b": c.BinaryRecall()}).update({"b": [1]}, {"b": [1]}, groups=[0])


@pytest.mark.parametrize(("is_terminal", "rank", "shows"), [(True, 0, True), (False, 0, False), (True, 1, False)])
def test_long_work_shows_a_bar_in_a_terminal_on_one_rank(is_terminal, rank, shows, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", -1)
    monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
    monkeypatch.setattr(stream, "isatty", lambda: is_terminal)
    with mock.patch.multiple(torch.distributed, is_initialized=lambda: True, get_rank=lambda: rank):
        assert list(progress.with_progress(range(5), 5, "resamples")) == list(range(5))
    assert ("resamples" in stream.getvalue()) is shows
