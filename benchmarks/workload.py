"""One thing to time: a metric, a call, and its inputs."""

import math
from dataclasses import dataclass, field

import torch

_CALLS = {"epoch": "`update` and `compute`", "function": "as a function"}


@dataclass(frozen=True)
class Workload:
    task: str  # "Binary", "Multiclass", "Multilabel", or "" for an aggregator
    metric: str
    shape: tuple  # of one batch's scores
    arguments: dict = field(default_factory=dict)
    call: str = "update"  # or "forward", "compute", "function", or "epoch": reset, update with each batch, and compute
    batches: int = 1
    dtype: torch.dtype = torch.float32
    target_dtype: torch.dtype = torch.int64
    logits: bool = False
    predicted_labels: bool = False  # each row's best class, in place of its scores
    channels_last: bool = False
    shifted: bool = False  # a view of (batch, tokens, vocabulary) logits, each token against the next one's label
    weighted: bool = False
    against: str | None = None  # the one opponent; by default the fastest of the peers

    @property
    def classes(self):
        return self.shape[1] if self.task in ("Multiclass", "Multilabel") else 1

    def class_name(self, metric):
        return metric if metric.startswith(("Entity", "AURC", "RiskCoverage")) else self.task + metric

    def __str__(self):
        names = {"six": "six metrics in a collection", "Report": f"{self.task.lower()} ClassificationReport"}
        name = names.get(self.metric, self.class_name(self.metric))
        notes = [self._size(), *(f"{key}={value}" for key, value in self.arguments.items() if key != "tags")]
        remarks = {
            str(self.dtype).removeprefix("torch."): self.dtype != torch.float32,
            "logits": self.logits,
            str(self.target_dtype).removeprefix("torch.") + " target": self.target_dtype != torch.int64,
            "channels-last": self.channels_last,
            "shifted": self.shifted,
            "weighted": self.weighted,
        }
        notes += [remark for remark, applies in remarks.items() if applies]
        return f"{name} {_CALLS.get(self.call, f'`{self.call}`')}, {', '.join(notes)}"

    def _size(self):
        shape = self.shape
        if self.predicted_labels:
            shape = (shape[0], *shape[2:])
        elif self.shifted:
            shape = (shape[0], shape[2], shape[1])
        size = " x ".join(f"{length:,}" for length in shape) or "a scalar"
        if self.predicted_labels:
            size += f" labels of {self.classes} classes"
        return size if self.batches == 1 else f"{self.batches} batches of {size}"

    def inputs(self, device, seed=0):
        """One batch, as `update` takes it. Any weights come last."""
        options = {"generator": torch.Generator(device).manual_seed(seed), "device": device}
        if not self.task:
            return (torch.rand(self.shape, **options),)
        multiclass = self.task == "Multiclass"
        rows = (self.shape[0], *self.shape[2:]) if multiclass else self.shape
        target = torch.randint(self.classes if multiclass else 2, rows, **options)
        preds = [self._preds(target, options) for _ in range(2 if self.metric == "Comparison" else 1)]
        if "ignore_index" in self.arguments:
            target.masked_fill_(torch.rand(rows, **options) < 0.1, self.arguments["ignore_index"])
        if self.shifted:
            target = target.roll(1, 1)[:, 1:]
        inputs = [*preds, target.to(self.target_dtype)]
        if "num_groups" in self.arguments:
            inputs.append(torch.randint(self.arguments["num_groups"], rows, **options))
        if self.weighted:
            inputs.append(torch.rand(rows[0], **options))
        return tuple(inputs)

    def _preds(self, target, options):
        """Scores that lean towards the target, as those of a model in training do."""
        preds = torch.randn(self.shape, dtype=self.dtype, **options)
        if self.task == "Multiclass":
            lead = math.sqrt(2 * math.log(self.classes))
            preds.scatter_add_(1, target.unsqueeze(1), preds.new_full((), lead).expand_as(target.unsqueeze(1)))
        else:
            preds += target - 0.5
        if self.predicted_labels:
            return preds.max(1).indices.to(self.target_dtype)
        if not self.logits:
            preds = preds.softmax(1) if self.task == "Multiclass" else preds.sigmoid_()
        if self.shifted:
            return preds.transpose(1, 2).contiguous()[:, :-1].transpose(1, 2)
        return preds.contiguous(memory_format=torch.channels_last) if self.channels_last else preds
