"""What is refused or warned of, and in which words."""

import warnings

import numpy as np
import pytest
import torch

import torchmetrics_lite
from torchmetrics_lite import InvalidInputError, classification as c, functional as f

from ..helpers import fed

Z = torch.zeros


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: c.BinaryF1Score(threshold=1.5), "BinaryF1Score: threshold must be a probability .* but is 1.5"),
        (lambda: c.BinaryF1Score(treshold=0.5), "unknown argument 'treshold'"),
        (lambda: f.binary_f1_score([1], [1], sync_on_compute=True), "unknown argument 'sync_on_compute'"),
        (lambda: c.BinaryF1Score(sync_on_compute="no"), "sync_on_compute must be True or False"),
        (lambda: c.BinaryF1Score(zero_division=2), "zero_division must be 0, 1 or NaN"),
        (lambda: c.BinaryF1Score(0.3, raw_threshold=2.0), "threshold or raw_threshold, not both"),
        (lambda: c.BinaryF1Score(nan_strategy="drop"), "nan_strategy must be one of"),
        (lambda: c.BinaryFBetaScore(0), "beta must be a positive number"),
        (lambda: c.MulticlassRecall(3, top_k=-2), "top_k must be a positive integer"),
        (lambda: c.MulticlassRecall(3, top_k=4, validate_args=False), "top_k must be at most num_classes=3"),
        (lambda: c.MulticlassRecall(1), "num_classes must be an integer of 2 or more"),
        (lambda: c.MulticlassRecall(), "num_classes is needed, unless average is micro"),
        (lambda: c.MulticlassSpecificity(average="micro"), r"num_classes is needed\."),
        (lambda: c.MulticlassRecall(3, average="samples"), "'samples' is for multilabel"),
        (lambda: c.MulticlassRecall(3, average="harmonic_macro"), "average must be one of"),
        (lambda: c.MulticlassRecall(3, ignore_index=0.5), "ignore_index must be an integer"),
        (lambda: c.MultilabelRecall(3, [0.5, 0.5]), "one for each of 3 labels, but has 2"),
        (lambda: c.BinaryROC(1), "thresholds must be"),
        (lambda: c.BinaryROC([0.5, 2]), "thresholds must be probabilities"),
        (lambda: c.BinaryROC(Z(2, 2)), "thresholds must be"),
        (lambda: c.BinaryROC(normalization="softmax"), "normalization must be one of 'sigmoid', None"),
        (lambda: c.BinaryLogAUC((0, 0.1)), "fpr_range must be"),
        (lambda: c.ClassificationReport("multiclass", 3, class_names=["a", "b"]), "class_names must hold 3"),
        (lambda: c.ClassificationReport("binary", class_names=["a", "a"]), "distinct"),
        (lambda: torchmetrics_lite.Accuracy("regression"), "task must be one of 'binary', 'multiclass', 'multilabel'"),
        (lambda: torchmetrics_lite.AUROC("multilabel"), "num_labels is needed"),
        (lambda: c.MulticlassConfusionMatrix(50_000), "18.6 GiB, over 8 GiB. MulticlassStatScores"),
        (lambda: c.MulticlassAUROC(250_000, thresholds=10_000), "over 8 GiB. .*thresholds='auto'"),
    ],
)
def test_a_bad_argument_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("metric", "preds", "target", "message"),
    [
        (
            c.BinaryF1Score(),
            Z(32, 2),
            Z(32),
            r"\(32, 2\) but target has shape \(32,\). For two-column logits "
            r"pass preds\[:, 1\] - preds\[:, 0\], or use MulticlassF1Score",
        ),
        (c.BinaryF1Score(), Z(4), Z(5), "must have the same shape"),
        (c.BinaryF1Score(), Z(4, 1, 3), Z(4, 3, 1), "preds has shape"),
        (c.BinaryF1Score(), Z(4), Z(4, 2), "one-hot"),
        (c.MulticlassRecall(3), Z(4, 3), Z(4, 3), r"one-hot target pass target.argmax\(1\)"),
        (c.MulticlassRecall(3), Z(4, 7, 3), Z(4, 7), r"not on the last: pass preds.movedim\(-1, 1\)"),
        (c.MulticlassRecall(3), Z(4, 3), Z(4, 1), r"target.squeeze\(1\)"),
        (c.MulticlassRecall(3), Z(4, 5), Z(4), r"With num_classes=3, scores are \(N, 3, ...\)"),
        (c.MulticlassRecall(3, top_k=2), [0, 1], [0, 1], "needs a score for each class"),
        (c.MulticlassAUROC(3), [0, 1], [0, 1], "needs a score for each class"),
        (c.MulticlassRecall(3), [0.3, 0.6], [0, 1], "2 rows are invalid. preds has the target's shape"),
        (c.MulticlassRecall(3), [0, 1], [0, -100], "Padding and missing labels need ignore_index or mask="),
        (c.MultilabelRecall(3), Z(4, 5), Z(4, 5), "num_labels=3"),
        (c.MultilabelRecall(3), Z(4, 5, 3), Z(4, 5, 3), "not on the last"),
        (c.BinaryRecall(multidim_average="samplewise"), Z(4), Z(4), "at least 2 axes"),
        (c.BinaryRecall(), Z(2, dtype=torch.complex64), Z(2), "must hold real numbers"),
        (c.BinaryRecall(), ["cat"], [1], "preds holds text"),
        (c.BinaryRecall(), [1], None, "target must be a tensor"),
        (c.BinaryRecall(), Z(2), Z(2, device="meta"), "preds is on cpu but target is on meta"),
        (c.BinaryRecall(), [0.5], [0.9], "Labels must be 0 or 1"),
        (c.BinaryRecall(from_logits=False), [2.5], [1], "scores must be probabilities"),
        (c.MulticlassRecall(2, from_logits=False), [[0.1, -2]], [1], "scores must be probabilities"),
        (c.BinaryRecall(nan_strategy="error"), [torch.nan], [1], "1 row is scored NaN, and nan_strategy is 'error'"),
    ],
)
def test_a_bad_batch_gets_the_likely_fix(metric, preds, target, message):
    with pytest.raises(InvalidInputError, match=f"{type(metric).__name__}.*{message}") as refusal:
        metric.update(preds, target)
    assert isinstance(refusal.value, ValueError)
    assert isinstance(refusal.value, RuntimeError)
    assert not metric.update_called


def test_a_function_refuses_as_a_class_does():
    with pytest.raises(InvalidInputError, match="multiclass_recall: 1 row is invalid"):
        f.multiclass_recall([0, 1], [0, 3], 3)
    with pytest.raises(InvalidInputError, match="Groups must be from 0 to 1"):
        f.binary_groups_stat_rates([1], [1], [2], 2)
    with pytest.raises(InvalidInputError, match=r"sample_weight has shape \(3,\)"):
        f.binary_recall([0, 1], [0, 1], sample_weight=[1, 1, 1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("preds", "target"),
    [
        (torch.tensor([[0.9], [0.2]]), torch.tensor([1.0, 0.0])),
        (torch.tensor([True, False]), torch.tensor([[True], [False]])),
        (torch.tensor(0.9), torch.tensor(1)),
        (torch.tensor([0.9, 0.0]).to_sparse(), torch.tensor([1, 0], dtype=torch.uint16)),
        (torch.tensor([0.9, 0.2]).to(torch.float8_e4m3fn), torch.nn.Parameter(torch.tensor([1.0, 0.0]))),
        (np.array([0.9, 0.2], ">f4"), np.broadcast_to(np.array([1, 0], np.uint64), 2)),
    ],
)
def test_unusual_but_valid_input(preds, target):
    assert c.BinaryAccuracy()(preds, target) == f.binary_accuracy(preds, target) == 1
    assert c.BinaryAveragePrecision()(preds, target) == 1


def test_a_warning_points_at_the_caller_and_can_be_silenced():
    with pytest.warns(UserWarning, match="some rows are scored NaN and left out") as caught:
        fed(c.BinaryRecall(), [0.9, torch.nan], [1, 1]).compute()
    assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert f.binary_recall([0.9, torch.nan], [1, 1], nan_strategy="ignore") == 1
