"""What is timed: the headline workloads, and a sweep around them that looks for cliffs."""

import math
from dataclasses import dataclass, field, replace

import torch


@dataclass(frozen=True)
class Workload:
    task: str
    metric: str
    shape: tuple
    arguments: dict = field(default_factory=dict)
    call: str = "update"  # or "forward", "compute", or "epoch": reset, update and compute
    dtype: torch.dtype = torch.float32
    target_dtype: torch.dtype = torch.int64
    logits: bool = False
    channels_last: bool = False
    goal: int | None = None  # on CPU, how many times faster than the fastest peer

    @property
    def classes(self):
        return 1 if self.task == "Binary" else self.shape[1]

    def __str__(self):
        names = {"six": "six metrics in a collection", "Report": f"{self.task.lower()} ClassificationReport"}
        name = names.get(self.metric, self.task + self.metric)
        notes = [" x ".join(f"{size:,}" for size in self.shape), *(f"{k}={v}" for k, v in self.arguments.items())]
        notes += [str(self.dtype)[6:]] * (self.dtype != torch.float32) + ["logits"] * self.logits
        notes += [f"{str(self.target_dtype)[6:]} target"] * (self.target_dtype != torch.int64)
        call = "`update` and `compute`" if self.call == "epoch" else f"`{self.call}`"
        return f"{name} {call}, " + ", ".join(notes + ["channels-last"] * self.channels_last)

    def inputs(self, device):
        """Scores that lean towards a random target, as those of a model in training do."""
        random = torch.Generator(device).manual_seed(0)
        multiclass, options = self.task == "Multiclass", {"generator": random, "device": device}
        rows = (self.shape[0], *self.shape[2:]) if multiclass else self.shape
        target = torch.randint(self.classes if multiclass else 2, rows, **options)
        preds = torch.randn(self.shape, dtype=self.dtype, **options)
        if multiclass:
            lead = math.sqrt(2 * math.log(self.classes))
            preds.scatter_add_(1, target.unsqueeze(1), preds.new_full((), lead).expand_as(target.unsqueeze(1)))
        else:
            preds += target - 0.5
        if not self.logits:
            preds = preds.softmax(1) if multiclass else preds.sigmoid_()
        if "ignore_index" in self.arguments:
            target.masked_fill_(torch.rand(rows, **options) < 0.1, self.arguments["ignore_index"])
        if self.channels_last:
            preds = preds.contiguous(memory_format=torch.channels_last)
        return preds, target.to(self.target_dtype)


M = 1 << 20
BINARY = Workload("Binary", "F1Score", (4 * M,), goal=7)
MACRO = Workload("Multiclass", "F1Score", (4096, 1000), goal=8)
PIXELS = Workload("Multiclass", "ConfusionMatrix", (2, 19, 512, 512), logits=True, goal=8)
BINNED = Workload("Binary", "ROC", (M // 4,), {"thresholds": 200}, goal=7)
LABELS = Workload("Multilabel", "F1Score", (4096, 80))
SIX = Workload("Multiclass", "six", (256, 10), goal=8)

HEADLINE = [
    replace(BINARY, shape=(256,), goal=4),
    BINARY,
    replace(MACRO, shape=(256, 10), goal=5),
    MACRO,
    replace(MACRO, shape=(512, 32_000), dtype=torch.bfloat16, logits=True, goal=10),
    PIXELS,
    BINNED,
    Workload("Binary", "AUROC", (4 * M,), call="epoch", goal=10),
    SIX,
    replace(BINARY, shape=(256,), call="forward", goal=5),
]
LARGE = [
    replace(BINARY, shape=(64 * M,)),
    replace(MACRO, shape=(8192, 128_000), dtype=torch.bfloat16, logits=True),
    replace(PIXELS, shape=(16, 19, 1024, 1024)),
]
_MIXED_PRECISION = replace(LARGE[2], dtype=torch.bfloat16, channels_last=True)
_TEN_CLASSES = replace(MACRO, shape=(16 * M, 10), logits=True)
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
LABEL_SETS = [
    replace(LABELS, metric=metric, shape=shape)
    for metric in ("Report", "ExactMatch")
    for shape in ((32, 5), (M // 4, 4), (4096, 80), (4096, 1000), (8, 8, 256, 256))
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
    *(replace(MACRO, dtype=dtype, logits=True) for dtype in _NARROW),
    replace(MACRO, arguments={"ignore_index": -100}),
    _TOP_5,
    replace(_TOP_5, shape=(256, 10)),
    replace(PIXELS, channels_last=True),
    replace(PIXELS, dtype=torch.bfloat16),
    replace(PIXELS, arguments={"ignore_index": 255}, target_dtype=torch.uint8),
    replace(PIXELS, shape=(4096, 1000)),
    *(replace(LABELS, shape=shape) for shape in ((32, 5), (4096, 80), (M, 4), (1024, 4000), (8, 8, 256, 256))),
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
