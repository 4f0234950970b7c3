"""The tags of named entities, in the IOB, IOBES and BILOU schemes."""

import re
from typing import NamedTuple

_PREFIXES = {"B": "B", "I": "I", "E": "E", "L": "E", "S": "S", "U": "S"}  # BILOU's are those of IOBES by other names.


class Tag(NamedTuple):
    prefix: str  # "B", "I", "E", "S", or "O" for no entity
    type: str = ""


def parse_tag(tag: str) -> Tag | None:
    """None without a known prefix. A special token, such as <PAD> or [CLS], is no entity."""
    if tag == "O" or re.fullmatch(r"<.*>|\[.*\]", tag):
        return Tag("O")
    prefix, hyphen, kind = tag.partition("-")
    return Tag(_PREFIXES[prefix], kind or "_") if prefix in _PREFIXES and bool(hyphen) == bool(kind) else None


def entity_types(tags: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted({tag.type for tag in map(parse_tag, tags) if tag is not None and tag.type}))
