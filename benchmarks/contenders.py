"""Each library's way to a metric, behind one interface. We validate; the peers do not, where they can switch it off."""

import functools
import importlib.util
from dataclasses import replace

import torch

import torchmetrics_lite
from torchmetrics_lite import functional

from .anchors import ANCHORS
from .contender import Contender

PEERS = ("torchmetrics", "torcheval", "ignite")
MISSING = [name for name in (*PEERS, "exacta", "seqeval") if importlib.util.find_spec(name) is None]
SIX = ("Accuracy", "Precision", "Recall", "F1Score", "Specificity", "ConfusionMatrix")
REPORTED = ("Precision", "Recall", "F1Score", "HammingDistance", "ExactMatch")  # a peer's way to a multilabel report
_MOST_SQUARED = 4000  # Beyond this, a peer that counts through a classes x classes table is not run.
_FUNCTIONS = {
    "MulticlassAccuracy": "multiclass_accuracy",
    "MulticlassF1Score": "multiclass_f1_score",
    "MultilabelLabelCardinality": "label_cardinality",
    "MultilabelLabelDensity": "label_density",
}


def _size(work):
    if "tags" in work.arguments:
        return {}
    return {"Multiclass": {"num_classes": work.classes}, "Multilabel": {"num_labels": work.classes}}.get(work.task, {})


def _answer(work, result):
    """The numbers in a result of torchmetrics' form that do not depend on how thresholds are written."""
    if work.metric == "WorstMistakes":
        return result.confidence
    if isinstance(result, dict):
        return torch.stack(list(result.values()))
    if isinstance(result, tuple):
        return result[1] if work.metric == "ROC" else result[0]
    return result


def _same_api(package, work, device, **options):
    arguments = _size(work) | work.arguments | options | {"compute_with_cache": False}

    def make(name):
        return getattr(package.classification if work.task else package, work.class_name(name))(**arguments)

    if work.metric == "Report" and package is torchmetrics_lite:
        metric = package.classification.ClassificationReport(work.task.lower(), **arguments).to(device)
        return Contender(metric.update, metric.compute, metric.reset, lambda report: report.one_class["f1_score"])
    if names := {"six": SIX, "Report": REPORTED}.get(work.metric):
        metric = package.MetricCollection({name: make(name) for name in names}).to(device)
        return Contender(metric.update, metric.compute, metric.reset, lambda result: result["F1Score"], metric)
    if work.metric == "Perplexity":
        metric = torchmetrics_lite.Perplexity(compute_with_cache=False).to(device)
        return Contender(metric.update, metric.compute, metric.reset)
    metric = make(work.metric).to(device)

    def weighted_update(preds, target, weights):
        metric.update(preds, target, sample_weight=weights)

    update = weighted_update if work.weighted else metric.update
    return Contender(update, metric.compute, metric.reset, functools.partial(_answer, work), metric)


def ours(work, device):
    if work.call != "function":
        return _same_api(torchmetrics_lite, work, device)
    function = getattr(functional, _FUNCTIONS[work.task + work.metric])
    if work.metric in ("LabelCardinality", "LabelDensity"):
        return Contender(function=lambda _, target: function(target))
    return Contender(function=functools.partial(function, **_size(work), **work.arguments))


def _torchmetrics(work, device):
    import torchmetrics

    if not work.task:
        return _same_api(torchmetrics, work, device, nan_strategy="disable")
    is_collection = work.metric == "six" or (work.task, work.metric) == ("Multilabel", "Report")
    if work.call == "function" or not (is_collection or hasattr(torchmetrics.classification, work.task + work.metric)):
        return None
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


def _torcheval_function(work):
    from torcheval.metrics import functional as theirs

    function = getattr(theirs, _FUNCTIONS[work.task + work.metric], None)
    arguments = _size(work) | {"average": "macro"} | work.arguments
    return function and Contender(function=functools.partial(function, **arguments))


def _torcheval_binned_auroc(work, device):
    """Its binned AUROC keeps every score until `compute`. The binned curve counts in `update`, as we do."""
    curve = _torcheval_metrics(replace(work, metric="ROC"))[0].to(device)

    def area():
        tpr, fpr = (torch.cat([count / count[0], 0 * count[:1]]) for count in (curve.num_tp, curve.num_fp))
        return -torch.trapezoid(tpr, fpr, dim=0).mean()

    return Contender(lambda logits, target: curve.update(logits.softmax(1), target), area, curve.reset)


def _torcheval_metrics(work):
    from torcheval import metrics as m

    c, thresholds, top_k = work.classes, work.arguments.get("thresholds"), work.arguments.get("top_k")

    def macro(kind):
        return kind(num_classes=c, average="macro")

    kinds = {
        "BinaryF1Score": lambda: [m.BinaryF1Score(threshold=1e-30 if work.logits else 0.5 + 1e-7)],
        "BinaryAUROC": lambda: [m.BinaryAUROC()],
        "BinaryAveragePrecision": lambda: [m.BinaryAUPRC()],
        "BinaryROC": lambda: [m.BinaryBinnedPrecisionRecallCurve(threshold=thresholds)] if thresholds else [],
        "BinaryPrecisionRecallCurve": lambda: [m.BinaryPrecisionRecallCurve()],
        "BinaryRecallAtFixedPrecision": lambda: [m.BinaryRecallAtFixedPrecision(**work.arguments)],
        "MulticlassF1Score": lambda: [macro(m.MulticlassF1Score)],
        "MulticlassAccuracy": lambda: [m.MulticlassAccuracy(k=top_k) if top_k else macro(m.MulticlassAccuracy)],
        "MulticlassPrecision": lambda: [macro(m.MulticlassPrecision)],
        "MulticlassRecall": lambda: [macro(m.MulticlassRecall)],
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
        "MultilabelAveragePrecision": lambda: [m.MultilabelAUPRC(num_labels=c)],
        "MultilabelExactMatch": lambda: [m.MultilabelAccuracy()] if len(work.shape) == 2 else [],
        "SumMetric": lambda: [m.Sum()],
        "MeanMetric": lambda: [m.Mean()],
        "MaxMetric": lambda: [m.Max()],
        "MinMetric": lambda: [m.Min()],
        "CatMetric": lambda: [m.Cat()],
    }
    return kinds.get(work.task + work.metric, list)()


def _torcheval(work, device):
    if work.call == "function":
        return _torcheval_function(work)
    if work.metric == "AUROC" and "thresholds" in work.arguments:
        return _torcheval_binned_auroc(work, device)
    metrics = [metric.to(device) for metric in _torcheval_metrics(work)]
    if not metrics or "ignore_index" in work.arguments:
        return None
    if not work.task:
        return Contender(metrics[0].update, metrics[0].compute, metrics[0].reset)

    def prepare(preds, target, *weights):
        if work.logits and work.metric in ("ROC", "AUROC"):
            preds = preds.softmax(1) if work.task == "Multiclass" else preds.sigmoid()
        if work.metric == "AUROC":  # Its other metrics take no weights, and so race without them.
            return preds, target, *weights
        return (preds.argmax(1).flatten(), target.flatten()) if preds.ndim > 2 else (preds, target)

    def recalls(curve):
        return (torch.stack(curve[1]) if work.task == "Multiclass" else curve[1])[..., :-1].flip(-1)

    return _together(metrics, prepare, recalls if work.metric == "ROC" else functools.partial(_answer, work))


def _ignite(work, device):
    from ignite import metrics as m

    def f1():
        parts = [kind(average=False, device=device) for kind in (m.Precision, m.Recall)]
        return parts, lambda: (2 / sum(1 / part.compute() * torch.ones(()) for part in parts)).nanmean()

    name, more = work.task + work.metric, []
    if name == "MeanMetric" and not work.shape:
        mean = m.Average(device=device)
        return Contender(mean.update, mean.compute, mean.reset)
    if "ignore_index" in work.arguments or work.classes > _MOST_SQUARED:
        return None
    if name in ("Multiclasssix", "MulticlassConfusionMatrix"):
        more = [m.ConfusionMatrix(work.classes, device=device), m.Accuracy(device=device)][: 1 + (work.metric == "six")]
    if "top_k" in work.arguments:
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


def peers(work, device):
    """The opponents that are installed and have this call, by name."""
    makers = dict(zip(PEERS, (_torchmetrics, _torcheval, _ignite))) | ANCHORS
    names = [work.against] if work.against else ["cross_entropy"] if work.metric == "LogLoss" else PEERS
    found = {name: makers[name](work, device) for name in names if name not in MISSING}
    return {name: one for name, one in found.items() if one and one.offers(work.call)}
