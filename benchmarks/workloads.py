"""What is timed: the headline workloads, everyday calls, every family, and a sweep that looks for cliffs."""

from dataclasses import replace

import torch

from .tasks import TAGS
from .workload import Workload

M = 1 << 20
BINARY = Workload("Binary", "F1Score", (4 * M,))
MACRO = Workload("Multiclass", "F1Score", (4096, 1000), logits=True)
PIXELS = Workload("Multiclass", "ConfusionMatrix", (2, 19, 512, 512), logits=True)
BINNED = Workload("Binary", "ROC", (M // 4,), {"thresholds": 200})
LABELS = Workload("Multilabel", "F1Score", (4096, 80))
SIX = Workload("Multiclass", "six", (256, 10), logits=True)

HEADLINE = [
    replace(BINARY, shape=(256,)),
    BINARY,
    replace(MACRO, shape=(256, 10)),
    MACRO,
    replace(MACRO, shape=(512, 32_000), dtype=torch.bfloat16),
    PIXELS,
    BINNED,
    Workload("Binary", "AUROC", (4 * M,), call="epoch"),
    SIX,
    replace(BINARY, shape=(256,), call="forward"),
]

_SMALL = replace(MACRO, shape=(256, 10))
_LOG_LOSS = replace(MACRO, metric="LogLoss", against="cross_entropy")
_CALIBRATION = replace(MACRO, metric="CalibrationError", call="epoch", against="torchmetrics")
_EXACT_MATCH = replace(LABELS, metric="ExactMatch", against="torchmetrics")
_MICRO = replace(_SMALL, metric="Accuracy", arguments={"average": "micro"})
_MEAN = Workload("", "MeanMetric", ())
_DICE = Workload(
    "Multiclass",
    "F1Score",
    (2, 19, 512, 512),
    {"average": None, "multidim_average": "samplewise"},
    call="function",
    predicted_labels=True,
    against="exacta",
)
EVERYDAY = [
    _LOG_LOSS,
    replace(_LOG_LOSS, shape=(256, 32_000), dtype=torch.bfloat16),
    replace(_LOG_LOSS, task="Binary", shape=(M,)),
    _CALIBRATION,
    replace(_CALIBRATION, task="Binary", shape=(M,), logits=False),
    replace(_CALIBRATION, shape=(256, 10), call="update"),
    replace(MACRO, metric="HingeLoss", against="torchmetrics"),
    replace(BINARY, shape=(M,), weighted=True, against="torcheval"),
    replace(_SMALL, weighted=True, against="torcheval"),
    Workload("Binary", "AUROC", (M,), call="epoch", weighted=True, against="torcheval"),
    replace(_EXACT_MATCH, shape=(32, 5)),
    replace(_EXACT_MATCH, shape=(M // 4, 4)),
    Workload("Multiclass", "AUROC", (4096, 100), {"thresholds": 200}, logits=True, against="torcheval"),
    Workload("Binary", "AUROC", (256,), call="epoch", batches=100),
    replace(_SMALL, metric="AUROC", call="epoch", batches=40),
    replace(_MICRO, call="function", against="torcheval"),
    replace(_SMALL, call="function", against="torcheval"),
    replace(_SMALL, call="forward", against="torchmetrics"),
    replace(SIX, call="forward", against="torchmetrics"),
    replace(SIX, call="compute", against="torchmetrics"),
    _MEAN,
    replace(_MEAN, call="forward"),
    _DICE,
    replace(_DICE, shape=(2, 4, 128, 128, 128), target_dtype=torch.uint8),
    replace(LABELS, metric="RankingAveragePrecision"),
    replace(LABELS, metric="AveragePrecision", shape=(20_000, 80), call="epoch"),
    replace(_MICRO, shape=(4, 32_000, 128), dtype=torch.bfloat16, shifted=True, against="argmax"),
    replace(BINARY, against="torch.compile"),
]


def _epochs(task, shape, *metrics, **arguments):
    return [Workload(task, name, shape, arguments, "epoch", 10, logits=task == "Multiclass") for name in metrics]


_ROWS, _CLASSES, _LABELS = ("Binary", (1024,)), ("Multiclass", (1024, 10)), ("Multilabel", (1024, 10))
_ENTITIES = Workload("Multiclass", "", (32, len(TAGS), 64), {"tags": TAGS}, "epoch", 10, predicted_labels=True)
FAMILIES = [
    *_epochs(*_CLASSES, "StatScores", "Accuracy", "BalancedAccuracy", "Precision", "Recall", "F1Score", "Specificity"),
    *_epochs(*_CLASSES, "NegativePredictiveValue", "JaccardIndex", "HammingDistance", "MatthewsCorrCoef"),
    *_epochs(*_CLASSES, "FBetaScore", beta=2.0),
    *_epochs(*_CLASSES, "ConfusionMatrix", "CohenKappa", "Report"),
    *_epochs(*_CLASSES, "LogLoss", "BrierScore", "HingeLoss", "CalibrationError"),
    *_epochs(*_ROWS, "ROC", "PrecisionRecallCurve", "AUROC", "AveragePrecision", "LogAUC", "EER", "ThresholdSweep"),
    *_epochs(*_ROWS, "PrecisionAtFixedRecall", min_recall=0.7),
    *_epochs(*_ROWS, "RecallAtFixedPrecision", min_precision=0.7),
    *_epochs(*_ROWS, "SensitivityAtSpecificity", min_specificity=0.7),
    *_epochs(*_ROWS, "SpecificityAtSensitivity", min_sensitivity=0.7),
    *_epochs(*_ROWS, "GroupStatRates", "Fairness", num_groups=3),
    *_epochs(*_ROWS, "Comparison"),
    *_epochs(*_CLASSES, "WorstMistakes", k=10),
    *_epochs(*_CLASSES, "Perplexity"),
    *_epochs(*_LABELS, "ExactMatch", "CoverageError", "RankingAveragePrecision", "RankingLoss"),
    *_epochs(*_LABELS, "PrecisionAtK", "RecallAtK", "NDCG", k=5),
    *_epochs(*_ROWS, "FPRAtTPR", "RiskCoverageCurve", "AURC"),
    *(replace(_ENTITIES, metric=f"Entity{name}") for name in ("Precision", "Recall", "F1Score")),
    *(replace(LABELS, metric=metric, call="function") for metric in ("LabelCardinality", "LabelDensity")),
    *_epochs("", (1024,), "SumMetric", "MeanMetric", "MaxMetric", "MinMetric", "CatMetric"),
    *_epochs("", (1024,), "RunningMean", "RunningSum"),
]

LARGE = [
    replace(BINARY, shape=(64 * M,)),
    replace(MACRO, shape=(8192, 128_000), dtype=torch.bfloat16),
    replace(PIXELS, shape=(16, 19, 1024, 1024)),
]
_MIXED_PRECISION = replace(LARGE[2], dtype=torch.bfloat16, channels_last=True)
_TEN_CLASSES = replace(MACRO, shape=(16 * M, 10))
LARGE_SWEEP = [
    replace(LARGE[0], dtype=torch.bfloat16, target_dtype=torch.uint8, shape=(128 * M,)),
    replace(LARGE[2], channels_last=True),
    replace(LARGE[2], dtype=torch.bfloat16, arguments={"ignore_index": 255}),
    _MIXED_PRECISION,
    replace(_MIXED_PRECISION, metric="F1Score"),
    _TEN_CLASSES,
    replace(_TEN_CLASSES, dtype=torch.bfloat16),
    replace(_TEN_CLASSES, metric="ConfusionMatrix"),
    replace(MACRO, shape=(M, 100)),
    replace(MACRO, shape=(M // 8, 1000)),
    replace(LABELS, shape=(M // 2, 80)),
    replace(BINNED, shape=(32 * M,)),
    *(replace(work, metric="LogLoss", logits=True) for work in (*LARGE, _MIXED_PRECISION, _TEN_CLASSES)),
]

_NARROW = (torch.float16, torch.bfloat16, torch.float64)
_TOP_5 = replace(MACRO, metric="Accuracy", arguments={"top_k": 5, "average": "micro"})
_CURVES = Workload("Multiclass", "ROC", (4096, 100), {"thresholds": 200})
SWEEP = [
    *(replace(BINARY, shape=(n,)) for n in (1, 32, 4096, 65_536, M, 10_000_000)),
    *(replace(BINARY, dtype=dtype) for dtype in _NARROW),
    *(replace(BINARY, target_dtype=dtype) for dtype in (torch.int32, torch.uint8, torch.float32)),
    replace(BINARY, logits=True),
    replace(BINARY, arguments={"ignore_index": -100}),
    *(replace(MACRO, shape=(max(8, 4 * M // c), c)) for c in (2, 3, 10, 30, 100, 10_000, 250_000)),
    replace(MACRO, shape=(1, 1000)),
    replace(MACRO, logits=False),
    *(replace(MACRO, dtype=dtype) for dtype in _NARROW),
    replace(MACRO, arguments={"ignore_index": -100}),
    _TOP_5,
    replace(_TOP_5, shape=(256, 10)),
    replace(PIXELS, channels_last=True),
    replace(PIXELS, dtype=torch.bfloat16),
    replace(PIXELS, arguments={"ignore_index": 255}, target_dtype=torch.uint8),
    replace(PIXELS, shape=(4096, 1000)),
    *(replace(LABELS, shape=shape) for shape in ((32, 5), (4096, 80), (M, 4), (1024, 4000), (8, 8, 256, 256))),
    *(
        replace(LABELS, metric=metric, shape=shape)
        for metric in ("Report", "ExactMatch")
        for shape in ((32, 5), (M // 4, 4), (4096, 80), (4096, 1000), (8, 8, 256, 256))
    ),
    replace(LABELS, metric="ROC", arguments={"thresholds": 200}),
    replace(BINNED, shape=(256,)),
    replace(BINNED, logits=True),
    replace(BINNED, arguments={"thresholds": 10_000}, shape=(8192,)),
    _CURVES,
    replace(_CURVES, logits=True),
    replace(_CURVES, shape=(256, 10), logits=True),
    *(Workload("Binary", "AUROC", (n,), call="epoch") for n in (256, 65_536)),
    Workload("Binary", "AveragePrecision", (M,), call="epoch"),
    *(Workload("Multiclass", "AUROC", (10_000, 100), call="epoch", logits=logits) for logits in (False, True)),
    *(replace(work, call="forward") for work in (BINARY, MACRO, SIX, LABELS, BINNED, replace(MACRO, shape=(256, 10)))),
    *(replace(work, call="compute") for work in (replace(BINARY, shape=(256,)), MACRO, SIX, LABELS, BINNED)),
    replace(PIXELS, call="compute", shape=(256, 19)),
]
