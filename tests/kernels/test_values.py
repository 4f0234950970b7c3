"""The kernels over plain values, against NumPy."""

import math

import numpy as np
import pytest
import torch

from torchmetrics_lite import (
    ByGroup,
    CatMetric,
    InvalidInputError,
    MaxMetric,
    MeanMetric,
    MinMetric,
    SumMetric,
    use_backend,
)

from ..helpers import assert_close, assert_same, fed, generator

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ORACLES = {
    SumMetric: lambda values, weights: values @ weights,
    MeanMetric: lambda values, weights: np.average(values, weights=weights),
    MaxMetric: lambda values, _: values.max(),
    MinMetric: lambda values, _: values.min(),
}
BACKENDS = ["numba", "torch", pytest.param("triton", marks=pytest.mark.exhaustive)]


def skip_unless_it_runs(backend, device):
    if backend == ("numba" if device.type == "cuda" else "triton" if torch.cuda.is_available() else None):
        pytest.skip("That backend does not run on this device")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("kind", ORACLES)
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.int64, torch.bool])
@pytest.mark.parametrize("extras", ["", "mask", "mask weights", "weights groups"])
def test_each_backend_equals_numpy(backend, kind, dtype, extras, device):
    skip_unless_it_runs(backend, device)
    random, shape = generator(), (700, 5)
    values = (9 * torch.randn(shape, generator=random) - 40).to(dtype)
    mask = torch.rand(shape, generator=random) < (0.6 if "mask" in extras else 1)
    weighs = "weights" in extras and kind in (SumMetric, MeanMetric)
    weights = torch.randint(3, shape, generator=random) if weighs else torch.ones(shape)
    if dtype.is_floating_point:
        values[3, 1] = math.nan
    keywords = {"mask": mask if "mask" in extras else None, "sample_weight": weights if weighs else None}
    keywords = {name: x.to(device) for name, x in keywords.items() if x is not None}
    metric, counts = kind().set_dtype(torch.float64), mask & (values == values)
    with use_backend(backend):
        if "groups" in extras:
            groups = torch.arange(len(values)) % 3
            got = fed(ByGroup(metric, 3), values.to(device), groups=groups.to(device), **keywords).compute()[2]
            counts &= (groups == 2)[:, None]
        else:
            got = fed(metric, values.to(device), **keywords).compute()
    assert_close(got, ORACLES[kind](values[counts].double().numpy(), weights[counts].double().numpy()), 1e-12)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_value_outside_the_limits_is_a_bad_row(backend, device):
    skip_unless_it_runs(backend, device)
    metric = MeanMetric(limits=(0, 10), validate_args=False)
    with use_backend(backend):
        metric.update(torch.tensor([0, 10, 10.5, -math.inf, 2], device=device))
    assert (metric.compute(), metric.skipped_rows) == (4, 2)
    metric.validate_args = True
    with pytest.raises(InvalidInputError, match=r"within limits=\(0.0, 10.0\)"):
        metric.compute()


@pytest.mark.parametrize("strategy", ["warn", "disable", 7.0])
def test_all_values_lose_the_masked_ones_and_keep_their_shape(strategy):
    values = torch.tensor([[1.0, 2.0], [math.nan, 4.0], [5.0, 6.0]])
    assert_same(fed(CatMetric(strategy), values, mask=[True, False, True]).compute(), values[::2])
    rest = {"warn": [4.0, 5.0], "disable": [math.nan, 4.0, 5.0], 7.0: [7.0, 4.0, 5.0]}[strategy]
    assert_close(CatMetric(strategy)(values, mask=~((values < 3) | (values == 6))), rest)
