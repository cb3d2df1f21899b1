"""What a recall returns, and the longest query that it takes. Nothing heavy is imported."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from cogvec_indexer.patterns import regex

MAX_QUERY_CHARS = 10_000
WEAK = 0.25  # below this confidence, a hit is probably beside the point
_LEADING = 3
NAMED_COPIES = 3
_WITHIN_FILE = regex(r"(?::\d+|#(?:page|cell)=\d+)\Z")


@dataclass(frozen=True)
class Hit:
    """A passage, or at level 1 a section and at level 0 a note."""

    path: str
    """Relative to the vault, with `/`. Absolute if it lies in an attached vault."""
    start_line: int
    end_line: int
    """From 1, inclusive."""
    heading: str
    text: str
    """The lines as written. For a section its opening, and for a note its summary."""
    score: float
    """Orders the hits of one query; means nothing across queries."""
    confidence: float
    """From 0 to 1: the chance that this helps with the query."""
    ref: str = ""
    """A short id, derived from the content."""
    level: int = 2
    kind: str = "text"
    """`text`, `observation`, `task`, `entity`, `fact` or `event`."""
    status: str = "current"
    """`current`, `expired`, `superseded` or `upcoming`."""
    date: str | None = None
    domain: str = ""
    tier: str = "warm"
    tags: list[str] = field(default_factory=list, hash=False)
    signals: dict[str, float] = field(default_factory=dict, hash=False)
    """Each signal's share of the score."""
    locator: str | None = None
    """For a notebook, PDF, docx or HTML file, what follows `#` in its citation: `cell=4`, `page=3`,
    a heading, or nothing. Its lines are then those of the text that `show` gives."""
    until: str | None = None
    """The last day on which it holds."""
    copies: list[str] = field(default_factory=list, hash=False)
    """The place of each copy or near copy that this stands for: `path:line`, or a document's path
    with any page or cell."""
    updated_by: str | None = None
    """The place of a later passage that seems to update this one."""

    def placed(self, cite: Callable[[str], str]) -> "Hit":
        """The same, with each path in it as `cite` spells it."""

        def place(written: str) -> str:
            return cite(path := path_of(written)) + written.removeprefix(path)

        copies, later = list(map(place, self.copies)), self.updated_by and place(self.updated_by)
        return replace(self, path=cite(self.path), copies=copies, updated_by=later)


class Hits(list[Hit]):
    """Hits, best first, with what a reader should know about them."""

    def __init__(
        self, hits: Iterable[Hit] = (), complete: bool = True, notices: Iterable[str] = ()
    ) -> None:
        super().__init__(hits)
        self.complete = complete
        """False while part of the vault is searched by keyword alone."""
        self.notices = list(notices)


def citation(path: str, first: int, last: int, locator: str | None = None) -> str:
    """`notes.md:3-7`, or with a `locator` `report.pdf#page=3`."""
    if locator is not None:
        return f"{path}#{locator}" if locator else path
    return f"{path}:{first}-{last}" if last > first else f"{path}:{first}"


def path_of(place: str) -> str:
    """The note in the place of a copy or an update."""
    return _WITHIN_FILE.sub("", place)


def is_weak(hits: Sequence[Hit]) -> bool:
    """Whether the vault may hold nothing on the query: none of the leading hits is likely."""
    return all(hit.confidence < WEAK for hit in hits[:_LEADING])


def also_in(copies: Sequence[str]) -> str:
    """A few of a passage's copies by name, and a count of the rest."""
    more = f" and {len(copies) - NAMED_COPIES} more" if len(copies) > NAMED_COPIES else ""
    return f"also in {', '.join(copies[:NAMED_COPIES])}{more}" if copies else ""


def merge_hits(lists: Iterable[Sequence[Hit]]) -> list[Hit]:
    """Several vaults' hits as one list, each vault's in its own order.

    Scores mean nothing across vaults, so a hit goes by the best confidence at or below it.
    """
    placed: list[tuple[float, Hit]] = []
    for hits in lists:
        best = list(accumulate((hit.confidence for hit in reversed(hits)), max))
        placed += zip(reversed(best), hits, strict=True)
    return [hit for _, hit in sorted(placed, key=lambda pair: -pair[0])]
