"""Pictures that must not mislead."""

import matplotlib.pyplot as plt
import pytest
import torch

from torchmetrics_lite import ByGroup, Resampled, classification as c, compare, table
from torchmetrics_lite._presentation.plots.canvas import short

from ..helpers import assert_close, fed
from ..registry import Case

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("padding", [20, 500])
def test_names_that_differ_get_labels_that_differ(padding):
    names = [f"{'x' * padding}{middle}{'y' * padding}" for middle in "ab"] + ["a b", "a  b", "a b"]
    labels = short(names)
    assert len(set(labels)) == 4 and labels[2] == labels[4] and max(map(len, labels)) < 100


def test_resampled_bars_have_their_intervals_also_beside_another_series():
    metric = fed(Resampled(c.MulticlassRecall(4, average=None)), *Case("MulticlassRecall", {}).inputs(rows=200))
    ax = metric.plot(ax=metric.plot(label="a")[1], label="b")[1]
    interval = metric.confidence_interval()
    for lines, bars in zip(ax.collections, ax.containers, strict=True):
        ends = [[low, high, y] for (low, y), (high, _) in lines.get_segments()]
        assert_close(ends, list(zip(interval.low, interval.high, [bar.get_center()[1] for bar in bars])))


def test_a_report_shows_the_support_and_no_bar_for_zero_over_zero():
    ax = fed(c.ClassificationReport("multiclass", 3), [0, 0, 0], [0, 0, 1]).plot()[1]
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["0 (2)", "1 (1)", "2 (0)"]
    precision, recall, _ = ([bar.get_visible() for bar in bars] for bars in ax.containers)
    assert (precision, recall) == ([True, False, False], [True, True, False])


def test_of_many_groups_the_worst_are_drawn_first():
    groups = torch.arange(200)
    ax = fed(ByGroup(c.BinaryLogLoss(), 200, "macro"), 0.9 - groups / 250, groups >= 0, groups=groups).plot()[1]
    assert [tick.get_text() for tick in ax.get_yticklabels()][:2] == ["199 (1)", "198 (1)"]
    assert ax.get_ylabel().startswith("30 worst of 200")


def test_a_reliability_diagram_fits_rare_events():
    scores = torch.linspace(0.001, 0.02, 5000)
    ax = fed(c.BinaryCalibrationError(5, strategy="quantile"), scores, torch.arange(5000) % 100 == 0).plot()[1]
    assert 0.018 < ax.get_xlim()[1] == ax.get_ylim()[1] < 0.03


def test_a_table_against_a_model_draws_the_paired_difference():
    scores, target = Case("BinaryAUROC", {}).inputs(rows=300)
    a, b = (fed(Resampled(c.BinaryAUROC()), x, target) for x in (scores, scores + 0.5 * scores.flip(0)))
    ax, gap = table({"a": a, "b": b}, against="b").plot()[1], compare(a, b)
    assert_close(ax.collections[0].get_segments()[0][:, 0], [gap.low, gap.high])
    assert "difference from b" in ax.get_xlabel()
