"""The worst mistakes, perplexity, soft targets, and results for loggers."""

import math

import pytest
import torch
import torchmetrics.text
from torch.nn.functional import cross_entropy, one_hot

from torchmetrics_lite import (
    ByGroup,
    CatMetric,
    ClasswiseWrapper,
    InvalidInputError,
    MetricCollection,
    Perplexity,
    Resampled,
    classification as c,
    use_backend,
)

from ..helpers import assert_close, assert_same, fed, generator
from ..registry import every_metric
from ..stand_in import DEVICE, stand_in

LOGITS, LABELS = 2 * torch.randn(40, 3, generator=generator()), torch.randint(3, (40,), generator=generator(1))


def test_ties_go_by_id_in_any_order_and_batching():
    ids, preds = torch.tensor([7, -3, 2**62, 5, 0, 9]), torch.tensor([0.75, 0.75, 0.75, 0.25, 0.875, 0.75])
    for size in (1, 2, 6):
        metric = c.BinaryWorstMistakes(3)
        for rows in torch.randperm(6, generator=generator(size)).split(size):
            metric.update(preds[rows], torch.zeros(len(rows)), ids=ids[rows])
        assert metric.compute().ids.tolist() == [0, -3, 7]


def test_fewer_mistakes_than_k_and_logits_beyond_saturation():
    found = c.BinaryWorstMistakes(5)([200.0, -1, 300, -math.inf], [0, 0, 0, 1])
    assert (found.ids.tolist(), found.predicted.tolist(), len(found)) == ([3, 2, 0], [0, 1, 1], 3)
    found = c.MulticlassWorstMistakes(2, 5)([[0, 900.0], [0, math.inf], [0, 950], [3, 0]], [0, 0, 0, 0])
    assert (found.ids.tolist(), found.confidence.tolist()) == ([1, 2, 0], [1, 1, 1])


def test_pixels_have_the_id_of_their_image_also_in_a_large_batch():
    preds = torch.zeros(3, 400, 400)
    preds[2, 399, 5], preds[1, 0, 0] = 0.9, 0.7
    metric = fed(fed(c.BinaryWorstMistakes(2), preds[:1], preds[:1]), preds, torch.zeros(3, 400, 400))
    assert metric.compute().ids.tolist() == [3, 2]
    with pytest.raises(InvalidInputError, match="one integer or text for each sample"):
        metric.update(preds, preds > 2, ids=[1, 2])


def test_several_ranks_need_ids():
    options = {"dist_sync_fn": lambda x, group: [x, x], "distributed_available_fn": lambda: True}
    metrics = MetricCollection([c.BinaryWorstMistakes(3, **options), c.BinaryRecall()])
    with pytest.raises(InvalidInputError, match="Pass ids"):
        metrics.update([0.9], [0])
    assert fed(metrics, [0.9, 0.1], [0, 1], ids=[4, 2]).compute()["BinaryWorstMistakes"].target.numel() == 3


def test_perplexity_equals_torchmetrics_on_shifted_tokens():
    logits, tokens = torch.rand(2, 7, 7, generator=generator()), torch.randint(7, (2, 7), generator=generator())
    tokens[0, -2:] = -100
    for inputs in ((logits[:, :-1], tokens[:, 1:]), (logits, tokens)):
        want, metric = torchmetrics.text.Perplexity(-100)(*inputs), Perplexity(-100)
        assert_same([metric(*inputs), fed(metric, *inputs).compute()], [want, want])
        assert_same(fed(ByGroup(Perplexity(-100), 2), *inputs, groups=[0, 1]).compute().overall, want)
    with pytest.raises(InvalidInputError, match="equally many tokens"):
        metric.update(logits, tokens[:, 1:])


def test_perplexity_takes_one_launch():
    with stand_in() as log:
        inputs = LOGITS.view(4, 10, 3).to(DEVICE), LABELS.view(4, 10).to(DEVICE)
        metric = fed(Perplexity(), *inputs)
        log.clear()
        metric.update(*inputs)
        assert (log.launches, log.syncs) == (["kernel"], [])


def test_soft_targets_equal_cross_entropy_and_the_squared_distance():
    mixed = 0.7 * one_hot(LABELS) + 0.3 * one_hot(LABELS.flip(0))
    logits, weights = LOGITS.clone().requires_grad_(), torch.arange(40.0)
    ours, theirs = c.MulticlassLogLoss(3)(logits, mixed), cross_entropy(logits, mixed)
    assert_same([ours, *torch.autograd.grad(ours, logits)], [theirs, *torch.autograd.grad(theirs, logits)])
    assert_same(c.MulticlassLogLoss(3)(LOGITS.softmax(1), mixed), theirs)
    squares = (LOGITS.softmax(1) - mixed).square().sum(1)
    assert_close(c.MulticlassBrierScore(3)(LOGITS, mixed, sample_weight=weights), squares @ weights / weights.sum())
    by_group = fed(ByGroup(c.MulticlassBrierScore(3), 3), LOGITS, mixed, groups=LABELS).compute()
    assert_close(by_group[1], squares[LABELS == 1].mean())


@pytest.mark.parametrize("kind", [c.MulticlassLogLoss, c.MulticlassBrierScore])
def test_a_one_hot_target_equals_its_labels_and_no_other_rows_pass(kind):
    target = one_hot(LABELS)
    target[0] = -100
    assert_same(kind(3, ignore_index=-100)(LOGITS, target), kind(3)(LOGITS[1:], LABELS[1:]))
    for row in ([0.5, 0.6, 0], [1.5, -0.5, 0], [math.nan, 0, 1]):
        with pytest.raises(InvalidInputError, match="rows that sum to 1"):
            kind(3).update(LOGITS[:1], [row])


def test_a_collection_spreads_over_keys():
    members = {
        "accuracy": c.MulticlassAccuracy(3),
        "counts": c.MulticlassStatScores(3, average="micro"),
        "f1": c.MulticlassF1Score(3, average=None),
        "matrix": c.MulticlassConfusionMatrix(3),
        "named": ClasswiseWrapper(c.MulticlassRecall(3, average=None), list("abc"), prefix="recall_"),
        "point": c.MulticlassRecallAtFixedPrecision(3, 0.3),
        "report": c.ClassificationReport("multiclass", class_names=list("abc")),
        "roc": c.MulticlassROC(3),
    }
    metrics = MetricCollection(members, prefix="val/")
    step = metrics(LOGITS, LABELS)
    flat = metrics.flat()
    assert flat == metrics.flat(step)
    assert flat["val/accuracy"] == step["val/accuracy"]
    assert flat["val/counts/support"] == 40
    assert flat["val/f1/2"] == step["val/f1"][2] == pytest.approx(flat["val/report/f1/c"])
    assert flat["val/recall_b"] == step["val/recall_b"]
    assert (flat["val/point/1"], flat["val/point/threshold/1"]) == (step["val/point"][0][1], step["val/point"][1][1])
    assert not [key for key in flat if "roc" in key or "matrix" in key]


def test_wrappers_spread_over_keys():
    by_site = fed(ByGroup(c.BinaryRecall(), ["north", "south"]), [1, 0], [1, 1], groups=[0, 1])
    assert by_site.flat() == {"BinaryRecall": 0.5, "BinaryRecall/north": 1, "BinaryRecall/south": 0}
    assert MetricCollection({"r": by_site}).flat() == {"r": 0.5, "r/north": 1, "r/south": 0}
    assert fed(Resampled(MetricCollection({"r": c.BinaryRecall()})), [1, 0], [1, 1]).flat() == {"r": 0.5}
    assert fed(CatMetric(), [1, 2]).flat() == {}


@every_metric
def test_every_metric_is_flat_in_floats_unless_it_has_no_few_numbers(case):
    flat = fed(case.make(), *case.inputs()).flat()
    assert all(type(value) is float for value in flat.values())
    left_out = any(word in case.name for word in ("Matrix", "Curve", "Sweep", "Mistakes")) or case.samplewise
    assert (not flat) == (left_out or (case.name.endswith("ROC") and "AUROC" not in case.name))


@pytest.mark.parametrize("seed", range(5))
def test_which_tied_pixels_are_the_worst_does_not_depend_on_the_batches(seed):
    scores, target = torch.randint(2, (2, 4, 30), generator=generator(seed)).float()
    image_by_image = c.BinaryWorstMistakes(5)
    for image in range(4):
        image_by_image.update(scores[image, None], target[image, None])
    assert_same(image_by_image.compute(), fed(c.BinaryWorstMistakes(5), scores, target).compute())


@pytest.mark.parametrize("backend", ["torch", "numba", pytest.param("triton", marks=pytest.mark.exhaustive)])
def test_perplexity_takes_a_tiny_probability_as_it_is(backend):
    device = "cuda" if backend == "triton" and torch.cuda.is_available() else "cpu"
    scores, target = torch.tensor([[[1.0, 1e-12], [0.5, 0.5]]], device=device), torch.tensor([[1, 0]], device=device)
    with use_backend(backend):
        assert_close(fed(c.Perplexity(from_logits=False), scores, target).compute(), 0.5e-12**-0.5, 1e-5)
