"""The Numba kernels for log loss, Brier score, hinge loss and calibration, against torch's and scikit-learn's sums."""

import itertools
import math

import pytest
import torch
from sklearn.metrics import brier_score_loss
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from torchmetrics_lite import functional, use_backend
from torchmetrics_lite._kernels import losses
from torchmetrics_lite._kernels.batch import SUMS, TABLE, Batch, commit_now
from torchmetrics_lite._kernels.losses import cpu as kernel, reference as reference
from torchmetrics_lite._kernels.losses.options import BRIER, CALIBRATION, HINGE, LOG, LossOptions, readings, width
from torchmetrics_lite._kernels.modes import COUNTS, THRESHOLD
from torchmetrics_lite._kernels.spec import KernelSpec
from torchmetrics_lite._kernels.tally import OUTSIDE, TALLY
from torchmetrics_lite.classification import BinaryLogLoss, MulticlassBrierScore, MulticlassLogLoss

from ..helpers import fed, generator

pytestmark = pytest.mark.exhaustive

IGNORED = -100
BINARY, FEW, MANY, IMAGES = (1300,), (700, 5), (40, 131), (2, 50, 17, 19)
MEASURES = {
    "log": LossOptions(LOG),
    "brier": LossOptions(BRIER),
    "hinge": LossOptions(HINGE),
    "squared hinge": LossOptions(HINGE, squared=True),
    "one against all": LossOptions(HINGE, squared=True, one_vs_all=True),
    "calibration": LossOptions(CALIBRATION, bins=10),
}


def spec_of(shape, options, from_logits=None):
    mode, classes = (COUNTS, shape[1]) if len(shape) > 1 else (THRESHOLD, 1)
    fields = {"ignore_index": IGNORED, "from_logits": from_logits, "options": options}
    return KernelSpec(torch.device("cpu"), mode, classes, len(shape) > 1, **fields)


def clean_batch(shape, logits=True):
    random = generator(0)
    preds = 3 * torch.randn(shape, generator=random, dtype=torch.float64)
    if len(shape) == 1:
        return preds if logits else preds.sigmoid(), torch.randint(2, shape, generator=random)
    return preds if logits else preds.softmax(1), torch.randint(shape[1], (shape[0], *shape[2:]), generator=random)


def awkward_batch(shape, logits, dtype=torch.float32):
    """Ties, scores on the edges of bins, odd scores, and labels of which some are ignored or out of range."""
    (preds, target), random = clean_batch(shape, logits), generator(1)
    preds[::3] = preds[::3].round(decimals=0 if logits else 1)
    for value in (torch.nan, -0.0, *((-200, 1e4) if logits else (0, 1, 1.005))):
        preds[torch.rand(shape, generator=random) < 0.03 * target.numel() / preds.numel()] = value
    for label in (IGNORED, 1000, -1):
        target[torch.rand(target.shape, generator=random) < 0.05] = label
    return preds.to(dtype), target


def empty_state(spec):
    shape = len(readings(spec)), width(spec.options, spec.classes)
    return {TABLE: torch.zeros(TALLY, dtype=torch.int64), SUMS: torch.zeros(shape, dtype=torch.float64)}


def staged(spec, batch, state):
    with use_backend("numba"):
        return losses.KERNEL.run_tuned(spec, batch, state)


def launched(spec, preds, target, weight=None):
    state = empty_state(spec)
    commit_now(staged(spec, Batch(preds, target, weight), state))
    return state[TABLE], state[SUMS]


def assert_like_reference(spec, preds, target, weight=None):
    wanted_tally, wanted = reference.summarise(spec, Batch(preds, target, weight)).values()
    tally, sums = launched(spec, preds, target, weight)
    assert tally.tolist() == wanted_tally.tolist()
    in_use = slice(-1, None) if tally[OUTSIDE] else slice(None)
    tolerance = 1e-12 if preds.dtype == torch.float64 else 3e-7
    torch.testing.assert_close(sums[in_use], wanted[in_use], rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("shape", [BINARY, FEW, (600, 2), MANY, (90, 4200), IMAGES], ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_awkward_batches_give_the_references_sums(measure, shape, dtype):
    for logits, from_logits in itertools.product((True, False), (None, True, False)):
        assert_like_reference(spec_of(shape, MEASURES[measure], from_logits), *awkward_batch(shape, logits, dtype))


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("shape", [(4,), (4, 3), (4, 60)], ids=str)
def test_infinite_and_huge_logits(measure, shape):
    for odd, label in itertools.product((torch.inf, -torch.inf, 3e38, -3e38), (0, 1)):
        preds = clean_batch(shape)[0].float()
        rows = preds.view(4, -1)
        rows[0, 0], rows[1, :2], rows[2], rows[3], rows[3, 0] = odd, odd, odd, -odd, odd
        for row in preds.split(1):
            assert_like_reference(spec_of(shape, MEASURES[measure]), row, torch.tensor([label]))


@pytest.mark.parametrize("shape", [BINARY, FEW, MANY, IMAGES], ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.int64, torch.bool], ids=str)
def test_weights_of_any_dtype(shape, dtype):
    preds, target = awkward_batch(shape, True)
    weight = torch.randint(-1, 5, target.shape, generator=generator(2)).to(dtype)
    if dtype.is_floating_point:
        weight.view(-1)[:12] = torch.tensor([torch.inf, torch.nan, 0.3]).repeat(4)
    preds.movedim(1 if preds.ndim > 1 else 0, 0 if preds.ndim == 1 else -1)[weight == 0] = torch.inf
    for measure in ("log", "brier"):
        assert_like_reference(spec_of(shape, MEASURES[measure]), preds, target, weight)


@pytest.mark.parametrize("shape", [BINARY, FEW, MANY, IMAGES], ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_any_strides(shape, dtype):
    preds, target = awkward_batch(shape, True, dtype)
    backwards = list(reversed(range(preds.ndim)))
    layouts = [preds.repeat_interleave(2, -1)[..., ::2], preds.permute(backwards).contiguous().permute(backwards)]
    if preds.ndim > 2:
        layouts.append(preds.contiguous(memory_format=torch.channels_last))
    for scores, measure in itertools.product(layouts, ("log", "calibration")):
        assert_like_reference(spec_of(shape, MEASURES[measure]), scores, target.repeat_interleave(2, 0)[::2].short())


@pytest.mark.parametrize("classes", [3, 64])
def test_a_confidence_next_to_an_edge_falls_into_the_references_bin(classes):
    others = torch.randn(2000, classes - 1, generator=generator(0), dtype=torch.float64)
    preds = torch.cat([others.logsumexp(1, keepdim=True) + math.log(0.7 / 0.3), others], 1).float()
    spec = spec_of(preds.shape, MEASURES["calibration"], True)
    assert launched(spec, preds, torch.zeros(2000))[1][0, 6:8].all()
    assert_like_reference(spec, preds, torch.zeros(2000))


def test_shifted_token_logits_are_read_in_place(monkeypatch):
    monkeypatch.delattr(kernel, "readable")
    monkeypatch.delattr(reference, "summarise")
    logits = torch.randn(3, 9, 5000, generator=generator(0)).bfloat16()
    tokens = torch.randint(5000, (3, 9), generator=generator(1))
    tokens[0, 5:] = IGNORED
    preds, target = logits[:, :-1].transpose(1, 2), tokens[:, 1:]
    with use_backend("numba"):
        loss = fed(MulticlassLogLoss(5000, ignore_index=IGNORED), preds, target).compute()
    assert loss.item() == pytest.approx(cross_entropy(preds.double(), target).item(), rel=2e-7)


def test_each_binary_loss_keeps_its_digits_however_small():
    spec = spec_of(BINARY, MEASURES["log"], True)
    for logit in torch.linspace(-80, 80, 397).split(1):
        wanted = math.log1p(math.exp(-logit.item()))
        assert launched(spec, logit, torch.ones(1))[1][0, 1].item() == pytest.approx(wanted, rel=5e-7, abs=0)


def test_brier_score_is_scikit_learns():
    preds, target = clean_batch(MANY)
    with use_backend("numba"):
        score = fed(MulticlassBrierScore(MANY[1]), preds.float(), target).compute()
    assert score.item() == pytest.approx(brier_score_loss(target, preds.softmax(1), labels=range(MANY[1])), rel=1e-6)


def test_a_late_logit_rereads_the_batches_before_it():
    preds, target = clean_batch(BINARY, logits=False)
    preds[-len(preds) // 10 :] = 7
    metric = BinaryLogLoss()
    for batch in zip(preds.float().split(100), target.split(100)):
        metric.update(*batch)
    assert metric.compute().item() == pytest.approx(binary_cross_entropy_with_logits(preds, target.double()).item())


@pytest.mark.parametrize("shape", [(400_000,), (50_000, 8), (3000, 131)], ids=str)
def test_threads_repeat_their_sums_and_add_nothing_before_the_commit(shape, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    spec, (preds, target) = spec_of(shape, MEASURES["log"]), awkward_batch(shape, True)
    assert_like_reference(spec, preds, target)
    assert torch.equal(launched(spec, preds, target)[1], launched(spec, preds, target)[1])
    for rows in (len(preds), 100):
        bad, nan, *_ = staged(spec, Batch(preds[:rows], target[:rows]), state := empty_state(spec))
        assert bad and nan and not any(out.any() for out in state.values())


@pytest.mark.parametrize("shape", [FEW, MANY, (2, 3, 100_000)], ids=str)
def test_derivatives_are_those_of_cross_entropy_after_the_kernel_has_seen_the_layout(shape):
    preds, target = clean_batch(shape)
    preds, target.view(-1)[0] = preds.float(), IGNORED
    metric = fed(MulticlassLogLoss(shape[1], ignore_index=IGNORED), preds, target)
    preds.requires_grad_()
    (wanted,) = torch.autograd.grad(cross_entropy(preds, target), preds)

    def function(scores):
        return functional.multiclass_log_loss(scores, target, shape[1], ignore_index=IGNORED)

    for loss in (metric(preds, target), function(preds)):
        torch.testing.assert_close(torch.autograd.grad(loss, preds)[0], wanted, rtol=1e-5, atol=1e-6 / target.numel())
    with torch.autograd.forward_ad.dual_level():
        loss = function(torch.autograd.forward_ad.make_dual(preds.detach(), wanted))
        torch.testing.assert_close(torch.autograd.forward_ad.unpack_dual(loss).tangent, (wanted**2).sum())


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit.trace.*deprecated")
def test_a_traced_loss_follows_its_input():
    preds, target = clean_batch(FEW)

    def function(scores):
        return functional.multiclass_log_loss(scores, target, FEW[1], from_logits=True)

    torch.testing.assert_close(torch.jit.trace(function, preds)(-preds), cross_entropy(-preds, target).float())
