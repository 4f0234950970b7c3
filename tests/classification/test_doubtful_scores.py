"""What the scores are, whether bins can tell them apart, and which tagging scheme they follow."""

import math

import numpy as np
import pytest
import torch
from sklearn import metrics as sk

import torchmetrics_lite as lite
from torchmetrics_lite import InvalidInputError, classification as c, use_backend

from ..helpers import assert_close, fed, generator

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("dtype", [torch.int64, torch.uint8, torch.bool])
def test_one_hot_integers_are_refused_and_labels_of_that_shape_are_not(dtype):
    preds, target = torch.randint(4, (2, 30, 4), generator=generator())
    metric = c.MulticlassAccuracy(4, average="micro")
    for _ in range(2):
        assert_close(metric(preds, target), (preds == target).double().mean())
        with pytest.raises(InvalidInputError, match=r"one-hot .* argmax\(1\)"):
            metric(*(torch.eye(4)[labels[:, 0]].to(dtype) for labels in (preds, target)))


@pytest.mark.parametrize(
    "kind", [c.MulticlassLogLoss, c.MulticlassBrierScore, c.MulticlassCalibrationError, c.MulticlassAUROC]
)
def test_rows_of_an_array_that_sum_to_100_are_percentages(kind):
    shares, target = np.random.default_rng(0).dirichlet(np.ones(5), 200), np.arange(200) % 5
    assert_close(kind(5)(100 * shares, target), kind(5)(shares, target), 1e-5)


@pytest.mark.parametrize("backend", ["numba", "torch", "triton"])
@pytest.mark.parametrize("classes", [3, 10, 40])
def test_probabilities_that_were_rounded_to_two_decimals_have_a_loss(backend, classes):
    logits, target = 2 * torch.randn(200, classes, generator=generator()), torch.arange(200) % classes
    device = "cuda" if backend == "triton" and torch.cuda.is_available() else "cpu"
    with use_backend(backend):
        got = c.MulticlassBrierScore(classes)(logits.softmax(1).round(decimals=2).to(device), target.to(device))
        assert c.MulticlassBrierScore(classes)(logits.softmax(1).to(device) * 0.7, target.to(device)).isnan()
    assert_close(got, c.MulticlassBrierScore(classes)(logits, target), 0.01)


def test_rows_far_from_summing_to_1_with_a_negative_score_are_logits():
    logits, target = torch.rand(500, 10, generator=generator()), torch.arange(500) % 10
    logits[0, 0] = -0.1
    assert_close(
        fed(c.MulticlassLogLoss(10), logits, target).compute(), torch.nn.functional.cross_entropy(logits, target)
    )


@pytest.mark.parametrize(
    ("strays", "score", "is_thin"),
    [(1, 1.02, 1), (200, 1.2, 1), (24, -0.01, 1), (24, 9, 1), (25, -0.01, 0), (25, 9, 0)],
)
def test_it_takes_one_score_in_20_that_is_no_overshoot_to_prove_logits(strays, score, is_thin):
    target = torch.arange(500) % 2
    scores = (0.1 + 0.8 * target).index_fill(0, torch.arange(strays), score)
    want = math.nan if is_thin else c.BinaryAccuracy(from_logits=True)(scores, target)
    assert_close(fed(c.BinaryAccuracy(), scores, target).compute(), want)


def test_a_test_of_yes_or_no_has_a_decision_curve():
    _, ax = fed(c.BinaryThresholdSweep(), [0.0, 0.0, 1.0, 1.0], [0, 1, 0, 1]).plot_net_benefit()
    assert ax.lines[-1].get_label() == "model"


OF_BINS = {
    c.BinaryAUROC: ({}, 0.005),
    c.BinaryAveragePrecision: ({}, 0.005),
    c.BinaryLogAUC: ({}, 0.005),
    c.AURC: ({}, 0.005),
    c.BinaryEER: ({}, 0.02),
    c.BinaryFPRAtTPR: ({}, 0.02),
    c.BinarySensitivityAtSpecificity: ({"min_specificity": 0.9}, 0.02),
    c.BinarySpecificityAtSensitivity: ({"min_sensitivity": 0.9}, 0.02),
    c.BinaryRecallAtFixedPrecision: ({"min_precision": 0.8}, 0.02),
    c.BinaryPrecisionAtFixedRecall: ({"min_recall": 0.8}, 0.02),
}


@pytest.mark.parametrize("kind", OF_BINS)
def test_automatic_bins_are_near_the_exact_value_or_nan(kind):
    target, (arguments, most_error), has_value = torch.arange(4000) % 2, OF_BINS[kind], []
    evidence = torch.randn(4000, generator=generator()) + 1.5 * target
    for scores in (evidence, -30 + evidence, -300 + evidence, -3000 + evidence, -torch.sigmoid(9 - 2 * evidence)):
        exact, binned = (fed(kind(thresholds=x, **arguments), scores, target) for x in (None, "auto"))
        exact, got, step = (
            x[0] if isinstance(x, tuple) else x for x in (exact.compute(), binned.compute(), binned(scores, target))
        )
        assert got.isnan() or abs(got - exact) <= most_error
        assert_close(step, got)
        has_value.append(not got.isnan())
    assert has_value[0] and not has_value[3]
    assert math.isnan(
        fed(lite.Resampled(kind(thresholds="auto", **arguments), 4), evidence - 3000, target).confidence_interval().low
    )


def test_the_bounds_of_average_precision_meet_without_ties():
    scores, target = torch.rand(50, generator=generator()), torch.arange(50) % 3 == 0
    assert_close(
        torch.stack(fed(c.BinaryAveragePrecision("auto"), scores, target).bounds()),
        [sk.average_precision_score(target, scores)] * 2,
    )


def test_an_aurc_whose_steps_miss_most_confidences_is_nan():
    confidence = torch.rand(500, generator=generator())
    is_right = torch.rand(500, generator=generator(1)) < confidence
    assert_close(c.AURC(thresholds=1000)(confidence, is_right), c.AURC()(confidence, is_right), 0.005)
    with pytest.warns(UserWarning, match="thresholds=None"):
        assert c.AURC(thresholds=1000)(confidence.log(), is_right).isnan()


# Tagging schemes

IOB = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


@pytest.mark.parametrize(
    "sentence", ["I-X I-X O I-X", "I-X E-X O E-X", "B-X I-X O B-X", "B-X M-X E-X S-X", "B-X L-X O U-X"]
)
def test_the_tags_decide_on_a_scheme_in_which_a_perfect_model_scores_1(sentence):
    tags = sentence.split()
    assert c.EntityF1Score(sorted({"O", *tags}), strict=True)([tags], [tags]) == 1


def test_a_target_in_another_scheme_is_nan_with_advice_that_works():
    batch = [["O", "O", "O", "I-LOC", "O"]], [["I-PER", "I-PER", "O", "I-LOC", "B-LOC"]]
    with pytest.warns(UserWarning, match="scheme='IOB1', or pass strict=False"):
        assert c.EntityRecall(IOB, strict=True)(*batch).isnan()
    assert_close([c.EntityRecall(IOB, strict=True, scheme="IOB1")(*batch), c.EntityRecall(IOB)(*batch)], [1 / 3] * 2)


def test_special_tags_in_the_target_are_skipped():
    id2label = dict(enumerate(["<PAD>", *IOB, "X"]))
    assert (
        c.EntityF1Score(id2label, ignore_index=6)(torch.tensor([[2, 1, 3, 4, 2]]), torch.tensor([[2, 6, 3, 0, 0]])) == 1
    )


@pytest.mark.parametrize("target", [[[1, 2, 0, -100], [3, -100, -100, -100]], [[1, -100, 2, 0], [-100, -100, -100, 3]]])
def test_decoded_paths_go_with_a_padded_target(target):
    assert_close(c.EntityF1Score(IOB)([[1, 2, 0], [0]], torch.tensor(target)), 2 / 3)
    with pytest.raises(InvalidInputError, match="invalid"):
        c.EntityF1Score(IOB)([[1, 2], [0]], torch.tensor(target))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: c.EntityF1Score(IOB, scheme="IOB2"), "strict=True"),
        (lambda: c.EntityF1Score(IOB, strict=True, scheme="IOE2"), "prefixes"),
        (lambda: c.EntityF1Score(IOB)(["O"], ["O"]), "list of sentences"),
        (lambda: lite.Precision("multiclass", num_classes=2, threshold=[0.5, 0.3]), "threshold"),
        (lambda: lite.BootStrapper(c.BinaryAccuracy(), quantile=95), "quantile"),
        (lambda: lite.ClasswiseWrapper(c.MulticlassRecall(2, average=None), torch.tensor([3, 3])), "distinct"),
        (lambda: c.MulticlassHingeLoss(10**9, multiclass_mode="one-vs-all"), "GiB"),
    ],
)
def test_an_argument_that_cannot_take_effect_is_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
