"""0 / 0 is no number, a NaN comes with its reason, and a value needs enough rows that are not NaN."""

import math
import warnings

import numpy as np
import pytest
import torch

import torchmetrics_lite as lite
from torchmetrics_lite import classification as c
from torchmetrics_lite._common.nan_results import has_nan
from torchmetrics_lite._composition.tree import describe

from ..helpers import assert_close, assert_same, fed, heard
from ..registry import REGISTRY, ROWS, every_metric

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SCORES = [case for case in REGISTRY if describe(case.make()).is_score and len(case.inputs()) == 2]
every_score = pytest.mark.parametrize("case", SCORES, ids=repr)


def one_sided(case, label):
    """A model that is right, on rows that all have one label."""
    scores, *rest = case.inputs()
    rest[case.target_index - 1].fill_(label)
    return [scores.fill_(0.25 if case.task == "multiclass" else 0.1 + 0.8 * label), *rest]


@every_metric
@pytest.mark.parametrize("label", [0, 1])
def test_forward_gives_what_compute_would_and_each_nan_has_a_reason(case, label):
    inputs = one_sided(case, label)
    step, of_step = heard(lambda: case.make()(*inputs))
    whole, of_whole = heard(fed(case.make(), *inputs).compute)
    assert_same(step, whole)
    if has_nan(whole) and describe(case.make()).is_score and not math.isnan(case.arguments.get("zero_division", 0)):
        assert "NaN" in " ".join(of_step)
        assert "NaN" in " ".join(of_whole)
        assert len(of_whole) == 1


@every_score
def test_a_batch_of_nothing_but_padding_is_nan(case, device):
    inputs, metric = case.inputs(device=device), case.make()
    metric.update(*inputs)
    step = metric(*inputs, mask=torch.zeros(ROWS, dtype=torch.bool, device=device))
    assert (step[0] if isinstance(step, tuple) else step).isnan().all()


@pytest.mark.parametrize("case", [case for case in SCORES if "zero_division" in case.make()._argument_names], ids=repr)
def test_groups_tables_and_folds_have_nan_where_zero_division_would_show(case):
    inputs, usual = one_sided(case, 0), case.inputs()
    undefined = fed(case.make(zero_division=math.nan), *inputs).compute().isnan()
    by_group = fed(lite.ByGroup(case.make(zero_division=0), 2), *inputs, groups=[0] * ROWS)
    by_group.update(*usual, groups=[1] * ROWS)
    assert by_group.compute()[0].isnan().tolist() == undefined.tolist() or "Matthews" in case.name

    def values(metrics):
        return np.array([entry.value for entry in lite.table({"model": metrics}, spread="sd").entries])

    odd, other = fed(case.make(zero_division=0), *inputs), fed(case.make(zero_division=0), *usual)
    is_undefined = undefined.reshape(-1).numpy()
    assert np.isnan(values(odd)).tolist() == is_undefined.tolist()
    assert_close(values([odd, other])[is_undefined], values(other)[is_undefined])


def test_a_zero_division_of_1_is_a_number():
    by_group = fed(lite.ByGroup(c.BinaryRecall(zero_division=1), 2), [0, 0], [0, 1], groups=[0, 1])
    assert by_group.flat() == {"BinaryRecall": 0, "BinaryRecall/0": 1, "BinaryRecall/1": 0}
    preds, target = [[1, 1], [0, 0], [0, 1]], [[1, 0], [0, 0], [1, 0]]
    assert_close(c.BinaryF1Score(multidim_average="mean", zero_division=1)(preds, target), (2 / 3 + 1) / 3)


def test_a_resample_without_a_group_is_left_out():
    patient = np.arange(40).repeat(10)
    metric = lite.Resampled(lite.ByGroup(c.BinaryAccuracy(), 2), buckets=patient)
    metric.update(np.arange(400) % 10 >= patient % 3, np.ones(400), groups=patient < 3, cluster=patient)
    interval = metric.confidence_interval(method="bootstrap")[1]
    assert_close([interval.low, interval.high], [0.8, 1])


def test_a_picture_has_no_bar_for_0_over_0():
    _, ax = fed(c.MulticlassRecall(3, average=None), [0, 0], [0, 1]).plot()
    assert sum(math.isnan(bar.get_width() + bar.get_height()) for bar in ax.patches) + 3 - len(ax.patches) == 1


def test_many_groups_warn_once():
    metric = fed(
        lite.ByGroup(c.BinaryAUROC(), 50), torch.rand(100), torch.arange(100) // 2 % 2, groups=torch.arange(100) // 2
    )
    _, told = heard(metric.compute)
    assert len(told) == 2
    assert "groups 0, 2, 4, 6, 8 and 20 more: the target has no positives" in told[0]


def test_a_warning_is_not_repeated_as_nan_rows_add_up():
    metric = fed(c.BinaryAccuracy(), torch.rand(1000), torch.ones(1000))
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("default")
        for _ in range(8):
            fed(metric, [0.2, math.nan], [0, 1]).compute()
    assert len(told) == 1


# NaN rows


def right_but_for_nans(target, nans):
    scores = 0.1 + 0.8 * target
    scores[nans] = math.nan
    return scores, target


@pytest.mark.parametrize("case", [x for x in SCORES if "auto" not in repr(x) and not x.samplewise], ids=repr)
def test_a_group_of_mostly_nan_rows_has_no_value(case):
    scores, target = case.inputs(rows=1000)
    scores[:18] = math.nan
    metric = fed(lite.Resampled(lite.ByGroup(case.make(), 2), 4), scores, target, groups=torch.arange(1000) < 20)
    small, large = (metric.compute()[group] for group in (1, 0))
    assert (small[0] if isinstance(small, tuple) else small).isnan().all()
    assert not has_nan(large)


def test_positives_and_negatives_are_judged_by_their_own_rows():
    batch = right_but_for_nans((torch.arange(1000) < 40).long(), slice(38))
    for kind in (c.BinaryRecall, c.BinaryF1Score, c.BinaryAUROC, c.BinaryAveragePrecision, c.BinaryMatthewsCorrCoef):
        with pytest.warns(UserWarning, match="too many of a group's"):
            assert kind()(*batch).isnan()
        assert fed(kind(), *batch).compute().isnan()
        assert fed(kind(), *batch, sample_weight=torch.full((1000,), 100.0)).compute().isnan()
        assert fed(kind(nan_strategy="ignore"), *batch).compute() == 1
    assert math.isnan(fed(c.BinaryRecall(), *batch).confidence_interval().low)
    assert fed(c.BinaryAccuracy(), *batch).compute() == fed(c.BinarySpecificity(), *batch).compute() == 1


def test_a_label_is_judged_by_its_own_rows():
    target = (torch.arange(100)[:, None] + torch.arange(50)) % 2
    of_one_label, of_one_example = right_but_for_nans(target, (slice(30), 7)), right_but_for_nans(target, slice(3))
    for kind in (c.MultilabelF1Score, c.MultilabelAUROC):
        assert kind(50, average=None)(*of_one_label).isnan().nonzero().tolist() == [[7]]
        assert kind(50)(*of_one_label).isnan()
        assert kind(50)(*of_one_example) == kind(50, average="micro")(*of_one_label) == 1


def test_a_class_is_in_doubt_and_a_mean_only_if_that_could_spoil_it():
    for classes, want in ((3, math.nan), (100, 1)):
        target = torch.cat([torch.zeros(20).long(), torch.arange(100 * classes) % (classes - 1) + 1])
        scores = torch.eye(classes)[target]
        scores[:15] = math.nan
        assert c.MulticlassRecall(classes, average=None)(scores, target).isnan().nonzero().tolist() == [[0]]
        assert_close(c.MulticlassRecall(classes)(scores, target), want)


def test_collected_values_outlast_any_number_of_nans():
    values = torch.tensor([1.0, *[math.nan] * 30, 2.0])
    assert lite.CatMetric()(values).tolist() == fed(lite.CatMetric(), values).compute().tolist() == [1, 2]


def test_one_nan_score_does_not_make_other_rows():
    target = torch.arange(1000) % 2
    scores = target + torch.randn(2, 1000, generator=torch.Generator().manual_seed(0))
    scores[1, 5] = math.nan
    for kind in (c.BinaryAUROC, c.BinaryLogLoss, c.BinaryF1Score, lite.MeanSquaredError):
        a, b = (fed(lite.Resampled(kind()), own, target) for own in scores)
        assert_close(lite.compare(a, b).difference, a.compute() - b.compute(), 1e-5)
