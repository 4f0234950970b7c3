"""Each library's way to a metric, behind one interface. We validate; the peers do not, where they can switch it off."""

import importlib.util
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch.nn import functional

import torchmetrics_lite

PEERS = ("torchmetrics", "torcheval", "ignite")
MISSING = [name for name in PEERS if importlib.util.find_spec(name) is None]
SIX = ("Accuracy", "Precision", "Recall", "F1Score", "Specificity", "ConfusionMatrix")
REPORTED = ("Precision", "Recall", "F1Score", "HammingDistance", "ExactMatch")  # a peer's way to a multilabel report
_MOST_SQUARED = 4000  # Beyond this, a peer that counts through a classes x classes table is not run.


class Contender(NamedTuple):
    update: Callable
    compute: Callable
    reset: Callable
    answer: Callable = lambda result: result  # the part of the result that all must agree on
    forward: Callable | None = None


def _same_api(package, work, device, **options):
    arguments = work.arguments | options | {"compute_with_cache": False}
    size = {"Multiclass": {"num_classes": work.classes}, "Multilabel": {"num_labels": work.classes}}.get(work.task, {})

    def make(name):
        return getattr(package.classification, work.task + name)(**size, **arguments)

    if work.metric == "Report" and package is torchmetrics_lite:
        metric = package.classification.ClassificationReport(work.task.lower(), **size, **arguments).to(device)
        return Contender(metric.update, metric.compute, metric.reset, lambda report: report.one_class["f1_score"])
    if names := {"six": SIX, "Report": REPORTED}.get(work.metric):
        metric = package.MetricCollection({name: make(name) for name in names}).to(device)
        return Contender(metric.update, metric.compute, metric.reset, lambda result: result["F1Score"], metric)
    metric = make(work.metric).to(device)
    answer = (lambda curve: curve[1]) if work.metric == "ROC" else (lambda result: result)
    return Contender(metric.update, metric.compute, metric.reset, answer, metric)


def ours(work, device):
    return _same_api(torchmetrics_lite, work, device)


def _torchmetrics(work, device):
    import torchmetrics

    if work.task == "Multiclass" and work.classes > _MOST_SQUARED and work.arguments.get("average") != "micro":
        return None
    return _same_api(torchmetrics, work, device, validate_args=False)


def _together(metrics, prepare, answer=lambda result: result):
    """Several of a peer's metrics, of which the first gives the result."""

    def update(*inputs):
        inputs = prepare(*inputs)
        for metric in metrics:
            metric.update(*inputs)

    def compute():
        return [metric.compute() for metric in metrics][0]  # noqa: RUF015

    return Contender(update, compute, lambda: [metric.reset() for metric in metrics], answer)


def _torcheval(work, device):
    from torcheval import metrics as m

    c, thresholds, top_k = work.classes, work.arguments.get("thresholds"), work.arguments.get("top_k")

    def macro(kind):
        return kind(num_classes=c, average="macro")

    kinds = {
        "BinaryF1Score": lambda: [m.BinaryF1Score(threshold=1e-30 if work.logits else 0.5 + 1e-7)],
        "BinaryAUROC": lambda: [m.BinaryAUROC()],
        "BinaryAveragePrecision": lambda: [m.BinaryAUPRC()],
        "BinaryROC": lambda: [m.BinaryBinnedPrecisionRecallCurve(threshold=thresholds)],
        "MulticlassF1Score": lambda: [macro(m.MulticlassF1Score)],
        "MulticlassAccuracy": lambda: [m.MulticlassAccuracy(k=top_k)],
        "MulticlassConfusionMatrix": lambda: [m.MulticlassConfusionMatrix(c)],
        "MulticlassAUROC": lambda: [m.MulticlassAUROC(num_classes=c)],
        "MulticlassROC": lambda: [
            m.MulticlassBinnedPrecisionRecallCurve(num_classes=c, threshold=thresholds, optimization="memory")
        ],
        # It has no specificity, and so runs five.
        "Multiclasssix": lambda: [
            *map(macro, (m.MulticlassF1Score, m.MulticlassAccuracy, m.MulticlassPrecision, m.MulticlassRecall)),
            m.MulticlassConfusionMatrix(c),
        ],
    }
    if work.task + work.metric not in kinds or "ignore_index" in work.arguments:
        return None

    def prepare(preds, target):
        if work.logits and work.metric in ("ROC", "AUROC"):
            preds = preds.softmax(1) if work.task == "Multiclass" else preds.sigmoid()
        return (preds.argmax(1).flatten(), target.flatten()) if preds.ndim > 2 else (preds, target)

    def recalls(curve):
        return (torch.stack(curve[1]) if work.task == "Multiclass" else curve[1])[..., :-1].flip(-1)

    metrics = [metric.to(device) for metric in kinds[work.task + work.metric]()]
    return _together(metrics, prepare, *[recalls] * (work.metric == "ROC"))


def _ignite(work, device):
    from ignite import metrics as m

    def f1():
        parts = [kind(average=False, device=device) for kind in (m.Precision, m.Recall)]
        return parts, lambda: (2 / sum(1 / part.compute() * torch.ones(()) for part in parts)).nanmean()

    name, more = work.task + work.metric, []
    if "ignore_index" in work.arguments or work.classes > _MOST_SQUARED:
        return None
    if name in ("Multiclasssix", "MulticlassConfusionMatrix"):
        more = [m.ConfusionMatrix(work.classes, device=device), m.Accuracy(device=device)][: 1 + (work.metric == "six")]
    if name == "MulticlassAccuracy":
        more = [m.TopKCategoricalAccuracy(work.arguments["top_k"], device=device)]
    metrics, compute = f1() if name in ("BinaryF1Score", "MulticlassF1Score", "Multiclasssix") else ([], None)
    if not metrics + more:
        return None

    def prepare(preds, target):
        return [((preds > (0 if work.logits else 0.5)).long() if work.task == "Binary" else preds, target)]

    contender = _together(metrics + more, prepare)
    if compute is None:
        return contender
    return contender._replace(compute=lambda: (compute(), [metric.compute() for metric in more])[0])


def _cross_entropy(work, device):
    """Log loss of logits as a training loop adds it up. No peer has the metric."""
    total, rows = torch.zeros((), dtype=torch.float64, device=device), 0

    def update(logits, target):
        nonlocal rows
        if work.task == "Multiclass":
            total.add_(functional.cross_entropy(logits.float(), target, reduction="sum"))
        else:
            total.add_(functional.binary_cross_entropy_with_logits(logits.float(), target.float(), reduction="sum"))
        rows += target.numel()

    def reset():
        nonlocal rows
        total.zero_()
        rows = 0

    return Contender(update, lambda: total / rows, reset)


def peers(work, device):
    if work.metric == "LogLoss":
        return {"torch": _cross_entropy(work, device)}
    makers = dict(zip(PEERS, (_torchmetrics, _torcheval, _ignite)))
    found = {name: make(work, device) for name, make in makers.items() if name not in MISSING}
    return {name: one for name, one in found.items() if one and (work.call != "forward" or one.forward)}
