"""The tags of named entities, and the schemes by which they form entities."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

# BILOU's and BMES's are those of IOBES by other names.
_PREFIXES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}


class Tag(NamedTuple):
    prefix: str  # "B", "I", "E", "S", or "O" for no entity
    type: str = ""


OUTSIDE = Tag("O")


def is_special(tag: str) -> bool:
    """Such as <PAD> or [CLS]. It is skipped in a target, and is no entity in a prediction."""
    return len(tag) > 1 and tag[0] + tag[-1] in ("<>", "[]")


def parse_tag(tag: str) -> Tag | None:
    """None without a known prefix."""
    if tag == "O" or is_special(tag):
        return OUTSIDE
    prefix, hyphen, kind = tag.partition("-")
    return Tag(_PREFIXES[prefix], kind or "_") if prefix in _PREFIXES and bool(hyphen) == bool(kind) else None


def entity_types(tags: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted({tag.type for tag in map(parse_tag, tags) if tag is not None and tag.type}))


def continues(first: Tag, second: Tag) -> bool:
    """Whether two neighbours are of one run. In every scheme a run is at most one entity."""
    return first.prefix in "BI" and second.prefix in "IE" and first.type == second.type


class Scheme(NamedTuple):
    """Which runs are well-formed. Each rule takes two neighbouring tags."""

    prefixes: str
    may_start: Callable[[Tag, Tag], bool] = lambda before, first: True
    may_end: Callable[[Tag, Tag], bool] = lambda last, after: True


def _are_alike(first: Tag, second: Tag, prefix: str) -> bool:
    return first == second and first.prefix == prefix


LENIENT = Scheme("BIES")
_IOBES = Scheme("BIES", lambda _, first: first.prefix in "BS", lambda last, _: last.prefix in "ES")
SCHEMES = {
    "IO": Scheme("I"),
    # B only parts two entities of one type. As in seqeval, a lone B before a B of another type counts for nothing.
    "IOB1": Scheme(
        "BI",
        lambda before, first: first.prefix == "I" or before.type == first.type,
        lambda last, after: last.prefix == "I" or after.prefix != "B" or last == after,
    ),
    "IOB2": Scheme("BI", may_start=lambda _, first: first.prefix == "B"),
    # E only parts two entities of one type.
    "IOE1": Scheme(
        "IE",
        lambda before, first: first.prefix == "I" or _are_alike(before, first, "E"),
        lambda last, after: last.prefix == "I" or last.type == after.type,
    ),
    "IOE2": Scheme("IE", may_end=lambda last, _: last.prefix == "E"),
    "IOBES": _IOBES,
    "BMES": _IOBES,
    "BILOU": _IOBES,
}


def _prefixes_of(tags: Sequence[str]) -> set[str]:
    return {tag.prefix for tag in map(parse_tag, tags) if tag is not None and tag.type}


def usual_scheme(tags: Sequence[str]) -> Scheme:
    """The commonest one that has these tags."""
    return next(
        SCHEMES[name] for name in ("IO", "IOB2", "IOE2", "IOBES") if _prefixes_of(tags) <= {*SCHEMES[name].prefixes}
    )


def problem_with_tags(tags: Sequence[str], ignore_index: int | None, scheme: str | None, strict: bool) -> str | None:
    for odd in (tag for index, tag in enumerate(tags) if parse_tag(tag) is None and index != ignore_index):
        rule = "a tag must be 'O', a type after B-, I-, M-, E-, S-, L- or U-, or in brackets to be skipped"
        return f"{rule}, but one is {odd!r}"
    if not entity_types(tags):
        return "tags must hold an entity, such as 'B-PER'"
    if scheme is not None and not strict:
        return "scheme is for strict=True"
    if scheme is not None and not _prefixes_of(tags) <= {*SCHEMES[scheme].prefixes}:
        return f"scheme={scheme!r} has the prefixes {', '.join(SCHEMES[scheme].prefixes)}, but the tags have others"
    return None
