"""Adds to several states, or to none. Every batch and every merge of a built-in metric ends here.

Whatever needs memory comes first, and changes nothing. Then the kernels count in place, which can be taken back.
Then the rest is committed, which cannot fail. Only an interrupt can strike in between; it leaves each store's change
open, and `compute` warns of that.
"""

from collections.abc import Sequence

from .store import Change, Store


class Pending:
    """A change that is ready to be committed to a store."""

    further_axes = False  # whether it adds samples that hold several rows

    def __init__(self, store: Store, change: Change, updates: int = 1) -> None:
        self.store, self.change, self.updates = store, change, updates

    def count_in_place(self) -> None:
        """The part of the change that is cheaper to take back than to prepare. If it raises, nothing has changed."""

    def check(self) -> None:
        """Raises if what `count_in_place` has found is refused."""

    def undo(self) -> None:
        """Takes back `count_in_place`."""

    def commit(self) -> None:
        self.store.commit(self.change)


class PendingMerge(Pending):
    def __init__(self, store: Store, other: Store, lists_on_cpu: bool) -> None:
        store.follow(other.device)
        super().__init__(store, store.prepare_merge(other, lists_on_cpu), other.updates)
        self.other, self.further_axes = other, other.further_axes

    def commit(self) -> None:
        super().commit()
        if self.other is not self.store:
            self.store.inherit_interruptions(self.other)


def add_to_all(work: Sequence[Pending]) -> None:
    for pending in work:
        pending.store.begin_change()
    counted = []
    try:
        for pending in work:
            pending.count_in_place()
            counted.append(pending)
            pending.check()
    except Exception:
        for pending in counted:
            pending.undo()
        for pending in work:
            pending.store.abandon_change()
        raise
    for pending in work:
        pending.commit()
    for pending in work:
        if pending.further_axes:
            pending.store.note_further_axes()
        pending.store.end_change(pending.updates)
