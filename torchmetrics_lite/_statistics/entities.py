"""TP, FP and FN of each type of named entity, in torch operations without a loop over tokens."""

import itertools
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from .._common.devices import CPU, transfer
from .._common.errors import InvalidInputError
from .._common.nan_results import Flaw
from .._common.settings import Settings
from .._common.tags import (
    LENIENT,
    OUTSIDE,
    SCHEMES,
    Scheme,
    continues,
    entity_types,
    is_special,
    parse_tag,
    usual_scheme,
)
from .._formulas.counts import Counts
from .._kernels import screening
from .._kernels.batch import SUMS, Batch
from .._kernels.bins import upload
from .._kernels.modes import COUNTS
from .._kernels.spec import KernelSpec
from .._kernels.tally import DROPPED_ENTITIES, KEPT_ENTITIES
from .._metric_state.slots import Values
from . import inputs
from .base import ScoreEvidence, Tally
from .columns import array_of, holds_numbers
from .sample_sums import BySample, SampleSums

_OPENS_WELL, _OPENS_BADLY, _OPENS_AFTER_A_BAD_START = 1, 2, 3
_ENTITIES_PER_DROPPED = 20


class Grammar(NamedTuple):
    """What each pair of neighbouring tags means, by `first * (tags + 1) + second`. The last tag is a row's edge."""

    opens: Tensor  # how the second starts an entity, else 0
    closes: Tensor  # 1 + the type of the entity that the first ends, if that may count, else 0
    types: int  # of entity
    restarts: bool  # whether an entity may begin within a run, as in IOB1 after a stray B


def _grammar(tags: tuple[str, ...], scheme: Scheme, device: torch.device) -> Grammar:
    parsed, types = [parse_tag(tag) or OUTSIDE for tag in (*tags, "O")], ("", *entity_types(tags))
    restarts, opens, closes = scheme is SCHEMES["IOB1"], [], []
    for first, second in itertools.product(parsed, repeat=2):
        if continues(first, second):
            opens.append(_OPENS_AFTER_A_BAD_START if restarts else 0)
            closes.append(0)
        else:
            opens.append(0 if second is OUTSIDE else _OPENS_WELL if scheme.may_start(first, second) else _OPENS_BADLY)
            closes.append(types.index(first.type) if scheme.may_end(first, second) else 0)
    tables = [upload(np.array(table, np.int32), device) for table in (opens, closes)]
    return Grammar(tables[0], tables[1], len(types) - 1, restarts)


def _sentences_in(data: Any) -> list[Any] | None:
    """None unless it is a list or a column of lists of tags or labels."""
    if (
        isinstance(data, Tensor)
        or not hasattr(data, "__iter__")
        or (isinstance(data, np.ndarray) and holds_numbers(data))
    ):
        return None
    rows = list(data) if isinstance(data, list | tuple) else list(array_of(data))
    return rows if rows and all(map(_is_sentence, rows)) else None


def _is_sentence(row: Any) -> bool:
    return isinstance(row, list | tuple | np.ndarray) and (not len(row) or np.ndim(row[0]) == 0)


@dataclass(frozen=True)
class Entities(SampleSums):
    """A sentence with a bad or NaN token is left out whole."""

    tags: tuple[str, ...] = ()
    strict: bool = False
    scheme: str | None = None

    saved_name: ClassVar[str] = "Entities"

    @property
    def reads_scale(self) -> bool:
        return False

    @property
    def shape(self) -> tuple[int, ...]:
        """The right, the predicted and the true entities of each type."""
        return 3, len(entity_types(self.tags))

    def spec(self, device: torch.device) -> KernelSpec:
        scheme = SCHEMES[self.scheme] if self.scheme else usual_scheme(self.tags) if self.strict else LENIENT
        grammar = _grammar(self.tags, scheme, device)
        return self._spec(device, COUNTS, pooled=True, evidence=self.from_logits is False, options=grammar)

    @property
    def labelled(self) -> tuple[str, ...]:
        return ()

    def _padded(self, owner: str, role: str, sentences: list[Any], padding: int) -> np.ndarray:
        """Sentences of any lengths, as seqeval takes them, in numbers."""
        index_of, lengths = {tag: index for index, tag in enumerate(self.tags)}, [len(row) for row in sentences]
        labels = [index_of.get(tag, tag) for row in sentences for tag in row]
        for stranger in (tag for tag in labels if isinstance(tag, str) or tag is None):
            raise InvalidInputError(f"{owner}: {role} holds {stranger!r:.40}, which is not among the tags.")
        values = np.array(labels)
        padded = np.full((len(lengths), max(lengths)), padding, np.result_type(values, np.int64))
        padded[np.arange(max(lengths)) < np.array(lengths)[:, None]] = values
        return padded

    def _unless_special(self, target: Tensor, mask: Tensor | None) -> Tensor | None:
        """Which tokens are neither masked nor special. None if that says nothing new."""
        for index in (index for index, tag in enumerate(self.tags) if is_special(tag)):
            mask = target != index if mask is None else mask & (target != index)
        return mask

    def _beside(self, owner: str, paths: list[Any], batch: Batch) -> Tensor:
        """Decoded paths in the padded target's shape. One as long as the tokens that count has a label for each."""
        target, bad = batch.target, screening.bad_label(None)
        lengths = transfer(torch.tensor([len(path) for path in paths], device=CPU), target.device)
        labels = transfer(torch.from_numpy(self._padded(owner, "preds", paths, bad)), target.device)
        if len(labels) != len(target) or labels.shape[1] > target.shape[1]:
            raise inputs.mismatch(owner, labels, target, "Each sentence needs a path that is no longer than its row.")
        counts = torch.ones_like(target, dtype=torch.bool) if batch.mask is None else batch.mask
        if self.ignore_index is not None:
            counts = counts & screening.not_ignored(target, self.ignore_index)
        positions = torch.arange(target.shape[1], device=target.device)
        places = torch.where((counts.sum(1) == lengths)[:, None], (counts.cumsum(1) - 1).clamp(min=0), positions)
        return pad(labels, (0, target.shape[1] - labels.shape[1]), value=bad).gather(1, places)

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        paths, sentences = _sentences_in(given.preds), _sentences_in(given.target)
        for role, data in (("preds", given.preds), ("target", given.target)):
            if isinstance(data, (list, tuple)) and data and isinstance(data[0], str):
                raise InvalidInputError(f"{owner}: {role} must be a list of sentences. Put a lone sentence in a list.")
        target: Any = given.target
        if sentences is not None:
            lengths = [len(row) for row in sentences]
            if self.ignore_index is None and len(set(lengths)) > 1:
                raise InvalidInputError(
                    f"{owner}: sentences of different lengths need an ignore_index to be padded with."
                )
            if paths is not None and len(set(lengths)) > 1 and [len(path) for path in paths] != lengths:
                raise InvalidInputError(f"{owner}: preds and target must have the same sentences, of the same lengths.")
            target = self._padded(owner, "target", sentences, self.ignore_index or 0)
        batch = super().prepare(
            owner, device, given.changed(preds=given.preds if paths is None else target, target=target)
        )
        batch = batch.changed(mask=self._unless_special(batch.target, batch.mask))
        return batch if paths is None else batch.changed(preds=self._beside(owner, paths, batch))

    def _may_be_one_hot(self, batch: Batch) -> bool:
        return False

    def flaws(self, tally: Tally, stream: Tally) -> list[Flaw]:
        if not self._guesses_scheme:
            return []
        entities = tally[KEPT_ENTITIES] + tally[DROPPED_ENTITIES]
        problem = "over 5% of the target's entities are not well-formed in the usual scheme of these tags"
        advice = "Name theirs, such as scheme='IOB1', or pass strict=False"
        return [Flaw(_ENTITIES_PER_DROPPED * tally[DROPPED_ENTITIES] > entities, f"{problem}. {advice}.")]

    @property
    def _guesses_scheme(self) -> bool:
        return self.strict and self.scheme is None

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
        (predicted_types, predicted_starts, _), (true_types, true_starts, true_opens) = found
        right_types = true_types * ((predicted_types == true_types) & (predicted_starts == true_starts))
        sums = [_count_types(types, spec.options.types) for types in (right_types, predicted_types, true_types)]
        tally = torch.stack([rows.tally for rows in pieces]).sum(0)
        if self._guesses_scheme:
            tally[KEPT_ENTITIES] = true_types.count_nonzero()
            tally[DROPPED_ENTITIES] = true_opens.count_nonzero() - tally[KEPT_ENTITIES]
        return BySample(tally, torch.stack(sums, 1), counted[:, -1])

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Counts:
        right, predicted, true = values[SUMS]
        return Counts(right, predicted - right, torch.zeros_like(right), true - right)


def _joined(pieces: tuple[Tensor, ...]) -> Tensor:
    return pieces[0].contiguous() if len(pieces) == 1 else torch.cat([piece.flatten() for piece in pieces])


def _entities(grammar: Grammar, tags: Tensor, kinds: int) -> tuple[Tensor, Tensor, Tensor]:
    """At each token: 1 + the type of an entity that ends there, else 0; where the latest run began; and `opens`.

    The rows of `tags` begin and end with the edge.
    """
    pairs = torch.add(tags[:, 1:], tags[:, :-1], alpha=kinds)
    opens, closes = (
        table.index_select(0, pairs.flatten()).view(pairs.shape) for table in (grammar.opens, grammar.closes)
    )
    opens, closes = opens[:, :-1], closes[:, 1:]
    if grammar.restarts:
        follows_a_bad_start = pad(opens[:, :-1] == _OPENS_BADLY, (1, 0))
        opens = opens.where(opens != _OPENS_AFTER_A_BAD_START, follows_a_bad_start.to(opens.dtype))
    steps = torch.arange(0, 2 * opens.shape[1], 2, dtype=torch.int32, device=tags.device)
    starts = ((steps + opens) * opens.sign()).cummax(1).values  # odd for an entity that counts
    return closes * (starts & 1), starts, opens


def _count_types(types: Tensor, count: int) -> Tensor:
    ones = torch.ones((), dtype=torch.float64, device=types.device).expand(types.shape)
    return ones.new_zeros(len(types), 1 + count).scatter_add_(1, types.long(), ones)[:, 1:]
