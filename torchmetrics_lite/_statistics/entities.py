"""TP, FP and FN of each type of named entity, in torch operations without a loop over tokens."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._common.errors import InvalidInputError
from .._common.settings import Settings
from .._common.tags import Tag, entity_types, parse_tag
from .._formulas.counts import Counts
from .._kernels import screening
from .._kernels.batch import SUMS, Batch
from .._kernels.bins import upload
from .._kernels.modes import COUNTS
from .._kernels.spec import KernelSpec
from .._metric_state.store import Values
from . import inputs
from .base import ScoreEvidence
from .columns import may_hold_text
from .sample_sums import BySample, SampleSums


class Grammar(NamedTuple):
    """What each pair of neighbouring tags means, by `first * (tags + 1) + second`. The last tag is a row's edge."""

    opens: Tensor  # 1 if the second starts an entity, 2 if it starts one that cannot count, else 0
    closes: Tensor  # 1 + the type of the entity that the first ends, if that may count, else 0
    types: int  # of entity


def _grammar(tags: tuple[str, ...], strict: bool, device: torch.device) -> Grammar:
    parsed, types = [parse_tag(tag) or Tag("O") for tag in (*tags, "O")], ("", *entity_types(tags))
    prefixes, kinds = np.array([tag.prefix for tag in parsed]), np.array([types.index(tag.type) for tag in parsed])
    can_start, can_end = np.isin(prefixes, ["B", "S"]), np.isin(prefixes, ["E", "S"])
    is_break = can_end[:, None] | can_start | (kinds[:, None] != kinds)
    opens = (is_break & (kinds > 0)) * (1 + (strict & ~can_start))
    closes = is_break * (kinds * can_end if strict and can_end.any() else kinds)[:, None]
    tables = [upload(table.astype(np.int32).ravel(), device) for table in (opens, closes)]
    return Grammar(tables[0], tables[1], len(types) - 1)


def _is_list_of_sentences(data: Any) -> bool:
    return (
        may_hold_text(data) and hasattr(data, "__iter__") and all(_is_sentence(row) for row in data) and len(data) > 0
    )


def _is_sentence(row: Any) -> bool:
    return isinstance(row, list | tuple | np.ndarray) and (not len(row) or np.ndim(row[0]) == 0)


@dataclass(frozen=True)
class Entities(SampleSums):
    """A sentence with a bad or NaN token is left out whole."""

    tags: tuple[str, ...] = ()
    strict: bool = False

    saved_name: ClassVar[str] = "Entities"

    @property
    def reads_scale(self) -> bool:
        return False

    @property
    def shape(self) -> tuple[int, ...]:
        """The right, the predicted and the true entities of each type."""
        return 3, len(entity_types(self.tags))

    def spec(self, device: torch.device) -> KernelSpec:
        grammar = _grammar(self.tags, self.strict, device)
        return self._spec(device, COUNTS, pooled=True, evidence=self.from_logits is False, options=grammar)

    def _padded(self, owner: str, role: str, sentences: Any) -> np.ndarray:
        """Sentences of any lengths, as seqeval takes them, in numbers."""
        index_of, lengths = {tag: index for index, tag in enumerate(self.tags)}, [len(row) for row in sentences]
        if self.ignore_index is None and len(set(lengths)) > 1:
            raise InvalidInputError(f"{owner}: sentences of different lengths need an ignore_index to be padded with.")
        labels = [index_of.get(tag, tag) for row in sentences for tag in row]
        for stranger in (tag for tag in labels if isinstance(tag, str) or tag is None):
            raise InvalidInputError(f"{owner}: {role} holds {stranger!r:.40}, which is not among the tags.")
        values = np.array(labels)
        padded = np.full((len(lengths), max(lengths)), self.ignore_index or 0, np.result_type(values, np.int64))
        padded[np.arange(max(lengths)) < np.array(lengths)[:, None]] = values
        return padded

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        preds, target = given.preds, given.target
        ragged = {role: x for role, x in (("preds", preds), ("target", target)) if _is_list_of_sentences(x)}
        if len(ragged) == 2 and [*map(len, preds)] != [*map(len, target)]:
            raise InvalidInputError(f"{owner}: preds and target must have the same sentences, of the same lengths.")
        return super().prepare(owner, device, given.changed(**{x: self._padded(owner, x, ragged[x]) for x in ragged}))

    def _fit(self, owner: str, preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        if target.ndim == 2 and preds.shape == (*target.shape, len(self.tags)):
            return (preds if preds.is_floating_point() else preds.float()).movedim(-1, 1), target
        if preds.shape == target.shape and (target.ndim == 2 or not target.numel()):
            return preds, target
        wanted = f"(batch, tokens, {len(self.tags)}) scores or (batch, tokens) labels, and target (batch, tokens)"
        raise inputs.mismatch(owner, preds, target, f"preds must be {wanted}.")

    def by_sample(self, spec: KernelSpec, preds: Tensor, target: Tensor) -> BySample:
        pieces = list(screening.screen(spec, preds, target))
        columns = [(screening.predict(spec, rows), rows.labels, rows.valid, rows.refused) for rows in pieces]
        predicted, true, valid, refused = (_joined(column).view(target.shape) for column in zip(*columns))
        # The tokens that count move to the front of their row. All others go to one spare place at its end.
        edge, (sentences, tokens), counted = len(self.tags), target.shape, valid.cumsum(1)
        places = counted.where(valid & ~refused.any(1, keepdim=True), tokens + 2)
        found = []
        for labels in (predicted, true):
            tags = torch.full((sentences, tokens + 3), edge, dtype=torch.int32, device=target.device)
            found.append(_entities(spec.options, tags.scatter_(1, places, labels.int())[:, :-1], edge + 1))
        (predicted_types, predicted_starts), (true_types, true_starts) = found
        right_types = true_types * ((predicted_types == true_types) & (predicted_starts == true_starts))
        sums = [_count_types(types, spec.options.types) for types in (right_types, predicted_types, true_types)]
        return BySample(torch.stack([rows.tally for rows in pieces]).sum(0), torch.stack(sums, 1), counted[:, -1])

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Counts:
        right, predicted, true = values[SUMS]
        return Counts(right, predicted - right, torch.zeros_like(right), true - right)


def _joined(pieces: tuple[Tensor, ...]) -> Tensor:
    return pieces[0].contiguous() if len(pieces) == 1 else torch.cat([piece.flatten() for piece in pieces])


def _entities(grammar: Grammar, tags: Tensor, kinds: int) -> tuple[Tensor, Tensor]:
    """At each token: 1 + the type of an entity that ends there, else 0; and where the latest entity began.

    The rows of `tags` begin and end with the edge.
    """
    pairs = torch.add(tags[:, 1:], tags[:, :-1], alpha=kinds)
    opens, closes = (
        table.index_select(0, pairs.flatten()).view(pairs.shape) for table in (grammar.opens, grammar.closes)
    )
    opens, closes = opens[:, :-1], closes[:, 1:]
    steps = torch.arange(0, 2 * opens.shape[1], 2, dtype=torch.int32, device=tags.device)
    starts = ((steps + opens) * opens.sign()).cummax(1).values  # odd for an entity that counts
    return closes * (starts & 1), starts


def _count_types(types: Tensor, count: int) -> Tensor:
    ones = torch.ones((), dtype=torch.float64, device=types.device).expand(types.shape)
    return ones.new_zeros(len(types), 1 + count).scatter_add_(1, types.long(), ones)[:, 1:]
