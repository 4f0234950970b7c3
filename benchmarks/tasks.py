"""Tagging and named entities, against what their users would run."""

import torch

from torchmetrics_lite import MetricCollection, classification as c

from .contenders import MISSING
from .timing import duration, header, plain_read, race, row

TAGS = ["O", *(f"{prefix}-{kind}" for kind in ("PER", "LOC", "ORG", "MISC") for prefix in "BI")]


def tagging(device, shape=(256, 30_000), **timing):
    scores, target = torch.randn(shape, device=device), torch.rand(shape, device=device) < 5 / shape[1]
    kinds = c.MultilabelPrecisionAtK, c.MultilabelRecallAtK, c.MultilabelNDCG
    metrics = MetricCollection({f"{kind.__name__} {k}": kind(shape[1], k) for kind in kinds for k in (1, 3, 5)})
    for labels in (target, target.long()):
        read, reads = plain_read([scores, labels])
        calls = {"ours": lambda y=labels: metrics.update(scores, y), "topk": lambda: scores.topk(5), "read": read}
        times = race(calls, device, **timing)
        name = f"P, R and nDCG at 1, 3 and 5, {shape[0]:,} x {shape[1]:,}, {str(labels.dtype)[6:]} target"
        peer, ours = f"{duration(times['topk'])} (torch.topk)", times["ours"]
        row(name, duration(ours), peer, f"{times['topk'] / ours:.1f}", f"{ours * reads / times['read']:.1f}")


def entities(device, shape=(3000, 64), **timing):
    from seqeval.metrics import f1_score

    target = torch.randint(len(TAGS), shape) * (torch.rand(shape) < 0.2)
    labels = target.where(torch.rand(shape) < 0.9, torch.randint(len(TAGS), shape))
    texts = [[[TAGS[tag] for tag in sentence] for sentence in x.tolist()] for x in (target, labels)]
    metric, target = c.EntityF1Score(TAGS), target.to(device)
    for kind, preds in {"labels": labels.to(device), "logits": torch.eye(len(TAGS))[labels].to(device)}.items():
        assert abs(metric(preds, target) - f1_score(*texts)) < 1e-6
        times = race({"ours": lambda x=preds: metric(x, target), "seqeval": lambda: f1_score(*texts)}, device, **timing)
        name, peer = (
            f"EntityF1Score `forward`, {shape[0]:,} x {shape[1]} {kind}",
            f"{duration(times['seqeval'])} (seqeval)",
        )
        row(name, duration(times["ours"]), peer, f"{times['seqeval'] / times['ours']:.1f}", "")


def table(device):
    header("Tagging and entities", "Workload", "Ours", "Opponent", "Times faster", "Plain reads")
    tagging(device)
    if "seqeval" not in MISSING:
        entities(device)
