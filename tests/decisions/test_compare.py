"""`compare` and `table`, against SciPy and sums written out by hand."""

import html
import math
import re
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.metrics import f1_score

from benchmarks.false_alarms import Setting, simulate
from torchmetrics_lite import (
    ByGroup,
    ClasswiseWrapper,
    MeanSquaredError,
    MetricCollection,
    Resampled,
    SpearmanCorrCoef,
    classification as c,
    compare,
    table,
)
from torchmetrics_lite._formulas.comparison import holm
from torchmetrics_lite.results import Difference, Entry, Groups, Table

MarkdownIt = pytest.importorskip("markdown_it").MarkdownIt

ROWS = 640
_random = np.random.default_rng(0)
TARGET, DIGIT, SITE = _random.random(ROWS) < 0.4, _random.integers(3, size=ROWS), _random.integers(2, size=ROWS)


def scores(seed, skill=2.0):
    return np.random.default_rng(seed).normal(size=ROWS) + skill * (TARGET - 0.5)


def logits(seed, skill=1.5):
    return np.random.default_rng(seed).normal(size=(ROWS, 3)) + skill * np.eye(3)[DIGIT]


def fed(metric, *args, **kwargs):
    metric.update(*args, **kwargs)
    return metric


def accuracy(seed, skill=2.0, **options):
    return fed(Resampled(c.BinaryAccuracy(), **options), scores(seed, skill), TARGET)


def one_row_a_bucket(right):
    return fed(Resampled(c.BinaryAccuracy(), buckets=len(right)), right, np.ones_like(right))


def test_with_a_row_in_each_bucket_accuracy_gets_the_paired_t_test():
    a, b = np.random.default_rng(1).random((2, 60)) < [[0.85], [0.6]]
    ours, expected = compare(one_row_a_bucket(a), one_row_a_bucket(b), 0.9), stats.ttest_rel(1.0 * a, 1.0 * b)
    assert (ours.a, ours.b) == pytest.approx((a.mean(), b.mean()))
    assert (ours.statistic, ours.p_value) == pytest.approx((expected.statistic, expected.pvalue))
    assert (ours.low, ours.high) == pytest.approx(expected.confidence_interval(0.9))


def test_runs_add_their_variance_to_that_which_they_share():
    random = np.random.default_rng(2)
    hard = random.random(80)
    a, b = random.random((3, 80)) < 0.95 - 0.5 * hard, random.random((5, 80)) < 0.1 + 0.8 * hard
    ours = compare([*map(one_row_a_bucket, a)], tuple(map(one_row_a_bucket, b)))

    covariance = np.cov(np.vstack([a, b])) / 80
    np.fill_diagonal(covariance, np.nan)
    shared = np.nanmean(covariance[:3, :3]) + np.nanmean(covariance[3:, 3:]) - 2 * covariance[:3, 3:].mean()
    welch = stats.ttest_ind(a.mean(1), b.mean(1), equal_var=False)
    between = (ours.difference / welch.statistic) ** 2
    degrees = (shared + between) / (shared / 79 + between / welch.df)
    assert shared > 0 and ours.difference == pytest.approx(a.mean() - b.mean())
    assert ours.statistic == pytest.approx(ours.difference / math.sqrt(shared + between))
    assert ours.p_value == pytest.approx(2 * stats.t.sf(abs(ours.statistic), degrees))
    assert ours.method == "paired jackknife, 3 vs 5 runs"


def test_swapping_the_models_mirrors_the_result():
    a, b = [accuracy(seed) for seed in range(3)], accuracy(9, 1.0)
    there, back = compare(a, b), compare(b, a)
    assert (there.low, there.high, there.p_value) == pytest.approx((-back.high, -back.low, back.p_value))


def test_clusters_pair_in_any_order_and_copies_of_a_row_add_nothing():
    ids, order = np.arange(ROWS), np.random.default_rng(0).permutation(ROWS)

    def seen(seed, rows):
        return fed(Resampled(c.BinaryAUROC()), scores(seed)[rows], TARGET[rows], cluster=ids[rows])

    once, thrice = compare(seen(1, ids), seen(2, ids)), compare(seen(1, ids.repeat(3)), seen(2, np.tile(order, 3)))
    assert (thrice.low, thrice.high, thrice.p_value) == pytest.approx((once.low, once.high, once.p_value))


def collection():
    members = {"f1": c.MulticlassF1Score(3, average=None), "loss": c.MulticlassLogLoss(3)}
    return MetricCollection(members | {"matrix": c.MulticlassConfusionMatrix(3)})


def test_a_collection_gives_a_dict_by_member_and_by_class():
    result = compare(*(fed(Resampled(collection()), logits(seed), DIGIT) for seed in (1, 2)))
    assert list(result) == ["f1", "loss"] and isinstance(result, dict)
    expected = [f1_score(DIGIT, logits(seed).argmax(1), average=None) for seed in (1, 2)]
    assert [one.difference for one in result["f1"].values()] == pytest.approx(expected[0] - expected[1])
    alone = compare(*(fed(Resampled(c.BinaryF1Score()), logits(seed).argmax(1) == 2, DIGIT == 2) for seed in (1, 2)))
    assert result["f1"][2].p_value == pytest.approx(alone.p_value)
    assert "f1, class 2" in str(result) and "<th>loss</th>" in result._repr_html_()


def by_site(seed, skill=2.0):
    metric = Resampled(ByGroup(c.BinaryAUROC(), ["north", "south", "empty"]))
    return fed(metric, scores(seed, skill), TARGET, groups=SITE, cluster=np.arange(ROWS))


def test_a_group_is_compared_as_its_rows_alone_would_be():
    result, south = compare(by_site(1), by_site(2, 1.0)), np.flatnonzero(SITE == 1)
    alone = [
        fed(Resampled(c.BinaryAUROC()), x[south], TARGET[south], cluster=south) for x in (scores(1), scores(2, 1.0))
    ]
    assert isinstance(result, Groups) and result.rows["south"] == len(south)
    assert (result["south"].low, result["south"].p_value) == pytest.approx(
        (compare(*alone).low, compare(*alone).p_value)
    )
    assert math.isnan(result["empty"].difference) and math.isnan(result["empty"].p_value)
    assert result.worst()[1] == min(result[name].difference for name in ("north", "south"))
    assert f"{result['south']:+.4f}" in str(result)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: accuracy(2, buckets=32), "same buckets, but have 64 and 32"),
        (lambda: fed(Resampled(c.BinaryAccuracy(), seed=1), scores(2), TARGET), "same seed"),
        (lambda: by_site(2), "same groups"),
        (lambda: fed(Resampled(c.BinaryAccuracy()), scores(2)[1:], TARGET[1:]), "saw 640 and 639 rows"),
        (lambda: fed(Resampled(c.BinaryAccuracy()), scores(2), TARGET, cluster=np.arange(ROWS)), "other clusters"),
        (lambda: fed(Resampled(c.BinaryRecall()), scores(2), TARGET), "same metrics.*BinaryRecall"),
        (lambda: [accuracy(2), accuracy(3, buckets=8)], r"a and b\[1\] must"),
        (lambda: Resampled(c.BinaryAccuracy()), "b has seen no rows"),
        (c.BinaryAccuracy, "Wrap the metric as Resampled"),
        (list, "empty list"),
    ],
)
def test_what_does_not_pair_is_refused(other, message):
    with pytest.raises(ValueError, match=message):
        compare(accuracy(1), other())


def test_doubtful_comparisons_warn():
    a, b = accuracy(1), accuracy(2)
    alike = compare(a, accuracy(1))
    assert (alike.p_value, alike.low) == (1, -alike.high)
    assert alike.high > 0.01
    with pytest.warns(UserWarning, match="stands for that checkpoint"):
        assert compare([a], b) == compare(a, b)
    for repeated in (lambda: compare([a, a], b), lambda: compare([a, b], b), lambda: table({"x": a, "y": a})):
        with pytest.raises(ValueError, match="same metric is there twice"):
            repeated()
    assert compare([a, accuracy(3)], b).p_value == pytest.approx(
        2 * stats.t.sf(abs(compare([a, accuracy(3)], b).statistic), 1)
    )
    with pytest.raises(ValueError, match="two runs are too few"):
        compare([a, accuracy(3)], b, method="bootstrap")
    with pytest.warns(UserWarning, match="too few rows or clusters"):
        compare(accuracy(1, buckets=4), accuracy(2, buckets=4))
    with pytest.warns(UserWarning, match="no variance"):
        assert math.isnan(compare(*map(one_row_a_bucket, (np.ones(20, bool), np.zeros(20, bool)))).p_value)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        compare([a, accuracy(3)], [b, accuracy(4)])


def test_holm():
    adjusted = holm([0.04, math.nan, 0.01, 0.03, 0.6, 0.005])
    assert adjusted == pytest.approx([0.09, math.nan, 0.04, 0.09, 0.6, 0.025], nan_ok=True)
    assert holm([0.7, 0.6]) == [1, 1]


def test_the_table_holds_each_interval_and_each_comparison():
    models = {name: fed(Resampled(collection()), logits(seed, 1 + seed / 4), DIGIT) for seed, name in enumerate("abc")}
    summary = table(models, against="b", level=0.9)
    frame = summary.to_pandas()
    assert list(frame.columns[:5]) == ["model", "metric", "value", "low", "high"]
    assert list(frame.metric[:4]) == ["f1, class 0", "f1, class 1", "f1, class 2", "loss"] and len(frame) == 12
    assert set(map(str, frame.dtypes[2:])) == {"float64"}
    interval, entry = models["c"].confidence_interval(0.9)["f1"], summary["c", "f1, class 1"]
    assert (entry.value, entry.low, entry.high) == (interval.value[1], interval.low[1], interval.high[1])
    assert entry.difference == compare(models["c"], models["b"], 0.9)["f1"][1]
    assert frame.p_holm.min() == pytest.approx(8 * frame.p_value.min(), abs=0)
    assert frame[frame.model == "b"].p_holm.isna().all()
    assert "90% intervals" in str(summary) and "8 tests" in str(summary)


def test_a_mean_of_runs_is_no_surer_than_their_scatter_allows():
    runs = [accuracy(seed, skill) for seed, skill in enumerate([1.0, 2.0, 3.0, 1.5])]
    values = [float(run.compute()) for run in runs]
    entry = table({"ours": runs})["ours", "BinaryAccuracy"]
    low, high = stats.t.interval(0.95, 3, np.mean(values), stats.sem(values))
    assert entry.value == pytest.approx(np.mean(values)) and entry.runs == 4
    assert low - 0.005 < entry.low < low + 1e-6 and high - 1e-6 < entry.high < high + 0.005


def test_runs_that_agree_keep_the_interval_of_one():
    entry, interval = table({"ours": [accuracy(1) for _ in range(3)]}).entries[0], accuracy(1).confidence_interval()
    assert (entry.low, entry.high) == pytest.approx((interval.low, interval.high))


def test_groups_are_columns():
    summary = table({"a": by_site(1), "b": by_site(2)}, against="b")
    assert summary["a", "BinaryAUROC, south"].difference == compare(by_site(1), by_site(2))["south"]
    assert math.isnan(summary["a", "BinaryAUROC, empty"].value) and "3 tests" in str(summary)
    plain = fed(ByGroup(MetricCollection({"auroc": c.BinaryAUROC()}), 2), scores(1), TARGET, SITE)
    assert table({"a": plain})["a", "auroc, group 1"].value == pytest.approx(summary["a", "BinaryAUROC, south"].value)


def test_plain_metrics_keep_their_own_intervals_and_get_no_p_value():
    def plain(seed):
        recall = ClasswiseWrapper(c.MulticlassRecall(3, average=None), ["x", "y", "z"], prefix="recall ")
        others = {"counts": c.MulticlassStatScores(3, average="micro"), "hinge": c.MulticlassHingeLoss(3)}
        return fed(MetricCollection({"recall": recall, **others}), logits(seed), DIGIT)

    summary = table({"one": plain(1), "three": [plain(seed) for seed in (2, 3, 4)]}, against="one")
    frame = summary.to_pandas()
    assert list(frame.metric[:4]) == ["hinge", "recall x", "recall y", "recall z"] and frame.p_holm.isna().all()
    expected = stats.binomtest((logits(1).argmax(1)[DIGIT == 1] == 1).sum(), (DIGIT == 1).sum())
    entry = summary["one", "recall y"]
    assert (entry.low, entry.high) == pytest.approx(expected.proportion_ci(method="wilson"))
    assert summary["three", "recall y"].difference.difference == summary["three", "recall y"].value - entry.value
    assert "Holm" not in str(summary)


@pytest.mark.parametrize(
    ("models", "against", "message"),
    [
        (lambda: {}, None, "must be a dict"),
        (lambda: {"a": accuracy(1)}, "b", r"one of \['a'\]"),
        (lambda: {"a": torch.tensor(0.9)}, None, "must be a metric"),
        (lambda: {"a": fed(c.BinaryROC(), scores(1), TARGET)}, None, "has no score"),
        (lambda: {"a": [accuracy(1), c.BinaryAccuracy()]}, None, "Wrap them all"),
        (lambda: {"a": [accuracy(1), by_site(1)]}, None, "same groups"),
        (lambda: {"a": accuracy(1), "b": accuracy(2, buckets=32)}, "b", "'a' and 'b' must have the same buckets"),
    ],
)
def test_a_table_names_what_is_wrong(models, against, message):
    with pytest.raises(ValueError, match=message):
        table(models(), against)


NAMES = ["a|b <i>x</i> &amp; *c* _d_ `e` [f](g) ~~h~~", r"50% $x^$ \end{tabular} #1", "[2]", "two\nlines"]


def awkward():
    gap = Difference(0.5, 0.6, -0.1, -0.2, 0.0, 2.0, 1e-5, "test")
    return Table(tuple(Entry(name, NAMES[0], 1, 0.5, 0.4, 0.6, gap, 1e-4) for name in NAMES), NAMES[1])


@pytest.mark.parametrize("transpose", [False, True])
def test_names_stay_text_in_markdown_and_html(transpose):
    def cells(page):
        return re.findall(r"<t[hd](?: [^>]*)?>(.*?)</t[hd]>", page)

    rendered = MarkdownIt().enable(["table", "strikethrough"]).render(awkward().to_markdown(transpose=transpose))
    assert cells(rendered) == cells(awkward().to_html(transpose=transpose))
    assert not any("<" in cell for cell in cells(rendered))
    assert {*NAMES[:3], r"two\nlines", "< 0.001"} < set(map(html.unescape, cells(rendered)))


def test_names_stay_text_in_latex():
    latex = awkward().to_latex(digits=2)
    assert r"50\% \$x\textasciicircum{}\$ \textbackslash{}end\{tabular\} \#1" in latex
    assert "\n{}[2] " in latex and r"$-0.10\ {\scriptstyle [-0.20, +0.00]}$" in latex
    assert {len(re.findall(r"(?<!\\)&", line)) for line in latex.splitlines() if line.endswith(r"\\")} == {1}


def test_a_wide_table_continues_below():
    text = str(Table(tuple(Entry("ours", f"metric {index}", 1, 0.5, 0.4, 0.6) for index in range(12))))
    assert max(map(len, text.splitlines())) <= 120 and text.count("0.500 [0.400, 0.600]") == 12


def test_the_plot_shows_differences_with_intervals_and_p_values():
    figure, ax = (summary := awkward()).plot()
    gap = summary.entries[2].difference
    figure.canvas.draw()
    assert [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "o"] == [gap.difference] * 4
    assert ax.collections[2].get_segments()[0].tolist() == [[gap.low, 2], [gap.high, 2]]
    assert [text.get_text() for text in ax.texts] == ["p < 0.001"] * 4
    plt.close(figure)


def test_equal_checkpoints_raise_few_false_alarms_where_clusters_fool_mcnemar():
    found = simulate(Setting(rows=180, cluster_size=6), 200)
    assert 0.01 < found["compare, accuracy"] < 0.09 and found["McNemar"] > 0.12


def test_runs_of_one_recipe_raise_few_false_alarms_where_their_checkpoints_differ():
    found = simulate(Setting(runs=(5, 5), seed_spread=0.3), 200)
    assert 0.01 < found["compare, accuracy"] < 0.09 and found["table misses"] < 0.09 and found["McNemar"] > 0.3


def test_the_power_is_near_that_of_mcnemar_and_delong():
    found = simulate(Setting(advantage=0.35, metrics=("accuracy", "AUROC")), 100)
    assert found["compare, accuracy"] >= found["McNemar"] - 0.05 > 0.3
    assert found["compare, AUROC"] >= found["DeLong"] - 0.1 > 0.5


@pytest.mark.parametrize(
    "make",
    [c.BinaryLogLoss, c.BinaryBrierScore, c.BinaryCalibrationError, c.BinaryAUROC, MeanSquaredError, SpearmanCorrCoef],
)
def test_shuffled_rows_are_noticed_for_every_metric_also_after_loading(make):
    random = np.random.default_rng(0)
    target, scores, order = random.integers(2, size=500), random.random((2, 500)), random.permutation(500)
    a, b, shuffled = (
        fed(Resampled(make()), *x)
        for x in ((scores[0], target), (scores[1], target), (scores[1][order], target[order]))
    )
    compare(a, b)
    shuffled.persistent(True)
    (loaded := Resampled(make())).load_state_dict(shuffled.state_dict())
    for other in (shuffled, loaded):
        with pytest.raises(ValueError, match="same rows"):
            compare(a, other)


def test_a_markdown_table_reads_alike_in_both_dialects():
    name = r"< 18 & a|b *c* _d_ ~e~ $f$ [g](h) \ `i` <b>"
    source = table({name: fed(c.BinaryAccuracy(), [1, 0], [1, 1])}).to_markdown()
    pages = (
        pytest.importorskip("markdown").markdown(source, extensions=["tables"]),
        MarkdownIt().enable("table").render(source),
    )
    assert all(f">{name}<" in html.unescape(page) for page in pages)


def test_flat_gives_an_intervals_numbers():
    metric = fed(
        Resampled(ByGroup(c.BinaryAccuracy(), ["a", "b"])),
        np.arange(200) % 5 > 0,
        np.ones(200),
        groups=np.arange(200) % 2,
    )
    intervals = metric.confidence_interval()
    flat = metric.flat(intervals)
    assert [flat[f"BinaryAccuracy{end}/b"] for end in ("", "/low", "/high")] == [
        intervals["b"].value,
        intervals["b"].low,
        intervals["b"].high,
    ]


def test_a_band_has_a_width_where_the_data_hold_no_error():
    target = torch.arange(112) < 12
    _, ax = fed(Resampled(c.BinaryROC()), 0.8 * target + 0.1 * torch.rand(112), target).plot()
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert y[(x > 0.1) & (x < 0.9)].min() == pytest.approx(stats.binomtest(12, 12).proportion_ci().low, abs=0.03)
    plt.close("all")
