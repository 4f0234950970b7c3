"""The regression metrics, against SciPy, scikit-learn and torchmetrics."""

import copy
import io
import math
import pickle

import numpy as np
import pytest
import torch

import torchmetrics_lite as lite
from torchmetrics_lite import ByGroup, InvalidInputError, MetricCollection, Resampled, functional, use_backend

from ..helpers import assert_close, assert_same, fed, generator, kernel_launches
from ..stand_in import DEVICE, stand_in

stats, sklearn, torchmetrics = map(pytest.importorskip, ("scipy.stats", "sklearn.metrics", "torchmetrics"))
pytestmark = pytest.mark.filterwarnings("ignore:Metric `Spearman")

ROWS = 3000  # several tiles


def _pearson(target, preds, sample_weight=None):
    covariance = np.cov(target, preds, aweights=sample_weight)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


ORACLES = {
    "MeanSquaredError": sklearn.mean_squared_error,
    "MeanAbsoluteError": sklearn.mean_absolute_error,
    "R2Score": sklearn.r2_score,
    "PearsonCorrCoef": _pearson,
    "SpearmanCorrCoef": lambda target, preds: stats.spearmanr(target, preds).statistic,
}
FUNCTIONS = dict(
    zip(ORACLES, ["mean_squared_error", "mean_absolute_error", "r2_score", "pearson_corrcoef", "spearman_corrcoef"])
)
OF_MOMENTS = list(ORACLES)[:4]
every_metric, of_moments = pytest.mark.parametrize("name", ORACLES), pytest.mark.parametrize("name", OF_MOMENTS)
both_backends = pytest.mark.parametrize("backend", ["numba", "torch"])


def make(name, outputs=1, package=lite, **options):
    if outputs > 1:
        options |= {"multioutput": "raw_values"} if name == "R2Score" else {"num_outputs": outputs}
    return getattr(package, name)(**options)


def precise(name, outputs=1, **options):
    return make(name, outputs, **options).set_dtype(torch.float64)


def pairs(*shape, mean=0.0, dtype=torch.float32, seed=0):
    """With ties on both sides."""
    target, noise = torch.randn(2, *(shape or (ROWS,)), generator=generator(seed), dtype=torch.float64).round(
        decimals=1
    )
    return (mean + target + noise / 2).to(dtype), (mean + target).to(dtype)


def expected(name, preds, target, **keywords):
    """The oracles lose digits at a large mean, so it is taken off first. For ranks that would make new ties."""
    origin = 0 if name == "SpearmanCorrCoef" else target.double().flatten()[0]
    return ORACLES[name](*((x.double() - origin).numpy() for x in (target, preds)), **keywords)


@every_metric
@both_backends
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.int32])
def test_any_batching_and_dtype_equals_the_oracle(name, backend, dtype, device):
    preds, target = pairs(dtype=dtype)
    metric = precise(name)
    with use_backend(backend if device.type == "cpu" else "torch"):
        for rows in torch.arange(ROWS).split([1, 0, 2, 2500, 200, 200, 97]):
            metric.update(preds[rows].to(device), target[rows].to(device))
    assert_close(metric.compute(), expected(name, preds, target), 1e-12)


@every_metric
@pytest.mark.parametrize("outputs", [1, 3])
def test_classes_and_functions_equal_torchmetrics(name, outputs):
    ours, theirs = make(name, outputs), make(name, outputs, torchmetrics)
    for seed in range(3):
        batch = [x.squeeze(1) for x in pairs(50, outputs, seed=seed)]
        assert_same(ours(*batch), theirs(*batch), 1e-5)
    assert_same(ours.compute(), theirs.compute(), 1e-5)
    assert_same(*(getattr(x, FUNCTIONS[name])(*batch) for x in (functional, torchmetrics.functional)), 1e-5)
    assert (ours.higher_is_better, ours.is_differentiable) == (theirs.higher_is_better, theirs.is_differentiable)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("MeanSquaredError", {"squared": False}),
        ("MeanSquaredError", {"squared": False, "num_outputs": 3}),
        ("MeanAbsoluteError", {}),
        ("R2Score", {"adjusted": 4}),
        ("R2Score", {"multioutput": "variance_weighted"}),
    ],
)
def test_the_arguments_mean_what_they_do_in_torchmetrics(name, arguments):
    batch = [x * torch.tensor([1, 2, 5]) for x in pairs(40, 3)]
    want = getattr(torchmetrics, name)(**arguments)(*batch)
    assert_same(make(name, **arguments)(*batch), want, 1e-5)
    assert_same(getattr(functional, FUNCTIONS[name])(*batch, **arguments), want, 1e-5)


@of_moments
@both_backends
def test_a_mean_of_ten_million_deviations_costs_no_digit_in_any_group(name, backend):
    (preds, target), groups = pairs(mean=1e7, dtype=torch.float64), torch.arange(ROWS) % 3
    plain, by_group = precise(name), ByGroup(precise(name), 3)
    with use_backend(backend):
        for rows in target.argsort().split(700):
            plain.update(preds[rows], target[rows])
            by_group.update(preds[rows], target[rows], groups=groups[rows])
    for got in (plain.compute(), by_group.compute().overall):
        assert_close(got, expected(name, preds, target), 1e-7)
    assert_close(by_group.compute()[1], expected(name, preds[1::3], target[1::3]), 1e-7)


def test_many_float16_errors_stay_finite():
    assert lite.MeanSquaredError()(torch.ones(1 << 18).half(), torch.zeros(1 << 18).half()) == 1


@of_moments
def test_threads_give_the_same(name):
    batch, before = pairs(600_000, mean=1000), torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        assert_close(fed(precise(name), *batch).compute(), expected(name, *batch), 1e-9)
    finally:
        torch.set_num_threads(before)


@of_moments
@both_backends
def test_weights_equal_the_oracles(name, backend):
    weights = torch.rand(ROWS, generator=generator(1), dtype=torch.float64).round(decimals=1)
    with use_backend(backend):
        got = fed(precise(name), *pairs(), sample_weight=weights).compute()
    assert_close(got, expected(name, *pairs(), sample_weight=weights.numpy()), 1e-10)


@every_metric
@both_backends
def test_each_output_has_its_own_mask_and_any_strides(name, backend):
    preds, target = (x.T for x in pairs(3, ROWS))
    mask, groups = torch.rand(ROWS, 3, generator=generator(1)) < 0.7, torch.arange(ROWS) % 2
    with use_backend(backend):
        plain = fed(precise(name, 3), preds, target.where(mask, math.nan), mask=mask).compute()
        by_group = fed(ByGroup(precise(name, 3), 2), preds, target, mask=mask, groups=groups).compute()
    for got, kept in ((plain, mask), (by_group.overall, mask), (by_group[1], mask & (groups == 1)[:, None])):
        assert_close(got, [expected(name, preds[kept[:, i], i], target[kept[:, i], i]) for i in range(3)], 1e-10)


@every_metric
def test_a_depth_map_is_one_output(name):
    (preds, target), valid = pairs(4, 9, 11), torch.rand(4, 9, 11, generator=generator(1)) < 0.5
    assert_close(precise(name)(preds, target, mask=valid), expected(name, preds[valid], target[valid]), 1e-10)


def test_an_error_pools_batches_of_any_width():
    metric = fed(fed(lite.MeanAbsoluteError(), torch.ones(2, 3), torch.zeros(2, 3)), torch.zeros(1, 2), [[0, 0]])
    assert metric.compute() == 0.75


@every_metric
def test_a_column_goes_with_a_vector(name):
    preds, target = pairs(20)
    for batch in ((preds[:, None], target), (preds, target[:, None]), (preds.tolist(), target.numpy())):
        assert_same(make(name)(*batch), make(name)(preds, target))


@every_metric
@pytest.mark.parametrize(
    ("target", "keywords", "cause"),
    [
        (torch.ones(5), {}, "same shape"),
        (torch.tensor([1, 2, 3, math.nan]), {}, "mask="),
        (torch.tensor([1, 2, 3, math.inf]), {}, "finite"),
        (torch.ones(4), {"mask": torch.ones(4)}, "boolean"),
        (torch.ones(4), {"sample_weight": -torch.ones(4)}, "sample_weight"),
    ],
)
def test_a_bad_batch_is_refused_and_changes_nothing(name, target, keywords, cause):
    metric = fed(make(name), *pairs())
    with pytest.raises(InvalidInputError, match=cause):
        metric.update(torch.ones(4), target, **keywords)
    assert_same(metric.compute(), make(name)(*pairs()))


@every_metric
def test_another_number_of_outputs_is_refused(name):
    metric = fed(make(name, 3), *pairs(9, 3))
    for shape in ((9, 2), (9,)):
        with pytest.raises(InvalidInputError, match="outputs"):
            metric.update(*pairs(*shape))
    assert_same(metric.compute(), make(name, 3)(*pairs(9, 3)))


def test_r2_of_batches_with_one_and_with_several_outputs_is_nan():
    with pytest.warns(UserWarning, match="one output, and others 2"):
        assert fed(fed(lite.R2Score(), *pairs(9)), *pairs(9, 2)).compute().isnan()
    with pytest.raises(ValueError, match="another shape"):
        fed(lite.R2Score(), *pairs(9, 3)).merge_state(fed(lite.R2Score(), *pairs(9, 2)))


@pytest.mark.parametrize("name", list(ORACLES)[2:])
@both_backends
def test_a_constant_target_is_nan_with_the_reason(name, backend):
    metric = make(name)
    with use_backend(backend):
        for rows in (7, 1000, 3):
            metric.update(pairs(rows)[0], torch.full((rows,), 0.1, dtype=torch.float64))
    with pytest.warns(UserWarning, match="target is constant"):
        assert metric.compute().isnan()


@every_metric
def test_a_few_nan_predictions_are_left_out_and_many_give_nan(name):
    preds, target = pairs()
    preds[:5] = math.nan
    with pytest.warns(UserWarning, match="some rows are scored NaN and left out"):
        assert_close(fed(make(name), preds, target).compute(), expected(name, preds[5:], target[5:]))
    preds[:500] = math.nan
    with pytest.warns(UserWarning, match="the result is NaN"):
        assert fed(make(name), preds, target).compute().isnan()


@of_moments
def test_the_gradient_is_that_of_torchmetrics_also_beside_masked_nan(name):
    (preds, target), mask = pairs(30), torch.arange(30) < 25
    preds.requires_grad_()
    (want,) = torch.autograd.grad(getattr(torchmetrics.functional, FUNCTIONS[name])(preds[:25], target[:25]), preds)
    for call in (make(name), getattr(functional, FUNCTIONS[name])):
        (got,) = torch.autograd.grad(call(preds, target.where(mask, math.nan), mask=mask), preds)
        assert_same(got, want, 1e-5)


def test_the_four_read_a_batch_once():
    metrics = MetricCollection([make(name) for name in OF_MOMENTS])
    with kernel_launches() as launches:
        metrics.update(*pairs())
    assert len(launches) == 1
    assert_close(list(metrics.compute().values()), [expected(name, *pairs()) for name in OF_MOMENTS])


@every_metric
@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("package", [lite, torchmetrics])
def test_a_saved_state_goes_on(name, outputs, package):
    first, second = ([x.squeeze(1) for x in pairs(40, outputs, seed=seed)] for seed in (0, 1))
    saved, loaded, merged = fed(make(name, outputs, package), *first), make(name, outputs), make(name, outputs)
    saved.persistent(True)
    torch.save(saved.state_dict(), file := io.BytesIO())
    loaded.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    merged.merge_state(loaded.metric_state)
    for metric in (pickle.loads(pickle.dumps(loaded)), copy.deepcopy(loaded), merged, loaded):
        assert_same(fed(metric, *second).compute(), fed(fed(make(name, outputs), *first), *second).compute(), 1e-5)


@every_metric
@pytest.mark.parametrize("buckets", [2, 7])
def test_the_jackknife_leaves_out_each_cluster(name, buckets):
    (preds, target), cluster = pairs(200), torch.arange(200) % buckets
    metric = fed(Resampled(make(name), range(buckets)), preds, target, cluster=cluster)
    _, *got = metric.subset_results()[0].precise_values(slice(0, buckets), buckets, None)
    assert_close(got, [expected(name, preds[cluster != i], target[cluster != i]) for i in range(buckets)], 1e-10)
    for method in ("jackknife", "bootstrap"):
        interval = metric.confidence_interval(method=method, resamples=50)
        assert interval.low <= interval.value <= interval.high


def test_a_table_names_outputs_and_shows_no_error_in_percent():
    metrics = MetricCollection([make("MeanSquaredError", 2), make("R2Score")])
    summary = lite.table({"model": fed(Resampled(metrics), *pairs(300, 2))})
    assert [entry.is_share for entry in summary.entries] == [False] * 3
    assert "output" in str(summary)


@every_metric
@pytest.mark.parametrize("float64", [True, False])
def test_a_device_gives_the_same_and_is_not_waited_for(name, float64):
    batch, mask, groups = pairs(60), torch.arange(60) > 4, torch.arange(60) % 2
    want = fed(ByGroup(make(name), 2), *batch, mask=mask, groups=groups).compute()
    with stand_in(float64) as log:
        *batch, mask, groups = (x.to(DEVICE) for x in (*batch, mask, groups))
        metric = fed(ByGroup(make(name), 2), *batch, mask=mask, groups=groups)
        metric.reset()
        log.clear()
        metric.update(*batch, mask=mask, groups=groups)
        assert not (float64 and log.syncs)
        assert_same(metric.compute().groups, want.groups)


@of_moments
@pytest.mark.parametrize("outputs", [1, 2])
def test_a_compiled_step_gives_the_same(name, outputs):
    torch.compiler.reset()
    metric, batch, mask = make(name, outputs), pairs(30, outputs), torch.arange(30) > 4
    metric.update(*batch, mask=mask)
    step = torch.compile(lambda preds, target: metric(preds, target, mask=mask), backend="eager", fullgraph=True)
    assert_same([step(*batch), step(*batch), metric.compute()], [make(name, outputs)(*batch, mask=mask)] * 3)
