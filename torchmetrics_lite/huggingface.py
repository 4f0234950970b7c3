"""Puts a metric into the Trainer of Hugging Face's transformers, which it never imports.

The Trainer hands each batch's output to `preprocess_logits_for_metrics`, gathers what that returns from all ranks, and
drops the rows with which it filled the last batch. So every rank's `compute_metrics` sees each row once.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ._common.errors import InvalidInputError
from ._composition import tree
from ._composition.members import scorers_among, token_keywords_among
from ._kernels.batch import Batch
from ._kernels.screening import bad_label
from ._kernels.tokens.options import BAD_ID
from ._statistics import token_inputs

__all__ = ["for_trainer"]

_PADDING = -100  # the Trainer's label for what is not to be predicted
_MOST_IDS = 1 << 22  # in one update


def _first(outputs: Any) -> Any:
    """A model's logits come before whatever else it returns."""
    return _first(outputs[0]) if isinstance(outputs, tuple | list) else outputs


class _Outputs:
    """How a model's outputs become a metric's inputs."""

    def __init__(self, metric: Any) -> None:
        self._settings = [scorer.settings for scorer in scorers_among([metric])]
        self._tasks = {"entities" if settings.tags else settings.task for settings in self._settings}

    def to_gather(self, logits: Tensor, labels: Tensor) -> Tensor:
        return logits

    def add(self, metric: Any, gathered: Tensor, labels: Tensor, keywords: dict[str, Tensor]) -> None:
        is_kept = labels != _PADDING
        may_be_a_value = labels.is_floating_point() and labels.ndim == 1  # of a regression, which is never padded
        has_padding = not may_be_a_value and not is_kept.all()
        metric.update(self._scores(gathered, labels), labels, **keywords | ({"mask": is_kept} if has_padding else {}))

    def _scores(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Transformers has the classes on the last axis, and two of them for a binary task."""
        if logits.shape[:-1] != labels.shape:
            return logits
        if self._tasks == {"binary"} and logits.shape[-1] == 2:
            return self._of_positives(logits.double())
        if self._tasks == {"entities", "multiclass"}:
            return logits.argmax(-1)
        return logits.movedim(-1, 1) if self._tasks == {"multiclass"} else logits

    def _of_positives(self, columns: Tensor) -> Tensor:
        """An untrained model's logits may all lie from 0 to 1, so they go as probabilities unless they are declared."""
        if all(settings.from_logits is False for settings in self._settings):
            return columns[..., 1]
        log_odds = columns[..., 1] - columns[..., 0]
        wants_logits = any(x.from_logits or x.raw_threshold or not x.normalization for x in self._settings)
        return log_odds if wants_logits else log_odds.sigmoid()


class _TokenOutputs(_Outputs):
    """Only three numbers for each token leave its batch."""

    def to_gather(self, logits: Tensor, labels: Tensor) -> Tensor:
        fitted = token_inputs.fitted("for_trainer", logits.device, Batch(logits, labels), token_inputs.LOSS)
        for settings in self._settings:
            token_inputs.require_entry_for_each_id(settings.name, settings.token_bytes, logits)
        return torch.stack(token_inputs.digest_of(Batch(*fitted), _PADDING, with_softmax=True)[:3], -1)

    def add(self, metric: Any, gathered: Tensor, labels: Tensor, keywords: dict[str, Tensor]) -> None:
        depth = max(settings.top_k for settings in self._settings)
        samples = max(1, _MOST_IDS // (depth * max(labels[:1].numel(), 1)))
        for start in range(0, len(labels), samples):
            piece = slice(start, start + samples)
            (loss, entropy, rank), is_kept = gathered[piece].unbind(-1), labels[piece] != _PADDING
            target = labels[piece].where(rank != BAD_ID, bad_label(_PADDING))
            # Of the best ids, only the place of the target matters.
            is_its_place = rank.unsqueeze(-1) == torch.arange(depth, device=rank.device)
            predicted = target.unsqueeze(-1).where(is_its_place, -1).to(rank.dtype)
            predicted = predicted.masked_fill(rank.isnan().unsqueeze(-1), torch.nan)
            further = {name: values[piece] for name, values in keywords.items()}
            metric.update(target=target, loss=loss, entropy=entropy, predicted=predicted, mask=is_kept, **further)


class _Evaluation:
    def __init__(self, metric: Any, outputs: _Outputs, shift: bool, further_labels: Sequence[str]) -> None:
        self._metric, self._outputs, self._shift, self._further_labels = metric, outputs, shift, further_labels
        self._is_under_way = False  # The metric keeps an evaluation's state until the next begins.

    def _split(self, labels: Any) -> tuple[Tensor, dict[str, Tensor]]:
        """The target, and the keywords of `update`."""
        target, *further = map(torch.as_tensor, labels if isinstance(labels, tuple | list) else [labels])
        if len(further) != len(self._further_labels):
            found = f"the Trainer has {1 + len(further)} label_names, but further_labels is {self._further_labels}"
            raise InvalidInputError(f"for_trainer: {found}. Name a keyword of update for each label after the first.")
        keywords = dict(zip(self._further_labels, further))
        if not self._shift:
            return target, keywords
        return target[:, 1:], {name: x[:, 1:] if x.shape == target.shape else x for name, x in keywords.items()}

    def preprocess_logits(self, logits: Any, labels: Any) -> Tensor:
        scores: Tensor = _first(logits)
        if labels is None:  # as in `predict` on new data
            return scores
        return self._outputs.to_gather(scores[:, :-1] if self._shift else scores, self._split(labels)[0])

    def _batches(self, evaluated: Any) -> Iterator[tuple[Any, Any]]:
        """With `eval_do_concat_batches=False` there is a list of them."""
        if isinstance(evaluated.predictions, list):
            return zip(evaluated.predictions, evaluated.label_ids)
        return iter([(evaluated.predictions, evaluated.label_ids)])

    def compute_metrics(self, evaluated: Any, compute_result: bool = True) -> dict[str, float] | None:
        """With `batch_eval_metrics` it gets each batch, and is told which is the last."""
        if not self._is_under_way:
            self._metric.reset()
        self._is_under_way = False
        for gathered, labels in self._batches(evaluated):
            self._outputs.add(self._metric, torch.as_tensor(gathered), *self._split(labels))
        self._is_under_way = not compute_result
        return self._metric.flat() if compute_result else None


def for_trainer(metric: Any, *, shift: bool | None = None, further_labels: Sequence[str] = ()) -> dict[str, Any]:
    """The Trainer's arguments `compute_metrics` and `preprocess_logits_for_metrics`, to be passed with `**`.

    The Trainer then logs the keys of `metric.flat()`. Labels of -100 are left out. The metric is reset when an
    evaluation begins, and afterwards holds the rows of all ranks, so its `sync_on_compute` is turned off.

    Args:
        metric: Any metric, wrapper or collection.
        shift: True lets position t predict token t + 1, as in a causal language model. False is for a masked one, and
            for an encoder with a decoder. Metrics of tokens have no default.
        further_labels: For each of the Trainer's `label_names` after the first, the keyword by which `update` takes
            it, such as "groups" or "cluster".

    >>> from torchmetrics_lite import Perplexity
    >>> sorted(for_trainer(Perplexity(), shift=True))
    ['compute_metrics', 'preprocess_logits_for_metrics']
    """
    if not isinstance(metric, tree.Node):
        raise ValueError(f"for_trainer: metric must be a Metric or a MetricCollection, but is {metric!r:.80}.")
    if isinstance(further_labels, str):
        raise ValueError(f"for_trainer: further_labels must be a list of keywords, but is {further_labels!r}.")
    scorers, of_tokens = scorers_among([metric]), token_keywords_among([metric])
    if of_tokens and shift is None:
        advice = "Pass shift=True for a causal model, and shift=False for a masked one or an encoder with a decoder"
        raise ValueError(f"for_trainer: it cannot tell which token each position predicts. {advice}.")
    if of_tokens and (len(of_tokens) < len(scorers) or any(x.settings.from_logits is False for x in scorers)):
        raise ValueError("for_trainer: with a metric of tokens no logits are kept, so all must be such, and of logits.")
    tree.set_option(metric, "sync_on_compute", False)
    outputs = _TokenOutputs(metric) if of_tokens else _Outputs(metric)
    evaluation = _Evaluation(metric, outputs, bool(shift), list(further_labels))
    return {
        "compute_metrics": evaluation.compute_metrics,
        "preprocess_logits_for_metrics": evaluation.preprocess_logits,
    }
