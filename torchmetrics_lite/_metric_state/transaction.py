"""Adds to several states, or to none. Every batch and every merge ends here.

First all is staged. That does whatever can fail, and changes nothing that it cannot undo. Then all is committed, which
cannot fail. Only an interrupt can strike in between; it leaves each store's change open, and results are then NaN.
A user's own `update` can be neither staged nor undone. It runs between the two, so that no built-in metric keeps a
batch at which it fails.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from .._common.settings import Settings
from .._kernels.batch import Batch, Staged, Step
from .store import Store

Result = TypeVar("Result")


class Relatives(NamedTuple):
    """The metrics with class names that take the same batch. Those without names read it by theirs."""

    named: tuple[Settings, ...] = ()
    rename_numbers: bool = False  # whether even a tensor holds names


_NO_RELATIVES = Relatives()


class Digests:
    """What has been made of one batch of logits, so that several metrics read it once."""

    def __init__(self, keywords: frozenset[str], given: Batch | None = None) -> None:
        self.keywords = keywords  # what those metrics need of each token
        self.found: dict[int | None, Any] = {}
        self._given = given

    def for_batch(self, given: Batch) -> "Digests":
        """Itself, unless the batch is another, as it is for each task of a `MultitaskWrapper`."""
        own = self._given
        is_same = own is not None and own.preds is given.preds and own.target is given.target and own.mask is given.mask
        return self if is_same else Digests(self.keywords, given)


class Transaction:
    __slots__ = ("afterwards", "commits", "digests", "relatives", "scores_batch", "stores", "undos", "users_steps")

    def __init__(self, scores_batch: bool) -> None:
        self.scores_batch = scores_batch  # whether the batch is to have a result of its own, as in `forward`
        self.stores: list[tuple[Store, int]] = []  # with the updates that each gains
        self.commits: list[Step] = []
        self.undos: list[Step] = []
        self.relatives = _NO_RELATIVES
        self.digests: Digests | None = None  # if several metrics of tokens take the batch
        self.users_steps: list[Callable[[], object]] = []
        self.afterwards: list[tuple[Callable[[], object], Store | None]] = []

    def open(self, store: Store, updates: int = 1) -> None:
        """Before anything is staged for this store."""
        store.begin_change()
        self.stores.append((store, updates))

    def enter(self, staged: Staged) -> tuple[int, int]:
        """Takes over what a kernel has staged, and returns the batch's bad and NaN rows."""
        bad, nan, commit, undo = staged
        if commit is not None:
            self.commits.append(commit)
        if undo is not None:
            self.undos.append(undo)
        return bad, nan

    def then(self, step: Callable[[], object], store: Store | None = None) -> None:
        """Runs a step after the commit, unless an earlier one fails. `store` counts as changing until it is done."""
        if store is not None:
            store.begin_change()
        self.afterwards.append((step, store))

    def roll_back(self) -> None:
        for undo, *arguments in self.undos:
            undo(*arguments)
        for store, _ in self.stores:
            store.abandon_change()
        self._abandon_from(0)

    def commit(self) -> None:
        for commit in self.commits:
            commit[0](*commit[1:])
        for store, updates in self.stores:
            store.end_change(updates)
        if self.afterwards:
            self._run_afterwards()

    def _run_afterwards(self) -> None:
        for index, (step, store) in enumerate(self.afterwards):
            try:
                step()
            except Exception:
                self._abandon_from(index + 1)
                raise
            if store is not None:
                store.end_change()

    def _abandon_from(self, first: int) -> None:
        for _, store in self.afterwards[first:]:
            if store is not None:
                store.abandon_change()


def all_or_none(stage: Callable[..., Result], *arguments: Any, scores_batch: bool = False) -> Result:
    """Calls `stage` with a new transaction and the arguments, and commits what it has staged."""
    work = Transaction(scores_batch)
    try:
        staged = stage(work, *arguments)
        for step in work.users_steps:
            step()
    except Exception:
        work.roll_back()
        raise
    work.commit()
    return staged


def stage_merge(work: Transaction, store: Store, other: Store, lists_on_cpu: bool) -> None:
    """Of a state with the same slots. One that has seen nothing, and holds what it began with, adds nothing."""
    if other.is_empty and all(slot.zeros or slot.default is None for slot in other.slots.values()):
        work.commits.append((store.inherit, other.missing_rows, False))
        return
    store.follow(other.device)
    work.commits += [
        (store.commit, store.prepare_merge(other, lists_on_cpu)),
        (store.inherit, other.missing_rows, other.extra_dims),
    ]
    work.open(store, other.updates)
