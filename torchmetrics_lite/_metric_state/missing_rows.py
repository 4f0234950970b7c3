"""What a state is known to lack of the batches since its last reset."""

from collections.abc import Mapping
from typing import Any, NamedTuple

_UNTIL_RESET = "Results are NaN until reset()."


class MissingRows(NamedTuple):
    """Each rank saves only its share of a stream. The shares come together again by syncing or by merging."""

    interrupted: bool = False  # Ctrl-C cut a change short.
    unconverted: bool = False  # A saved state held rows that could not be loaded.
    dropped: bool = False  # A rank that had a share was given another rank's.
    shares: int = 0  # of the saved stream that this state resumes, unless the one that was loaded was empty
    held: frozenset[int] = frozenset()  # those that it has loaded

    @property
    def matter(self) -> bool:
        """Whether an empty state differs from a new one by them."""
        return self.interrupted or self.unconverted or self.dropped or self.shares > 0

    @property
    def lacks_shares(self) -> bool:
        return not self.held.issuperset(range(self.shares))

    def joined(self, other: "MissingRows") -> "MissingRows":
        return MissingRows(
            self.interrupted or other.interrupted,
            self.unconverted or other.unconverted,
            self.dropped or other.dropped,
            max(self.shares, other.shares),
            self.held | other.held,
        )

    def without_shares(self) -> "MissingRows":
        return self._replace(shares=0, held=frozenset())

    def left_to_another(self, rank: int) -> "MissingRows":
        """For a rank that is given another rank's saved state, and does not take its rows."""
        return self.without_shares()._replace(dropped=self.dropped or rank < self.shares)

    def as_share(self, share: int, shares: int, has_rows: bool) -> "MissingRows":
        """For saving a state that is one of that many shares."""
        if shares < 2:
            return self if self.lacks_shares else self.without_shares()
        return self._replace(shares=max(self.shares, shares if has_rows else 0), held=frozenset([share]))

    def reason(self, needs_all_shares: bool) -> str | None:
        """Why there is no right result, if there is none."""
        if self.interrupted:
            return f"an update was interrupted, and its batch may be counted in part. {_UNTIL_RESET}"
        if self.unconverted:
            return f"the rows of a saved state could not be loaded. {_UNTIL_RESET}"
        if self.dropped or (needs_all_shares and self.lacks_shares):
            advice = "Save within sync_context(), or save and load a state for each rank."
            return f"it resumed from a state that lacks other ranks' rows. {_UNTIL_RESET} {advice}"
        return None

    def as_plain(self) -> dict[str, Any]:
        """This is format."""
        return {**self._asdict(), "held": sorted(self.held)}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> "MissingRows":
        return cls(**{**plain, "held": frozenset(plain["held"])})


NONE_MISSING = MissingRows()


def of_unknown_job(rank: int, ranks_now: int, has_rows: bool) -> MissingRows:
    """For a saved state that does not say how many ranks there were. They are taken to be at least as many as now."""
    return NONE_MISSING.as_share(rank, max(rank + 1, ranks_now), has_rows)
