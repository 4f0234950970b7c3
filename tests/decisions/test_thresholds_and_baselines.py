"""Thresholds, baselines, intervals, comparisons and bounds. Simulations are seeded."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from scipy import special, stats
from sklearn import metrics as sk

from torchmetrics_lite import classification as c, functional as f

from ..helpers import assert_close, fed, generator
from ..registry import REGISTRY

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def binormal(rng, rows, gap=1.6, prevalence=0.3):
    target = rng.random(rows) < prevalence
    return rng.normal(gap * (target - 0.5)), target


def counts(point):
    return [int(getattr(point, name)) for name in ("tp", "fp", "tn", "fn")]


# Thresholds


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("kind", ["probabilities", "logits", "extreme"])
@pytest.mark.parametrize("thresholds", [None, 21, "auto"])
def test_a_reused_threshold_gives_the_promised_counts(dtype, kind, thresholds, device):
    scores = (3 * torch.randn(30, generator=generator())).to(dtype)
    scores = torch.cat([scores, scores[:5], scores[:5].nextafter(scores[5:10])])
    if kind == "extreme":
        scores = torch.cat([30 * scores[4:], torch.tensor([-torch.inf, torch.inf, 0, 1e-20], dtype=dtype)])
    scores, target = (
        (scores.sigmoid() if kind == "probabilities" else scores).to(device),
        torch.arange(40, device=device) % 2,
    )
    sweep = f.binary_threshold_sweep(scores, target, thresholds)
    assert (sweep.thresholds[~sweep.thresholds.isnan()].diff() >= 0).all()
    assert sweep.tp.device == device
    table = torch.stack([sweep.tp, sweep.fp, sweep.tn, sweep.fn], 1)
    steps = (table.diff(dim=0) != 0).any(1).nonzero()[:, 0]
    for index in {0, len(table) - 1, *steps.tolist(), *(steps + 1).tolist()}:
        reuses = [{"raw_threshold": sweep.raw_thresholds[index]}]
        if sweep.thresholds[index].isnan():
            # A float64 probability cannot tell neighbouring float64 logits apart.
            assert kind == "extreme" or (kind, thresholds, dtype) == ("logits", None, torch.float64)
        elif (kind, thresholds, dtype) != ("extreme", "auto", torch.float64):  # Some of those lie on an edge.
            reuses.append({"threshold": sweep.thresholds[index]})
        for reuse in reuses:
            assert f.binary_stat_scores(scores, target, **reuse)[:4].tolist() == table[index].tolist()


def test_best_and_cheapest_equal_a_search():
    scores, target = binormal(np.random.default_rng(0), 80)
    scores = scores.round(1)
    sweep, labels = f.binary_threshold_sweep(scores, target), [scores > cut for cut in [-np.inf, *np.unique(scores)]]
    oracles = {
        "f1": sk.f1_score,
        "accuracy": sk.accuracy_score,
        "mcc": sk.matthews_corrcoef,
        "youden": sk.balanced_accuracy_score,
    }
    for name, oracle in oracles.items():
        chosen = scores > float(sweep.best(name).raw_threshold)
        assert_close(oracle(target, chosen), max(oracle(target, x) for x in labels))
    allowed = [x for x in labels if sk.recall_score(target, x) >= 0.8 and sk.recall_score(~target, ~x) >= 0.3]
    point = sweep.best("precision", min_recall=0.8, min_specificity=0.3)
    assert_close(point.precision, max(sk.precision_score(target, x) for x in allowed))
    assert c.BinaryRecall(threshold=point.threshold)(scores, target) == point.recall
    point = sweep.cheapest(fp_cost=1, fn_cost=10)
    assert point.fp + 10 * point.fn == min((x & ~target).sum() + 10 * (~x & target).sum() for x in labels)


def test_each_label_gets_its_own_threshold():
    scores, target = torch.rand(50, 3, generator=generator()), torch.rand(50, 3, generator=generator(1)) < 0.4
    points = [sweep.best("f1") for sweep in f.multilabel_threshold_sweep(scores, target, 3)]
    got = f.multilabel_stat_scores(scores, target, 3, [point.threshold for point in points], None)
    assert got[:, :4].tolist() == [counts(point) for point in points]


@pytest.mark.parametrize(
    ("target", "ask", "message"),
    [
        ([1, 0, 1, 0], {"min_precision": 0.9}, "no threshold gives precision 0.9. The most it reaches is 0.5000"),
        ([0, 0, 1, 1], {"min_recall": 0.9, "confidence": 0.95}, "recall 0.9 with confidence 0.95"),
        ([0, 0, 1, 1], {"confidence": 0.95}, "needs a minimum"),
        ([0, 0, 1, 1], {"metric": "auc"}, "metric must be one of"),
        ([0, 0, 0, 0], {}, "without positives"),
    ],
)
def test_an_impossible_choice_says_why(target, ask, message):
    with pytest.raises(ValueError, match=message):
        f.binary_threshold_sweep([0.1, 0.2, 0.3, 0.4], target).best(**ask)


def test_a_threshold_from_one_positive_comes_with_a_warning():
    with pytest.warns(UserWarning, match="single positive"):
        f.binary_threshold_sweep([0.1, 0.2, 0.3], [0, 0, 1]).best()


@pytest.mark.parametrize(
    ("goal", "rate"), [("precision", "recall"), ("recall", "specificity"), ("recall", "precision")]
)
@pytest.mark.exhaustive
def test_a_confident_constraint_holds_on_the_population(goal, rate):
    rng, held = np.random.default_rng(0), {None: [], 0.95: []}
    for _ in range(600):
        sweep = f.binary_threshold_sweep(*binormal(rng, 2000), from_logits=True)
        for confidence, record in held.items():
            cut = float(sweep.best(goal, **{f"min_{rate}": 0.75}, confidence=confidence).raw_threshold)
            tpr, fpr = special.ndtr(0.8 - cut), special.ndtr(-0.8 - cut)
            record.append(
                {"recall": tpr, "specificity": 1 - fpr, "precision": 3 * tpr / (3 * tpr + 7 * fpr)}[rate] >= 0.75
            )
    print(f"{rate}: held in {np.mean(held[0.95]):.1%}, and without confidence in {np.mean(held[None]):.1%}")
    assert 0.93 <= np.mean(held[0.95]) <= 0.985
    assert 0.4 <= np.mean(held[None]) <= 0.7


# Baselines

OF_COUNTS = [
    case
    for case in REGISTRY
    if type(case.make()._built_in.scorer.statistic).__name__ in ("ClassCounts", "ConfusionTable")
]


@pytest.mark.parametrize(
    "case", [x for x in OF_COUNTS if "Report" not in x.name and x.make()._built_in.scorer.statistic.classes], ids=repr
)
@pytest.mark.parametrize("strategy", ["majority", "prior", "uniform"])
def test_a_baseline_equals_a_model_that_guesses(case, strategy):
    multiclass, top_k = case.task == "multiclass", case.arguments.get("top_k", 1)
    preds, target = case.inputs(rows=100_000)
    target = torch.minimum(target, case.inputs(rows=100_000, seed=1)[1])
    metric = fed(case.make(), preds, target)
    if top_k > 1 and strategy == "prior":
        with pytest.raises(ValueError, match="no 'prior' baseline"):
            metric.baseline(strategy)
        return
    shares = target.bincount() / len(target) if multiclass else target.float().mean(0)
    noise = torch.rand(preds.shape, generator=generator(2))
    if strategy == "majority":
        guesses = shares.expand_as(preds) if multiclass else (shares > 0.5).expand_as(preds)
    elif strategy == "prior":
        guesses = target[torch.randperm(len(target), generator=generator(2))]
    else:
        guesses = noise if multiclass else noise > 0.5
    want = fed(case.make(), guesses, target).compute()
    torch.testing.assert_close(
        metric.baseline(strategy).float(), want.float(), rtol=0.05, atol=0.015 if want.max() < 2 else 60
    )


def test_baselines_of_areas():
    preds, target = torch.rand(8, 2, generator=generator()), [[1, 0], [1, 0], [1, 1]] + [[0, 0]] * 5
    assert fed(c.MultilabelAUROC(2), preds, target).baseline() == 0.5
    assert fed(c.MultilabelAveragePrecision(2, None, 5), preds, target).baseline("prior").tolist() == [3 / 8, 1 / 8]
    for metric, strategy in ((c.MultilabelExactMatch(2), "majority"), (c.MultilabelAUROC(2), "best")):
        with pytest.raises(ValueError, match=r"no baseline|strategy must be"):
            fed(metric, preds, target).baseline(strategy)


# Intervals

# True classes in rows. Most errors go between two of the classes, which a fit to the margins cannot know.
CONFUSED = np.array(
    [[0.30, 0.07, 0.02, 0.01], [0.06, 0.17, 0.01, 0.01], [0.01, 0.01, 0.16, 0.02], [0.01, 0.01, 0.02, 0.11]]
)


def binary_rows(rng, rows):
    return binormal(rng, rows, prevalence=0.45)


def multiclass_rows(rng, rows):
    return np.divmod(rng.choice(16, rows, p=CONFUSED.ravel()), 4)[::-1]


@pytest.mark.parametrize(
    ("metric", "method", "runs"),
    [
        (c.BinaryRecall(), "Wilson", 1500),
        (c.BinaryJaccardIndex(), "Wilson", 1500),
        (c.MulticlassAccuracy(4, average="micro"), "Wilson", 1500),
        pytest.param(c.BinaryAUROC(), "DeLong", 1500, marks=pytest.mark.exhaustive),
        pytest.param(c.BinaryF1Score(), "bootstrap", 1500, marks=pytest.mark.exhaustive),
        pytest.param(c.BinaryBalancedAccuracy(), "bootstrap", 1500, marks=pytest.mark.exhaustive),
        pytest.param(c.MulticlassF1Score(4), "bootstrap", 1000, marks=pytest.mark.exhaustive),
        pytest.param(c.MulticlassPrecision(4), "bootstrap", 1000, marks=pytest.mark.exhaustive),
        pytest.param(c.MulticlassCohenKappa(4, weights="quadratic"), "bootstrap", 1000, marks=pytest.mark.exhaustive),
        pytest.param(c.BinaryAveragePrecision(), "bootstrap", 500, marks=pytest.mark.exhaustive),
    ],
    ids=lambda value: type(value).__name__ if callable(value) else None,
)
def test_a_95_percent_interval_covers(metric, method, runs):
    rng, draw = np.random.default_rng(0), binary_rows if "Binary" in type(metric).__name__ else multiclass_rows
    truth, covered = fed(metric, *draw(rng, 2_000_000)).compute(), 0
    for seed in range(runs):
        metric.reset()
        interval = fed(metric, *draw(rng, 500)).confidence_interval(0.95, seed=seed)
        covered += interval.low <= truth <= interval.high
    print(f"{type(metric).__name__} ({method}): {truth:.3f} covered in {covered / runs:.1%} of {runs}")
    assert interval.method == method
    assert 0.6 < truth < 0.9
    assert 0.93 <= covered / runs <= 0.97


@pytest.mark.exhaustive
def test_a_macro_average_of_many_small_classes_is_covered_despite_its_bias():
    rng, classes, rows, covered = np.random.default_rng(0), 300, 6000, 0
    for seed in range(30):
        target = rng.integers(classes, size=rows)
        preds = np.where(rng.random(rows) < 0.75, target, (target + rng.integers(1, classes, rows)) % classes)
        interval = fed(c.MulticlassF1Score(classes), preds, target).confidence_interval(seed=seed)
        covered += interval.low <= 0.75 <= interval.high
    print(f"macro F1 of 300 classes covered in {covered} of 30")
    assert covered >= 26


def test_a_long_precision_recall_curve_is_resampled_in_steps():
    rng = np.random.default_rng(0)
    spread = np.std([f.binary_average_precision(*binormal(rng, 10_000)) for _ in range(300)])
    interval = fed(c.BinaryAveragePrecision(), *binormal(rng, 10_000)).confidence_interval()
    assert_close([interval.value - interval.low, interval.high - interval.value], [1.96 * spread] * 2, 0.3 * spread)


def test_intervals_are_seeded_and_leave_the_global_state_alone(device):
    inputs = multiclass_rows(np.random.default_rng(0), 500)
    metric = fed(c.MulticlassF1Score(4, average=None).to(device), *inputs)
    before = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
    interval = metric.confidence_interval()
    assert interval == metric.cpu().confidence_interval(seed=0) != metric.confidence_interval(seed=1)
    assert before == (torch.get_rng_state().tolist(), np.random.get_state()[1].tolist())
    assert all(low < value < high for value, low, high in zip(interval.value, interval.low, interval.high))


@pytest.mark.parametrize(
    ("metric", "inputs", "reason"),
    [
        (c.BinaryAUROC(), ([0.1, 0.6, 0.4], [0, 0, 1]), "at least two rows in each of two classes"),
        (c.BinaryAveragePrecision(), ([0.1, 0.6, 0.4], [1, 1, 1]), "at least two rows"),
        (c.BinaryF1Score(), ([0, 1, 1], [0, 0, 1]), "at least two rows"),
        (c.BinaryRecall(), ([0, 1], [0, 0]), "denominator is 0"),
        (c.MultilabelF1Score(2), ([[0, 1]], [[0, 1]]), "labels of an example are not independent"),
        (c.MulticlassAUROC(2), ([[0.2, 0.8]], [1]), "only if it is binary"),
        (c.BinaryLogLoss(), ([0.2], [1]), "offered for"),
    ],
)
def test_no_interval_without_support(metric, inputs, reason):
    with pytest.raises(ValueError, match=f"no honest confidence interval here: .*{reason}.*Resampled"):
        fed(metric, *inputs).confidence_interval()


def test_intervals_and_weights_or_one_positive():
    with pytest.raises(ValueError, match="sums of weights"):
        fed(c.BinaryRecall(), [1, 0], [1, 1], sample_weight=[5, 5]).confidence_interval()
    assert fed(c.BinaryRecall(), [1, 0, 0], [1, 0, 0]).confidence_interval().low == pytest.approx(0.025)


# Comparisons


def test_delong_equals_its_definition_with_ties(device):
    rng = np.random.default_rng(0)
    a, target = binormal(rng, 200)
    a, b = a.round(0), special.expit((a + rng.normal(size=200)).round(1))
    wins = [np.sign(x[target][:, None] - x[~target]) / 2 + 0.5 for x in (a, b)]
    gap = wins[0] - wins[1]
    z = gap.mean() / math.sqrt(gap.mean(1).var(ddof=1) / target.sum() + gap.mean(0).var(ddof=1) / (~target).sum())
    result = fed(c.BinaryComparison().to(device), a, b, target).compute()
    got = [getattr(result.auroc, name) for name in ("a", "b", "statistic", "p_value")]
    assert_close(got, [wins[0].mean(), wins[1].mean(), z, 2 * stats.norm.sf(abs(z))], 1e-12)
    assert_close([result.accuracy.a, result.accuracy.b], [((a > 0) == target).mean(), ((b > 0.5) == target).mean()])


@pytest.mark.parametrize(("only_a", "only_b"), [(0, 0), (3, 3), (4, 3), (0, 1), (2, 9), (1000, 0), (50_700, 49_300)])
def test_mcnemar_is_exact_and_does_not_underflow_early(only_a, only_b):
    a = torch.tensor([0] * only_a + [1] * only_b + [0])
    b = torch.cat([1 - a[:-1], a[-1:]])
    want = stats.binomtest(only_a, only_a + only_b).pvalue if only_a + only_b else 1
    assert f.multiclass_comparison(a, b, torch.zeros_like(a), 2).accuracy.p_value == pytest.approx(
        want, rel=1e-8, abs=0
    )


def test_the_intervals_of_a_comparison_cover():
    rng, covered = np.random.default_rng(0), np.zeros(2)
    truths = [special.ndtr(0.8 / scale) - special.ndtr(0.8 / scale / 1.25) for scale in (1, 2**-0.5)]
    for _ in range(1000):
        a, target = binormal(rng, 500)
        result = f.binary_comparison(a, a + rng.normal(0, 0.75, 500), target)
        covered += [found.low <= truth <= found.high for found, truth in zip((result.accuracy, result.auroc), truths)]
    print(f"differences in accuracy and in AUROC covered in {covered / 10} percent")
    assert ((covered >= 930) & (covered <= 970)).all()


def test_identical_models_and_too_little_data():
    scores, target = binormal(np.random.default_rng(0), 50)
    same = f.binary_comparison(scores, scores, target)
    assert (same.auroc.p_value, same.accuracy.p_value, same.auroc.difference) == (1, 1, 0)
    for target in ([0, 0, 1], [0, 0, 0]):
        with pytest.warns(UserWarning, match="DeLong's test needs two positives"):
            assert math.isnan(f.binary_comparison([0.1, 0.5, 0.9], [0.6, 0.2, 0.4], target).auroc.p_value)


# Fixed memory

SCORE = st.one_of(st.floats(allow_nan=False, width=32), st.floats(0, 1, width=32), st.sampled_from([0, 0.5, 1]))


@given(
    st.lists(st.tuples(SCORE, st.booleans()), max_size=30),
    st.sampled_from(["auto", 2, 7, [0.5], [0.9, 0.2]]),
    st.sampled_from([None, 0.3]),
)
def test_bounds_contain_the_exact_auroc(rows, thresholds, max_fpr):
    scores, target = map(torch.tensor, zip((0.25, True), (0.75, False), *rows))
    low, high = fed(c.BinaryAUROC(max_fpr, thresholds), scores, target).bounds()
    assert low <= fed(c.BinaryAUROC(max_fpr).set_dtype(torch.float64), scores, target).compute() <= high


@pytest.mark.parametrize("case", [case for case in REGISTRY if "AUROC" in case.name], ids=repr)
def test_bounds_of_every_task(case):
    inputs = case.inputs(True, rows=500)
    low, high = fed(case.make(), *inputs).bounds()
    assert low <= fed(case.make(thresholds=None), *inputs).compute() <= high < low + 0.3


@pytest.mark.parametrize("kind", ["rare", "overconfident", "logits"])
def test_auto_thresholds_on_hard_distributions(kind, device):
    logits, target = map(
        torch.tensor, binormal(np.random.default_rng(0), 2_000_000, 1.5, 0.01 if kind == "rare" else 0.5)
    )
    scores = {"rare": (logits - 9).sigmoid(), "overconfident": (logits + 9).sigmoid(), "logits": 4 * logits}[kind]
    inputs = scores.float().to(device), target.to(device)
    auto, exact = (fed(c.BinaryAUROC(thresholds=x).set_dtype(torch.float64), *inputs) for x in ("auto", None))
    (low, high), error = auto.bounds(), abs(auto.compute() - exact.compute())
    print(f"{kind}: AUROC {exact.compute():.4f}, error {error:.1e}, bounds {high - low:.1e} apart")
    assert error < 1e-5
    assert low <= exact.compute() <= high < low + 1e-3
