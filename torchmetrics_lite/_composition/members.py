"""Hands a collection's batches and merges to its members."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .._accumulation.evaluator import Evaluator, evaluator_of
from .._accumulation.statistic_evaluator import StatisticEvaluator
from .._common.errors import InvalidInputError
from .._definitions.definition import Scorer
from .._metric_state import merging
from .._metric_state.metric_state import MetricState, has_metric_state, state_of
from .._metric_state.store import Store
from .._metric_state.transaction import Digests, Relatives, Transaction, stage_merge
from .._statistics.partitioned import Partitioned
from . import tree
from .sharing import Sharing, claim
from .tree import Outcome

_NO_KEYWORDS: Mapping[str, Any] = {}


def step_outcome(evaluator: Evaluator, own: Any) -> Outcome:
    result = evaluator.step_result(own)
    return Outcome(result, lambda: evaluator.defined(result, own))


def _resembles(name: str, keyword: str) -> bool:
    """By their letters or their pairs of letters, or as `weights` does `sample_weight`."""
    ours, theirs = ({word[index : index + 2] for index in range(len(word) - 1)} for word in (name.lower(), keyword))
    is_its_last_word = name.removesuffix("s") == keyword.rpartition("_")[2]
    return (
        is_its_last_word or sorted(name) == sorted(keyword) or 2 * len(ours & theirs) >= 0.7 * (len(ours) + len(theirs))
    )


def scorers_among(metrics: Sequence[Any]) -> list[Scorer]:
    """Of all built-in metrics in these trees."""
    evaluators = [vars(module).get("_built_in") for metric in metrics for module in metric.modules()]
    return [evaluator.scorer for evaluator in evaluators if isinstance(evaluator, StatisticEvaluator)]


def token_keywords_among(metrics: Sequence[Any]) -> list[str]:
    """One for each of their metrics of tokens."""
    statistics = [scorer.statistic for scorer in scorers_among(metrics)]
    keywords = [(x.inner if isinstance(x, Partitioned) else x).token_keyword for x in statistics]
    return list(filter(None, keywords))


def _relatives_among(metrics: Sequence[Any]) -> Relatives:
    settings = [scorer.settings for scorer in scorers_among(metrics)]
    named = tuple({(x.task, x.class_keys): x for x in settings if x.class_keys is not None}.values())
    return Relatives(named, any(x.labels_are_names for x in named))


class Members:
    """It is valid while its `sharing` is current. A metric that is there under several names takes a batch once."""

    def __init__(self, metrics: Sequence[Any], share: bool) -> None:
        self.metrics = tuple(metrics)
        takers = [tree.inner(metric) for metric in metrics]
        self._takers = list({id(taker): taker for taker in takers}.values())
        place_of = {id(taker): place for place, taker in enumerate(self._takers)}
        self._places = [place_of[id(taker)] for taker in takers]  # of each metric, among the takers
        self._keywords = [tree.keywords_of(taker) for taker in self._takers]
        self._optional_keywords = sorted(set().union(*map(tree.optional_keywords_of, self._takers)))
        # Among users' metrics alone, `mask` is a keyword like any other, which goes to those that take it.
        self._has_built_in_metric = any("_built_in" in vars(x) for taker in self._takers for x in taker.modules())
        self._relatives = _relatives_among(self._takers)
        token_keywords = token_keywords_among(self._takers)
        self._shared_token_keywords = frozenset(token_keywords) if len(token_keywords) > 1 else None
        self._passed_over: set[str] = set()
        self._evaluators = [evaluator_of(taker) for taker in self._takers]
        self._others = [place for place, evaluator in enumerate(self._evaluators) if evaluator is None]
        self.sharing = Sharing([evaluator for evaluator in self._evaluators if evaluator is not None], share)
        place_of = {id(evaluator): place for place, evaluator in enumerate(self._evaluators)}
        # The first of those that share a store stages a batch for them all.
        self._leaders = [(place_of[id(sharers[0])], sharers[0], sharers) for _, sharers in self.sharing.stores]
        self._leader_of = {place_of[id(x)]: place for place, _, sharers in self._leaders for x in sharers}

    def is_traceable(self) -> bool:
        return all(tree.is_traceable(taker) for taker in self._takers)

    def _keywords_by_place(self, kwargs: Mapping[str, Any]) -> list[Mapping[str, Any]]:
        selected: list[Mapping[str, Any]] = []
        for taker, taken in zip(self._takers, self._keywords):
            if taken is None or all(name in taken for name in kwargs):
                selected.append(kwargs)
                continue
            if kwargs.get("sample_weight") is not None and "sample_weight" not in taken:
                raise InvalidInputError(f"{type(taker).__name__} cannot weigh rows, so it does not take sample_weight.")
            if kwargs.get("mask") is not None and "mask" not in taken and self._has_built_in_metric:
                raise InvalidInputError(f"{type(taker).__name__} does not take mask, and would count the masked rows.")
            selected.append({name: value for name, value in kwargs.items() if name in taken})
        for name, value in kwargs.items():
            if value is not None and name not in self._passed_over and not any(name in own for own in selected):
                self._refuse_if_misspelt(name, kwargs)
        return selected

    def _refuse_if_misspelt(self, name: str, kwargs: Mapping[str, Any]) -> None:
        """Other keywords that no member takes are passed over, as frameworks hand on all that they have."""
        alike = [keyword for keyword in self._optional_keywords if _resembles(name, keyword)]
        for keyword in alike:
            if kwargs.get(keyword) is None:
                raise TypeError(f"MetricCollection: no member takes the keyword {name!r}. Did you mean {keyword!r}?")
        if not (alike or torch.compiler.is_compiling()):
            self._passed_over.add(name)

    def stage(
        self, work: Transaction, args: Sequence[Any], kwargs: Mapping[str, Any], parts: Tensor | None = None
    ) -> Callable[[], list[Outcome]] | None:
        """If the transaction scores the batch, the function that it returns gives each metric's outcome."""
        for state in self.sharing.showing:
            state.require_local_state()
        keywords, staged = self._keywords_by_place(kwargs) if kwargs else None, {}
        outer = work.relatives
        work.relatives = outer if outer.named else self._relatives
        if self._shared_token_keywords and work.digests is None:
            work.digests = Digests(self._shared_token_keywords)
        for place, leader, sharers in self._leaders:
            staged[place] = leader.stage(work, args, keywords[place] if keywords else _NO_KEYWORDS, sharers, parts)
        for place in self._others:
            staged[place] = tree.stage_batch(
                work, self._takers[place], args, keywords[place] if keywords else _NO_KEYWORDS
            )
        work.relatives = outer
        return functools.partial(self._step_outcomes, staged) if work.scores_batch else None

    def _step_outcomes(self, staged: Mapping[int, Any]) -> list[Outcome]:
        """In the members' order, which is the same on every rank however they share."""
        outcomes = [
            staged[place]() if evaluator is None else step_outcome(evaluator, staged[self._leader_of[place]])
            for place, evaluator in enumerate(self._evaluators)
        ]
        return [
            outcomes[place] if metric is self._takers[place] else tree.presented(metric, outcomes[place], of_step=True)
            for metric, place in zip(self.metrics, self._places)
        ]

    def each(self, ask: Callable[[Any], Any]) -> list[Any]:
        """Asks each metric for a result. Those that share a store read it out once."""
        try:
            self.sharing.read_once(begin=True)
            return [ask(metric) for metric in self.metrics]
        finally:
            self.sharing.read_once(begin=False)

    def reset(self) -> None:
        self.sharing.reset()
        for place in self._others:
            self._takers[place].reset()
        for metric in filter(has_metric_state, self.metrics):
            state_of(metric).forget()

    def stage_merging(self, work: Transaction, incoming: Sequence[Any]) -> None:
        """Members that share a store go on sharing it if their counterparts share one too."""
        counterparts = dict(zip(self._places, map(tree.inner, incoming)))
        merges: dict[tuple[int, int], tuple[list[MetricState], Store]] = {}
        for place, theirs in counterparts.items():
            evaluator = self._evaluators[place]
            if evaluator is None or tree.held_by(self._takers[place]):
                tree.stage_merging(work, self._takers[place], theirs)
                continue
            other = merging.incoming_store(self._takers[place], theirs)
            evaluator.state.require_local_state()
            merges.setdefault((id(evaluator.state.store), id(other)), ([], other))[0].append(evaluator.state)
        claimed = [(claim(states), other, states[0]) for states, other in merges.values()]
        for store, other, state in claimed:
            stage_merge(work, store, other, state.options.compute_on_cpu)
            if not other.is_empty:
                work.commits.append((store.learn_names, other.names))
