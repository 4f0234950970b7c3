"""The metrics of a language model's tokens, against their formulas in float64."""

import io
import math
import pickle

import pytest
import torch

from torchmetrics_lite import (
    BitsPerByte,
    ByGroup,
    InvalidInputError,
    MetricCollection,
    MultitaskWrapper,
    Perplexity,
    Resampled,
    TokenAccuracy,
    TokenEntropy,
    compare,
    functional,
    use_backend,
)
from torchmetrics_lite._kernels import tokens
from torchmetrics_lite._kernels.dispatch import Family
from torchmetrics_lite.classification import MulticlassAccuracy

from ..helpers import assert_close, assert_same, fed, generator
from ..kernels.test_values import BACKENDS, skip_unless_it_runs


def lengths_of(vocabulary):
    return torch.arange(vocabulary) % 4


def all_five(vocabulary, **keywords):
    members = {
        "perplexity": Perplexity(ignore_index=-100, **keywords),
        "top1": TokenAccuracy(**keywords),
        "top5": TokenAccuracy(top_k=5, **keywords),
        "entropy": TokenEntropy(**keywords),
        "bpb": BitsPerByte(lengths_of(vocabulary), **keywords),
    }
    return MetricCollection(members)


def batch(shape=(6, 9), vocabulary=37, dtype=torch.float32, seed=0):
    """With ties, masked ids and padding."""
    random = generator(seed)
    logits = (8 * torch.randn(*shape, vocabulary, generator=random)).round() / 4
    logits[..., 1::7] = -math.inf
    noisy = logits + torch.randn(logits.shape, generator=random)
    target = noisy.argmax(-1).masked_fill(torch.rand(shape, generator=random) < 0.2, -100)
    return logits.to(dtype), target


def without_logits(logits, target):
    logs = logits.double().log_softmax(-1)
    return {
        "loss": -logs.gather(-1, target.clamp(min=0)[..., None])[..., 0],
        "predicted": logits.double().argsort(descending=True, stable=True)[..., :5],
        "entropy": torch.special.entr(logs.exp()).sum(-1),
    }


def by_formula(logits, target, weight=1.0):
    weights, each = ((target != -100) * weight).double(), without_logits(logits, target)
    lengths, hits = lengths_of(logits.shape[-1])[target.clamp(min=0)], each["predicted"] == target[..., None]

    def total(values):
        return (values * weights)[weights > 0].sum()

    return {
        "perplexity": (total(each["loss"]) / weights.sum()).exp(),
        "top1": total(hits[..., 0]) / weights.sum(),
        "top5": total(hits.any(-1)) / weights.sum(),
        "entropy": total(each["entropy"]) / weights.sum(),
        "bpb": total(each["loss"].where(lengths > 0, 0)) / math.log(2) / total(lengths),
    }


def assert_equals_formula(got, expected):
    assert got.keys() == expected.keys()
    for name in got:
        assert_close(got[name], expected[name], 1e-5)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize(("shape", "vocabulary"), [((3, 7), 37), ((2, 4), 9001), ((20,), 2048), ((2, 2, 4), 11)])
def test_each_backend_equals_the_formulas_together_and_alone(backend, dtype, shape, vocabulary, device):
    skip_unless_it_runs(backend, device)
    logits, target = batch(shape, vocabulary, dtype)
    given = logits.to(device)[..., :-1, :], target.to(device)[..., :-1]
    with use_backend(backend):
        together = fed(all_five(vocabulary), *given).compute()
        alone = {name: fed(metric, *given).compute() for name, metric in all_five(vocabulary).items()}
    for got in (together, alone):
        assert_equals_formula(got, by_formula(logits[..., :-1, :], target[..., :-1]))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("from_logits", [True, False])
def test_groups_buckets_masks_and_weights(backend, from_logits, device):
    skip_unless_it_runs(backend, device)
    logits, target = batch()
    groups, weights, mask = torch.arange(6) % 2, torch.arange(1.0, 7), torch.rand(6, 9, generator=generator()) < 0.7
    spoilt = logits.masked_fill(~mask[..., None], math.nan)
    given = {"preds": spoilt} if from_logits else without_logits(spoilt, target)
    given |= {"target": target.masked_fill(~mask, 999), "groups": groups, "sample_weight": weights, "mask": mask}
    with use_backend(backend):
        metric = fed(Resampled(ByGroup(all_five(37), 2)), **{name: x.to(device) for name, x in given.items()})
    for group in range(2):
        expected = by_formula(logits, target, mask * (weights * (groups == group))[:, None])
        assert_equals_formula(metric.compute()[group], expected)


def test_batches_with_and_without_logits_mix():
    logits, target = batch()
    metrics = fed(all_five(37), logits[:2], target[:2])
    step = metrics(target=target[2:], **without_logits(logits[2:], target[2:]))
    assert_equals_formula(step, by_formula(logits[2:], target[2:]))
    assert_equals_formula(metrics.compute(), by_formula(logits, target))
    one_id = fed(TokenAccuracy(), target=target.numpy(), predicted=logits.argmax(-1).tolist())
    assert_close(one_id.compute(), by_formula(logits, target)["top1"])


def test_the_functions_equal_the_formulas():
    logits, target = batch()
    got = {
        "perplexity": functional.text.perplexity(logits, target, -100),
        "top1": functional.token_accuracy(logits, target),
        "top5": functional.token_accuracy(logits, target, top_k=5),
        "entropy": functional.token_entropy(logits, target),
        "bpb": functional.bits_per_byte(logits, target, lengths_of(37).tolist()),
    }
    assert_equals_formula(got, by_formula(logits, target))


@pytest.mark.parametrize("top_k", [1, 3])
def test_ties_go_as_in_multiclass_accuracy(top_k):
    logits, target = torch.randint(2, (200, 6), generator=generator()).float(), torch.arange(200) % 6
    expected = MulticlassAccuracy(6, top_k=top_k, average="micro")(logits, target)
    assert_same(TokenAccuracy(top_k)(logits, target), expected)


@pytest.mark.parametrize("backend", BACKENDS)
def test_infinities_and_nan(backend, device):
    skip_unless_it_runs(backend, device)
    inf, least = math.inf, torch.finfo(torch.float32).min
    rows = [[inf, inf, 0], [0, inf, 1], [-inf, 0, 0], [least, least, least], [3e38, -3e38, 0], [0, math.nan, 0]]
    logits, target = torch.tensor([[*rows, [-inf] * 3]], device=device), torch.zeros(1, 7, device=device).long()
    with use_backend(backend):
        loss, entropy, rank, _ = tokens.KERNEL.run(tokens.options.options_for(None, True), logits, target)
    assert_close(loss[0], [math.log(2), inf, inf, math.log(3), 0, math.nan, math.nan])
    assert_close(entropy[0], [math.log(2), 0, math.log(2), math.log(3), 0, math.nan, math.nan])
    assert_close(rank[0], [0, 2, 2, 0, 0, math.nan, math.nan])


@pytest.mark.parametrize("odd_row", [[math.nan, 0], [-math.inf] * 2, [math.inf, 0], [0, math.inf], [-math.inf, 0]])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_perplexity_is_the_same_alone_and_in_company(odd_row):
    given = torch.tensor([[odd_row, [1.0, 2.0], [0.5, 0.0]]]), torch.zeros(1, 3).long()
    company = fed(MetricCollection([Perplexity(), TokenEntropy()]), *given)
    assert_close(company.compute()["Perplexity"], fed(Perplexity(), *given).compute())


@pytest.fixture
def passes(monkeypatch):
    found, run = [], Family.run

    def counting(self, options, *operands):
        first = getattr(operands[0], "preds", operands[0])
        found.extend([first.data_ptr()] if first.ndim == 3 else [])
        return run(self, options, *operands)

    monkeypatch.setattr(Family, "run", counting)
    return found


def test_a_tree_of_them_reads_the_logits_once_and_in_place(passes):
    logits, target = batch()
    target = target.clamp(min=0)
    members = {"plain": all_five(37), "by_source": ByGroup(all_five(37), 2), "unpadded": Perplexity()}
    metrics = MetricCollection(members)
    fed(members["unpadded"], logits, target).reset()  # Its plan must not serve here.
    for _ in range(2):
        passes.clear()
        metrics.update(logits[:, :-1], target[:, 1:], groups=torch.arange(6) % 2)
        assert passes == [logits.data_ptr()]


def test_other_logits_and_other_ignored_ids_get_their_own_pass():
    (logits, target), (other, _) = batch(), batch(seed=1)
    tasks = MultitaskWrapper({"a": all_five(37), "b": all_five(37)})
    tasks.update({"a": logits, "b": other}, {"a": target, "b": target})
    assert_equals_formula(tasks.compute()["b"], by_formula(other, target))
    padded = target.clamp(min=0)
    got = MetricCollection({"some": TokenAccuracy(ignore_index=0), "all": TokenAccuracy()})(logits, padded)
    hits = (logits.argmax(-1) == padded).double()
    assert_close([got["some"], got["all"]], [hits[padded != 0].mean(), hits.mean()])


@pytest.mark.parametrize("from_logits", [True, False])
def test_a_compiled_step_traces_the_update(from_logits):
    (logits, target), metrics = batch(), all_five(37)
    given = {"preds": logits} if from_logits else without_logits(logits, target)
    metrics.update(*batch(seed=1))
    metrics.reset()
    torch.compile(lambda: metrics.update(target=target, **given), backend="eager", fullgraph=True)()
    assert_equals_formula(metrics.compute(), by_formula(logits, target))


@pytest.mark.cuda
def test_an_update_by_source_never_waits_for_the_device():
    metrics, groups = Resampled(ByGroup(all_five(9001), 2)), torch.arange(6, device="cuda") % 2
    logits, target = (x.cuda() for x in batch(vocabulary=9001, dtype=torch.bfloat16))
    metrics.update(logits, target, groups=groups, cluster=groups)
    torch.cuda.set_sync_debug_mode("error")
    try:
        metrics.update(logits, target, groups=groups, cluster=groups)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_equals_formula(metrics.compute().overall, by_formula(logits.cpu(), target.cpu()))


def test_the_state_does_not_grow_with_the_vocabulary():
    def size(vocabulary):
        metric = fed(ByGroup(all_five(vocabulary), 50), *batch((2, 3), vocabulary), groups=[0, 1])
        metric.persistent(True)
        return sum(x.nbytes for x in metric.state_dict().values())

    assert size(50_000) == size(50) < 20_000


LOGITS, TARGET = batch()
EACH = without_logits(LOGITS, TARGET)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"preds": LOGITS, "target": TARGET.clamp(min=37)}, "Token ids must be whole numbers from 0 to 36"),
        ({"preds": LOGITS, "target": TARGET.clamp(min=-1)}, "runs from -1"),
        ({"preds": LOGITS, "target": TARGET + 0.5}, "whole numbers"),
        ({"preds": LOGITS.mT, "target": TARGET}, r"last axis: pass preds.movedim\(1, -1\)"),
        ({"preds": LOGITS.transpose(0, 1), "target": TARGET}, "swapped"),
        ({"preds": LOGITS[:, :-1], "target": TARGET}, r"labels\[:, 1:\]"),
        ({"preds": TARGET, "target": TARGET}, "Without them, pass"),
        ({"preds": LOGITS.repeat(1, 1, 2), "target": TARGET}, "token_bytes has 37 entries, but the logits have 74"),
        ({**EACH, "target": TARGET.clamp(min=37)}, "BitsPerByte.*from 0 to 36"),
        ({**EACH, "target": TARGET.clamp(min=-1)}, "runs from -1"),
        ({**EACH, "target": TARGET, "loss": None}, "keyword loss="),
        ({**EACH, "target": TARGET, "predicted": None}, "keyword predicted="),
        ({**EACH, "target": TARGET, "entropy": None}, "keyword entropy="),
        ({**EACH, "target": TARGET, "loss": -EACH["loss"]}, "loss must not be negative"),
        ({**EACH, "target": TARGET, "loss": torch.tensor(2.0)}, 'reduction="none"'),
        ({**EACH, "target": TARGET, "predicted": TARGET}, "the 5 best ids"),
        ({**EACH, "target": TARGET, "predicted": LOGITS}, "predicted must hold ids"),
    ],
)
@pytest.mark.parametrize("grouped", [False, True])
def test_bad_input_is_named_and_changes_nothing(given, cause, grouped):
    groups = {"groups": [0] * 6} if grouped else {}
    metrics = fed(ByGroup(all_five(37), 1) if grouped else all_five(37), LOGITS, TARGET, **groups)
    before = metrics.flat()
    with pytest.raises(InvalidInputError, match=cause):
        metrics.update(**given, **groups)
    assert metrics.flat() == before


@pytest.mark.parametrize("token_bytes", [[], [0, 0], [1, -1], [1.5, 2], [[1, 2]], {"a": 1}, None, [b"a", b"bc"]])
def test_token_bytes_must_be_lengths(token_bytes):
    with pytest.raises(ValueError, match="token_bytes must be a whole number"):
        BitsPerByte(token_bytes)


def test_a_saved_state_goes_on_and_knows_its_token_bytes():
    metrics = fed(all_five(37), LOGITS[:3], TARGET[:3])
    metrics.persistent(True)
    torch.save(metrics.state_dict(), saved := io.BytesIO())
    (loaded := all_five(37)).load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
    for resumed in (loaded, pickle.loads(pickle.dumps(metrics))):
        assert_equals_formula(fed(resumed, LOGITS[3:], TARGET[3:]).compute(), by_formula(LOGITS, TARGET))
    with pytest.raises((ValueError, RuntimeError), match="token_bytes"):
        BitsPerByte([1] * 37).load_state_dict(metrics["bpb"].state_dict())


def test_perplexity_keeps_its_graph_in_company_and_from_losses():
    logits = LOGITS.clamp(min=-9).requires_grad_()
    (expected,) = torch.autograd.grad(by_formula(logits, TARGET)["perplexity"], logits)
    for given in ({"preds": logits}, without_logits(logits, TARGET)):
        assert_close(torch.autograd.grad(all_five(37)(target=TARGET, **given)["perplexity"], logits)[0], expected, 1e-5)


def test_models_are_compared_on_the_same_tokens_or_by_bits_per_byte():
    logits, target = batch((60, 9))
    cluster = torch.arange(60)

    def run(metric, logits, target):
        return fed(Resampled(metric), logits, target, cluster=cluster)

    for kind in (TokenAccuracy, lambda: Perplexity(-100)):
        ours = run(kind(), logits, target)
        assert compare(ours, run(kind(), logits, target)).difference == 0
        with pytest.raises(ValueError, match="other targets"):
            compare(ours, run(kind(), logits, target.masked_fill(target > 0, 2)))
    ours, theirs = run(BitsPerByte([1] * 37), logits, target), run(BitsPerByte([2] * 50), *batch((60, 5), 50))
    assert_close(compare(ours, theirs).difference, ours.compute() - theirs.compute(), 1e-5)
