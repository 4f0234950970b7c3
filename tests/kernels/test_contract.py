"""What `_kernels/dispatch.py` promises of every family, on each backend that it is tuned for."""

import importlib
import itertools
import pkgutil
from unittest import mock

import pytest
import torch

from torchmetrics_lite import (
    ByGroup,
    MeanMetric,
    R2Score,
    Resampled,
    TokenEntropy,
    _kernels,
    classification as c,
    use_backend,
)
from torchmetrics_lite._kernels import backends
from torchmetrics_lite._kernels.addresses import LeftToTorchError
from torchmetrics_lite._kernels.ranking.options import CURVE, ORDERED_PAIRS

from ..helpers import assert_same, fed
from ..registry import Case

SCORES, TARGET = Case("BinaryF1Score", {}).inputs(logits=True, rows=3000)
_unused_numbers = itertools.count(7001)  # Plans are kept for each set of options, so each test takes others.


def _twice(metric, **keywords):
    """The first batch makes a plan, and the second finds it."""
    for _ in range(2):
        metric.update(SCORES, TARGET, **keywords)
    return metric.compute()


# For each family a public call that reaches it. Its argument changes the options, but not the result.
CALLS = {
    "counts": lambda n: _twice(c.BinaryStatScores(ignore_index=n)),
    "weighted_counts": lambda n: _twice(c.BinaryStatScores(ignore_index=n), sample_weight=SCORES.abs()),
    "losses": lambda n: _twice(c.BinaryLogLoss(ignore_index=n)),
    "label_sets": lambda n: c.MultilabelExactMatch(3, ignore_index=n)(SCORES.view(-1, 3), TARGET.view(-1, 3)),
    "label_ranks": lambda n: c.MultilabelNDCG(3, 2, ignore_index=n)(SCORES.view(-1, 3), TARGET.view(-1, 3)),
    "kept_scores": lambda n: _twice(c.BinaryROC(ignore_index=n)),
    "ranking": lambda n: _twice(c.BinaryAUROC(ignore_index=n)),
    "ratios": lambda n: c.BinaryF1Score(ignore_index=n)(SCORES, TARGET),
    "masking": lambda n: _twice(c.BinaryStatScores(ignore_index=n), mask=SCORES > 0),
    "values": lambda n: fed(fed(MeanMetric(limits=(-99, 99 + n)), SCORES), SCORES, TARGET).compute(),
    "tokens": lambda n: TokenEntropy(ignore_index=n)(SCORES.view(-1, 3), TARGET[::3]),
    "moments": lambda n: _twice(ByGroup(R2Score(), 2 + n), groups=TARGET * 0).overall,
    "hashing": lambda n: fed(Resampled(c.BinaryStatScores(), seed=n), SCORES, TARGET, cluster=TARGET).compute(),
}
FAMILIES = {
    name: module.KERNEL
    for _, name, is_folder in pkgutil.iter_modules(_kernels.__path__)
    if is_folder and hasattr(module := importlib.import_module(f"{_kernels.__name__}.{name}"), "KERNEL")
}
every_kernel = pytest.mark.parametrize(
    ("name", "backend"), [(name, backend) for name, family in FAMILIES.items() for backend in family.tuned_for]
)


MODULES = {"numba": "cpu", "triton": "cuda"}


def tuned_module(name, backend):
    return importlib.import_module(f"{FAMILIES[name].package}.{MODULES[backend]}")


def result_on(backend, name):
    CURVE.forget_plans(), ORDERED_PAIRS.forget_plans()  # These options take no number.
    with use_backend(backend):
        return CALLS[name](next(_unused_numbers))


def test_every_family_has_a_call():
    assert FAMILIES.keys() == CALLS.keys()


@pytest.mark.exhaustive
@pytest.mark.skipif(torch.cuda.is_available(), reason="Triton takes CPU tensors only in its interpreter")
@every_kernel
def test_a_tuned_kernel_is_reached_and_equals_the_reference(name, backend):
    module, launches = tuned_module(name, backend), []

    def plan(*arguments, usual=module.plan):
        launches.append(usual(*arguments))
        return launches[-1]

    with mock.patch.object(module, "plan", plan):
        got = result_on(backend, name)
    assert any(launches)
    assert_same(got, result_on("torch", name), 1e-5)


def _declining(*_):
    raise LeftToTorchError


@pytest.mark.parametrize("planned", [None, _declining], ids=["a layout", "a call"])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_kernel_may_leave_its_work_to_the_reference(name, planned):
    with mock.patch.object(tuned_module(name, "numba"), "plan", return_value=planned) as plan:
        got = result_on("numba", name)
    assert plan.called
    assert_same(got, result_on("torch", name), 1e-5)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_kernel_that_fails_gives_way_with_a_warning_or_raises_if_it_was_forced(name, monkeypatch):
    monkeypatch.setattr(backends, "_failed", set())
    monkeypatch.setattr(tuned_module(name, "numba"), "plan", mock.Mock(side_effect=OSError("no code")))
    with pytest.raises(OSError, match="no code"):
        result_on("numba", name)
    with pytest.warns(UserWarning, match="numba failed. no code"):
        got = CALLS[name](next(_unused_numbers))
    assert_same(got, result_on("torch", name), 1e-5)
