"""Figures that were worked out apart from this package, and small inputs on which other libraries have gone wrong."""

import math

import numpy as np
import pytest
import torch
from sklearn import metrics as sk

from torchmetrics_lite import classification as c, functional as f

from ..helpers import DATA, assert_close, assert_same, fed, generator

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
INF = math.inf
MNIST = dict(np.load(DATA / "mnist5_scores.npz"))
PHOTOS = [[4, 1, 1], [6, 2, 2], [3, 0, 6]]
PHOTO_TARGET, PHOTO_PREDS = (np.repeat(index.ravel(), np.ravel(PHOTOS)) for index in np.indices((3, 3)))
SET_TARGET = [[1, 0, 1, 0], [0, 1, 0, 0], [1, 1, 0, 1], [0, 0, 1, 1], [1, 0, 0, 0]]
SET_PREDS = [[1, 0, 0, 0], [0, 1, 1, 0], [1, 1, 0, 1], [1, 0, 1, 0], [0, 0, 0, 0]]


def on_mnist(metric, scores="scores"):
    for rows in np.array_split(np.arange(10_000), 7):
        metric.update(MNIST[scores][rows], MNIST["target"][rows])
    return metric.set_dtype(torch.float64)


@pytest.mark.parametrize(
    ("metric", "scores", "want"),
    [
        (c.BinaryConfusionMatrix(), "scores", [[9038, 70], [237, 655]]),
        (c.BinaryConfusionMatrix(), "scores_10", [[9103, 5], [763, 129]]),
        (c.BinaryAccuracy(), "scores", 0.9693),
        (c.BinaryPrecision(), "scores", 0.903448275862069),
        (c.BinaryRecall(), "scores", 0.734304932735426),
        (c.BinaryF1Score(), "scores", 0.8101422387136673),
        (c.BinaryF1Score(), "scores_10", 0.25146198830409355),
        (c.BinaryAUROC(), "scores", 0.9693789129351619),
        (c.BinaryAUROC(), "scores_10", 0.9271297986690851),
        (c.BinaryAveragePrecision(), "scores", 0.8862545544595508),
    ],
)
def test_mnist(metric, scores, want):
    assert_close(on_mnist(metric, scores).compute(), want, 1e-12)


def test_mnist_at_twenty_thresholds():
    want = np.genfromtxt(DATA / "mnist5_thresholds.csv", delimiter=",", names=True)
    sweep = on_mnist(c.BinaryThresholdSweep(np.linspace(0.1, 0.9, 20))).compute()
    for column in want.dtype.names:
        assert_close(getattr(sweep, column.replace("threshold", "thresholds")), want[column].copy(), 1e-12)


def test_mnist_intervals_baseline_and_comparison():
    recall, auroc = (on_mnist(metric).confidence_interval(0.95) for metric in (c.BinaryRecall(), c.BinaryAUROC()))
    assert_close(
        [recall.low, recall.high, auroc.low, auroc.high], [0.7043584896, 0.7622419293, 0.96258135, 0.97617648], 1e-8
    )
    assert (recall.method, auroc.method) == ("Wilson", "DeLong")
    assert_close(on_mnist(c.BinaryAccuracy()).baseline("majority"), 0.9108, 1e-12)
    both = f.binary_comparison(MNIST["scores"], MNIST["scores_10"], MNIST["target"])
    assert_close(
        [both.auroc.statistic, both.accuracy.statistic, both.accuracy.difference],
        [13.766210798892876, 66, 0.0461],
        1e-9,
    )
    assert both.accuracy.p_value == pytest.approx(3.17e-90, rel=2e-3, abs=0)


@pytest.mark.parametrize(
    ("average", "want"),
    [
        (None, [[4 / 13, 2 / 3, 2 / 3], [2 / 3, 1 / 5, 2 / 3], [8 / 19, 4 / 13, 2 / 3]]),
        ("micro", [0.48, 0.48, 0.48]),
        ("macro", [0.547009, 0.511111, 0.465137]),
        ("weighted", [0.580513, 0.48, 0.464130]),
        ("harmonic_macro", [0.547009, 0.511111, 0.528451]),
    ],
)
def test_three_classes(average, want):
    check_averages(PHOTO_PREDS, PHOTO_TARGET, {"task": "multiclass", "num_classes": 3, "average": average}, want)


@pytest.mark.parametrize(
    ("average", "want"),
    [
        ("samples", [0.6, 0.6, 0.566667]),
        ("micro", [0.75, 0.666667, 0.705882]),
        ("macro", [0.791667, 0.666667, 0.708333]),
        ("weighted", [0.777778, 0.666667, 0.703704]),
    ],
)
def test_label_sets(average, want):
    overall = check_averages(SET_PREDS, SET_TARGET, {"task": "multilabel", "num_labels": 4, "average": average}, want)
    assert_close(
        [overall[key] for key in ("hamming_loss", "label_cardinality", "label_density", "accuracy")],
        [0.25, 1.8, 0.45, 0.2],
    )
    assert_close([f.label_cardinality(SET_TARGET), f.label_density(SET_TARGET)], [1.8, 0.45])


def check_averages(preds, target, arguments, want):
    parts = arguments | {"average": "macro"} if arguments["average"] == "harmonic_macro" else arguments
    got = f.precision(preds, target, **parts), f.recall(preds, target, **parts), f.f1_score(preds, target, **arguments)
    assert_close(torch.stack(got), want)
    if arguments["average"] is None:
        return None
    overall = f.classification_report(preds, target, **arguments).to_dict()["one_class"]
    assert_close([overall[key] for key in ("precision", "recall", "f1_score")], want)
    return overall


# Scores


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("thresholds", [None, "auto"])
def test_large_logits_keep_their_order(dtype, thresholds):
    logits, target = torch.tensor([40, 50, 60, 70, 200, 900], dtype=dtype), torch.tensor([0, 0, 1, 0, 1, 1])
    two = torch.stack([torch.zeros_like(logits), logits], 1)
    assert_close(f.binary_auroc(logits, target, thresholds=thresholds), 8 / 9)
    assert_close(f.multiclass_auroc(two, target, 2, None, thresholds), [8 / 9] * 2)
    assert_close(f.multilabel_average_precision(logits[:, None], target[:, None], 1, thresholds=thresholds), 11 / 12)


def test_losses_are_stable_for_large_and_infinite_logits():
    assert_close(f.binary_log_loss([500.0, -500.0, INF], [0, 0, 1]), 500 / 3)
    assert_close(f.multiclass_log_loss([[900.0, 0, -INF], [INF, INF, 3]], [1, 0], 3), (900 + math.log(2)) / 2)
    assert_close(f.multiclass_brier_score([[INF, INF, 3.0]], [0], 3), 0.5)


def test_infinite_logits_ties_and_a_row_without_any_class():
    metric = fed(c.MulticlassConfusionMatrix(3), [[-INF, 2, 2], [INF, 5, INF], [-INF] * 3], [2, 2, 2])
    assert (metric.compute()[2].tolist(), metric.skipped_rows) == ([1, 1, 0], 1)
    assert f.multiclass_recall(torch.zeros(3, 3), [0, 1, 2], 3, None, top_k=2).tolist() == [1, 1, 0]


def test_counts_are_above_a_cut_and_curves_at_or_above():
    score = torch.tensor([0.3, 0.0])
    assert f.binary_recall(score, [1, 0], 0.3) == f.binary_threshold_sweep(score, [1, 0], [0.3]).recall == 0
    assert f.binary_roc(score, [1, 0], [0.3])[1] == 1
    assert f.binary_recall(score.double(), [1, 0], 0.3) == 1  # float32's 0.3 is above float64's


def test_rounding_does_not_turn_probabilities_into_logits():
    assert f.binary_accuracy([1.009, -9e-7, 0.3], [1, 0, 0]) == 1
    assert_close(f.binary_accuracy([1.011, -9e-7, 0.3], [1, 0, 0]), 2 / 3)


def test_normalization_none_keeps_scores_raw():
    _, tpr, thresholds = fed(c.BinaryROC([2.0, 10.0], normalization=None), [1.0, 5.0, 20.0], [0, 1, 1]).compute()
    assert (tpr.tolist(), thresholds.tolist()) == ([0.5, 1], [10, 2])
    assert fed(c.BinaryROC(normalization=None), [5.0, 20.0], [0, 1]).compute()[2][1:].tolist() == [20, 5]


def test_unsorted_thresholds_keep_their_order_and_the_area():
    inputs = [0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1]
    assert f.binary_precision_recall_curve(*inputs, [0.5, 0.0, 0.95, 0.2])[1].tolist() == [0.5, 1, 0, 1, 0]
    assert f.binary_auroc(*inputs, thresholds=[0.5, 0.0, 0.95, 0.2]) == f.binary_auroc(
        *inputs, thresholds=[0, 0.2, 0.5, 0.95]
    )


def test_confidence_one_is_in_the_last_bin():
    assert_close(f.binary_calibration_error([0.9, 0.9, 1.0, 1.0], [1, 1, 1, 0], n_bins=4), 0.2)
    assert_close(f.multiclass_calibration_error([[0.1, 0.9]] * 2 + [[0, 1]] * 2, [1, 1, 1, 0], 2, n_bins=4), 0.2)


def test_losses_have_gradients():
    logits = 3 * torch.randn(5, 3, generator=generator(), dtype=torch.float64).requires_grad_()
    target = torch.tensor([0, 1, 2, -1, 1])
    for metric in (c.MulticlassHingeLoss, c.MulticlassLogLoss, c.MulticlassBrierScore):
        assert torch.autograd.gradcheck(metric(3, ignore_index=-1).set_dtype(torch.float64), (logits, target))
    assert torch.autograd.gradcheck(lambda x: f.binary_hinge_loss(x[:, 0], target > 0), logits)


# Classes


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (f.multiclass_recall, sk.recall_score),
        (f.multiclass_precision, sk.precision_score),
        (f.multiclass_f1_score, sk.f1_score),
        (f.multiclass_jaccard_index, sk.jaccard_score),
    ],
)
def test_macro_averages_leave_out_ignored_and_unseen_classes(ours, theirs):
    preds, target = np.array([0, 3, 3, 0, 5, 5, 3]), np.array([0, 0, 3, 3, 5, 5, 5])
    assert_close(ours(preds, target, 9, ignore_index=0), theirs(target[2:], preds[2:], labels=[3, 5], average="macro"))


def test_nan_as_zero_division_leaves_a_class_out():
    preds, target = [0, 0, 1, 1], [0, 2, 1, 1]
    assert_close(f.multiclass_precision(preds, target, 3, None, zero_division=math.nan), [0.5, 1, math.nan])
    for average in ("macro", "weighted"):
        want = sk.precision_score(target, preds, average=average, zero_division=np.nan)
        assert_close(f.multiclass_precision(preds, target, 3, average, zero_division=math.nan), want)
    assert_close(f.multilabel_precision(SET_PREDS, SET_TARGET, 4, average="samples", zero_division=math.nan), 0.75)
    assert_close(f.multilabel_precision(SET_PREDS, SET_TARGET, 4, average="samples", zero_division=1), 0.8)


@pytest.mark.parametrize("thresholds", [None, 11, "auto"])
@pytest.mark.parametrize("area", [f.multiclass_auroc, f.multiclass_average_precision])
def test_a_class_without_positives_has_no_area(area, thresholds):
    preds, target = [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]], [0, 1]
    with pytest.warns(UserWarning, match="no positives for class 2, so its area is NaN"):
        assert_close(area(preds, target, 3, None, thresholds), [1, 1, math.nan])
    assert area(preds, target, 3, "macro", thresholds) == 1


def test_a_label_that_is_always_ignored_leaves_the_others_usable():
    preds, target = [[0.2, 0.6], [0.7, 0.1], [0.8, 0.5]], [[0, -1], [1, -1], [0, -1]]
    assert_close(f.multilabel_auroc(preds, target, 2, None, ignore_index=-1), [0.5, math.nan])
    assert_close(
        [f.multilabel_coverage_error(preds, target, 2, -1), f.multilabel_ranking_loss(preds, target, 2, -1)], [1 / 3, 0]
    )


def test_label_ranking_with_ties_and_empty_sets():
    preds = (torch.rand(50, 5, generator=generator()) * 4).round() / 4
    target = torch.rand(50, 5, generator=generator(1)) < torch.linspace(0, 1, 50)[:, None]
    assert_close(f.multilabel_ranking_loss(preds, target, 5), sk.label_ranking_loss(target, preds))
    assert_close(f.multilabel_coverage_error(preds, target, 5), sk.coverage_error(target, preds))
    assert_close(
        f.multilabel_ranking_average_precision(preds, target, 5),
        sk.label_ranking_average_precision_score(target, preds),
    )


def test_padding_may_stand_in_predicted_labels():
    assert f.multiclass_accuracy([1, 0, -100], [1, 1, -100], 2, "micro", ignore_index=-100) == 0.5
    assert f.binary_accuracy([1, 0, 255], [1, 1, 255], ignore_index=255) == 0.5


def test_narrow_and_wide_labels_do_not_wrap_around():
    labels = torch.tensor([250, 129], dtype=torch.uint8)
    assert f.multiclass_confusion_matrix(labels, labels, 251).nonzero().tolist() == [[129, 129], [250, 250]]
    assert f.multiclass_accuracy([156], torch.tensor([156], dtype=torch.uint8), 200, ignore_index=-100) == 1
    for wrapped in (256, 2**32, 2**32 + 1, -(2**63)):
        for metric in (c.BinaryAccuracy(validate_args=False), c.BinaryAUROC(validate_args=False)):
            assert (fed(metric, [0.9, 0.1, 0.95], [1, 0, wrapped]).compute(), metric.skipped_rows) == (1, 1)
        assert f.binary_auroc([0.9, 0.1, 0.95], [1, 0, wrapped], ignore_index=wrapped) == 1


def test_a_constant_predictor_shows_no_correlation():
    target = [1] * 5 + [0] * 95
    for constant in (0, 1):
        assert (
            f.binary_matthews_corrcoef([constant] * 100, target) == f.binary_cohen_kappa([constant] * 100, target) == 0
        )
        assert f.multiclass_matthews_corrcoef([constant] * 100, target, 3) == 0


def test_a_group_that_one_batch_lacks_keeps_its_place():
    metric = fed(fed(c.BinaryFairness(3), [1, 1, 0], [1, 1, 1], [2, 2, 2]), [1, 1], [1, 1], [0, 1])
    assert_same(metric.compute(), {"DP_2_0": torch.tensor(2 / 3), "EO_2_0": torch.tensor(2 / 3)})


# Size


def doubled(metric, times):
    for _ in range(times):
        metric.merge_state(metric.clone())
    return metric


@pytest.mark.parametrize(
    ("metric", "oracle"),
    [
        (c.BinaryMatthewsCorrCoef(), sk.matthews_corrcoef),
        (c.BinaryCohenKappa(), sk.cohen_kappa_score),
        (c.MulticlassMatthewsCorrCoef(3), sk.matthews_corrcoef),
        (c.MulticlassCohenKappa(3), sk.cohen_kappa_score),
        (
            c.MulticlassCohenKappa(3, weights="quadratic"),
            lambda *labels: sk.cohen_kappa_score(*labels, weights="quadratic"),
        ),
    ],
)
def test_agreement_at_twenty_billion_rows(metric, oracle):
    preds, target = (labels % (2 if "Binary" in type(metric).__name__ else 3) for labels in (PHOTO_PREDS, PHOTO_TARGET))
    doubled(fed(metric, preds, target), 30).set_dtype(torch.float64)
    assert (metric.tp + metric.fp + metric.tn + metric.fn)[0] == 25 * 2**30 > 2e10
    assert_close(metric.compute(), oracle(target, preds), 1e-12)


def test_a_few_positives_among_billions_still_count():
    tn, tp, fp, fn = 2**35, 3, 1, 2
    metric = fed(doubled(fed(c.MulticlassMatthewsCorrCoef(2), [0], [0]), 35), [1, 1, 1, 1, 0, 0], [1, 1, 1, 0, 1, 1])
    assert metric.tp.tolist() == [tn, tp]
    assert_close(metric.compute(), (tp * tn - fp * fn) / math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)))


def test_a_quarter_of_a_million_classes():
    logits = torch.zeros(3, 250_000, dtype=torch.bfloat16)
    logits[[0, 1, 2], [7, 7, 249_999]] = 1
    metric = fed(c.MulticlassF1Score(250_000), logits, [7, 249_999, 249_999])
    assert_close(metric.compute(), 2 / 3)
    assert sum(state.nbytes for state in metric.metric_state.values()) < 7e6


@pytest.mark.parametrize("make", [lambda: c.MultilabelStatScores(3, average=None), c.BinaryStatScores])
def test_more_rows_than_a_packed_counter_holds(make, device):
    ones = torch.ones(700_001, 3, device=device)
    assert fed(make(), ones, ones).tp.sum() == ones.numel()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (f.binary_f1_score, lambda t, p, **w: sk.f1_score(t, p > 0.5, **w)),
        (f.binary_confusion_matrix, lambda t, p, **w: sk.confusion_matrix(t, p > 0.5, **w)),
        (f.binary_matthews_corrcoef, lambda t, p, **w: sk.matthews_corrcoef(t, p > 0.5, **w)),
        (f.binary_auroc, sk.roc_auc_score),
        (f.binary_average_precision, sk.average_precision_score),
        (f.binary_brier_score, sk.brier_score_loss),
        (f.binary_log_loss, sk.log_loss),
        (
            lambda p, t, **w: f.multiclass_cohen_kappa((3 * p).astype(int), t, 3, "linear", **w),
            lambda t, p, **w: sk.cohen_kappa_score(t, (3 * p).astype(int), weights="linear", **w),
        ),
    ],
)
def test_weights_equal_scikit_learn(ours, theirs):
    preds, target = MNIST["scores"].round(2).clip(0.01, 0.99), MNIST["target"].astype(int)
    weights = np.random.default_rng(0).exponential(size=10_000) * (np.arange(10_000) % 9 > 0)
    assert_close(ours(preds, target, sample_weight=weights), theirs(target, preds, sample_weight=weights))


def test_weighted_counts_are_float64():
    metric = fed(c.BinaryConfusionMatrix(), [1], [1], sample_weight=[0.25])
    assert (metric.compute().dtype, metric.tp.dtype, metric.tp.item()) == (torch.float64, torch.float64, 0.25)
