"""Under default settings an answer is the right number, NaN with the reason, or an error that names the way out."""

import dataclasses
import itertools
import math
import warnings

import numpy as np
import pytest
import torch

import torchmetrics_lite as lite
from torchmetrics_lite import InvalidInputError, classification as c, use_backend, wrappers
from torchmetrics_lite._kernels.tally import ABOVE

from .. import custom
from ..compositions import EVERY_ROW, trees_where
from ..helpers import assert_close, assert_same, fed, generator
from ..registry import ROWS, STATISTICS, every_metric, every_statistic
from ..stand_in import DEVICE, stand_in

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
P, T = torch.tensor([0.9, 0.2, 0.7, 0.4]), torch.tensor([1, 0, 0, 1])


def numbers(result):
    if isinstance(result, lite.results.Mistakes):
        return result.confidence.tolist()
    if dataclasses.is_dataclass(result):
        result = vars(result)
    if isinstance(result, dict | list | tuple):
        return [x for item in (result.values() if isinstance(result, dict) else result) for x in numbers(item)]
    is_number = isinstance(result, torch.Tensor | int | float) and not isinstance(result, bool)
    return torch.as_tensor(result).flatten().tolist() if is_number else []


def is_nan(result):
    return bool(found := numbers(result)) and all(map(math.isnan, found))


def silently(call):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return call()


def on_backend(backend, *tensors):
    return [x.cuda() if backend == "triton" and torch.cuda.is_available() else x for x in tensors]


every_backend = pytest.mark.parametrize("backend", ["torch", "numba", "triton"])
slow_backends = pytest.mark.parametrize(
    "backend", ["torch", "numba", pytest.param("triton", marks=pytest.mark.exhaustive)]
)


# NaN scores


@every_metric
def test_many_nan_scores_give_nan_unless_they_are_to_be_ignored(case):
    scores, *rest = case.inputs()
    scores[:12] = math.nan
    with pytest.warns(UserWarning, match="the result is NaN.*scored NaN"):
        assert is_nan(result := fed(case.make(), scores, *rest).compute())
    assert "object at" not in str(result)
    assert is_nan(case.function(scores, *rest))
    assert not is_nan(fed(case.make(nan_strategy="ignore"), scores, *rest).compute())


@every_backend
@pytest.mark.parametrize(
    ("nans", "rows", "is_mostly_nan"), [(9, 18, 0), (9, 17, 1), (10, 200, 0), (10, 199, 1), (3, 3, 1)]
)
def test_the_limit_is_10_rows_that_are_over_5_percent_or_half_of_all_rows(backend, nans, rows, is_mostly_nan):
    scores, target = on_backend(backend, torch.ones(rows).index_fill(0, torch.arange(nans), math.nan), torch.ones(rows))
    want = math.nan if is_mostly_nan else 1
    with use_backend(backend):
        for metric in (c.BinaryRecall(), c.BinaryHammingDistance(zero_division=1), lite.Resampled(c.BinaryRecall())):
            own = 1 - want if metric.higher_is_better is False else want
            assert_close([metric(scores, target), metric.compute()], [own] * 2)
    for metric in (lite.MeanMetric(), lite.MaxMetric(), lite.MinMetric()):
        assert_close([metric(scores), metric.compute()], [want] * 2)


def test_a_device_gives_nan_for_a_batch_without_waiting():
    with stand_in() as log:
        scores, target = torch.full((20,), math.nan).to(DEVICE), torch.ones(20).to(DEVICE)
        log.clear()
        steps = [c.BinaryHammingDistance().to(DEVICE)(scores, target), lite.SumMetric().to(DEVICE)(scores)]
        assert not log.syncs
        assert is_nan([step.cpu() for step in steps])


@trees_where(lambda tree: tree.leaf.name in ("BinaryF1Score", "BinaryAUROC", "MeanMetric", "a subclass"))
def test_no_wrapper_hides_nan_scores(tree):
    inputs = [x.clone() for x in tree.leaf.inputs()]
    inputs[0][: ROWS // 2] = math.nan
    tree = dataclasses.replace(tree, leaf=dataclasses.replace(tree.leaf, inputs=lambda: inputs))
    flat = tree.feed(tree.make(), EVERY_ROW).flat()
    assert not any(math.isfinite(number) for key, number in flat.items() if not key.endswith("/east"))


def test_every_other_answer_is_nan_too():
    scores, target = torch.rand(100, generator=generator()), torch.arange(100) % 2
    scores[:30] = math.nan
    area, own = fed(c.BinaryAUROC(thresholds=10), scores, target), fed(custom.FalsePositives(), scores, target)
    assert is_nan([area.baseline(), area.bounds(), area.confidence_interval(), own.compute()])
    assert is_nan(fed(lite.Resampled(c.BinaryRecall()), scores, target).confidence_interval())
    assert is_nan(fed(c.BinaryThresholdSweep(), scores, target).compute().best("f1", min_recall=0.5, min_precision=0.5))


def test_a_diverged_epoch_is_not_the_best():
    tracker, target = wrappers.MetricTracker(c.BinaryAccuracy()), torch.ones(100)
    for scores in (torch.arange(100.0) / 100, torch.ones(100).index_fill(0, torch.arange(99), math.nan)):
        tracker.increment()
        tracker.update(scores, target)
    assert tracker.best_metric(return_step=True)[1] == 0


# Logits or probabilities


@slow_backends
@every_statistic
def test_every_kernel_counts_the_rows_above_the_range(case, backend):
    scores, *rest = on_backend(backend, *case.inputs(logits=True))
    with use_backend(backend):
        metric = fed(case.make(), scores, *rest)
    if metric._built_in.scorer.statistic.reads_scale and "Comparison" not in case.name:
        top = scores.amax(1) if case.task == "multiclass" else scores
        assert metric.metric_state["_table"][ABOVE] == (top > 1.01).sum() > 0
    else:
        assert not is_nan(metric.compute())


def thin_evidence():
    scores = torch.rand(2000, generator=generator())
    return [scores * 1.2 - 0.1, torch.cat([scores[1:], torch.tensor([9.0])])]


@pytest.mark.parametrize("scores", thin_evidence(), ids=["overshoots", "one stray score"])
def test_thin_evidence_of_logits_gives_nan_where_the_readings_differ(scores):
    target = (scores > 0.5).long()
    for kind in (c.BinaryF1Score, c.BinaryStatScores, c.BinaryLogLoss, c.BinaryCalibrationError):
        for metric, keywords in ((kind(), {}), (lite.ByGroup(kind(), 2), {"groups": target})):
            with pytest.warns(UserWarning, match="the result is NaN.*from_logits"):
                assert all(map(math.isnan, fed(metric, scores, target, **keywords).flat().values()))
        assert not is_nan(silently(fed(kind(from_logits=True), scores, target).compute))
    assert silently(fed(c.BinaryAUROC(), scores, target).compute) == 1
    assert_close(fed(c.BinaryRecallAtFixedPrecision(1.0), scores, target).compute(), [1, math.nan])
    for pair in ((scores, target), (target, scores)):
        assert is_nan(fed(c.BinaryComparison(), *pair, target).compute())


@pytest.mark.parametrize(("bias", "spread"), [(0, 0.1), (-0.1, 0.05), (0.5, 3)])
def test_an_untrained_models_small_logits_give_their_value(bias, spread):
    logits, target = bias + spread * torch.randn(4000, generator=generator()), torch.arange(4000) % 2
    assert_close(silently(fed(c.BinaryAccuracy(), logits, target).compute), ((logits > 0) == target).double().mean())


def test_a_window_remembers_clear_logits_and_forgets_a_stray_score():
    metric = wrappers.Running(c.BinaryAccuracy(), 2)
    metric([-3.0, 4.0], [0, 1])
    assert [metric([0.2, 0.3], [1, 1]) for _ in range(4)] + [metric.compute()] == [1] * 5
    metric.reset()
    metric.update([0.2] * 99 + [7.0], [1] * 100)
    assert [metric([0.2, 0.3], [1, 1]) for _ in range(2)] + [metric.compute()] == [0] * 3


# Thresholds

POINTS = {
    c.BinarySensitivityAtSpecificity: c.BinaryRecall,
    c.BinarySpecificityAtSensitivity: c.BinarySpecificity,
    c.BinaryRecallAtFixedPrecision: c.BinaryRecall,
    c.BinaryPrecisionAtFixedRecall: c.BinaryPrecision,
}


@pytest.mark.parametrize("kind", POINTS)
@pytest.mark.parametrize("thresholds", [None, 11, "auto"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("scale", ["tenths", "labels", "logits", "raw"])
def test_an_operating_points_threshold_gives_its_value_in_a_count_metric(kind, thresholds, dtype, scale):
    target = torch.arange(200) % 2
    logits = 2 * torch.randn(200, generator=generator()) + 3 * target - 1.5
    by_scale = {"tenths": logits.sigmoid().round(decimals=1), "labels": logits > 0, "logits": logits, "raw": 9 * logits}
    scores = by_scale[scale].to(dtype)
    for minimum in (0.6, 0.8, 1.0):
        value, threshold = fed(kind(minimum, thresholds), scores, target).compute()
        if value > 0 and threshold <= 1:
            assert_close(POINTS[kind](threshold=float(threshold))(scores, target), value)
        else:
            is_tied_in_bins = thresholds == "auto" and (scale in ("tenths", "labels") or dtype == torch.bfloat16)
            assert value == 0 or scale == "raw" or (is_tied_in_bins and value.isnan())


def test_a_sweeps_threshold_for_raw_scores_is_nan_and_its_raw_one_is_right():
    scores, target = torch.tensor([41.0, 52, 47, 88, 63, 95]), [0, 0, 0, 1, 1, 1]
    with pytest.warns(UserWarning, match="raw_threshold"):
        point = fed(c.BinaryThresholdSweep(), scores, target).compute().best("f1")
    assert point.threshold.isnan()
    assert c.BinaryF1Score(raw_threshold=point.raw_threshold)(scores, target) == 1


def test_a_sweeps_lowest_threshold_takes_scores_of_0():
    point = fed(c.BinaryThresholdSweep(), [0.0, 0.0, 1.0], [0, 1, 1]).compute().best("recall")
    assert c.BinaryRecall(threshold=point.threshold)([0.0, 0.0, 1.0], [0, 1, 1]) == 1


@pytest.mark.parametrize(
    ("labels", "spread", "has_value"), [(3000, 1.2, False), (3000, 0.02, False), (70, 1.2, False), (4, 1.2, True)]
)
def test_automatic_bins_give_nearly_the_exact_value_or_nan(labels, spread, has_value):
    target = torch.rand(900_000 // labels, labels, generator=generator()) < 0.02
    scores = -8.4 + spread * (2.5 * target + torch.randn(target.shape, generator=generator(1)))
    exact, binned = (fed(c.MultilabelAveragePrecision(labels, thresholds=x), scores, target) for x in (None, "auto"))
    assert_close(binned.compute(), exact.compute() if has_value else math.nan, 0.005)


@pytest.mark.parametrize("weight", [0.1, 0.3, 1 / 3, 0.7])
def test_equal_weights_give_the_unweighted_result(weight):
    target = torch.tensor([1] * 38 + [0] * 5 + [1] * 2 + [0] * 5)
    scores, weights = torch.linspace(0.99, 0.01, 50), np.full(50, weight)
    for kind, minimum, thresholds in itertools.product(POINTS, (0.5, 0.95), (None, 200)):
        weighted = fed(kind(minimum, thresholds), scores, target, sample_weight=weights)
        assert_same(weighted.compute(), fed(kind(minimum, thresholds), scores, target).compute())
    sweeps = [fed(c.BinaryThresholdSweep(), scores, target, sample_weight=x).compute() for x in (weights, None)]
    assert len({float(sweep.best("specificity", min_recall=0.95).threshold) for sweep in sweeps}) == 1
    npv = c.MulticlassNegativePredictiveValue(3, average=None)
    assert npv([0, 0, 0], [0, 1, 2], sample_weight=np.array([weight, 0.2, 0.1]))[0] == 0


# Nothing to judge


@every_backend
def test_a_label_that_is_ignored_throughout_is_left_out(backend):
    preds, target = on_backend(backend, torch.tensor([[1, 0, 1], [0, 1, 1]]), torch.tensor([[1, 0, -1], [0, 1, -1]]))
    with use_backend(backend):
        for kind in (c.MultilabelAccuracy, c.MultilabelF1Score, c.MultilabelJaccardIndex):
            assert kind(3, ignore_index=-1)(preds, target) == 1
            with pytest.warns(UserWarning, match="no rows that count"):
                assert_close(fed(kind(3, average=None, ignore_index=-1), preds, target).compute(), [1, 1, math.nan])
        assert c.MultilabelHammingDistance(3, ignore_index=-1)(preds, target) == 0


@slow_backends
def test_an_example_of_nothing_but_padding_is_no_exact_match(backend):
    target = torch.tensor([[-1, 1, 1], [-1, 0, 1], [-1] * 3, [-1] * 3])
    preds, target = on_backend(backend, torch.tensor([[0, 1, 1], [0, 1, 1], [1, 1, 1], [1, 0, 1]]), target)
    with use_backend(backend):
        for metric in (c.MulticlassExactMatch(2, ignore_index=-1), c.MultilabelExactMatch(3, ignore_index=-1)):
            assert metric(preds, target) == 0.5
        for kind in (c.MulticlassExactMatch, c.MulticlassRecall):
            assert kind(2, multidim_average="samplewise", ignore_index=-1)(preds, target).isnan().tolist() == [
                0,
                0,
                1,
                1,
            ]


def test_a_score_of_nothing_but_padding_is_nan():
    assert fed(c.BinaryHammingDistance(ignore_index=-1), P, [-1] * 4).compute().isnan()
    assert not fed(c.BinaryStatScores(ignore_index=-1), P, [-1] * 4).compute().any()


@pytest.mark.parametrize("thresholds", [None, 5])
def test_what_needs_both_classes_is_nan_with_one(thresholds):
    for metric in (c.BinaryEER, c.BinaryLogAUC, lambda **x: c.BinarySensitivityAtSpecificity(0.5, **x)):
        with pytest.warns(UserWarning, match="no negatives"):
            assert is_nan(fed(metric(thresholds=thresholds), P, [1] * 4).compute())
    assert is_nan(fed(c.BinaryROC(thresholds), P, [1] * 4).compute()[0])
    assert is_nan(fed(c.BinaryRecallAtFixedPrecision(0.5, thresholds), P, [0] * 4).compute())


def test_equal_opportunity_leaves_out_a_group_without_positives():
    metric = fed(c.BinaryFairness(3, task="equal_opportunity"), [1, 1, 0], [1, 1, 0], [0, 1, 2])
    assert list(metric.compute().values()) == [1]


# Rows that are not independent


def test_tests_and_bounds_refuse_pixels_and_clusters():
    scores, target = torch.rand(40, 8, generator=generator()), torch.arange(320).view(40, 8) % 2
    with pytest.raises(InvalidInputError, match="Resampled"):
        c.BinaryComparison().update(scores, scores, target)
    resampled = fed(lite.Resampled(c.BinaryThresholdSweep()), scores[:, 0], target[0].repeat(5))(
        scores[:, 0], target[0].repeat(5)
    )
    by_group = fed(lite.ByGroup(c.BinaryThresholdSweep(), 1), scores, target, groups=[0] * 40).compute()[0]
    for sweep in (c.BinaryThresholdSweep()(scores, target), resampled, by_group):
        assert sweep.best("precision", min_recall=0.5).recall >= 0.5
        with pytest.raises(ValueError, match="Resampled"):
            sweep.best("precision", min_recall=0.5, confidence=0.9)


def test_models_that_agree_still_get_an_interval_with_a_width():
    target = torch.arange(20) % 2
    both = fed(c.BinaryComparison(), target.float(), target.float(), target).compute()
    paired = lite.compare(*(fed(lite.Resampled(c.BinaryAccuracy()), target, target) for _ in range(2)))
    assert all(found.low < -0.05 and found.high > 0.05 for found in (both.accuracy, both.auroc, paired))
    assert math.isnan(fed(lite.Resampled(lite.MeanMetric(), 4), torch.full((20,), 7.0)).confidence_interval().low)


# Mistakes in the program


@pytest.mark.parametrize(
    ("make", "argument"),
    [
        (lambda: lite.Precision("multilabel", num_labels=8, top_k=5), "top_k"),
        (lambda: lite.functional.recall(P, T, "binary", top_k=2), "top_k"),
        (lambda: lite.AUROC("multiclass", num_classes=3, max_fpr=0.1), "max_fpr"),
        (lambda: lite.EER("multilabel", num_labels=3, average="macro"), "average"),
    ],
)
def test_an_argument_that_a_task_lacks_is_refused(make, argument):
    with pytest.raises(ValueError, match=argument):
        make()


@pytest.mark.parametrize("keyword", ["sample_weights", "sample_wieght", "weights", "sampleweight"])
def test_a_collection_refuses_a_misspelt_keyword_and_passes_over_others(keyword):
    metrics = lite.MetricCollection({"counts": c.BinaryStatScores()})
    with pytest.raises(TypeError, match="Did you mean 'sample_weight'"):
        metrics.update(P, T, **{keyword: P})
    assert not metrics["counts"].update_called
    silently(lambda: metrics.update(P, T, batch_idx=3, target_ids=T, sample_idx=T, pred=P))
    silently(lambda: metrics.update(P, T, sample_weight=P, **{keyword: P}))


@pytest.mark.parametrize(
    ("metric", "name"),
    [
        (wrappers.BootStrapper(c.BinaryRecall()), "num_bootstraps"),
        (wrappers.MultioutputWrapper(c.BinaryRecall(), 2), "num_outputs"),
        (wrappers.ClasswiseWrapper(c.MulticlassRecall(3, average=None)), "prefix"),
        (wrappers.Running(c.BinaryRecall()), "window"),
        (lite.Resampled(c.BinaryRecall()), "buckets"),
        (lite.ByGroup(c.BinaryRecall(), 2), "groups"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(metric, name):
    with pytest.raises(AttributeError, match=name):
        setattr(metric, name, 3)


@pytest.mark.parametrize("base", [custom.Errors, c.BinaryRecall])
def test_compute_goes_through_a_subclasss_own_sync_context(base):
    calls = []

    class Own(base):
        def sync_context(self, *args, **kwargs):
            calls.append(kwargs["should_sync"])
            return super().sync_context(*args, **kwargs)

    assert (fed(Own(), P, T).compute(), calls) == (fed(base(), P, T).compute(), [True])


GROWING = [(case.make, case.inputs()) for case in STATISTICS if case.grows]


@pytest.mark.parametrize(("make", "inputs"), [*GROWING, (lite.CatMetric, [P]), (custom.Summary, [P, T])])
def test_a_list_state_refuses_to_grow_within_a_cuda_graph(make, inputs, monkeypatch):
    with stand_in():
        inputs = [x.to(DEVICE) for x in inputs]
        metric = fed(make(), *inputs)
        before = metric._metric_state.store.lengths()
        monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
        with pytest.raises(RuntimeError, match="CUDA graph"):
            metric.update(*inputs)
        assert metric._metric_state.store.lengths() == before


def test_a_prediction_without_an_axis_goes_with_a_target_of_one():
    assert c.MulticlassAccuracy(3)(torch.tensor(1), torch.tensor([1])) == 1
    with pytest.raises(InvalidInputError, match="shape"):
        c.MulticlassAccuracy(3)(torch.tensor(1), torch.tensor([1, 2]))
