"""Crossed groups, listed clusters, the bootstrap, folds and tables for a paper."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from scipy import stats
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from benchmarks import coverage
from torchmetrics_lite import (
    ByGroup,
    InvalidInputError,
    MeanMetric,
    MetricCollection,
    Resampled,
    classification as c,
    compare,
    table,
)

from ..helpers import assert_close, assert_same, fed

MetricFrame = pytest.importorskip("fairlearn.metrics").MetricFrame

pd = pytest.importorskip("pandas")

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROWS = coverage.patients(np.random.default_rng(0), 1, count=120, images=5, auroc=0.85)
SCORES, TARGET, INDEX = 1 / (1 + np.exp(-ROWS.preds)), ROWS.target, np.arange(600) // 5
PATIENT, RIVAL = np.array([f"P{i}" for i in INDEX]), 1 / (1 + np.exp(-ROWS.preds - np.sin(np.arange(600))))
PEOPLE = pd.DataFrame({"sex": pd.Categorical(np.array(["M", "F"])[INDEX % 2]), "age": 20 * (INDEX % 3 + 1)})
FACTORS = {"sex": ["F", "M"], "age": [20, 40, 60]}


def by_patient(metric, scores=SCORES, **more):
    return fed(Resampled(metric, buckets=PATIENT), scores, TARGET, cluster=PATIENT, **more)


def scipys_bootstrap(statistic):
    def of_patients(drawn):
        return statistic((5 * drawn[:, None] + np.arange(5)).ravel())

    found = stats.bootstrap((np.arange(120),), of_patients, n_resamples=1000, method="percentile", random_state=0)
    return tuple(found.confidence_interval)


# Groups


@pytest.mark.parametrize("groups", [PEOPLE, {"age": torch.tensor(PEOPLE["age"].values), "sex": list(PEOPLE["sex"])}])
def test_crossed_groups_equal_fairlearn(groups):
    want = MetricFrame(
        metrics=sk.recall_score, y_true=TARGET, y_pred=SCORES > 0.5, sensitive_features=PEOPLE.astype(str)
    )
    metric = fed(ByGroup(c.BinaryRecall(), FACTORS), SCORES, TARGET, groups=groups).clone()
    result = metric.compute()
    assert list(result) == list(itertools.product(*FACTORS.values()))
    assert_close(result.to_pandas()["value"].tolist(), want.by_group.tolist())
    assert_close([result.gap(), result.ratio()], [want.difference(), want.ratio()])
    assert result.to_pandas().index.names == ["sex", "age"]
    assert "BinaryRecall/F/20" in metric.flat() and "F, 20" in str(result) and "F, 20" in str(table({"a": metric}))


def test_an_unknown_group_or_cluster_is_named():
    metric = Resampled(ByGroup(c.BinaryRecall(), FACTORS), buckets=["P0", "P1"])
    for groups, cluster, message in [
        ({"sex": ["F"], "age": [30]}, ["P0"], r"groups\['age'\] holds 30"),
        ({"sex": [None], "age": [20]}, ["P0"], r"groups\['sex'\] holds None"),
        ({"sex": ["F"]}, ["P0"], "column 'age'"),
        ({"sex": ["F"], "age": [20]}, pd.Series(["P9"], name="id"), r"column 'id'\) holds 'P9'"),
        ({"sex": ["F"], "age": [20]}, None, "pass cluster="),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            metric.update([1], [1], groups=groups, cluster=cluster)
    assert list(ByGroup(c.BinaryRecall(), {"a": "first", "b": "second"})([1], [1], groups=["b"])) == ["a", "b"]


def test_each_groups_table_is_printed():
    members = {
        "report": c.ClassificationReport("binary"),
        "matrix": c.BinaryConfusionMatrix(class_names=["<no>", "yes"]),
    }
    result = ByGroup(MetricCollection(members), ["F", "M"])(SCORES, TARGET, groups=PEOPLE["sex"])
    tn, fp = sk.confusion_matrix(TARGET[INDEX % 2 == 1], SCORES[INDEX % 2 == 1] > 0.5)[0]
    assert f"matrix, F (300 rows) <no> yes <no> {tn} {fp}" in " ".join(str(result).split())
    assert str(result["M"]["report"]) in str(result) and "<no>" not in result._repr_html_()


@pytest.mark.parametrize("method", ["jackknife", "bootstrap"])
@pytest.mark.parametrize("groups", [INDEX % 2, np.arange(600) % 2], ids=["between patients", "within patients"])
def test_a_gap_has_about_the_interval_of_scipys_bootstrap(groups, method):
    right = (SCORES > 0.5) == TARGET
    want = scipys_bootstrap(lambda rows: right[rows][groups[rows] == 0].mean() - right[rows][groups[rows] == 1].mean())
    found = by_patient(ByGroup(c.BinaryAccuracy(), ["F", "M"]), groups=groups).difference("F", "M", method=method)
    assert (found.low, found.high) == pytest.approx(want, abs=0.2 * (want[1] - want[0]))
    assert (found.p_value < 0.05) == (not found.low <= 0 <= found.high)


def test_a_small_perfect_group_raises_no_false_alarm():
    hits, groups = [1] * 8 + [1, 1, 1, 1, 0] * 200, [0] * 8 + [1] * 1000
    metric = fed(Resampled(ByGroup(MetricCollection([c.BinaryRecall()]), 2)), hits, [1] * 1008, groups=groups)
    assert metric.difference(0, 1)["BinaryRecall"].p_value > 0.05


@pytest.mark.parametrize("kind", [c.BinaryROC, c.BinaryPrecisionRecallCurve, c.BinaryCalibrationError])
def test_each_group_gets_its_curve_and_a_band_around_it(kind):
    ax = by_patient(ByGroup(kind(), ["F", "M", "none"]), groups=PEOPLE["sex"]).plot()[1]
    curves = [line for line in ax.lines if line.get_gid() is None]
    bands = [shape for shape in ax.collections if "Poly" in type(shape).__name__]
    assert [line.get_label()[0] for line in curves] == ["F", "M"]
    for line, band in zip(curves, bands, strict=True):
        assert band.get_paths()[0].contains_points(line.get_xydata()).mean() > 0.6
    plt.close("all")


# Listed clusters and the bootstrap


def test_listed_clusters_give_korn_and_graubards_interval_whatever_the_seed():
    means = ((SCORES > 0.5) == TARGET).reshape(120, 5).mean(1)
    value, error = means.mean(), stats.sem(means) * stats.t.ppf(0.975, 119) / stats.norm.ppf(0.975)
    rows = value * (1 - value) / error**2
    hits, misses = value * rows, (1 - value) * rows
    want = stats.beta.ppf(0.025, hits, misses + 1), stats.beta.ppf(0.975, hits + 1, misses)
    for seed, ids in enumerate([PATIENT, pd.Series(PATIENT[::-1]).unique()]):
        found = fed(Resampled(c.BinaryAccuracy(), ids, seed), SCORES, TARGET, cluster=PATIENT).confidence_interval()
        assert (found.low, found.high) == pytest.approx(want)


@pytest.mark.parametrize(
    ("metric", "statistic"),
    [
        (
            c.BinaryAUROC(),
            lambda rows: (
                stats.mannwhitneyu(*(SCORES[rows][TARGET[rows] == k] for k in (1, 0)))[0]
                / TARGET[rows].sum()
                / (~TARGET[rows]).sum()
            ),
        ),
        (c.BinaryRecall(), lambda rows: (SCORES[rows] > 0.5)[TARGET[rows]].mean()),
        (c.BinaryBrierScore(), lambda rows: np.mean((SCORES[rows] - TARGET[rows]) ** 2)),
    ],
    ids=["exact curve", "table", "sums"],
)
def test_the_bootstrap_equals_scipys(metric, statistic):
    found, want = (
        by_patient(metric).confidence_interval(method="bootstrap", resamples=1000),
        scipys_bootstrap(statistic),
    )
    assert (found.low, found.high) == pytest.approx(want, abs=0.1 * (want[1] - want[0]))


def test_a_users_metric_gets_the_same_draws():
    errors, options = (SCORES - TARGET) ** 2, {"method": "bootstrap", "resamples": 50}
    own = fed(Resampled(MeanMetric(), 8), torch.tensor(errors), cluster=PATIENT).confidence_interval(**options)
    built_in = fed(Resampled(c.BinaryBrierScore(), 8), SCORES, TARGET, cluster=PATIENT).confidence_interval(**options)
    assert_same(own, built_in)


def test_a_bootstrap_of_two_models_is_paired():
    a, b = by_patient(c.BinaryBrierScore()), by_patient(c.BinaryBrierScore(), RIVAL)
    want = scipys_bootstrap(lambda rows: np.mean(((SCORES - TARGET) ** 2 - (RIVAL - TARGET) ** 2)[rows]))
    found = compare(a, b, method="bootstrap", resamples=1000)
    assert (found.low, found.high) == pytest.approx(want, abs=0.1 * (want[1] - want[0]))
    assert table({"a": a, "b": b}, "b", method="bootstrap", resamples=1000).entries[0].difference == found


def test_a_bootstrap_without_spread_is_nan():
    with pytest.warns(UserWarning, match="every resample gives the same"):
        assert np.isnan(by_patient(c.BinaryRecall(), TARGET).confidence_interval(method="bootstrap", resamples=9).low)


@pytest.mark.parametrize("thresholds", [None, 200])
def test_a_threshold_with_confidence_holds_for_new_patients(thresholds):
    random, holds, gap = np.random.default_rng(0), [], stats.norm.ppf(0.85) * 2**0.5
    for _ in range(40):
        rows = coverage.patients(random, 1, count=100, images=20, auroc=0.85)
        sweep = fed(Resampled(c.BinaryThresholdSweep(thresholds), 16), *rows[:2], cluster=rows.cluster).compute()
        cut = sweep.best("recall", min_specificity=0.8, confidence=0.95).raw_threshold
        holds.append(stats.norm.cdf(float(cut) / gap + gap / 2))
    assert np.mean(np.array(holds) >= 0.8) >= 0.9 and np.mean(holds) < 0.93


# Folds and tables


def folds(wrap=lambda metric: metric):
    members = MetricCollection({"recall": c.BinaryRecall(), "loss": c.BinaryLogLoss()})
    return [fed(wrap(members.clone()), SCORES[rows], TARGET[rows]) for rows in np.arange(600).reshape(3, -1)]


@pytest.mark.parametrize("wrap", [lambda metric: metric, Resampled])
def test_folds_get_a_mean_and_a_deviation_and_are_not_taken_for_runs(wrap):
    values = [sk.recall_score(TARGET[rows], SCORES[rows] > 0.5) for rows in np.arange(600).reshape(3, -1)]
    summary = table({"ours": folds(wrap), "same": folds(wrap)}, against="same", spread="sd")
    assert_close([summary["ours", "recall"].value, summary["ours", "recall"].sd], [np.mean(values), stats.tstd(values)])
    assert f"{np.mean(values):.3f} ± {stats.tstd(values):.3f}" in str(summary) and "Holm" not in str(summary)
    with pytest.raises(ValueError, match=r'other targets.*spread="sd".*pool'):
        table({"ours": folds(wrap)})


def test_a_model_may_be_a_dict_of_metrics():
    def model(scores):
        return {"sens": by_patient(c.BinaryRecall(), scores > 0.3), "AUC": by_patient(c.BinaryAUROC(), scores)}

    summary = table({"ours": model(SCORES), "rival": model(RIVAL)}, against="rival")
    assert_close(summary["ours", "sens"].value, sk.recall_score(TARGET, SCORES > 0.3))
    assert summary["ours", "AUC"].difference == compare(model(SCORES)["AUC"], model(RIVAL)["AUC"])
    assert table({"ours": [model(SCORES), model(RIVAL)]})["ours", "AUC"].runs == 2


def test_the_best_is_bold_and_shares_are_in_percent():
    members = MetricCollection({"AUC": c.BinaryAUROC(), "loss": c.BinaryLogLoss()})
    summary = table({"(a)": fed(members.clone(), SCORES, TARGET), "b": fed(members.clone(), RIVAL, TARGET)})
    best = f"{100 * sk.roc_auc_score(TARGET, SCORES):.1f}", f"{sk.log_loss(TARGET, SCORES):.3f}"
    for form, bold in {"markdown": "**{}**", "html": "<b>{}</b>", "latex": "\\mathbf{{{}}}"}.items():
        text = getattr(summary, f"to_{form}")(percent=True, bold_best=True)
        assert all(bold.format(value) in text for value in best)
    assert "AUC (%)" in summary.to_text(percent=True)
    assert "\\midrule\n{}(a)" in summary.to_latex(booktabs=True) and "hline" not in summary.to_latex(booktabs=True)


def test_a_report_and_a_sweep_become_frames():
    report = c.ClassificationReport("binary", class_names=["no", "yes"])(SCORES, TARGET).to_pandas()
    want = pd.DataFrame(sk.classification_report(TARGET, SCORES > 0.5, target_names=["no", "yes"], output_dict=True)).T
    assert_close(*(frame.loc[["no", "yes", "macro avg"]].values.tolist() for frame in (report, want)))
    sweep = c.BinaryThresholdSweep([0.3])(SCORES, TARGET).to_pandas()
    assert_close(sweep["precision"][0], sk.precision_score(TARGET, SCORES > 0.3))


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize("scores", [SCORES, SCORES.round(1) * 0.93 + 0.01], ids=["distinct", "tied"])
def test_calibration_bins_equal_scikit_learns(scores, strategy):
    bins = fed(c.BinaryCalibrationError(7, strategy=strategy), scores, TARGET).bins()
    assert_close(
        [bins.accuracy.tolist(), bins.confidence.tolist()],
        np.array(calibration_curve(TARGET, scores, n_bins=7, strategy=strategy)),
    )
    assert bins.rows.sum() == 600 and bins.rows.all()
