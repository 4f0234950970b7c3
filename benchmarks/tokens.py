"""A language model's metrics, beside the torch code that people write for them."""

from functools import partial

import torch

import torchmetrics_lite as lite

from . import contenders
from .timing import header
from .values import raced

# (batch, tokens, vocabulary). The kernels were tuned on the first.
BATCHES = [((2, 128, 151_936), torch.bfloat16), ((4, 128, 50_257), torch.float32), ((4, 128, 32_000), torch.float16)]
BATCHES += [((32, 128, 65), torch.float32), ((2, 8, 100), torch.float32)]
ON_CUDA = [((4, 2048, 128_000), torch.bfloat16), ((8, 1024, 50_257), torch.bfloat16)]


def all_five(vocabulary):
    members = {"perplexity": lite.Perplexity(-100), "top1": lite.TokenAccuracy(), "top5": lite.TokenAccuracy(5)}
    members |= {"entropy": lite.TokenEntropy(), "bpb": lite.BitsPerByte(torch.arange(vocabulary) % 7)}
    return lite.MetricCollection(members)


def _accuracy_by_hand(logits, labels):
    is_kept = labels != -100
    return ((logits.argmax(-1) == labels) & is_kept).sum() / is_kept.sum()


def _entropy_and_accuracy_by_hand(logits, labels):
    entropies, is_kept = [], labels.flatten() != -100
    for chunk in logits.flatten(0, 1).split(128):
        logs = chunk.log_softmax(-1)
        entropies.append(-(logs.exp() * logs).sum(-1))
    return (torch.cat(entropies).float() * is_kept).sum() / is_kept.sum(), _accuracy_by_hand(logits, labels)


def _rows_for(shape, dtype, device, **timing):
    random = torch.Generator(device).manual_seed(0)
    logits = torch.randn(shape, generator=random, device=device, dtype=dtype).mul_(3)
    inputs, five = (logits, logits.argmax(-1).roll(1, 0).maximum(logits.argmax(-1))), all_five(shape[-1])
    ours = five(*inputs)
    torch.testing.assert_close(
        (ours["entropy"], ours["top1"]), _entropy_and_accuracy_by_hand(*inputs), rtol=0.02, atol=0
    )
    size = " x ".join(f"{length:,}" for length in shape) + f" {str(dtype).removeprefix('torch.')}"

    def race(name, update, opponent, theirs):
        raced(f"{name}, {size}", partial(update, *inputs), opponent, partial(theirs, *inputs), device, **timing)

    race("all five", five.update, "entropy and accuracy by hand", _entropy_and_accuracy_by_hand)
    documents, in_parts = torch.arange(shape[0], device=device), lite.Resampled(lite.ByGroup(all_five(shape[-1]), 50))
    by_source = partial(in_parts.update, groups=documents, cluster=documents)
    race("all five in `Resampled(ByGroup(...))`", by_source, "ours, plain", five.update)
    race("TokenAccuracy", lite.TokenAccuracy().update, "by hand", _accuracy_by_hand)
    if "torchmetrics" not in contenders.MISSING:
        from torchmetrics.text import Perplexity

        race("Perplexity", lite.Perplexity(-100).update, "torchmetrics", Perplexity(-100).to(device).update)


def table(device, batches=None, rounds=7, **timing):
    header("Language models", "Workload", "Ours", "Opponent", "Times faster")
    for shape, dtype in batches or (ON_CUDA if device.type == "cuda" else []) + BATCHES:
        _rows_for(shape, dtype, device, rounds=rounds, **timing)
