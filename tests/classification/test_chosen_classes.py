"""Averages over chosen classes, AUROC over pairs of classes, the most confused pairs, and thresholds by label."""

import inspect
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sklearn import metrics as sk

from torchmetrics_lite import (
    ByGroup,
    ClasswiseWrapper,
    MetricCollection,
    Resampled,
    classification as c,
    compare,
    functional as f,
    table,
    use_backend,
)
from torchmetrics_lite.results import Sweeps
from torchmetrics_lite.wrappers import Running

from ..helpers import assert_close, assert_same, fed, generator
from ..registry import REGISTRY, Case

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SCORES, TARGET = Case("MulticlassAUROC", {}).inputs(rows=200)
LABELS = SCORES.argmax(1)
WEIGHTS = torch.rand(200, generator=generator(), dtype=torch.float64)
RATIOS = {"precision": sk.precision_score, "recall": sk.recall_score, "f1_score": sk.f1_score}
RATIOS["jaccard_index"] = sk.jaccard_score


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", None])
@pytest.mark.parametrize("name", RATIOS)
def test_ratios_equal_scikit_learns_labels(name, average):
    classes = [4, 3, 1]  # Class 4 has no rows, and counts all the same.
    for weights in (None, WEIGHTS):
        got = getattr(f, name)(
            LABELS, TARGET, "multiclass", num_classes=5, average=average, classes=classes, sample_weight=weights
        )
        assert_close(got, RATIOS[name](TARGET, LABELS, labels=classes, average=average, sample_weight=weights))
    scores, target = Case("MultilabelAUROC", {}).inputs()
    got = getattr(f, name)(scores, target, "multilabel", num_labels=4, average=average, classes=np.array([3, 1]))
    assert_close(got, RATIOS[name](target, scores > 0.5, labels=[3, 1], average=average))


def test_other_counts_follow_the_classes():
    kept = TARGET != 0
    got = f.multiclass_jaccard_index(LABELS, TARGET, 4, "micro", ignore_index=0, classes=[2, 1])
    assert_close(got, sk.jaccard_score(TARGET[kept], LABELS[kept], labels=[2, 1], average="micro"))
    recall = sk.recall_score(TARGET, LABELS, labels=[2, 1], average="macro")
    assert_close(f.multiclass_balanced_accuracy(LABELS, TARGET, 4, classes=[2, 1]), recall)
    assert_close(f.multiclass_hamming_distance(LABELS, TARGET, 4, classes=[2, 1]), 1 - recall)
    metric = fed(c.MulticlassStatScores(4, average=None, classes=[2, 1]), LABELS, TARGET)
    want = sk.multilabel_confusion_matrix(TARGET, LABELS, labels=[2, 1]).reshape(2, 4)[:, [3, 1, 0, 2]]
    assert_close(metric.compute()[:, :4], want)
    assert metric.tp.tolist() == [metric.flat()[f"MulticlassStatScores/tp/{k}"] for k in (2, 1)] == list(want[:, 0])


@pytest.mark.parametrize("thresholds", [None, 11])
def test_areas_follow_the_classes(thresholds):
    for kind in (c.MulticlassAUROC, c.MulticlassAveragePrecision):
        whole, chosen = (fed(kind(4, None, thresholds, classes=x), SCORES, TARGET) for x in (None, [3, 1]))
        assert_same(chosen.compute(), whole.compute()[[3, 1]])
        assert_same(chosen.baseline(), whole.baseline()[[3, 1]])
    with pytest.warns(UserWarning, match="no positives for class 3,"):
        f.multiclass_auroc(SCORES, TARGET % 2, 4, thresholds=thresholds, classes=[3, 1])


def test_the_report_lists_the_classes_and_keeps_accuracy_whole():
    report = f.classification_report(LABELS, TARGET, "multiclass", class_names=list("abcd"), classes=[3, 1])
    want = sk.classification_report(TARGET, LABELS, labels=[3, 1], target_names=["d", "b"], output_dict=True)
    assert list(report.per_class) == ["d", "b"]
    assert_close([list(row.values()) for row in report.per_class.values()], [list(want[k].values()) for k in "db"])
    assert_close(report.one_class["f1_score"], want["macro avg"]["f1-score"])
    assert_close(report.one_class["accuracy"], sk.accuracy_score(TARGET, LABELS))
    assert "samples" not in str(f.classification_report(SCORES, SCORES > 0.4, "multilabel", num_labels=4, classes=[1]))


def test_values_are_named_by_their_class():
    def recall(classes):
        return c.MulticlassRecall(4, average=None, classes=classes)

    want = sk.recall_score(TARGET, LABELS, average=None)
    for classes in ([3, 1], [2]):
        for metric in (recall(classes), Running(recall(classes), 2)):
            assert_same(
                ClasswiseWrapper(metric, prefix="r")(LABELS, TARGET), {f"r{k}": want[k] for k in classes}, dtypes=False
            )
        flat = fed(MetricCollection({"r": recall(classes)}), LABELS, TARGET).flat()
        assert_same(flat, {f"r/{k}": want[k] for k in classes})
    plain, ours, theirs = (fed(m, LABELS, TARGET) for m in (recall([3, 1]), *(Resampled(recall([3, 1])) for _ in "ab")))
    assert list(compare(ours, theirs)) == [3, 1]
    for metric in (plain, ours):
        assert_close(table({"m": metric})["m", "MulticlassRecall, class 3"].value, want[3])
    with pytest.raises(ValueError, match="same"):
        compare(ours, fed(Resampled(recall([1, 3])), LABELS, TARGET))
    assert [tick.get_text() for tick in plain.plot()[1].get_yticklabels()] == ["3", "1"]


def test_state_is_shared_and_the_choice_can_change():
    metrics = MetricCollection({"all": c.MulticlassF1Score(4), "some": c.MulticlassF1Score(4, classes=range(1, 4))})
    metrics.update(LABELS, TARGET)
    assert len(metrics.compute_groups) == 1
    metrics["some"].classes = [1, 2]
    metrics["all"].classes = [3]
    want = [sk.f1_score(TARGET, LABELS, labels=labels, average="macro") for labels in ([3], [1, 2])]
    assert_close(list(metrics.clone().compute().values()), want)
    with pytest.raises(ValueError, match="classes holds 'a'"):
        metrics["all"].classes = list("abcd")
    assert metrics["all"].classes == [3]


def test_intervals_follow_the_classes():
    metric = fed(c.MulticlassPrecision(4, average="micro", classes=[1, 2]), LABELS, TARGET)
    called = (LABELS == 1) | (LABELS == 2)
    want = binomtest(int((LABELS == TARGET)[called].sum()), int(called.sum())).proportion_ci(method="wilson")
    assert_close([metric.confidence_interval().low, metric.confidence_interval().high], list(want))
    for average in ("micro", "macro", None):
        metric = fed(c.MulticlassF1Score(4, average=average, classes=[3, 1]), LABELS, TARGET)
        interval = metric.confidence_interval()
        assert_close(interval.value, sk.f1_score(TARGET, LABELS, labels=[3, 1], average=average))
        assert np.less(interval.low, interval.value).all()
        assert np.less(interval.value, interval.high).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        *((lambda x=x: c.MulticlassRecall(4, classes=x), "classes must be") for x in ([], [1, 1], 3, [-1], [True])),
        (lambda: c.MultilabelAUROC(4, classes=[4]), "from 0 to 3"),
        (lambda: c.MulticlassRecall(average="micro", classes=[1]), "needs num_classes"),
        (lambda: c.MulticlassRecall(4, ignore_index=1, classes=[1]), "ignore_index"),
        (lambda: c.MultilabelRecall(4, average="samples", classes=[1]), "all labels"),
        (lambda: c.Recall("binary", classes=[1]), "does not apply"),
        (lambda: c.ClassificationReport("binary", classes=[1]), "multiclass and multilabel"),
        (lambda: c.AUROC("multilabel", num_labels=3, multi_class="ovo"), "does not apply"),
        (lambda: c.MulticlassAUROC(3, thresholds=5, multi_class="ovo"), "thresholds must be None"),
        (lambda: c.MulticlassAUROC(3, None, multi_class="ovo"), "'macro' or 'weighted'"),
    ],
)
def test_a_senseless_choice_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("case", {(case.name, case.task): case for case in REGISTRY}.values(), ids=repr)
def test_an_older_pickle_gains_the_later_keywords(case):
    metric = case.make()
    keywords = inspect.signature(type(metric).__init__).parameters.values()
    later = [
        x.name
        for x in keywords
        if x.kind is x.KEYWORD_ONLY and x.name in ("classes", "multi_class", "multidim_average")
    ]
    state = {name: value for name, value in metric.__getstate__().items() if name not in later}
    state["_argument_names"] = tuple(name for name in state["_argument_names"] if name not in later)
    loaded = object.__new__(type(metric))
    loaded.__setstate__(state)
    for name in later if metric._built_in_task != "binary" else set(later) - {"classes"}:
        assert getattr(loaded, name) == {"classes": None, "multi_class": "ovr", "multidim_average": "global"}[name]


class Named(c.MulticlassAUROC):
    def __init__(self, classes, **kwargs):
        self.multi_class = True
        super().__init__(len(classes), **kwargs)
        self.classes = classes


class Foreground(c.MulticlassF1Score):
    def __init__(self):
        super().__init__(4, classes=[1, 2, 3])


def test_a_subclass_keeps_its_own_attributes():
    for names in (list("abcd"), [3, 2, 1, 0]):
        metric = pickle.loads(pickle.dumps(fed(Named(names, average=None), SCORES, TARGET)))
        assert (metric.classes, metric.multi_class) == (names, True)
        assert_close(metric.compute(), sk.roc_auc_score(TARGET, SCORES, multi_class="ovr", average=None))
    assert_close(Foreground().clone()(LABELS, TARGET), sk.f1_score(TARGET, LABELS, labels=[1, 2, 3], average="macro"))


def _over_pairs(scores, target, classes):
    def one_way(a, b):
        rows = (target == a) | (target == b)
        return sk.roc_auc_score(target[rows] == a, scores[rows, a])

    return np.mean([one_way(a, b) for a in classes for b in classes if a != b])


def test_one_vs_one_with_ties_skew_and_absent_classes():
    scores, target = (4 * SCORES).round().softmax(1), torch.minimum(TARGET, TARGET.flip(0))
    got = f.auroc(scores, target, "multiclass", num_classes=4, average="weighted", multi_class="ovo")
    assert_close(got, sk.roc_auc_score(target, scores, multi_class="ovo", average="weighted"))
    want = _over_pairs(scores, target, [0, 1, 3])
    assert_close(f.multiclass_auroc(scores, target, 4, multi_class="ovo", classes=[3, 0, 1]), want)
    assert_close(f.multiclass_auroc(scores, target, 4, multi_class="ovo", ignore_index=2), want)


@pytest.mark.parametrize(
    "arguments", [{"multi_class": "ovo"}, {"classes": [3, 1]}, {"classes": [3, 1], "average": "micro"}]
)
def test_areas_in_parts_equal_copies_of_the_metric(arguments):
    class Copied(c.MulticlassAUROC):
        def compute(self):
            return super().compute()

    ours, copied = (Resampled(kind(4, **arguments), buckets=10) for kind in (c.MulticlassAUROC, Copied))
    assert_same(*(fed(metric, SCORES, TARGET).confidence_interval() for metric in (ours, copied)), 1e-5)
    groups = torch.arange(200) % 2
    got = fed(ByGroup(c.MulticlassAUROC(4, **arguments), 2), SCORES, TARGET, groups=groups).compute()
    assert_same(got[1], f.multiclass_auroc(SCORES[1::2], TARGET[1::2], 4, **arguments))


def test_most_confused():
    matrix = sk.confusion_matrix(TARGET, LABELS)
    pairs = [(a, b, count) for (a, b), count in np.ndenumerate(matrix) if a != b and count]
    pairs.sort(key=lambda pair: -pair[2])
    metric = fed(c.MulticlassConfusionMatrix(5, normalize="true"), LABELS, TARGET)
    assert (metric.most_confused(3), metric.most_confused(99)) == (pairs[:3], pairs)
    with pytest.raises(ValueError, match="k must be a positive integer"):
        metric.most_confused(-1)


def test_a_threshold_for_each_label():
    scores, target = Case("MultilabelAUROC", {}).inputs(logits=True)
    target[:, 2] = 0
    metric = c.MultilabelThresholdSweep(4)
    step = metric(scores, target)
    metric.compute().pop().tp.zero_()
    for sweeps in (step, metric.compute(), pickle.loads(pickle.dumps(step))):
        assert (type(sweeps), len(sweeps)) == (Sweeps, 4)
        thresholds = sweeps.best("f1", default=0.75)
        curves = (sk.precision_recall_curve(t, s) for s, t in zip(scores.T, target.T))
        want = [np.nan_to_num(2 * p * r / (p + r + 1e-30)).max() for p, r, _ in curves]
        assert_close(f.multilabel_f1_score(scores, target, 4, thresholds, None), want)
        assert thresholds[2] == 0.75
    assert step.best(min_precision=1, confidence=0.9, default=1).tolist() == [1] * 4
    for arguments, message in [
        ({}, "Label 2: .* without positives"),
        ({"default": 0.5, "min_recall": 2}, "min_recall"),
    ]:
        with pytest.raises(ValueError, match=message):
            step.best(**arguments)


def test_decision_columns_at_the_ends_and_of_a_point():
    metric = fed(c.BinaryThresholdSweep([0.0, 0.5, 1.0]), [0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    sweep = metric.compute()
    assert_close(sweep.net_benefit, [3 / 5, 1 / 5, 0])
    assert_close(sweep.positive_likelihood_ratio, [1, 4 / 3, np.nan])
    assert_close(sweep.negative_likelihood_ratio, [np.nan, 2 / 3, 1])
    point = sweep.best("recall", min_specificity=0.5)
    assert_close([point.npv, point.net_benefit], [1 / 2, 1 / 5])
    lines = {line.get_label(): line.get_ydata() for line in metric.plot_net_benefit(label="ours")[1].lines}
    assert_close(lines["ours"], [3 / 5, 1 / 5, 0])
    assert_close(lines["all positive"][[0, 500]], [3 / 5, 1 / 5])


@pytest.mark.parametrize("backend", ["torch", "numba", "triton"])
@pytest.mark.parametrize("zero_division", [0, 1])
def test_a_weighted_average_without_any_support_is_scikit_learns(backend, zero_division):
    options = {"average": "weighted", "zero_division": zero_division}
    preds, target = torch.tensor([[1, 0, 0], [1, 1, 0]]), torch.zeros(2, 3, dtype=torch.int64)
    device = "cuda" if backend == "triton" and torch.cuda.is_available() else "cpu"
    for kind, score in ((c.MultilabelF1Score, sk.f1_score), (c.MultilabelPrecision, sk.precision_score)):
        with use_backend(backend):
            assert_close(kind(3, **options)(preds.to(device), target.to(device)), score(target, preds, **options))
    chosen = c.MulticlassF1Score(3, classes=[1, 2], **options)([1, 2], [0, 0])
    assert_close(chosen, sk.f1_score([0, 0], [1, 2], labels=[1, 2], **options))
