"""A schema's file: reading it, and changing one part without touching the rest."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from cogvec.schemas.members import FOLDER
from cogvec.schemas.pointers import Pointer, read_pointer
from cogvec.workspace.editing import Draft, set_field
from cogvec.workspace.globs import tidy_anchor
from cogvec.workspace.secrets import find_secrets
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.formats.markdown.frontmatter import Header, read_header
from cogvec_indexer.formats.markdown.inline import HIDDEN
from cogvec_indexer.formats.markdown.note import Note
from cogvec_indexer.formats.markdown.parse import parse_note
from cogvec_indexer.patterns import regex
from cogvec_indexer.text import one_line

FORMAT = 1
MAX_FILE_CHARS = 1_000_000
MAX_LISTED = 100  # anchors, and tags
MAX_EXAMPLES = 20
MAX_CHARS = 1_500  # of a summary
HOW_TO_OPEN = (
    'A summary must open with "Fires when", "When", "Applies if" or "Activates when", as in '
    '"Fires when a migration alters a large table: backfill in batches".'
)

_OPENING = regex(r"[*_]{0,2}(?:fires when|when|applies if|activates when)[*_:]{0,3} ", re.I)
_BREAKS = ":", r"\.? \*\*\w{1,12}:\*\*", " (?:\u2014|\u2013|→|->)", ","  # from trigger to rule
_CLAUSES = [regex(rf"((?:\\.|[^\\])+?){mark} (.+)") for mark in _BREAKS]
# What would otherwise open a comment.
_SPECIAL = regex(r"\\(?=[\\<%:]|$)|<(?=!--)|%(?=%)")
_ESCAPED = regex(r"\\([\\<%:])")
_CONTROL = regex("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_STATUSES = {"": "active", "active": "active", "confirmed": "active", "draft": "draft"}
_STATUSES |= dict.fromkeys(["retired", "deprecated", "superseded"], "retired")
_ITEM = regex(r"\s*(?:[-*+]|\d{1,9}[.)])[ \t]+(.*)")
_BARE_GLOB = regex(r"(?:[-:,] |\[)\*\*?[./]")


@dataclass(frozen=True)
class Summary:
    """The sentence that states a rule. With no colon, dash or comma, all of it is the trigger."""

    markdown: str
    trigger: str
    rule: str

    @property
    def text(self) -> str:
        """The sentence without Markdown's escapes."""
        return _unescaped(self.markdown)


def read_summary(markdown: str) -> Summary | None:
    """The summary that a paragraph holds, if it opens as one."""
    markdown = one_line(markdown)
    if not (opening := _OPENING.match(markdown)):
        return None
    rest = markdown[opening.end() :]
    clauses = next(filter(None, (pattern.match(rest) for pattern in _CLAUSES)), None)
    trigger, rule = clauses.groups() if clauses else (rest, "")
    return Summary(markdown, _unescaped(trigger), _unescaped(rule))


def new_summary(trigger: str | None, rule: str | None, whole: str | None = None) -> Summary:
    """A summary from a user's trigger and rule, or from their `whole` sentence."""
    if whole is not None and (trigger is not None or rule is not None):
        raise CogvecError("Give a summary, or a trigger and a rule, but not both.")
    if whole is None:
        when, what = _escaped(trigger or ""), _escaped(rule or "")
        opening = _OPENING.match(when + " ") or re.match("if ", when, re.IGNORECASE)
        when = when[opening.end() if opening else 0 :].strip(": ").replace(": ", "\\: ")
        if not (when and what):
            raise CogvecError(
                'A schema needs both a trigger and a rule, such as "a migration alters a large '
                'table" and "backfill in batches".'
            )
        markdown = f"Fires when {when}: {what}"
    else:
        markdown = _escaped(whole)
    if len(markdown) > MAX_CHARS:
        raise CogvecError(f"A summary may have {MAX_CHARS:,} characters. Put the rest in a note.")
    if not (summary := read_summary(markdown)):
        raise CogvecError(HOW_TO_OPEN)
    if whole is not None and markdown.endswith(":"):
        raise CogvecError(f"The summary has no rule after its colon. {HOW_TO_OPEN}")
    refuse_secrets("The summary", summary.text)
    return summary


def refuse_secrets(what: str, text: str) -> None:
    """Raise `CogvecError` if text that is to go into a schema holds a secret."""
    for secret in find_secrets(text):
        raise CogvecError(f"{what} seems to hold a secret ({secret.kind}). Leave that out.")


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", one_line(_CONTROL.sub(" ", text)))


def _unescaped(markdown: str) -> str:
    return _ESCAPED.sub(r"\1", markdown)


@dataclass(frozen=True, eq=False)
class Document:
    """What a schema's file says."""

    path: str
    status: str
    """`draft`, `active` or `retired`."""
    summary: Summary | None
    anchors: list[str]
    tags: list[str]
    pointers: list[Pointer]
    inject: bool
    domain: str
    examples: list[str]
    """Prompts on which it should fire."""
    confirm: bool = False
    """Whether the person is asked before an edit under its anchors."""

    @property
    def name(self) -> str:
        """Its path within the folder, without the suffix."""
        return name_of(self.path)

    @property
    def text(self) -> str:
        """Its summary as it reads. A draft may have none."""
        return self.summary.text if self.summary else ""

    @property
    def wording(self) -> tuple[str, str, str]:
        """Its summary, trigger and rule."""
        summary = self.summary
        return (summary.text, summary.trigger, summary.rule) if summary else ("", "", "")


def name_of(path: str) -> str:
    """The name of the schema in a file."""
    return path.removeprefix(FOLDER).rpartition(".")[0]


def read_document(path: str, lines: list[str], needs_summary: bool = True) -> Document:
    """Read the lines of a schema's file. Raises `CogvecError` with the cause if it is broken."""
    if sum(map(len, lines)) > MAX_FILE_CHARS:
        raise CogvecError(f"It is over {MAX_FILE_CHARS:,} characters.")
    note = parse_note("The schema", "".join(f"{line}\n" for line in lines))
    header = _checked_header(note)
    spans = list(_paragraphs(note))
    paragraphs = [summary for _, summary in spans]
    rule_lines = next((span for span, found in spans if found), range(0))
    summary, status = next(filter(None, paragraphs), None), header.first("status").casefold()
    if status not in _STATUSES:
        raise CogvecError(f"Its status is {status[:40]!r}, not draft, active or retired.")
    may_lack_one = _STATUSES[status] != "active" or (header.first("type") and not paragraphs)
    if needs_summary and not summary and not may_lack_one:
        raise CogvecError(f"Its first paragraph is not a summary. {HOW_TO_OPEN}")
    if summary and len(summary.markdown) > MAX_CHARS:
        raise CogvecError(f"Its summary is over {MAX_CHARS:,} characters. Split the paragraph.")
    items = (_ITEM.match(lines[n]) for n in _members(note) if note.standing_prose(n, n + 1).strip())
    tags = " ".join(header.values.get("tags", []) + header.values.get("tag", []))
    anchors = header.values.get("anchors", []) + header.values.get("anchor", [])
    return Document(
        path,
        _STATUSES[status] if summary or _STATUSES[status] == "retired" else "draft",
        summary,
        list(map(tidy_anchor, anchors)),
        split_tags(tags),
        [pointer for item in items if item and (pointer := read_pointer(item[1]))],
        not note.withheld and note.withheld_lines.isdisjoint(rule_lines),
        header.first("domain").casefold(),
        (header.values.get("examples", []) + header.values.get("example", []))[:MAX_EXAMPLES],
        # In doubt it is safer to ask, so only a plain no turns it off.
        header.first("confirm").casefold() not in ("", "false", "no", "off", "0"),
    )


def split_tags(text: str) -> list[str]:
    """The distinct tags in a text, as the index reads them."""
    return list(dict.fromkeys(re.findall(r"[^\s,;#]+", text.casefold())))


def blank(name: str) -> list[str]:
    """The lines of a schema that says nothing yet."""
    header = ["type: schema", f"format: {FORMAT}", "anchors: []", "tags: []"]
    return ["---", *header, "---", "", f"# {name}", "", "## Members"]


def set_summary(draft: Draft, summary: Summary, keep_old: bool) -> None:
    """Replace or add the summary. With `keep_old`, the one it replaces stays in a comment."""
    lines, note = draft.lines, draft.parsed()
    if span := next((span for span, found in _paragraphs(note) if found), None):
        old = [line.replace("--", "- -") for line in lines[span.start : span.stop]]
        has_comment = lines[span.start : span.stop] != _visible(note)[span.start : span.stop]
        kept = ["", "<!-- Before: " + "\n".join(old) + " -->"] if keep_old or has_comment else []
        draft.splice(span.start, span.stop, [summary.markdown, *kept])
        return
    titles = (s.body for s in note.sections[1:2] if s.depth == 1 and not note.sections[0].blocks)
    place = next(titles, note.header.length)
    gap = [""] if any(line.strip() for line in lines[place : place + 1]) else []
    draft.splice(place, place, ["", summary.markdown, *gap])


def set_key(draft: Draft, key: str, value: str | list[str]) -> None:
    """Set a key of a schema's frontmatter, which is added if the file has none."""
    if len(value) > (limit := MAX_EXAMPLES if key == "examples" else MAX_LISTED):
        raise CogvecError(f"A schema may have {limit} {key} at most. Its file lists those it has.")
    if not read_header(draft.lines).length:
        draft.splice(0, 0, ["---", "type: schema", "---", ""])
    set_field(
        draft, key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    )


def add_members(draft: Draft, items: Sequence[str]) -> None:
    """Add lines to the end of the list of members."""
    lines = draft.lines
    span = _members(draft.parsed())
    if items and not span:
        draft.append(["", "## Members", "", *items])
    elif items:
        last = max(number for number in span if lines[number].strip())
        draft.splice(last + 1, last + 1, items if _ITEM.match(lines[last]) else ["", *items])


def _checked_header(note: Note) -> Header:
    if note.conflicts:
        raise CogvecError("It holds the marks of a merge conflict.")
    header, lines = note.header, note.lines
    if header.problem:
        has_glob = any(_BARE_GLOB.search(line) for line in lines[:MAX_LISTED])
        hint = " Put a glob that starts with * in quotes." if has_glob else ""
        raise CogvecError(f"{header.problem[0].upper()}{header.problem[1:]}.{hint}")
    if header.first("format") not in ("", str(FORMAT)):
        raise CogvecError(f"Its format is not {FORMAT}. If a newer cogvec wrote it, upgrade.")
    if header.first("type").casefold() not in ("", "schema"):
        raise CogvecError(f"Its type is not `schema`. Move other notes out of {FOLDER}.")
    return header


def _visible(note: Note) -> list[str]:
    """The lines, with the header, comments and struck text left blank."""
    return [line.replace(HIDDEN, "") for line in note.standing]


def _paragraphs(note: Note) -> Iterator[tuple[range, Summary | None]]:
    """The lines of each paragraph ahead of the members, and the summary that it holds."""
    visible, members = _visible(note), _members(note)
    stop = members.start if members else len(visible)
    # A line that sits on a rule is a heading to Markdown, but may be meant as the summary.
    headings = {section.start for section in note.sections[1:] if section.body == section.start + 1}

    def is_prose(number: int) -> bool:
        return bool(visible[number].strip()) and number not in headings

    runs = [list(run) for is_paragraph, run in groupby(range(stop), is_prose) if is_paragraph]
    for run, after in zip(runs, [*runs[1:], []], strict=False):
        # "Fires when shipping:" has its rule in the list or paragraph below.
        leads_on = visible[run[-1]].rstrip("*_ \t").endswith(":") and after
        is_joined = leads_on and not any(map(str.strip, visible[run[-1] + 1 : after[0]]))
        span = range(run[0], (after if is_joined else run)[-1] + 1)
        yield span, read_summary(" ".join(visible[n].lstrip("> ") for n in span))


def _members(note: Note) -> range:
    """The lines of the section called Members, with its heading."""
    for section in note.sections:
        if section.depth > 1 and section.trail[-1].strip(" :#").casefold() == "members":
            return range(section.start, section.end)
    return range(0)
