"""Few kernel variants are compiled, and each proves itself before it touches a state. Runs in Triton's interpreter."""

import contextlib
import itertools
import warnings

import pytest
import torch
from hypothesis import given, settings
from sklearn.metrics import confusion_matrix

from torchmetrics_lite import backend_for, classification as c, use_backend
from torchmetrics_lite._common.devices import CaptureError
from torchmetrics_lite._kernels import backends
from torchmetrics_lite._statistics.specs import forget_specs

from ..helpers import fed, generator
from .test_counts import laid_out, problems

pytest.importorskip("triton", minversion="3.5")

import triton

from torchmetrics_lite._kernels.triton_runtime import compiler, launcher, self_test

pytestmark = [
    pytest.mark.skipif(torch.cuda.is_available(), reason="Triton runs on the device here"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


@contextlib.contextmanager
def plans_made():
    """Yields a list of the plans for the kernels of metrics that are made meanwhile. None is compiled or run."""
    found = []

    def record(launch, device, passes_self_test):
        found.append(passes_self_test.__self__)
        return lambda *_: None

    forget_specs()  # with their plans
    with pytest.MonkeyPatch.context() as patch, use_backend("triton"):
        patch.setattr(launcher, "self_tested_kernel", record)
        yield found
    forget_specs()


def variants(metric, batches):
    with plans_made() as plans:
        metric = metric.clone()
        for *batch, keywords in batches:
            metric.update(*batch, **keywords)
    return {plan.launch.variant() for plan in plans}


def scores(*shape):
    return torch.empty(shape)


def labels(*shape):
    return torch.empty(shape, dtype=torch.long)


FAMILIES = {
    "binary": (c.BinaryF1Score(), lambda b, t: (scores(b), labels(b))),
    "binary slices": (c.BinaryROC(9), lambda b, t: (scores(b + t)[t:], labels(b + t)[t:])),
    "binary tokens": (c.BinaryF1Score(), lambda b, t: (scores(b, t), labels(b, t))),
    "binary shifted": (c.BinaryF1Score(), lambda b, t: (scores(b, t + 1)[:, 1:], labels(b, t))),
    "binary samplewise": (c.BinaryF1Score(multidim_average="samplewise"), lambda b, t: (scores(b, t), labels(b, t))),
    "groups": (c.BinaryGroupStatRates(3), lambda b, t: (scores(b), labels(b), labels(b))),
    "multilabel": (c.MultilabelF1Score(80), lambda b, t: (scores(b, 80), labels(b, 80))),
    "multilabel frames": (c.MultilabelF1Score(20), lambda b, t: (scores(b, 20, t), labels(b, 20, t))),
    "multilabel swapped": (c.MultilabelF1Score(16), lambda b, t: (scores(b, t, 16).mT, labels(b, t, 16).mT)),
    "few classes": (c.MulticlassF1Score(10), lambda b, t: (scores(b, 10), labels(b))),
    "few classes, frames": (c.MulticlassF1Score(10), lambda b, t: (scores(b, 10, t), labels(b, t))),
    "few classes, swapped": (c.MulticlassF1Score(10), lambda b, t: (scores(b, t, 10).mT, labels(b, t))),
    "few classes, shifted": (c.MulticlassF1Score(9), lambda b, t: (scores(b, t + 1, 9)[:, :-1].mT, labels(b, t))),
    "many classes, frames": (c.MulticlassF1Score(50), lambda b, t: (scores(b, 50, t), labels(b, t))),
    "language": (c.MulticlassAccuracy(50), lambda b, t: (scores(b, t + 1, 50)[:, :-1].mT, labels(b, t + 1)[:, 1:])),
    "predicted labels": (c.MulticlassConfusionMatrix(5), lambda b, t: (labels(b, t), labels(b, t))),
    "dice": (c.MulticlassF1Score(5, multidim_average="samplewise"), lambda b, t: (labels(b, t), labels(b, t))),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_sizes_bring_at_most_three_variants(family):
    metric, make = FAMILIES[family]
    sizes = itertools.product([1, 2, 7, 16, 33, 64], [1, 2, 15, 16, 31, 32, 100, 255, 512, 1001])
    assert 1 <= len(variants(metric, ((*make(*size), {}) for size in sizes))) <= 3


@pytest.mark.parametrize("per_sample", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_sizes_bring_at_most_three_weighted_variants(family, per_sample):
    metric, make = FAMILIES[family]
    batches = [make(*size) for size in itertools.product([1, 7, 16, 33], [1, 2, 16, 32, 100, 512])]
    weighted = [(*x, {"sample_weight": torch.ones(x[1].shape[: 1 if per_sample else None])}) for x in batches]
    assert 1 <= len(variants(metric, weighted)) <= 3


@pytest.mark.parametrize("metric", [c.MultilabelExactMatch(4), c.MulticlassExactMatch(4)])
def test_sizes_bring_at_most_three_variants_of_exact_match(metric):
    label_axis = [4] if isinstance(metric, c.MultilabelExactMatch) else []
    sizes = itertools.product([1, 2, 7, 16, 33, 64], [1, 2, 15, 16, 31, 32, 100, 255, 512, 1001])
    assert 1 <= len(variants(metric, ((scores(b, 4, t), labels(b, *label_axis, t), {}) for b, t in sizes))) <= 3


@settings(max_examples=200)
@given(problems(40_000))
def test_a_probe_is_small_and_fits_the_variant_that_it_proves(problem):
    name, arguments, inputs, layouts = problem
    with plans_made() as plans:
        getattr(c, name)(**arguments).update(*map(laid_out, inputs, layouts))
    for plan in plans:
        probe = plan.probe()
        assert all(x.untyped_storage().nbytes() < 1 << 24 for x in probe.batch if x is not None)
        compiled_in = {name: x for name, x in probe.launch.arguments.items() if name not in plan.loose}
        assert compiled_in.items() <= plan.launch.arguments.items()


class Miscounting:
    """A kernel that loses one row of the first cell in which it counts any."""

    def __init__(self, kernel):
        self.kernel, self.launches = kernel, 0

    def __getitem__(self, grid):
        def run(*arguments):
            self.launches += 1
            self.kernel[grid](*arguments)
            out = arguments[self.kernel.arg_names.index("out")]
            out[8 + out[8:].nonzero()[0]] -= 1

        return run


@pytest.fixture
def fresh(monkeypatch):
    """A process in which no variant has passed its self-test yet."""
    monkeypatch.setattr(compiler, "_passed", {})
    monkeypatch.setattr(backends, "_failed", set())
    forget_specs()  # with their plans
    yield
    forget_specs()


@pytest.fixture
def miscounting(fresh, monkeypatch):
    built = []
    monkeypatch.setattr(compiler, "_compile", lambda launch: built.append(Miscounting(launch.kernel)) or built[-1])
    return built


@pytest.fixture
def triton_by_default(monkeypatch):
    """As for tensors on a GPU."""
    monkeypatch.setattr(backends, "tuned_backend", lambda tensor: "triton")


PREDS, TARGET = torch.rand(50, 3, generator=generator()), torch.randint(3, (50,), generator=generator(1))
MATRIX = confusion_matrix(TARGET, PREDS.argmax(1))


def test_a_miscounting_kernel_gives_way_to_torch_with_one_warning(miscounting, triton_by_default):
    metric = c.MulticlassConfusionMatrix(3)
    with pytest.warns(UserWarning, match=f"Triton {triton.__version__} .* for the interpreter .* miscounts") as caught:
        fed(fed(metric, PREDS, TARGET), PREDS.double(), TARGET)
    assert len([warning for warning in caught if warning.category is UserWarning]) == 1
    assert metric.compute().tolist() == (2 * MATRIX).tolist()
    assert [kernel.launches for kernel in miscounting] == [1]
    assert backend_for(PREDS) == "torch"


@pytest.mark.parametrize(
    ("metric", "preds", "target"),
    [
        (c.MulticlassConfusionMatrix(3), PREDS, TARGET),
        (c.MulticlassROC(3, 10), PREDS, TARGET),
        (c.MultilabelF1Score(3), PREDS, PREDS > 0.3),
    ],
)
def test_a_miscounting_kernel_that_was_forced_raises_and_leaves_the_state(miscounting, metric, preds, target):
    metric = metric.clone()
    before = {name: value.clone() for name, value in fed(metric, preds, target).metric_state.items()}
    with use_backend("triton"), pytest.raises(RuntimeError, match="miscounts"):
        metric.update(preds, target)
    assert all(torch.equal(value, before[name]) for name, value in metric.metric_state.items())
    assert not compiler._passed


def test_a_variant_is_proved_once_and_draws_none_of_the_users_random_numbers(fresh, monkeypatch):
    proofs, random = [], torch.get_rng_state()
    monkeypatch.setattr(launcher, "adds_rightly", lambda *a: proofs.append(self_test.adds_rightly(*a)) or proofs[-1])
    with use_backend("triton"):
        for rows in (50, 49, 50):
            metric = fed(c.MulticlassConfusionMatrix(3), PREDS[:rows], TARGET[:rows])
    assert proofs == [True]
    assert metric.compute().tolist() == MATRIX.tolist()
    assert torch.equal(torch.get_rng_state(), random)


def test_a_first_call_during_capture_is_refused_and_changes_nothing(fresh, triton_by_default, monkeypatch):
    def capturing(device):
        raise CaptureError("capturing")

    metric = c.MulticlassConfusionMatrix(3)
    with monkeypatch.context() as patch, warnings.catch_warnings(), pytest.raises(CaptureError):
        warnings.simplefilter("error", UserWarning)
        patch.setattr(compiler, "refuse_during_capture", capturing)
        metric.update(PREDS, TARGET)
    assert not compiler._passed
    assert backend_for(PREDS) == "triton"
    assert fed(metric, PREDS, TARGET).compute().tolist() == MATRIX.tolist()
