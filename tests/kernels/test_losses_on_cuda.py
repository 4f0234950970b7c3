"""The Triton kernel for losses and calibration: in the interpreter, or on the device if there is one."""

import numpy as np
import pytest
import torch
from scipy.special import log_softmax
from sklearn.metrics import brier_score_loss, log_loss

from torchmetrics_lite import classification as c, use_backend
from torchmetrics_lite._kernels.tally import OUTSIDE
from torchmetrics_lite._statistics.specs import forget_specs

from ..helpers import fed, generator

pytest.importorskip("triton", minversion="3.5")

from torchmetrics_lite._kernels.losses import cuda as losses
from torchmetrics_lite._kernels.triton_runtime import compiler, launcher

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
pytestmark = [
    pytest.mark.exhaustive,
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    *([pytest.mark.cuda] if DEVICE == "cuda" else []),
]
ODD_SCORES = torch.tensor([torch.nan, torch.inf, torch.inf, -torch.inf, 0.0, 1.0, 1.005, 1.25])


def by_triton(metric, preds, target, **weights):
    with use_backend("triton"):
        metric.update(preds, target, **weights)
    return metric


def batch(shape, multiclass=True, seed=0):
    rows = (shape[0], *shape[2:]) if multiclass else shape
    logits = 3 * torch.randn(shape, generator=generator(seed))
    target = torch.randint(shape[1] if multiclass else 2, rows, generator=generator(seed + 1))
    return logits.to(DEVICE), target.to(DEVICE)


def spoiled(values, odd, share):
    chosen = odd[torch.randint(len(odd), values.shape, generator=generator(2))].to(values)
    return values.where(torch.rand(values.shape, generator=generator(3)).to(DEVICE) > share, chosen)


def channels_last(scores):
    return scores.movedim(1, -1).contiguous().movedim(-1, 1)


def stepped(scores):
    return torch.stack([scores, scores], -1)[..., 0]


def case(name, shape, dtype=torch.float32, layout=torch.clone, weighted=False, sample=False, **arguments):
    marks = () if sample else pytest.mark.exhaustive
    label = f"{name}-{'x'.join(map(str, shape))}-{str(dtype)[6:]}-{layout.__name__}"
    return pytest.param(name, shape, dtype, layout, weighted, arguments, marks=marks, id=label)


CASES = [
    case("BinaryLogLoss", (300,), weighted=True, sample=True),
    case("BinaryBrierScore", (3, 70), torch.float16, stepped, weighted=True, from_logits=False),
    case("BinaryHingeLoss", (300,), torch.float64, squared=True),
    case("BinaryCalibrationError", (300,), n_bins=4, sample=True),
    case("MulticlassLogLoss", (2, 3, 160), torch.bfloat16, sample=True),
    case("MulticlassLogLoss", (5, 8200), torch.bfloat16, weighted=True),
    case("MulticlassLogLoss", (40, 5), torch.float64, from_logits=False),
    case("MulticlassBrierScore", (20, 40), weighted=True, sample=True),
    case("MulticlassBrierScore", (300, 2)),
    case("MulticlassBrierScore", (2, 5, 160), torch.bfloat16, channels_last),
    case("MulticlassHingeLoss", (2, 35, 40)),
    case("MulticlassHingeLoss", (150, 4), squared=True, multiclass_mode="one-vs-all", sample=True),
    case("MulticlassHingeLoss", (20, 50), layout=stepped, multiclass_mode="one-vs-all"),
    case("MulticlassCalibrationError", (150, 5), n_bins=5),
    case("MulticlassCalibrationError", (6, 600), torch.float16, n_bins=100),
]


@pytest.mark.parametrize(("name", "shape", "dtype", "layout", "weighted", "arguments"), CASES)
def test_the_state_equals_the_references(name, shape, dtype, layout, weighted, arguments):
    multiclass = name.startswith("Multiclass")
    arguments = arguments | {"ignore_index": -100, "validate_args": False}
    arguments |= {"num_classes": shape[1]} if multiclass else {}
    logits, target = batch(shape, multiclass)
    probabilities = logits.softmax(1) if multiclass else logits.sigmoid()
    target = spoiled(target, torch.tensor([-100, -1, 2**32]), 0.2)
    weights = {"sample_weight": batch(target.shape, False, seed=5)[0].relu()} if weighted else {}
    odd = spoiled(logits.round(), ODD_SCORES, 0.6 / (shape[1] if multiclass else 2))
    for scores in (logits, probabilities, (4 * probabilities).round() / 4, odd):
        preds = layout(scores.to(dtype))
        want = getattr(c, name)(**arguments)
        with use_backend("torch"):
            want.update(preds, target, **weights)
        got = by_triton(getattr(c, name)(**arguments), preds, target, **weights)
        tolerance = 1e-12 if dtype == torch.float64 else 1e-6
        got, want = got.metric_state, want.metric_state
        if len(want["_sums"]) == 2 and want["_table"][OUTSIDE]:  # Nothing reads the sums for probabilities then.
            got["_sums"][0] = want["_sums"][0]
        torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance / 10)


def test_weighted_binary_losses_equal_scikit_learns():
    logits, target = batch((300,), multiclass=False)
    weights, probabilities = logits.abs(), logits.double().sigmoid().cpu()
    for kind, oracle in ((c.BinaryLogLoss, log_loss), (c.BinaryBrierScore, brier_score_loss)):
        got = by_triton(kind(ignore_index=-100), logits, target, sample_weight=weights).compute()
        assert got.item() == pytest.approx(oracle(target.cpu(), probabilities, sample_weight=weights.cpu()), rel=1e-6)


def test_a_language_models_logits_are_read_in_place_and_confident_rows_keep_their_loss(monkeypatch):
    logits, tokens = batch((2, 1100, 4))
    logits = logits.scatter(1, tokens.roll(-1, 1)[:, None], 40.0).mT.bfloat16().contiguous()
    preds, target = logits[:, :-1].mT, tokens[:, 1:]
    launched, run = [], launcher.SelfTested.run
    monkeypatch.setattr(launcher.SelfTested, "run", lambda *call: launched.append(call[2][0]) or run(*call))
    got = by_triton(c.MulticlassLogLoss(1100, from_logits=True), preds, target).compute()
    assert launched == [preds.data_ptr()]
    want = -np.take_along_axis(log_softmax(preds.double().cpu().numpy(), 1), target.cpu().numpy()[:, None], 1).mean()
    assert want < 1e-9
    assert got.item() == pytest.approx(want, rel=1e-2, abs=0)


@pytest.fixture
def variants(monkeypatch):
    """The variants that are asked for. None is compiled or run."""
    found = set()
    forget_specs()  # with their plans
    monkeypatch.setattr(
        launcher, "self_tested_kernel", lambda launch, *_: found.add(launch.variant()) or (lambda *_: None)
    )
    yield found
    forget_specs()


def empty(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device=DEVICE)


FAMILIES = {
    "binary": (c.BinaryLogLoss, lambda b, t: (empty(b, t), empty(b, t, dtype=torch.long))),
    "rows": (lambda: c.MulticlassLogLoss(10), lambda b, t: (empty(b, 10), empty(b, dtype=torch.long))),
    "frames": (lambda: c.MulticlassLogLoss(19), lambda b, t: (empty(b, 19, t), empty(b, t, dtype=torch.long))),
    "swapped": (lambda: c.MulticlassLogLoss(9), lambda b, t: (empty(b, t, 9).mT, empty(b, t, dtype=torch.long))),
    "shifted": (
        lambda: c.MulticlassLogLoss(1000),
        lambda b, t: (empty(b, t + 1, 1000)[:, :-1].mT, empty(b, t + 1, dtype=torch.long)[:, 1:]),
    ),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_sizes_bring_at_most_three_variants(family, variants):
    make, inputs = FAMILIES[family]
    metric = make()
    for b in (1, 2, 16, 33):
        for t in (1, 2, 16, 33, 64, 129):
            by_triton(metric, *inputs(b, t))
    assert 1 <= len(variants) <= 3


def test_deterministic_mode_leaves_the_batch_to_torch(variants):
    logits, target = batch((50, 3))
    torch.use_deterministic_algorithms(True)
    try:
        got = by_triton(c.MulticlassLogLoss(3), logits, target).compute()
    finally:
        torch.use_deterministic_algorithms(False)
    assert not variants
    assert got.item() == pytest.approx(log_loss(target.cpu(), logits.double().softmax(1).cpu()), rel=1e-6)


def test_a_kernel_whose_sums_are_off_is_refused_before_it_touches_the_state(monkeypatch):
    launch = losses._launch

    def halving(*arguments):
        planned = launch(*arguments)
        return planned._replace(arguments=planned.arguments | {"HALVED": True})

    monkeypatch.setattr(losses, "_launch", halving)
    monkeypatch.setattr(compiler, "_passed", {})
    logits, target = batch((37,), multiclass=False)
    with use_backend("torch"):
        metric = fed(c.BinaryLogLoss(ignore_index=-5), logits, target)
    before = {name: value.clone() for name, value in metric.metric_state.items()}
    with pytest.raises(RuntimeError, match="miscounts"):
        by_triton(metric, logits, target)
    torch.testing.assert_close(metric.metric_state, before, rtol=0, atol=0)
