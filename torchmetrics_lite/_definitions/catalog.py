"""Every metric, as a statistic and a formula over it. One definition serves all its tasks."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._common.devices import CPU
from .._common.settings import Settings
from .._formulas import (
    abstention,
    aggregates,
    agreement,
    areas,
    baselines,
    binning,
    calibration,
    comparison,
    counts,
    curves,
    fairness,
    mistakes,
    operating_points,
    sample_means,
    sums,
    sweep,
)
from .._formulas.counts import RatioFormula
from .._presentation import report
from .._presentation.description import Axis, Description, Kind, key_pattern
from .._statistics import row_sums, tokens
from .._statistics.base import Statistic
from .._statistics.confidences import Confidences
from .._statistics.counts import ClassCounts, ConfusionTable, GroupCounts, SampleCounts, cut_fields
from .._statistics.entities import Entities
from .._statistics.histogram import AutoHistogram, Histogram
from .._statistics.label_ranks import BestLabels, LabelRanking, depth_for
from .._statistics.label_sets import LabelsAndSets, LabelSets
from .._statistics.mistakes import WorstRows
from .._statistics.pairs import Pairs
from .._statistics.sample_means import SampleRatios
from .._statistics.scores import Scores
from . import bindings, uncertainty
from .definition import NO_AVERAGE, USUAL_AVERAGES, Definition, Formula
from .nan_rows import NEGATIVES, POSITIVES

_CLASSES = ("classes",)
_NOT_NEGATIVE = (0, math.inf)


def _unless_averaged(settings: Settings) -> bool:
    return settings.task != "binary" and settings.average is None


def _rounded(formula: Formula) -> Formula:
    return lambda readout, settings: formula(readout, settings).to(dtype=settings.dtype)


def _like_scores(formula: Formula) -> Formula:
    return lambda readout, settings: formula(readout, settings).to(torch.float64 if readout.double else settings.dtype)


# Counts


def _counts(settings: Settings) -> Statistic:
    fields = cut_fields(settings) | {"top_k": settings.top_k}
    if settings.multidim_average == "mean":
        pooled = settings.chosen_classes if settings.average == "micro" else None
        return SampleRatios.of(settings, **fields, beta=settings.beta, pooled=pooled)
    if settings.average == "samples":
        return LabelSets.of(settings, **fields, beta=settings.beta, samplewise=settings.samplewise)
    return (SampleCounts if settings.samplewise else ClassCounts).of(settings, **fields)


_table_of_counts = partial(Definition, higher_is_better=None, baseline=uncertainty.guessing)
_score_of_counts = partial(Definition, baseline=uncertainty.guessing, interval=uncertainty.of_counts)


def _ratio(ratio: RatioFormula, /, *more_averages: str, formula: Formula | None = None, **fields: Any) -> Definition:
    over_classes = formula or partial(counts.averaged, ratio)

    def value(readout: Any, settings: Settings) -> Tensor:
        if settings.multidim_average == "mean":
            return sample_means.value(ratio, readout, settings).to(settings.dtype)
        if settings.average == "samples":
            return sums.samples_mean(ratio.__name__, readout, settings).to(settings.dtype)
        chosen = readout.chosen(settings)
        result = counts.unless_sample_is_empty(over_classes(chosen, settings), chosen, settings)
        if isinstance(result, float):
            return torch.scalar_tensor(result, dtype=settings.dtype, device=CPU)
        return (result if isinstance(result, Tensor) else torch.from_numpy(result)).to(dtype=settings.dtype)

    return _score_of_counts(
        _counts,
        value,
        averages=(*USUAL_AVERAGES, *more_averages),
        takes_zero_division=True,
        takes_arrays=True,
        takes_sample_means=True,
        warning=counts.nothing_to_judge,
        **{"proportion": ratio, "ratio": ratio, "later_keywords": _CLASSES, "per_class": _unless_averaged, **fields},
    )


STAT_SCORES = _table_of_counts(
    _counts,
    counts.stat_scores,
    takes_zero_division=True,
    later_keywords=_CLASSES,
    limits=_NOT_NEGATIVE,
    per_class=_unless_averaged,
    last_axis=Axis("outcome", ("tp", "fp", "tn", "fn", "support")),
)
ACCURACY = _ratio(counts.accuracy, micro_proportion=counts.accuracy, rests_on=())
PRECISION = _ratio(counts.precision, "samples", micro_proportion=counts.accuracy, rests_on=(POSITIVES,))
RECALL = _ratio(counts.recall, "samples", micro_proportion=counts.accuracy, rests_on=(POSITIVES,))
F_BETA = _ratio(
    counts.f_beta, "samples", "harmonic_macro", proportion=None, micro_proportion=counts.accuracy, rests_on=(POSITIVES,)
)
SPECIFICITY = _ratio(counts.specificity, rests_on=(NEGATIVES,))
NEGATIVE_PREDICTIVE_VALUE = _ratio(counts.negative_predictive_value, rests_on=(NEGATIVES,))
JACCARD_INDEX = _ratio(
    counts.jaccard,
    "samples",
    formula=counts.jaccard_index,
    later_keywords=("classes", "multidim_average"),
    rests_on=(POSITIVES,),
)
HAMMING_DISTANCE = _ratio(
    counts.errors,
    formula=counts.hamming_distance,
    ratio=None,
    higher_is_better=False,
    micro_proportion=counts.errors,
    rests_on=(),
)
BALANCED_ACCURACY = _score_of_counts(
    _counts, _rounded(counts.balanced_accuracy), takes_zero_division=True, later_keywords=_CLASSES
)
MATTHEWS_CORRCOEF = _score_of_counts(
    _counts, _rounded(agreement.matthews), limits=(-1, 1), undefined=agreement.has_one_true_class
)


def _matrix(settings: Settings) -> Statistic:
    return ConfusionTable.of(settings) if settings.task == "multiclass" else _counts(settings)


CONFUSION_MATRIX = _table_of_counts(
    _matrix, agreement.confusion_matrix, warning=agreement.empty_totals, kind=Kind.MATRIX
)
COHEN_KAPPA = _score_of_counts(
    lambda s: _matrix(s) if s.weights else _counts(s),
    _rounded(agreement.cohen_kappa),
    limits=(-1, 1),
    why_nan="preds and target hold one and the same class, so that chance alone agrees every time.",
)

EXACT_MATCH = Definition(
    lambda s: LabelSets.of(s, **cut_fields(s), samplewise=s.samplewise),
    _rounded(lambda readout, s: sums.exact_matches(readout, s).value(math.nan if s.samplewise else s.zero_division)),
    takes_zero_division=True,
    warning=lambda readout, s: counts.nothing_to_judge(readout, s) if s.samplewise else None,
    interval=uncertainty.of_exact_matches,
    scores_whole_samples=True,
)
LABEL_CARDINALITY = Definition(
    lambda s: LabelSets.of(s, beta=1.0), _rounded(sums.label_cardinality), None, limits=_NOT_NEGATIVE
)
LABEL_DENSITY = replace(LABEL_CARDINALITY, formula=_rounded(sums.label_density), limits=(0, 1))
REPORT = _table_of_counts(
    lambda s: (LabelsAndSets if s.task == "multilabel" else ClassCounts).of(s, **cut_fields(s)),
    report.report,
    holds_ratios=True,
    kind=Kind.RECORD,
    averages=("macro", "micro", "weighted", "harmonic_macro", "samples"),
    takes_zero_division=True,
    later_keywords=_CLASSES,
)


def _rates_of_each_group(settings: Settings, number: Description) -> dict[str, Description]:
    return {key_pattern("group_0"): number._replace(axes=(Axis("outcome"),), higher_is_better=None)}


def _ratio_of_two_groups(settings: Settings, number: Description) -> dict[str, Description]:
    return {key_pattern(f"{criterion}_0_0"): number for criterion in ("DP", "EO")}


GROUP_STAT_RATES = Definition(
    lambda s: GroupCounts.of(s, **cut_fields(s), groups=s.num_groups),
    fairness.group_rates,
    False,
    bind=bindings.with_groups,
    has_parts=False,
    entries=_rates_of_each_group,
    holds_ratios=True,
    why_nan="a group has no rows.",
)
FAIRNESS = replace(
    GROUP_STAT_RATES,
    formula=fairness.fairness,
    warning=fairness.groups_without_rate,
    entries=_ratio_of_two_groups,
    direction=True,
)
COMPARISON = Definition(
    lambda s: Pairs.of(s, **cut_fields(s)),
    comparison.compare,
    None,
    bind=bindings.two_models,
    has_parts=False,
    warning=comparison.untestable,
    is_test=True,
    of_dependent_rows=comparison.refuse_dependent_rows,
    kind=Kind.RECORD,
)

# Curves


def _ranking(settings: Settings, strict: bool = False) -> Statistic:
    if settings.thresholds is None:
        return Scores.of(settings)
    if settings.thresholds == "auto":
        return AutoHistogram.of(settings)
    return Histogram.of(settings, thresholds=settings.thresholds, strict=strict)


def _curve(formula: Formula, consequence: str, needs_negatives: bool = True, **fields: Any) -> Definition:
    warning = partial(curves.one_sided, consequence, needs_negatives)
    return Definition(_ranking, formula, warning=warning, per_class=_unless_averaged, **fields)


def _operating_point(rule: operating_points.Rule, consequence: str, needs_negatives: bool = True) -> Definition:
    def warning(ranking: curves.Ranking, settings: Settings) -> str | None:
        one_sided = curves.one_sided(consequence, needs_negatives, ranking, settings)
        saturation = operating_points.saturation(rule, ranking, settings)
        return " Also, ".join(filter(None, [one_sided, saturation])) or None

    formula = partial(operating_points.value_and_threshold, rule, needs_negatives)
    return Definition(
        _ranking,
        formula,
        None,
        warning=warning,
        flaw=binning.of_a_rate,
        why_nan="no threshold meets the minimum with a value above 0.",
        kind=Kind.OPERATING_POINT,
        direction=True,
        per_class=_unless_averaged,
    )


_UNDEFINED = "its area is NaN, and is left out of any average"
_NO_RATE = "what divides by them is NaN"
_NO_RECALL = "recall is NaN, as is what follows from it"
_OF_CURVES = ("micro", "macro", *NO_AVERAGE)

ROC = _curve(curves.roc, _NO_RATE, higher_is_better=None, averages=_OF_CURVES, kind=Kind.CURVE)
PRECISION_RECALL_CURVE = _curve(
    curves.precision_recall_curve, _NO_RECALL, False, higher_is_better=None, averages=_OF_CURVES, kind=Kind.CURVE
)
AUROC = _curve(
    _rounded(areas.auroc),
    _UNDEFINED,
    flaw=binning.of_an_area,
    baseline=uncertainty.chance_area,
    interval=uncertainty.delong,
    later_keywords=("classes", "multi_class"),
)
AVERAGE_PRECISION = _curve(
    _rounded(areas.average_precision),
    _UNDEFINED,
    False,
    flaw=binning.of_average_precision,
    rests_on=(POSITIVES,),
    baseline=uncertainty.prevalence,
    interval=uncertainty.of_average_precision,
    later_keywords=_CLASSES,
)
LOG_AUC = _curve(
    _rounded(areas.log_auc), _NO_RATE, flaw=binning.of_an_area, averages=("macro", "weighted", *NO_AVERAGE)
)
EER = _curve(
    _rounded(areas.equal_error_rate), _NO_RATE, flaw=binning.of_a_rate, higher_is_better=False, averages=_OF_CURVES
)
PRECISION_AT_FIXED_RECALL = _operating_point(operating_points.precision_at_recall, _NO_RECALL, False)
RECALL_AT_FIXED_PRECISION = _operating_point(operating_points.recall_at_precision, _NO_RECALL, False)
SENSITIVITY_AT_SPECIFICITY = _operating_point(operating_points.sensitivity_at_specificity, _NO_RATE)
SPECIFICITY_AT_SENSITIVITY = _operating_point(operating_points.specificity_at_sensitivity, _NO_RATE)
THRESHOLD_SWEEP = replace(
    _curve(sweep.sweep, "no threshold can be chosen for it", higher_is_better=None, kind=Kind.CURVE),
    statistic=partial(_ranking, strict=True),
    result_warning=sweep.lost_thresholds,
    of_dependent_rows=sweep.of_dependent_rows,
    of_buckets=sweep.of_buckets,
)

FPR_AT_TPR = _curve(_rounded(abstention.fpr_at_tpr), _NO_RATE, flaw=binning.of_a_rate, higher_is_better=False)
_of_confidence = partial(
    Definition, _ranking, bind=bindings.confidence_and_correct, lacking=("normalization", "from_logits", "class_names")
)
RISK_COVERAGE_CURVE = _of_confidence(abstention.risk_coverage_curve, None, kind=Kind.CURVE)
AURC = _of_confidence(_rounded(abstention.aurc), False, flaw=binning.of_aurc)

# Entities


def _of_entities(ratio: RatioFormula) -> Definition:
    return Definition(
        lambda s: Entities.of(s, tags=s.tags, strict=s.strict, scheme=s.scheme),
        _rounded(partial(counts.averaged, ratio)),
        takes_zero_division=True,
        lacking=("class_names",),
        later_keywords=("scheme",),
        per_class=_unless_averaged,
    )


ENTITY_PRECISION, ENTITY_RECALL, ENTITY_F1 = map(_of_entities, (counts.precision, counts.recall, counts.f_beta))

# Sums over rows


def _mean(name: str) -> Formula:
    return lambda readout, _: sums.row_mean(name, readout)


HINGE_LOSS = Definition(
    lambda s: row_sums.Hinge.of(s, squared=s.squared, one_vs_all=s.multiclass_mode == "one-vs-all"),
    _like_scores(_mean("loss")),
    False,
    differentiable=True,
    limits=_NOT_NEGATIVE,
    per_class=lambda s: s.task == "multiclass" and s.multiclass_mode == "one-vs-all",
)
BRIER_SCORE = Definition(
    row_sums.Brier.of,
    _rounded(_mean("loss")),
    False,
    differentiable=True,
    limits=(0, 2),
    baseline=partial(uncertainty.constant_probabilities, baselines.guessed_brier_score),
)
LOG_LOSS = Definition(
    row_sums.LogLoss.of,
    _rounded(_mean("loss")),
    False,
    differentiable=True,
    limits=_NOT_NEGATIVE,
    baseline=partial(uncertainty.constant_probabilities, baselines.guessed_log_loss),
)
PERPLEXITY = replace(
    LOG_LOSS,
    statistic=tokens.TokenLogLoss.of,
    bind=partial(bindings.tokens, tokens.TokenLogLoss.token_keyword),
    formula=_rounded(lambda readout, _: sums.row_mean("loss", readout).exp()),
    any_classes=True,
    limits=(1, math.inf),
    baseline=None,
)


def _of_tokens(kind: type[tokens.TokenMean], fields: tuple[str, ...], formula: Formula, **more: Any) -> Definition:
    return Definition(
        lambda settings: kind(settings.ignore_index, *(getattr(settings, field) for field in fields)),
        formula,
        bind=partial(bindings.tokens, kind.token_keyword),
        any_classes=True,
        lacking=("class_names", "from_logits"),
        why_nan="no token has a weight.",
        **more,
    )


TOKEN_ACCURACY = _of_tokens(tokens.TokenHits, ("top_k",), aggregates.mean)
TOKEN_ENTROPY = _of_tokens(tokens.TokenEntropies, (), aggregates.mean, higher_is_better=None, limits=_NOT_NEGATIVE)
BITS_PER_BYTE = _of_tokens(
    tokens.LossPerByte, ("token_bytes",), aggregates.mean_in_bits, higher_is_better=False, limits=_NOT_NEGATIVE
)
COVERAGE_ERROR = Definition(LabelRanking.of, _rounded(_mean("coverage")), False, limits=_NOT_NEGATIVE)
RANKING_AVERAGE_PRECISION = Definition(LabelRanking.of, _rounded(_mean("precision")))
RANKING_LOSS = Definition(LabelRanking.of, _rounded(_mean("loss")), False)


def _at_k(name: str) -> Definition:
    formula = _rounded(partial(sums.at_k, name))
    return Definition(lambda s: BestLabels.of(s, depth=depth_for(s)), formula, takes_zero_division=True)


PRECISION_AT_K, RECALL_AT_K, NDCG = map(_at_k, ("precision", "recall", "ndcg"))


def _confidences(settings: Settings) -> Statistic:
    bins = row_sums.CalibrationBins.of(settings, bins=settings.n_bins)  # It refuses too many.
    return Confidences.of(settings) if settings.strategy == "quantile" else bins


CALIBRATION_ERROR = Definition(
    _confidences,
    lambda readout, s: _like_scores(calibration.error)(calibration.bins_of(readout, s), s),
    False,
    later_keywords=("strategy",),
)

# Single rows

WORST_MISTAKES = Definition(
    lambda s: WorstRows.of(s, **cut_fields(s), k=s.k),
    mistakes.worst_mistakes,
    None,
    bind=bindings.with_ids,
    has_parts=False,
    kind=Kind.RECORD,
)
