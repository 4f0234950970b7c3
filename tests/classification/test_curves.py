"""Curves, areas and operating points against their definitions, on every kind of state."""

import io
import math
import warnings
import xml.dom.minidom

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from sklearn import metrics as sk
from torch._subclasses import FakeTensorMode

from torchmetrics_lite import classification as c, functional as f
from torchmetrics_lite._formulas import curves

from ..helpers import assert_close, assert_same, fed, generator

INNER = [0.6, 0.25, 0.4]
STATES = [None, "auto", 11, INNER]


def binary(rows=200, seed=0):
    target = torch.randint(2, (rows,), generator=generator(seed))
    return 2 * torch.randn(rows, generator=generator(seed + 1)) + target, target


def multiclass(rows=120, absent=0):
    target = torch.arange(rows) % 3
    scores = torch.randn(rows, 3 + absent, generator=generator()) + torch.eye(3 + absent)[target]
    return scores.softmax(1), target


def binned(scores, thresholds):
    if isinstance(thresholds, int):
        thresholds = torch.linspace(0, 1, thresholds)
    return (scores[..., None] >= torch.as_tensor(thresholds)).sum(-1)


@pytest.mark.parametrize("thresholds", [11, INNER, [0.5]], ids=str)
def test_a_binned_area_is_that_of_the_binned_scores(thresholds):
    logits, target = binary()
    scores = (1.2 * logits.sigmoid()).clamp(max=1)
    bins = binned(scores, thresholds)
    for max_fpr in (None, 0.3):
        metric = fed(c.BinaryAUROC(max_fpr, thresholds), scores, target)
        assert_close(metric.compute(), sk.roc_auc_score(target, bins, max_fpr=max_fpr))
        low, high = metric.bounds()
        assert low <= metric.compute() <= high
    precision = c.BinaryAveragePrecision(thresholds)
    assert_close(precision(scores, target), sk.average_precision_score(target, bins))
    assert precision.confidence_interval().low < precision.compute() < precision.confidence_interval().high
    scores, target = multiclass()
    bins, marks = binned(scores, thresholds), torch.eye(3)[target].long()
    for average in ("micro", "macro", "weighted"):
        options = {"average": average, "thresholds": thresholds}
        assert_close(f.multiclass_auroc(scores, target, 3, **options), sk.roc_auc_score(marks, bins, average=average))
        want = sk.average_precision_score(marks, bins, average=average)
        assert_close(f.multilabel_average_precision(scores, marks, 3, **options), want)


@pytest.mark.filterwarnings("ignore:.*left out of the average")
@pytest.mark.parametrize("thresholds", [None, 11, INNER], ids=str)
@pytest.mark.parametrize("absent", [0, 1])
def test_macro_curves_are_means_over_the_classes_present(thresholds, absent):
    scores, target = multiclass(absent=absent)
    scores = scores.round(decimals=2)  # Ties make sloping segments.
    ranks = scores if thresholds is None else binned(scores, thresholds)
    options = {"num_classes": 3 + absent, "thresholds": thresholds, "average": "macro"}

    fpr, tpr, cuts = f.multiclass_roc(scores, target, **options)
    each = [sk.roc_curve(target == k, ranks[:, k])[:2] for k in range(3)]
    assert_close(tpr, np.mean([np.interp(fpr.double() + 1e-7, *one) for one in each], 0), 1e-5)
    assert (torch.stack([fpr, tpr, -cuts]).diff() >= 0).all()
    closest = (fpr + tpr - 1).abs().argmin()
    assert_close(f.multiclass_eer(scores, target, **options), (fpr + 1 - tpr)[closest] / 2)

    precision, recall, cuts = f.multiclass_precision_recall_curve(scores, target, **options)
    each = [sk.precision_recall_curve(target == k, ranks[:, k])[:2] for k in range(3)]
    want = [[p[r >= at - 1e-6][-1] for at in recall.tolist()] for p, r in each]
    assert_close(precision, np.mean(want, 0))
    assert (recall.diff() <= 0).all()


@pytest.mark.parametrize("thresholds", STATES, ids=str)
def test_an_absent_class_does_not_spoil_a_perfect_model(thresholds):
    target = torch.arange(30) % 3
    scores = (9 * torch.eye(4)[target]).softmax(1)
    for function, perfect in ((f.multiclass_eer, 0), (f.multiclass_logauc, 1), (f.multiclass_auroc, 1)):
        with pytest.warns(UserWarning, match="class 3, so it is left out of the average"):
            assert_close(function(scores, target, 4, average="macro", thresholds=thresholds), perfect)


def test_a_macro_curve_survives_weights_of_any_spread():
    scores, target = multiclass()
    scores, weights = scores.round(decimals=1), 10 ** (-30 * torch.rand(120, generator=generator()).double())
    fpr, tpr, _ = f.multiclass_roc(scores, target, 3, average="macro", sample_weight=weights)
    each = [sk.roc_curve(target == k, scores[:, k], sample_weight=weights)[:2] for k in range(3)]
    least, most = (np.mean([np.interp(fpr.double() + d, *one) for one in each], 0) for d in (-1e-7, 1e-7))
    assert ((least - 1e-6 <= tpr.numpy()) & (tpr.numpy() <= most + 1e-6)).all()


@pytest.mark.parametrize("thresholds", [None, "auto"])
@pytest.mark.parametrize("kind", ["raw", "probabilities", "ones", "logits", "double logits"])
def test_each_threshold_gives_its_point(kind, thresholds):
    scores, target = binary(50)
    if kind in ("probabilities", "ones"):
        scores = (scores.sigmoid() * (1.5 if kind == "ones" else 1)).clamp(max=1)
    scores = scores.double() if kind == "double logits" else scores
    options = {"thresholds": thresholds, "normalization": None if kind == "raw" else "sigmoid"}
    shown = scores.sigmoid() if "logits" in kind else scores
    fpr, tpr, cuts = f.binary_roc(scores, target, **options)
    called = (shown >= cuts[:, None]).double()
    assert_close(torch.stack([fpr, tpr]), torch.stack([called[:, target == k].mean(1) for k in (0, 1)]))
    for minimum in () if (kind, thresholds) == ("ones", "auto") else (0, 0.3, 0.9):  # Bins cannot tell a tie.
        value, cut = f.binary_sensitivity_at_specificity(scores, target, minimum, **options)
        assert_close(value, sk.recall_score(target, shown >= cut))
        value, cut = f.binary_specificity_at_sensitivity(scores, target, minimum, **options)
        assert_close(value, sk.recall_score(target, shown >= cut, pos_label=0))
        value, cut = f.binary_precision_at_fixed_recall(scores, target, minimum, **options)
        assert_close(value, sk.precision_score(target, shown >= cut))
    if thresholds is None:
        curve = f.binary_precision_recall_curve(scores, target, **options)
        assert_same(f.binary_precision_recall_curve(scores, target, **options | {"thresholds": curve[2]}), curve)


def test_multiclass_thresholds_give_their_points_after_a_softmax():
    logits, target = 3 * torch.randn(60, 4, generator=generator()), torch.arange(60) % 4
    for k, (_, tpr, cuts) in enumerate(zip(*f.multiclass_roc(logits, target, 4))):
        assert_close(tpr, (logits.softmax(1)[target == k, k] >= cuts[:, None]).double().mean(1))


def test_a_sweep_of_raw_scores_keeps_their_units():
    sweep = f.binary_threshold_sweep([30.0, 7.0, 4.0, -2.0], [1, 1, 0, 0], normalization=None)
    assert sweep.best().threshold == 5.5


@pytest.mark.parametrize("thresholds", [None, "auto"])
def test_a_threshold_is_nan_only_where_saturation_spoils_it(thresholds):
    target = [0, 0, 1, 1]
    for spoiled in torch.tensor([[18.0, 20.0, 21.0, 23.0], [-140.0, -130.0, -120.0, -110.0]]):
        with pytest.warns(UserWarning, match="threshold is NaN.*raw_threshold"):
            assert_close(f.binary_recall_at_fixed_precision(spoiled, target, 0.9, thresholds), [1, math.nan])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for scores in torch.tensor([[-30.0, -1.0, 2.0, 40.0], [-30.0, 3.0, 25.0, 40.0]]):
            _, cut = f.binary_recall_at_fixed_precision(scores, target, 0.9, thresholds)
            assert (scores.sigmoid() >= cut).tolist() == [False, False, True, True]
        f.binary_roc(torch.tensor([18.0, 20.0, 21.0, 23.0]), target, thresholds)


@pytest.mark.parametrize("thresholds", [None, "auto"])
def test_the_origin_lies_above_a_saturated_logit(thresholds):
    logits, target = torch.tensor([25.0, 2.0, -1.0]), [0, 1, 0]
    sensitivity, cut = f.binary_sensitivity_at_specificity(logits, target, 1.0, thresholds)
    assert sensitivity == 0
    assert not (logits.sigmoid() >= cut).any()


def test_a_perfect_correlation_is_exactly_one():
    for rows in range(2, 12):
        target = (torch.arange(rows) == 0).long()
        assert c.BinaryMatthewsCorrCoef().set_dtype(torch.float64)(target, target) == 1


def test_a_curve_in_pieces_gives_the_same_numbers(monkeypatch):
    scores, target = binary()

    def numbers():
        rules = (f.binary_recall_at_fixed_precision, f.binary_precision_at_fixed_recall)
        rules += (f.binary_sensitivity_at_specificity, f.binary_specificity_at_sensitivity)
        points = [rule(scores, target, minimum) for rule in rules for minimum in (0, 0.6, 1)]
        areas = [area(scores, target) for area in (f.binary_average_precision, f.binary_logauc, f.binary_eer)]
        return [*points, *areas, f.binary_auroc(scores, target, 0.4), f.binary_roc(scores, target)]

    whole = numbers()
    monkeypatch.setattr(curves, "_CPU_PIECE", 7)
    assert_same(numbers(), whole)


@pytest.mark.parametrize("kind", [c.BinaryROC, c.BinaryPrecisionRecallCurve])
@pytest.mark.parametrize("thresholds", [None, "auto", torch.tensor([0.2, 0.7], dtype=torch.float64)], ids=str)
def test_changing_a_curve_changes_no_later_one(kind, thresholds):
    logits, target = binary()
    metric = kind(thresholds=thresholds)
    first = metric(logits.double().sigmoid(), target)
    want = tuple(column.clone() for column in first)
    for column in first:
        column.fill_(-1)
    assert_same(metric.compute(), want)


def test_read_out_constants_are_never_fake():
    with FakeTensorMode():
        c.BinaryROC(thresholds=[0.123, 0.456])
    metric = fed(c.BinaryROC(thresholds=[0.123, 0.456]), [0.2, 0.9], [0, 1])
    assert_close(metric.compute()[2], [0.456, 0.123])


@pytest.mark.parametrize("scale", [1e-250, 1e-90, 1e90, 1e250])
def test_results_ignore_the_scale_of_weights(scale):
    weights = torch.rand(120, generator=generator()).double()
    scores, target = multiclass()
    marks = torch.eye(3)[target].long()
    two = [c.BinaryMatthewsCorrCoef(), c.BinaryCohenKappa(), c.BinaryF1Score()]
    two += [kind(thresholds=t) for kind in (c.BinaryAUROC, c.BinaryAveragePrecision, c.BinaryEER) for t in STATES]
    many = [c.MulticlassMatthewsCorrCoef(3), c.MulticlassCohenKappa(3), c.MulticlassCohenKappa(3, weights="linear")]
    many += [c.MulticlassAUROC(3, "weighted"), c.MulticlassLogAUC(3, average="macro"), c.MulticlassLogLoss(3)]
    many += [c.MulticlassF1Score(3, average="weighted"), c.MulticlassConfusionMatrix(3, normalize="all")]
    labels = [c.MultilabelMatthewsCorrCoef(3), c.MultilabelAveragePrecision(3)]
    for metrics, inputs in ((two, (scores[:, 0], marks[:, 0])), (many, (scores, target)), (labels, (scores, marks))):
        for metric in metrics:
            assert_same(metric(*inputs, sample_weight=weights * scale), metric(*inputs, sample_weight=weights))
    scaled, plain = (f.binary_threshold_sweep(scores[:, 0], marks[:, 0], sample_weight=weights * s) for s in (scale, 1))
    assert scaled.best("mcc").threshold == plain.best("mcc").threshold


def test_fairness_leaves_out_groups_without_rows():
    preds, groups = [1, 0, 1, 0, 1, 1, 1, 0], torch.tensor([1, 1, 1, 1, 2, 2, 2, 2])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_same(f.demographic_parity(preds, groups), {"DP_1_2": torch.tensor(2 / 3)})
    with pytest.warns(UserWarning, match=r"groups \[0, 1, 3\] have no rows"):
        assert_same(f.equal_opportunity(preds, [1] * 8, 2 * groups), {"EO_2_4": torch.tensor(2 / 3)})
    with pytest.warns(UserWarning, match="no two groups"):
        assert math.isnan(fed(c.BinaryFairness(2), [1, 0], [1, 0], [1, 1]).compute()["DP_1_1"])


class TestPictures:
    @pytest.fixture(autouse=True)
    def close_figures(self):
        yield
        plt.close("all")

    def test_a_binned_roc_shows_the_area_of_the_metric(self):
        scores, target = binary()
        text = fed(c.BinaryROC(INNER), scores, target).plot()[1].get_legend().get_texts()[0].get_text()
        assert text == f"AUROC {sk.roc_auc_score(target, binned(scores.sigmoid(), INNER)):.3f}"

    @pytest.mark.parametrize(("normalize", "shown"), [("pred", "pred"), ("true", "true"), ("all", "true")])
    def test_colours_of_a_normalised_matrix(self, normalize, shown):
        preds, target = [0] * 90 + [1] * 10 + [0] * 5 + [1] * 5, [0] * 100 + [1] * 10
        ax = fed(c.BinaryConfusionMatrix(normalize=normalize), preds, target).plot()[1]
        assert_close(ax.images[0].get_array().data, sk.confusion_matrix(target, preds, normalize=shown))

    @pytest.mark.parametrize("kind", [c.BinaryROC, c.BinaryRecall, c.BinaryConfusionMatrix])
    def test_any_name_is_shown_and_gives_a_well_formed_svg(self, kind):
        svg = io.BytesIO()
        with plt.rc_context({"svg.fonttype": "none"}):
            fed(kind(), *binary()).plot(label="_a\x1b[31m\ud800")[0].savefig(svg, format="svg")
        assert r"_a\x1b[31m\ud800" in xml.dom.minidom.parseString(svg.getvalue()).toxml()
