"""Every metric, once or more. Each law in laws/ runs over all of them, and a missing class fails a test."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.integrate import trapezoid
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from torchmetrics_lite import classification, functional

from .helpers import generator

CLASSES, ROWS, GROUPS = 4, 60, 3
_FUNCTIONS = {"FBetaScore": "fbeta_score", "LogAUC": "logauc", "GroupStatRates": "groups_stat_rates"}
_FUNCTIONS |= {"MatthewsCorrCoef": "matthews_corrcoef", "FPRAtTPR": "fpr_at_tpr"}
TAGS = ["O", "B-PER", "I-PER", "I-LOC"]


@dataclass(frozen=True)
class Case:
    name: str
    arguments: dict
    # For what torchmetrics lacks: a function of NumPy probabilities, and the same view of our result.
    oracle: Callable | None = None
    view: Callable = lambda result: result

    def __repr__(self):
        shown = {key: value for key, value in self.arguments.items() if not key.startswith("num_")}
        return self.name + "".join(f"-{key}={value}" for key, value in shown.items()).replace(" ", "")

    @property
    def task(self):
        if self.name in ("AURC", "RiskCoverageCurve"):
            return "binary"
        return next(
            (t for t in ("binary", "multiclass", "multilabel") if self.name.lower().startswith(t)), None
        ) or self.arguments.get("task", "multiclass")

    @property
    def grows(self):
        exact = "thresholds" in self.make()._argument_names and self.arguments.get("thresholds") is None
        return exact or self.samplewise or "strategy" in self.arguments or self.name == "BinaryComparison"

    @property
    def samplewise(self):
        return self.arguments.get("multidim_average") == "samplewise"

    @property
    def has_further_axes(self):
        return bool({"multidim_average", "tags"} & set(self.arguments)) or self.name == "MulticlassExactMatch"

    @property
    def takes_class_names(self):
        return self.name != "Perplexity" and "class_names" in self.make()._argument_names

    @property
    def weighs(self):
        return not re.search("Hinge|Ranking|CoverageError|Comparison|Mistakes", self.name)

    def make(self, package=classification, **more):
        return getattr(package, self.name)(**self.arguments | more)

    def function(self, *inputs, **more):
        stem = self.name.removeprefix(self.task.title())
        snake = _FUNCTIONS.get(stem) or re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", stem).lower()
        arguments = {key: x for key, x in self.arguments.items() if (key, stem) != ("num_groups", "Fairness")}
        return getattr(functional, snake if stem == self.name else f"{self.task}_{snake}")(*inputs, **arguments | more)

    def inputs(self, logits=False, rows=ROWS, seed=0, device="cpu"):
        """What `update` takes. The scores lean towards the target."""
        random = generator(seed)
        further = (3,) if self.has_further_axes else ()
        shape = (rows, *([CLASSES] if self.task == "multilabel" else []), *further)
        target = torch.randint(CLASSES if self.task == "multiclass" else 2, shape, generator=random)
        truth = torch.eye(CLASSES)[target].movedim(-1, 1) if self.task == "multiclass" else target - 0.5

        def scores():
            raw = 1.5 * truth + 1.2 * torch.randn(truth.shape, generator=random)
            return raw if logits else raw.softmax(1) if self.task == "multiclass" else raw.sigmoid()

        inputs = [scores(), scores(), target] if "Comparison" in self.name else [scores(), target]
        if "tags" in self.arguments:
            inputs[0] = inputs[0].movedim(1, -1)
        if self.name in ("AURC", "RiskCoverageCurve"):  # They take scores as they are, so both readings must be alike.
            inputs[0] = inputs[0].sigmoid() if logits else inputs[0]
        if "num_groups" in self.arguments:
            inputs.append(torch.arange(rows) % GROUPS)
        return [tensor.contiguous().to(device) for tensor in inputs]

    @property
    def target_index(self):
        return 2 if "Comparison" in self.name else 1

    def expected(self, inputs):
        if self.oracle is None:
            import torchmetrics.classification  # Here, as it takes seconds, and the tests' subprocesses need no oracle.

            peer = self.make(torchmetrics.classification)
            peer.update(*inputs)
            return peer.compute()
        return torch.as_tensor(np.array(self.oracle(*(tensor.numpy() for tensor in inputs)), dtype=np.float64))


def _sized(task, arguments):
    return {"multiclass": {"num_classes": CLASSES}, "multilabel": {"num_labels": CLASSES}}.get(task, {}) | arguments


def rows(stem, tasks="binary multiclass multilabel", oracle=None, view=Case.view, **arguments):
    return [Case(task.title() + stem, _sized(task, arguments), oracle, view) for task in tasks.split()]


def _labels(scores, target):
    return scores.argmax(1) if scores.ndim > target.ndim else (scores > 0.5).astype(int)


def _of_labels(score, **keywords):
    return lambda scores, target: score(target, _labels(scores, target), **keywords)


def _of_scores(score, **keywords):
    return lambda scores, target: score(target, scores.astype(np.float64), **keywords)


def _harmonic(scores, target):
    return stats.hmean(sk.precision_recall_fscore_support(target, _labels(scores, target), average="macro")[:2])


def _recalls_above(thresholds):
    def oracle(scores, target):
        return np.stack([((scores > cut) * target).sum(0) / target.sum(0) for cut in thresholds], -1)

    return oracle


def _best_f1(scores, target):
    columns = zip(np.atleast_2d(scores.T), np.atleast_2d(target.T))
    return [np.nanmax(stats.hmean(sk.precision_recall_curve(t, s)[:2])) for s, t in columns]


def _log_auc(scores, target, low=0.01, high=0.35):
    """torchmetrics places the ends of the range by an unstable sort, which makes it no oracle here."""
    if scores.ndim > 1:
        truth = target if target.ndim > 1 else np.eye(CLASSES)[target]
        return [_log_auc(*column) for column in zip(scores.T, truth.T)]
    fpr, tpr, _ = sk.roc_curve(target, scores, drop_intermediate=False)
    inside = (fpr > low) & (fpr < high)
    heights = [np.interp(low, fpr, tpr), *tpr[inside], np.interp(high, fpr, tpr)]
    return trapezoid(heights, np.log([low, *fpr[inside], high])) / np.log(high / low)


def _mcnemar(a, b, target):
    right_a, right_b = (_labels(scores, target) == target for scores in (a, b))
    return stats.binomtest(int((right_a & ~right_b).sum()), int((right_a ^ right_b).sum())).pvalue


def _worst_mistakes(scores, target, k=5):
    shares = scores if scores.ndim > 1 else np.stack([1 - scores, scores], 1)
    wrong = np.flatnonzero(shares.argmax(1) != target)
    worst = wrong[np.argsort(shares[wrong, target[wrong]], kind="stable")[:k]]
    return [worst, target[worst], shares.argmax(1)[worst], shares.max(1)[worst]]


def _columns_of_mistakes(found):
    return [column.tolist() for column in (found.ids, found.target, found.predicted, found.confidence)]


def _per_sample(score, **keywords):
    return lambda scores, target: [score(t.T, p.T, **keywords) for p, t in zip(_labels(scores, target), target)]


def _mean_over_samples(score, over_classes=np.nanmean):
    """nnU-Net's rule, for a score that takes NaN as `zero_division`."""

    def oracle(scores, target):
        options = {"labels": range(CLASSES) if scores.ndim > 2 else [1], "average": None, "zero_division": np.nan}
        return over_classes(np.nanmean(_per_sample(score, **options)(scores, target), 0))

    return oracle


def _quantile_calibration(scores, target):
    confidence, hits = (scores, target) if scores.ndim == 1 else (scores.max(1), scores.argmax(1) == target)
    accuracy, mean = calibration_curve(hits, confidence.astype(float), n_bins=4, strategy="quantile")
    return abs(accuracy - mean).max()


def _at_k(of_example):
    return lambda scores, target: np.mean([of_example(t[np.argsort(-s)[:2]], t) for s, t in zip(scores, target)])


def _of_entities(name, **keywords):
    def oracle(scores, target):
        metrics = pytest.importorskip("seqeval.metrics")
        return getattr(metrics, name)(*(np.array(TAGS)[x].tolist() for x in (target, scores.argmax(-1))), **keywords)

    return oracle


def _fpr_at_tpr(scores, target):
    fpr, tpr, _ = sk.roc_curve(target, scores, drop_intermediate=False)
    return fpr[tpr >= 0.8].min()


def _risk_coverage(confidence, correct, cuts=None):
    cuts = np.sort(confidence if cuts is None else cuts)[::-1]
    return [[np.mean(confidence >= cut) for cut in cuts], [1 - correct[confidence >= cut].mean() for cut in cuts], cuts]


def _of_columns(score, **keywords):
    """Scikit-learn's areas choose no classes, so they get the chosen columns."""

    def oracle(scores, target):
        truth = target if target.ndim > 1 else np.eye(CLASSES)[target]
        return score(truth[:, CHOSEN], scores[:, CHOSEN], **keywords)

    return oracle


def _decision_columns(scores, target):
    def at(cut):
        called = (scores > cut).astype(int)
        _, fp, _, tp = sk.confusion_matrix(target, called, normalize="all").ravel()
        npv = sk.precision_score(target, called, pos_label=0)
        return [npv, *sk.class_likelihood_ratios(target, called), tp - fp * cut / (1 - cut)]

    return [at(cut) for cut in CUTS]


def _decision_view(sweep):
    return torch.stack(
        [sweep.npv, sweep.positive_likelihood_ratio, sweep.negative_likelihood_ratio, sweep.net_benefit], 1
    )


def _listed(sweeps):
    return sweeps if isinstance(sweeps, list) else [sweeps]


MANY = "multiclass multilabel"
TWO = "binary multiclass"
CUTS = [0.2, 0.5, 0.7]
CHOSEN = [3, 0, 1]
REGISTRY = [
    *rows("StatScores"),
    *rows("StatScores", multidim_average="samplewise"),
    *rows("ConfusionMatrix"),
    *rows("ConfusionMatrix", "multiclass", normalize="true"),
    *rows("Accuracy"),
    *rows("Accuracy", "multiclass", top_k=2),
    Case("MulticlassAccuracy", {"average": "micro"}),
    *rows("HammingDistance"),
    *rows("Precision"),
    *rows("Recall"),
    *rows("Specificity"),
    *rows("NegativePredictiveValue"),
    *rows("F1Score"),
    *rows("F1Score", MANY, average=None),
    *rows("FBetaScore", beta=2.0),
    *rows("JaccardIndex"),
    *rows("MatthewsCorrCoef"),
    *rows("CohenKappa", TWO),
    *rows("CohenKappa", "multiclass", weights="quadratic"),
    *rows("ExactMatch", MANY),
    *rows("ExactMatch", MANY, multidim_average="samplewise"),
    *rows("ROC"),
    *rows("ROC", thresholds=CUTS),
    *rows("PrecisionRecallCurve"),
    *rows("AUROC"),
    *rows("AUROC", thresholds=11),
    *rows("AUROC", "binary multilabel", _of_scores(sk.roc_auc_score), thresholds="auto"),
    *rows("AUROC", "multiclass", _of_scores(sk.roc_auc_score, multi_class="ovr"), thresholds="auto"),
    *rows("AveragePrecision"),
    *rows("AveragePrecision", "binary", thresholds=11),
    *rows("LogAUC", "binary", _log_auc, fpr_range=(0.01, 0.35)),
    *rows("LogAUC", MANY, _log_auc, fpr_range=(0.01, 0.35), average=None),
    *rows("EER"),
    *rows("PrecisionAtFixedRecall", min_recall=0.71),
    *rows("RecallAtFixedPrecision", min_precision=0.71),
    *rows("SensitivityAtSpecificity", min_specificity=0.71),
    *rows("SpecificityAtSensitivity", min_sensitivity=0.71),
    *rows("CalibrationError", TWO),
    *rows("HingeLoss", TWO),
    *rows("CoverageError", "multilabel"),
    *rows("RankingAveragePrecision", "multilabel"),
    *rows("RankingLoss", "multilabel"),
    *rows("GroupStatRates", "binary", num_groups=GROUPS),
    *rows("Fairness", "binary", num_groups=GROUPS),
    *rows("BalancedAccuracy", TWO, _of_labels(sk.balanced_accuracy_score)),
    *rows("BrierScore", TWO, _of_scores(sk.brier_score_loss)),
    *rows("LogLoss", TWO, _of_scores(sk.log_loss)),
    *rows("Precision", "multilabel", _of_labels(sk.precision_score, average="samples"), average="samples"),
    *rows("Recall", "multilabel", _of_labels(sk.recall_score, average="samples"), average="samples"),
    *rows("FBetaScore", "multilabel", _of_labels(sk.fbeta_score, average="samples", beta=2), average="samples", beta=2),
    *rows("JaccardIndex", "multilabel", _of_labels(sk.jaccard_score, average="samples"), average="samples"),
    *rows("F1Score", MANY, _harmonic, average="harmonic_macro"),
    *rows(
        "Recall",
        "multilabel",
        lambda scores, target: sk.recall_score(target, scores > [0.2, 0.4, 0.6, 0.8], average="macro"),
        threshold=[0.2, 0.4, 0.6, 0.8],
    ),
    *rows("ThresholdSweep", "binary multilabel", _best_f1, lambda result: [s.best("f1").f1 for s in _listed(result)]),
    *rows("ThresholdSweep", "binary", _recalls_above(CUTS), lambda sweep: sweep.recall, thresholds=CUTS),
    *rows("ThresholdSweep", "binary", _decision_columns, _decision_view, thresholds=CUTS),
    *rows("F1Score", MANY, _of_labels(sk.f1_score, labels=CHOSEN, average="micro"), classes=CHOSEN, average="micro"),
    *rows(
        "Recall", "multiclass", _of_labels(sk.recall_score, labels=CHOSEN, average=None), classes=CHOSEN, average=None
    ),
    *rows("AUROC", "multilabel", _of_columns(sk.roc_auc_score, average="micro"), classes=CHOSEN, average="micro"),
    *rows("AveragePrecision", "multiclass", _of_columns(sk.average_precision_score), classes=CHOSEN),
    *rows("AUROC", "multiclass", _of_scores(sk.roc_auc_score, multi_class="ovo"), multi_class="ovo"),
    *rows("JaccardIndex", "binary", _per_sample(sk.jaccard_score), multidim_average="samplewise"),
    *rows("JaccardIndex", MANY, _per_sample(sk.jaccard_score, average="macro"), multidim_average="samplewise"),
    *rows("F1Score", oracle=_mean_over_samples(sk.f1_score), multidim_average="mean"),
    *rows("Precision", MANY, _mean_over_samples(sk.precision_score, np.array), multidim_average="mean", average=None),
    *rows(
        "Recall",
        "multiclass",
        _mean_over_samples(sk.recall_score, lambda x: x[CHOSEN].mean()),
        multidim_average="mean",
        classes=CHOSEN,
    ),
    *rows(
        "JaccardIndex",
        "multiclass",
        lambda *batch: np.mean(_per_sample(sk.jaccard_score, average="micro")(*batch)),
        multidim_average="mean",
        average="micro",
    ),
    *rows("CalibrationError", TWO, _quantile_calibration, n_bins=4, norm="max", strategy="quantile"),
    *rows("PrecisionAtK", "multilabel", _at_k(lambda best, _: best.mean()), k=2),
    *rows("RecallAtK", "multilabel", _at_k(lambda best, truth: best.sum() / max(truth.sum(), 1)), k=2),
    *rows("NDCG", "multilabel", _of_scores(sk.ndcg_score, k=2), k=2),
    Case("EntityF1Score", {"tags": TAGS}, _of_entities("f1_score")),
    Case("EntityPrecision", {"tags": TAGS, "average": None}, _of_entities("precision_score", average=None)),
    Case("EntityRecall", {"tags": TAGS, "average": "weighted"}, _of_entities("recall_score", average="weighted")),
    *rows("FPRAtTPR", "binary", _fpr_at_tpr, min_tpr=0.8),
    Case("AURC", {}, lambda *batch: np.mean(_risk_coverage(*batch)[1])),
    Case("RiskCoverageCurve", {}, _risk_coverage, torch.stack),
    Case("RiskCoverageCurve", {"thresholds": CUTS}, lambda *batch: _risk_coverage(*batch, CUTS), torch.stack),
    *rows("WorstMistakes", TWO, _worst_mistakes, _columns_of_mistakes, k=5),
    Case("Perplexity", {"from_logits": None}, lambda scores, target: np.exp(sk.log_loss(target, scores.astype(float)))),
    *rows("Comparison", TWO, _mcnemar, lambda result: result.accuracy.p_value),
    *(
        Case(
            "ClassificationReport",
            _sized(task, {"task": task}),
            _of_labels(sk.f1_score, average=None),
            lambda report: [row["f1"] for row in report.per_class.values()],
        )
        for task in ("binary", "multiclass", "multilabel")
    ),
]

# One case for each way of counting, for the laws that are slow and do not depend on the formula.
STATISTICS = list({case.make()._built_in.scorer.statistic: case for case in reversed(REGISTRY)}.values())[::-1]

_FIRST_OF_CLASS = {case.name: case for case in reversed(REGISTRY)}

every_row = pytest.mark.parametrize("case", REGISTRY, ids=repr)
# `make test` runs a law on each class, and `make test-exhaustive` on its further rows too.
every_metric = pytest.mark.parametrize(
    "case",
    [pytest.param(x, marks=() if x is _FIRST_OF_CLASS[x.name] else pytest.mark.exhaustive) for x in REGISTRY],
    ids=repr,
)
every_statistic = pytest.mark.parametrize("case", STATISTICS, ids=repr)
both_readings = pytest.mark.parametrize("logits", [False, True], ids=["probabilities", "logits"])
