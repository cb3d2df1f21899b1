"""Which lines of a parsed note are kept from agents."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from cogvec_indexer.formats.markdown.blocks import Body, lines_in
from cogvec_indexer.formats.markdown.comments import CODE_SPAN, FENCE, LIST_MARKER
from cogvec_indexer.formats.markdown.frontmatter import NO
from cogvec_indexer.formats.markdown.inline import HIDDEN
from cogvec_indexer.formats.markdown.note import Note
from cogvec_indexer.patterns import regex

WITHHELD = "inject=false"
"""The field that every withheld row of the index carries."""

_YES = regex(r"true|yes|on|always|1", re.IGNORECASE)
_QUOTES = r"""["'“”‘’*_]{0,2}"""
_KEY = rf"{_QUOTES}(?:cogvec[._-])?inject{_QUOTES}\s{{0,9}}(?:::?|=)"
_GAP = r"""[\s"'“”‘’*_\[]{0,9}"""
_MARGIN = r"[\s?>-]{0,40}"
_SETTING = regex(rf"(?:^|[{{,]){_MARGIN}{_KEY}(?P<value>[^,}}]{{0,200}})", re.IGNORECASE)
_VARIANT = (
    rf"{_QUOTES}(?:(?:cogvec[._-])?inject(?:ed|able|s)?{_QUOTES}"
    rf"(?:\s{{0,9}}(?:::?|=)|\s){_GAP}{NO}"
    rf"|(?:no|never|don'?t|do[_ -]?not)[_ -]?inject\s{{0,9}}[:=]{_GAP}(?:{_YES.pattern})\b)"
)
_MISSPELT = regex(_MARGIN + _VARIANT, re.IGNORECASE)
_PLAIN = regex(rf"""inject(?::\s+|\s*=\s*)["'\[]?{NO}""", re.IGNORECASE)
_ALONE = regex(
    rf"[\s>]*(?:---\s*|[-*+]\s+|<!--\s*|%%\s*)?{_VARIANT}{_GAP}\]?\s*(?:#.*|-->|%%|---)?\s*",
    re.IGNORECASE,
)
_FIELD = regex(rf"\|\s{{0,9}}{_KEY}(?P<value>[^|<%]{{0,200}})", re.IGNORECASE)
_ASIDE = regex(
    rf"(?:<!--(?:[^>]{{0,100}}\s)?|%%|[(\[]|^[\s>]*(?:[-*+] (?:\[.\] )?)?(?=[^|]{{0,40}}\|))"
    rf"\s{{0,9}}{_KEY}{_GAP}{NO}",
    re.IGNORECASE,
)
_ANYWHERE = regex(rf"(?<![\w-]){_KEY}{_GAP}{NO}", re.IGNORECASE)
# What tools add after a line's last words: a block id, a tag, a field, a task's sign, a comment.
_APPENDED = (
    r"\^\w|#\w|\|\s?\w{1,20}:|[\[(][\w -]{1,40}::|@[@{\[]|<!--|%%"
    "|[\u2300-\u27bf\U0001f190-\U0001faff]"
)
_TRAILING = regex(rf"\s{_KEY}{_GAP}{NO}[\s\"'*_~-]{{0,20}}(?:$|{_APPENDED})", re.IGNORECASE)
_CODE = regex(CODE_SPAN)
_INVISIBLE = regex("[\u00ad\u200b-\u200f\u2060\ufeff]")
_BULLET = regex(rf"[ \t>]*{LIST_MARKER}")
_OPTION = regex(rf"{_BULLET.pattern}+[`*]*[\w.-]+[`*]*:\s")
_PASTED_HEADER = ("```", "~~~", "{", ";;;", "--- ", "+++")
_MAX_FRONTMATTER_LINES = 20
_NOTE_WITHHELD = "the note is withheld from agents"


def normalised(text: str) -> str:
    """In lower case, and without the look-alike characters that pasting brings in."""
    if not text.isascii():
        text = _INVISIBLE.sub("", text).replace("\uff1a", ":")
    return text.lower()


def withholding_lines(frontmatter: Iterable[str]) -> list[str]:
    """The lines that set `inject` to anything but a plain yes, whether or not they are YAML."""
    return [
        line
        for line in frontmatter
        if _refuses(_SETTING, normalised(line)) or _MISSPELT.match(normalised(line))
    ]


def is_plain_no(line: str) -> bool:
    """Whether a line of frontmatter withholds in a way that leaves no doubt."""
    return bool(_PLAIN.match(line))


def is_lone_mark(line: str) -> bool:
    """Whether a line of the body says `inject: false` and nothing else."""
    return len(line) < 200 and bool(_ALONE.fullmatch(normalised(line)))


def has_mark(line: str) -> bool:
    """Whether a line withholds itself, by a field, a comment, an aside or its last words."""
    line = _CODE.sub("", normalised(line))
    return _refuses(_FIELD, line) or bool(_ASIDE.search(line) or _TRAILING.search(line))


def _refuses(setting: re.Pattern[str], line: str) -> bool:
    values = (match["value"].partition(" #")[0] for match in setting.finditer(line))
    return any(not _YES.fullmatch(value.strip().strip("\"'")) for value in values)


def withhold(note: Note, body: Body, entities: set[int]) -> None:
    """Set `withheld` and `withheld_lines`. `entities` are the lines of entities' fields."""
    for doubt in body.comments.doubts:
        extent = "the rest of the note" if doubt.stop == len(note.lines) else "its paragraph"
        extent = "this line" if len(doubt) == 1 else extent
        note.report(doubt.start, f"a comment is not closed, so {extent} is withheld from agents")
        note.withheld_lines.update(doubt)
    for line, reading in body.comments.guesses:
        note.report(line, f"{reading}; start a comment on a new line, and put code in backticks")
    for conflict in note.conflicts:
        if _cuts_markup(note, conflict):
            note.report(conflict.start, f"a conflict cuts a comment or fence, so {_NOTE_WITHHELD}")
            note.withheld = True
    if "inject" in normalised("\n".join(note.lines)) or "inject" in note.header.values:
        _read_frontmatter(note)
        _read_marks(note, body, entities)
    for conflict in note.conflicts:
        # The other side may be the same entry without its mark.
        if not note.withheld_lines.isdisjoint(conflict):
            note.withheld_lines.update(note.with_nested(conflict))


def _read_frontmatter(note: Note) -> None:
    header = note.header
    written = withholding_lines(note.lines[: header.extent])
    if header.problem and not written:  # two lines may have been joined
        written = [line for line in note.lines[: header.extent] if _says_no(line)]
    loaded = [f"inject: {value}" for value in header.values.get("inject", [])]
    if not written and not withholding_lines(loaded):
        return
    note.withheld = True
    settings = [line for line in note.lines[: header.extent] if line.lower().startswith("inject")]
    is_sure = written == settings and all(map(is_plain_no, written))
    if header.problem or not written or not is_sure:
        line = note.lines.index(written[0]) if written else 0
        note.report(line, f"`inject` is in doubt, so {_NOTE_WITHHELD}; write `inject: false` once")


def _read_marks(note: Note, body: Body, entities: set[int]) -> None:
    numbers = range(note.header.extent, len(note.lines))
    named = [n for n in numbers if "inject" in normalised(note.lines[n])]
    opening = next((n for n in numbers if note.lines[n].strip(" \t-")), 0)
    pasted = _pasted_header(note, body, opening)
    if (number := next((n for n in pasted if _says_no(note.lines[n])), None)) is not None:
        _withhold_note(note, number)
    if not (named := [n for n in named if n not in body.fenced]):
        return
    holders = _Holders(note, body)
    starts = [section.start for section in note.sections]
    for number in named:
        line, section = note.lines[number], note.sections[bisect_right(starts, number) - 1]
        is_alone = is_lone_mark(line)
        above = note.lines[max(number - _MAX_FRONTMATTER_LINES, note.header.extent) : number]
        # Below a rule, it may be in frontmatter that is out of place.
        is_header = is_alone and (
            number == opening or not {"---", "+++"}.isdisjoint(map(str.strip, above))
        )
        if is_alone and number in body.indented and not is_header:
            continue  # an example
        if not is_alone and not has_mark(line):
            continue
        item = holders.item(number, is_alone)
        if number in entities:
            note.withheld_lines.update(range(section.start, section.end))
        elif item is not None and not is_header:
            note.withheld_lines.update(note.with_nested(item))
        elif is_alone:
            _withhold_note(note, number)
        elif number < section.body:
            note.withheld_lines.update(range(section.start, section.end))
        elif number not in note.withheld_lines:
            note.withheld_lines.update(note.with_nested(holders.paragraph(number)))


def _says_no(line: str) -> bool:
    return bool(_ANYWHERE.search(normalised(line)))


def _withhold_note(note: Note, number: int) -> None:
    is_property = note.lines[number].lower().strip() == "inject:: false"  # Logseq's frontmatter
    if not note.withheld and not is_property:
        note.report(number, f"`inject: false` is outside the frontmatter; {_NOTE_WITHHELD}")
    note.withheld = True


def _pasted_header(note: Note, body: Body, opening: int) -> range:
    """The note's first block, if that may be frontmatter in a fence, in JSON or on one line."""
    if not note.lines[opening].lstrip().startswith(_PASTED_HEADER):
        return range(0)
    spans = (lines_in(token) for token in body.tokens)
    return next((span for span in spans if opening in span), range(0))


class _Holders:
    """The innermost list item and paragraph around each line."""

    def __init__(self, note: Note, body: Body) -> None:
        self._note = note
        self._items: dict[int, range] = {}
        self._parents: dict[int, range] = {}
        self._paragraphs: dict[int, range] = {}
        for token in body.tokens:
            span = lines_in(token)
            if token.type == "list_item_open":
                if span.start in self._items:
                    self._parents[span.start] = self._items[span.start]
                self._items |= dict.fromkeys(span, span)
            elif token.type in ("paragraph_open", "html_block", "code_block"):
                self._paragraphs |= dict.fromkeys(span, span)
        prose = (t for t in body.tokens if t.type == "paragraph_open" and not t.level)
        self._first_prose = next((lines_in(token).start for token in prose), len(note.lines))

    def item(self, number: int, is_alone: bool) -> range | None:
        """An item that holds only the mark speaks for the item above it."""
        if is_alone and _BULLET.match(self._note.lines[number]):
            own = self._items.get(number) if self._is_among_options(number) else None
            return self._parents.get(number, own)
        return self._items.get(number)

    def _is_among_options(self, number: int) -> bool:
        """Whether prose introduces a list of settings here, as a tool's manual does.

        Such a list with no prose above it may be the note's own properties.
        """
        lines = self._note.lines
        neighbours = lines[max(number - 1, 0) : number] + lines[number + 1 : number + 2]
        return self._first_prose < number and any(map(_OPTION.match, neighbours))

    def paragraph(self, number: int) -> range:
        """A table's row stands alone. A list directly below a paragraph belongs to it."""
        lines = self._note.lines
        if lines[number].lstrip().startswith("|"):
            return range(number, number + 1)
        span = self._paragraphs.get(number, range(number, number + 1))
        end = span.stop
        while end < len(lines) and lines[end].strip() and not lines[end].startswith("#"):
            end += 1
        return range(span.start, end)


def _cuts_markup(note: Note, conflict: range) -> bool:
    """Both sides stay, so a mark that each has once would turn the rest inside out."""
    sides = list(_sides(note, conflict))
    odd_fences = sum(sum(bool(FENCE.match(line)) for line in side) % 2 for side in sides)
    odd_marks = sum(sum(line.count("%%") for line in side) % 2 for side in sides)
    closers = sum("\n".join(side).count("-->") > "\n".join(side).count("<!--") for side in sides)
    is_in_comment = any(HIDDEN in note.masked[n] for n in conflict if "-->" in note.lines[n])
    return odd_fences > 1 or odd_marks > 1 or (closers > 1 and is_in_comment)


def _sides(note: Note, conflict: range) -> Iterator[list[str]]:
    side: list[str] = []
    for number in conflict:
        if number in note.markers:
            yield side
            side = []
        else:
            side.append(note.lines[number])
    yield side
