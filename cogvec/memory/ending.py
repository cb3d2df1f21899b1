"""Marking an entry as over, since a new one replaces it."""

import re
from datetime import date, timedelta
from functools import partial

from cogvec.core import Core
from cogvec.editing import Draft, edit
from cogvec.memory.refs import Cited, StaleRefError, Target, notes_with, targets_in
from cogvec_indexer.errors import CogvecError

SUPERSEDED = "superseded"
"""The field that says so of a task or a fact. Striking one out would spoil its last field."""

_UNTIL = re.compile(r" ?<!--\s?until\s?:[^>]{0,100}-->", re.IGNORECASE)
_FACT_END = re.compile(r"\|\s?until\s?:[^|<]*", re.IGNORECASE)
_MARK = re.compile(rf" ?\|\s?{SUPERSEDED}\s?:[^|<]*?(?=\s*(?:[|<]|$))", re.IGNORECASE)
_WORDS = re.compile(r"^([>\s]*+(?:(?:[-*+]|\d{1,9}[.)])\s+)?+)((?:\s*+(?!<!--)\S)++)")
_OPEN_BOX = re.compile(r"\[[ /]\]")


def notes_to_end(core: Core, ref: str) -> list[str]:
    """The notes with this REF. Tries the change, so that a refusal comes before any writing."""
    if not (paths := notes_with(core, ref)):
        raise StaleRefError(ref)
    for path in paths:
        _end(core, ref, date.today(), Draft(core, path))
    return paths


def end_entry(core: Core, ref: str, path: str, today: date) -> list[Cited]:
    """Mark each entry with this REF in one note as over from today."""
    return edit(core, path, partial(_end, core, ref, today))


def _end(core: Core, ref: str, today: date, draft: Draft) -> list[Cited]:
    if not (targets := targets_in(core, draft, ref)):
        raise StaleRefError(ref)
    for target in targets:
        for number in _lines_to_mark(draft, target):
            draft.reword(number, _ended(draft.lines[number], target.kind, today))
    return [Cited(ref, draft.path, target.lines[0] + 1, target.text) for target in targets]


def _lines_to_mark(draft: Draft, target: Target) -> list[int]:
    lines = draft.lines
    prose = [n for n in target.lines if lines[n].strip() and not lines[n].startswith("#")]
    if target.is_part or not prose or re.search("```|~~~", target.text):
        raise CogvecError(
            f"{draft.path}:{target.lines[0] + 1} is no entry that can be marked as ended. Edit it."
        )
    return prose if target.kind in ("text", "entity") else prose[:1]


def _ended(line: str, kind: str, today: date) -> str:
    """Still in its format and in its place, for `--as-of`, but visibly over."""
    line = _UNTIL.sub("", line).rstrip()
    if kind == "fact":  # its own field names the first day on which it no longer holds
        return _with_fields(_FACT_END.sub("", line), f"until:{today} | {SUPERSEDED}:{today}")
    if kind == "task":
        line = _with_fields(_OPEN_BOX.sub("[-]", line, count=1), f"{SUPERSEDED}:{today}")
    elif kind in ("observation", "text") and not re.search(r"~~|^\s*\|", line):
        # Only a line that is struck out whole, date and all, reads as superseded.
        line = _WORDS.sub(r"\1~~\2~~", line, count=1)
    return f"{line} <!-- until:{today - timedelta(1)} -->"


def _with_fields(line: str, fields: str) -> str:
    written, opening, comment = _MARK.sub("", line).partition("<!--")
    return f"{written.rstrip()} | {fields} {opening}{comment}".rstrip()
