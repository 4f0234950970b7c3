"""That every metric draws, and that the pictures hold the right things."""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from scipy.integrate import trapezoid
from sklearn.metrics import average_precision_score

from torchmetrics_lite import ClasswiseWrapper, MetricCollection, classification as c

from ..helpers import assert_close, fed, generator
from ..registry import REGISTRY, Case

BINARY = Case("BinaryROC", {}).inputs()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("case", {(case.name, case.samplewise): case for case in REGISTRY}.values(), ids=repr)
def test_every_metric_draws_something(case):
    figure, axes = fed(case.make(), *case.inputs(rows=30)).plot(label="model")
    ax = np.ravel(axes)[0]
    assert ax.figure is figure
    assert ax.has_data()


def test_curves_overlay_with_their_areas_and_one_chance_line():
    for kind, area, name in (
        (c.BinaryROC, c.BinaryAUROC, "AUROC"),
        (c.BinaryPrecisionRecallCurve, c.BinaryAveragePrecision, "AP"),
    ):
        _, ax = fed(kind(), *BINARY).plot(label="a")
        fed(kind(), *BINARY).plot(score=False, ax=ax, label="b")
        assert legend(ax)[:2] == [f"a, {name} {area()(*BINARY):.3f}", "b"]
        assert [text.split()[0] for text in legend(ax)[2:]] == ["chance"]


def test_a_long_curve_is_thinned_without_changing():
    target = torch.arange(500_000) % 2
    inputs = torch.randn(500_000, generator=generator()) + target, target
    x, y = fed(c.BinaryROC(), *inputs).plot()[1].lines[-1].get_data()
    assert len(x) < 10_000
    assert_close(trapezoid(y, x), c.BinaryAUROC()(*inputs), 1e-5)


@pytest.mark.filterwarnings("error")
def test_a_matrix_is_coloured_by_row_share_and_names_are_plain_text():
    names = [r"$\nonsense$", "b"]
    figure, ax = fed(c.MulticlassConfusionMatrix(2), [0] * 1000 + [1], [0] * 1000 + [1]).plot(labels=names)
    assert ax.images[0].get_array().tolist() == [[1, 0], [0, 1]]
    assert [text.get_text() for text in ax.texts] == ["1000", "0", "0", "1"]
    figure.canvas.draw()
    figure, ax = fed(ClasswiseWrapper(c.MulticlassRecall(2, average=None), names), [0, 1], [0, 1]).plot()
    figure.canvas.draw()
    assert (ax.get_yticklabels()[1].get_text(), ax.get_xlabel()) == ("b", "MulticlassRecall")


def test_one_error_in_a_hundred_is_clearly_darker_than_none():
    image = fed(c.MulticlassConfusionMatrix(2), [0] * 99 + [1, 1], [0] * 100 + [1]).plot()[1].images[0]
    assert_close(image.get_array().data, [[0.99, 0.01], [0, 1]])
    brightness = image.to_rgba(image.get_array())[..., :3].mean(-1)
    assert brightness[1, 0] - brightness[0, 1] > 0.1


def separated(by):
    target = torch.arange(1000) % 2
    return torch.randn(1000, generator=generator()) + by * target, target


@pytest.mark.parametrize("kind", [c.BinaryROC, c.BinaryPrecisionRecallCurve])
def test_good_curves_are_enlarged_in_one_inset_that_hides_none(kind):
    figure, ax = fed(kind(), *separated(by=4)).plot()
    assert fed(kind(), *separated(by=3.5)).plot(ax=ax) == (figure, ax)
    assert figure.axes == [ax]
    (inset,) = ax.child_axes
    assert np.ptp(inset.get_xlim()) < 0.15
    assert [line.get_xydata().tolist() for line in inset.lines] == [line.get_xydata().tolist() for line in ax.lines[1:]]
    fed(kind(), *separated(by=0)).plot(ax=ax)
    assert not ax.child_axes
    assert not fed(kind(), *separated(by=1)).plot()[1].child_axes


@pytest.mark.filterwarnings("ignore")
def test_a_bundle_names_its_median_and_worst_classes_but_no_absent_one():
    target = torch.arange(440) % 11
    scores = (torch.randn(440, 12, generator=generator()) + 2 * torch.eye(12)[target]).softmax(1)
    areas = [average_precision_score(target == index, scores[:, index]) for index in range(11)]
    _, ax = fed(c.MulticlassPrecisionRecallCurve(12), scores, target).plot()
    named = zip(np.argsort(areas)[[5, 0, 1, 2]], ["median", "worst", "2nd worst", "3rd worst"])
    assert legend(ax)[1:5] == [f"class {index} ({reason}), AP {areas[index]:.3f}" for index, reason in named]
    assert legend(ax)[0] == f"12 classes, mean AP {c.MulticlassAveragePrecision(12)(scores, target):.3f}"
    assert len(ax.lines) == 12 + 1


def test_each_mistake_in_one_sample_has_its_own_bar():
    _, ax = fed(c.BinaryWorstMistakes(k=3), [[0.9, 0.7, 0.1]], [[0, 0, 0]]).plot()
    assert_close([bar.get_width() for bar in ax.patches], [0.9, 0.7])
    _, ax = fed(c.BinaryWorstMistakes(k=3), [0.1], [0]).plot()
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["no mistakes"]


def test_values_are_bars_and_a_series_is_lines():
    metrics = MetricCollection([c.BinaryRecall(), c.BinaryPrecision()])
    steps = [metrics([1, 1], [1, 0]), metrics([0, 1], [1, 1])]
    assert [line.get_ydata().tolist() for line in metrics.plot(steps, together=True)[1].lines] == [[1, 0.5], [0.5, 1]]
    assert_close([ax.patches[0].get_width() for _, ax in metrics.plot()], [2 / 3, 2 / 3])


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "torchmetrics_lite._presentation.plots", raising=False)
    with pytest.raises(ImportError, match=r"\[plot\]"):
        fed(c.BinaryROC(), *BINARY).plot()
