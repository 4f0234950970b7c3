"""Tagging with many labels, named entities and abstention, in their hard corners."""

import numpy as np
import pytest
import torch
from sklearn import metrics as sk

import torchmetrics_lite as lite
from torchmetrics_lite import InvalidInputError, MetricCollection, Resampled, classification as c, use_backend

from ..helpers import assert_close, fed, generator

BACKENDS = ["numba", "torch"]


def tied_labels(labels, density, ignored):
    scores = torch.randn(30, labels, generator=generator(1)).round(decimals=1)
    scores[0], scores[1, 1:], scores[2, ::2] = 0, -torch.inf, torch.inf
    target = (torch.rand(30, labels, generator=generator(2)) < density).long()
    target[3], target[4] = 0, 1
    if ignored:
        target[torch.rand(30, labels, generator=generator(3)) < 0.4], target[5] = -1, -1
    return scores, target


def counted_examples(scores, target):
    return [(s[t >= 0], t[t >= 0]) for s, t in zip(scores.numpy(), target.numpy()) if (t >= 0).any()]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("ignored", [False, True])
@pytest.mark.parametrize(("labels", "k"), [(1, 1), (7, 7), (300, 5), (300, 30), (300, 300)])
def test_tied_labels_share_their_places(labels, k, ignored, backend, device):
    scores, target = tied_labels(labels, 0.2, ignored)
    gains, want = 1 / np.log2(np.arange(labels) + 2), []
    for own, truth in counted_examples(scores, target):
        shares = [truth[own == score].mean() if score > -np.inf else 0 for score in np.sort(own)[::-1][:k]]
        hits, size = np.array(shares), truth.sum() or np.nan
        want.append(
            [
                hits.sum() / k,
                hits.sum() / size,
                hits @ gains[: len(hits)] / (gains[: min(k, truth.sum())].sum() or np.nan),
            ]
        )
    kinds = c.MultilabelPrecisionAtK, c.MultilabelRecallAtK, c.MultilabelNDCG
    with use_backend(backend if device.type == "cpu" else "torch"):
        got = [kind(labels, k, torch.nan, -1)(scores.to(device), target.to(device)) for kind in kinds]
    assert_close(got, np.nanmean(want, 0))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("ignored", [False, True])
@pytest.mark.parametrize(("labels", "density"), [(12, 0.5), (12, 0.05), (300, 0.02), (900, 0.7)])
def test_the_whole_ranking_equals_scikit_learn(labels, density, ignored, backend):
    scores, target = tied_labels(labels, density, ignored)
    examples = [([truth], [own.clip(-9, 9)]) for own, truth in counted_examples(scores, target)]
    oracles = sk.coverage_error, sk.label_ranking_average_precision_score, sk.label_ranking_loss
    kinds = c.MultilabelCoverageError, c.MultilabelRankingAveragePrecision, c.MultilabelRankingLoss
    with use_backend(backend):
        got = [kind(labels, -1)(scores, target) for kind in kinds]
    assert_close(got, [np.mean([oracle(*example) for example in examples]) for oracle in oracles])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("make", [lambda: c.MultilabelNDCG(200, 3), lambda: c.MultilabelCoverageError(200)])
def test_one_bad_entry_far_down_the_ranking_is_found(make, backend):
    scores, target = tied_labels(200, 0.1, False)
    with use_backend(backend):
        assert (
            fed(
                make(), scores.index_put((torch.tensor(9), torch.tensor(100)), torch.tensor(torch.nan)), target
            ).skipped_rows
            == 1
        )
        with pytest.raises(InvalidInputError, match="1 row is invalid"):
            make().update(scores, target.index_put((torch.tensor(9), torch.tensor(100)), torch.tensor(2)))


@pytest.mark.parametrize("backend", BACKENDS)
def test_ndcg_of_tied_labels_equals_scikit_learn(backend):
    scores, target = (x[5:] for x in tied_labels(100, 0.2, False))
    with use_backend(backend):
        assert_close(c.MultilabelNDCG(100, 10)(scores, target), sk.ndcg_score(target, scores, k=10))


def test_the_usual_values_of_k_share_a_state():
    kinds = c.MultilabelPrecisionAtK, c.MultilabelRecallAtK, c.MultilabelNDCG
    metrics = MetricCollection({f"{kind.__name__}{k}": kind(300, k) for kind in kinds for k in (1, 3, 5)})
    assert len(fed(metrics, *tied_labels(300, 0.1, False)).compute_groups) == 1


def test_rare_labels_get_the_default_with_one_warning():
    target = torch.arange(40)[:, None] < torch.tensor([20, 3, 1])
    sweeps = c.MultilabelThresholdSweep(3)(0.1 + 0.2 * target, target)
    with pytest.warns(UserWarning, match="2 of the labels, such as 1, 2") as told:
        assert_close(sweeps.best("f1", default=0.5, min_positives=10), [0.2, 0.5, 0.5])
    assert len(told) == 1


@pytest.mark.parametrize("thresholds", [3, 50, "auto"])
@pytest.mark.parametrize("decimals", [1, 6])
def test_the_exact_average_precision_lies_within_the_bounds(thresholds, decimals):
    scores = torch.rand(500, generator=generator(1)).round(decimals=decimals)
    target, weights = torch.rand(500, generator=generator(2)) < scores, torch.rand(500, generator=generator(3))
    low, high = fed(c.BinaryAveragePrecision(thresholds), scores, target, sample_weight=weights).bounds()
    assert low <= sk.average_precision_score(target, scores, sample_weight=weights) <= high
    assert high - low < (0.01 if (thresholds, decimals) == ("auto", 6) else 0.6)


@pytest.mark.filterwarnings("ignore:.*ill-defined", "ignore:.*NE tag")
@pytest.mark.parametrize("average", ["micro", "macro", "weighted", None])
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("prefixes", "named"),
    [("BI", "IOB1"), ("BI", "IOB2"), ("IE", "IOE1"), ("IE", "IOE2"), ("BIES", "IOBES"), ("BILU", "BILOU")],
)
def test_entities_equal_seqeval_around_ignored_tokens(prefixes, named, strict, average):
    seqeval, scheme = pytest.importorskip("seqeval.metrics"), pytest.importorskip("seqeval.scheme")
    tags = ["O", "<PAD>", *(f"{prefix}-{kind}" for kind in ("PER", "WORK-OF-ART") for prefix in prefixes), "I-UNSEEN"]
    random = np.random.default_rng(0)
    target = random.integers(len(tags) - 1, size=(300, 12))
    preds = np.where(random.random(target.shape) < 0.8, target, random.integers(len(tags) - 1, size=target.shape))
    target[random.random(target.shape) < 0.3] = -100
    spelt = [tag.replace("<PAD>", "O") for tag in tags]
    spelt = spelt if strict else [{"L": "E", "U": "S"}.get(tag[0], tag[0]) + tag[1:] for tag in spelt]
    truth, guess = (
        [[spelt[i] for i in row[(t >= 0) & (t != 1)]] for row, t in zip(x, target)] for x in (target, preds)
    )
    options = {"average": average, **({"mode": "strict", "scheme": getattr(scheme, named)} if strict else {})}
    for kind, oracle in ((c.EntityPrecision, seqeval.precision_score), (c.EntityF1Score, seqeval.f1_score)):
        got = kind(tags, average, strict, scheme=named if strict else None)(preds, target)
        assert_close(got[[0, 2]] if average is None else got, oracle(truth, guess, **options))


def test_sentences_of_tags_go_in_and_types_come_out():
    metric = c.EntityRecall(["O", "B-PER", "I-PER", "B-LOC"], average=None)
    metric.update([["B-PER", "O", "B-LOC"], [], ["I-PER"]], [["B-PER", "I-PER", "B-LOC"], [], ["B-PER"]])
    assert metric.flat() == {"EntityRecall/LOC": 1, "EntityRecall/PER": 0.5}


def test_an_ignored_tag_is_no_ignored_type():
    metric = Resampled(c.EntityF1Score(["<PAD>", "O", "B-A", "B-B"], "macro", ignore_index=0))
    metric.update([[1, 3, 2]] * 50 + [[2, 3, 2]] * 50, [[2, 3, 0]] * 100)
    assert_close(metric.compute(), (2 / 3 + 1) / 2)
    assert 0.7 < metric.confidence_interval().low < 5 / 6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: c.EntityF1Score(["O", "PER"]), "but one is 'PER'"),
        (lambda: c.EntityF1Score(["O"]), "must hold an entity"),
        (lambda: c.EntityF1Score(["O", "B-A"]).update([["B-B"]], [["O"]]), "preds holds 'B-B'"),
        (lambda: c.EntityF1Score(["O", "B-A"]).update([["O"], ["O", "O"]], [["O", "O"], ["O"]]), "same lengths"),
        (lambda: c.EntityF1Score(["O", "B-A"]).update(torch.rand(4, 2, 5), torch.ones(4, 5)), r"\(batch, tokens, 2\)"),
        (lambda: c.MultilabelNDCG(3, 4), "k must be at most num_labels=3"),
        (lambda: lite.Precision("multilabel", num_labels=3, top_k=2), "MultilabelPrecisionAtK"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_confidence_is_in_its_own_units_and_ties_enter_together():
    energy, correct = [-30.0, -30.0, 40.0, 7.0], [1, 0, 1, 1]
    for thresholds in (None, [-30, 7, 40]):
        assert_close(
            torch.stack(c.RiskCoverageCurve(thresholds)(energy, correct)), [[0.25, 0.5, 1], [0, 0, 0.25], [40, 7, -30]]
        )
        assert_close(Resampled(c.AURC(thresholds))(confidence=energy, correct=correct), 0.125)
    assert fed(c.RiskCoverageCurve(), energy, correct).plot()[1].lines[0].get_xydata()[-1].tolist() == [1, 0.25]


def test_confidence_and_scores_by_keyword_stay_apart():
    got = MetricCollection([c.AURC(), c.BinaryAUROC()])(
        preds=[0.1, 0.9], target=[0, 1], confidence=[0.1, 0.9], correct=[1, 0]
    )
    assert got == {"AURC": 0.75, "BinaryAUROC": 1}


def test_fpr_at_tpr_needs_both_classes():
    with pytest.warns(UserWarning, match="no negatives"):
        assert fed(c.BinaryFPRAtTPR(), [0.2, 0.9], [1, 1]).compute().isnan()
