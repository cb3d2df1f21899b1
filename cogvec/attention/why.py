"""Why any one note was or was not sent, read off a step that has run. It quotes no note."""

import os
from dataclasses import replace
from datetime import date
from itertools import pairwise
from pathlib import Path

import numpy as np

from cogvec.attention.activation import Activator
from cogvec.attention.budget import always_loaded
from cogvec.attention.outcomes import Outcome, line_range
from cogvec.attention.step import Step
from cogvec.recall.cite import status_of
from cogvec.recall.confidence import confidences
from cogvec.recall.filters import Filters
from cogvec.recall.hits import WEAK
from cogvec.workspace.globs import is_under
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.chunking import PASSAGE, SKIPPED
from cogvec_indexer.formats.markdown.privacy import WITHHELD
from cogvec_indexer.formats.registry import note_suffixes
from cogvec_indexer.scan.ignore import Rules
from cogvec_indexer.scan.selection import Selection

_NAMED_LINES = 5
_LAPSED = ("expired", "superseded", "upcoming")


def outcome_of(step: Step, activator: Activator, path: str) -> tuple[Outcome, list[str]]:
    """An indexed note's outcome, and a remark on each kind of line in it that is never sent."""
    name, catalog = step.relative(activator.name(path)), activator.catalog
    known = (o for o in step.outcomes() if o.name == (path if o.kind == "rule" else name))
    decided = next(known, None)
    span = catalog.notes[path]
    rows = [row for row in span if catalog.numbers["level"][row] == PASSAGE]
    barred: dict[str, list[int]] = {}
    for row in rows:
        if not activator.allowed[row]:
            barred.setdefault(_bar(activator, path, row), []).append(row)
    if not activator.has(path):
        cause = next(iter(barred), "empty")
        outcome = decided or _barred_outcome(activator, path, name, cause, barred.get(cause, []))
        return outcome, _remarks(catalog, path, barred) if len(barred) > 1 else []
    if not decided or decided.cause == "weak":
        lapsed = [row for cause in _LAPSED for row in barred.get(cause, ())]
        if (best := _lapsed_match(activator, path, lapsed)) is not None:
            decided = _barred_outcome(activator, path, name, _bar(activator, path, best), [best])
    outcome, remarks = decided or _unscored(step, activator, path, name), []
    if path in always_loaded(activator):
        remarks = ["Whatever the prompt, every session opens with its text, as far as that fits."]
    elif path in activator.pinned:
        remarks = ["Whatever the prompt, every session opens with its outline, as it is pinned."]
    return outcome, remarks + _remarks(catalog, path, barred)


def outcome_of_file(vault: OpenVault, file: Path) -> Outcome:
    """Why a file is no indexed note of the vault."""
    tops = [vault.root, *(Path(vault.absolute(source)) for source in vault.config.sources)]
    if not any(map(file.is_relative_to, tops)):
        return Outcome(file.as_posix(), "outside")
    name = Path(os.path.relpath(file, vault.root)).as_posix()
    with vault.read() as index:
        for problem in index.problems():
            if is_under(name, problem.path.rstrip("/")):
                return Outcome(name, "unreadable", detail=problem.cause)
        catalog = index.catalog
        if (rows := catalog.notes.get(name)) and catalog.value("level", rows.start) == SKIPPED:
            return Outcome(name, "not_a_note", detail=catalog.value("kind", rows.start))
    if rules := _ignoring(vault, file):
        return Outcome(name, "ignored", detail=rules)
    if kind := Selection(note_suffixes(vault.config.formats)).skipped_as(name):
        return Outcome(name, "not_a_note", detail=kind)
    return Outcome(name, "hidden")


def _bar(activator: Activator, path: str, row: int) -> str:
    """What keeps a passage out of `activator.allowed`."""
    catalog, view = activator.catalog, activator.view
    rows = catalog.notes[path].start, row
    fields = {field.casefold() for each in rows for field in catalog.value("fields", each)}
    if WITHHELD in fields:
        return "withhold" if view.vault.withholds(path) else "withheld"
    if kinds := fields & {"type=schema", "type=chat-profile"}:
        return "schema" if "type=schema" in kinds else "profile"
    if (status := status_of(catalog.chunk(row), view.today)) != "current":
        return status
    if view.allowed[row]:
        return "own_session"
    return "preloaded" if Filters(shared=view.domains).allowed(catalog)[row] else "unshared"


def _barred_outcome(
    activator: Activator, path: str, name: str, cause: str, rows: list[int]
) -> Outcome:
    catalog = activator.catalog
    if cause == "withheld" and (doubt := _doubt(catalog, path)):
        return Outcome(name, "in_doubt", detail=doubt)
    if cause not in _LAPSED:
        return Outcome(name, cause)
    chunk, lines = catalog.chunk(rows[0]), _lines(catalog, rows[:1])
    if cause == "upcoming":
        return Outcome(name, cause, detail=f"{lines} from {date.fromordinal(chunk.valid_from)}")
    last = date.fromordinal(max(chunk.valid_until - 1, 1))
    has_day = cause == "expired" or last.year > 1
    return Outcome(name, cause, detail=f"{lines} held until {last}" if has_day else lines)


def _doubt(catalog: Catalog, path: str) -> str:
    """The first problem of a note for which some of it is withheld."""
    problems = (text for note, _, text in catalog.listed("problems") if note == path)
    return next((text for text in problems if "withheld" in text), "")


def _lapsed_match(activator: Activator, path: str, lapsed: list[int]) -> int | None:
    """The passage that matches the prompt best in a note, if it is one that does not hold today."""
    if not lapsed:
        return None
    rows = np.array([*lapsed, *activator.view.passages(path)], np.intp)
    for query, _ in activator.rankings:
        chances = confidences(query, rows)
        if chances.max() >= WEAK and (best := int(chances.argmax())) < len(lapsed):
            return lapsed[best]
    return None


def _unscored(step: Step, activator: Activator, path: str, name: str) -> Outcome:
    """A note that may be sent, and that the turn kept no outcome of."""
    if step.cause == "small_talk" or not activator.rankings:
        return Outcome(name, "small_talk")
    catalog, card = activator.catalog, activator.catalog.notes[path].start
    if found := activator.activations.get(path):
        return Outcome(name, "weak", round(found.score, 3), found.why)
    if path in activator.faint:
        return Outcome(name, "weak", round(activator.faint[path], 3))
    for row, copies in activator.copies.items():
        if card in catalog.note_of[copies] and card != catalog.note_of[row]:
            return Outcome(name, "copy", detail=catalog.value("path", row))
    orders = (list(dict.fromkeys(catalog.note_of[r.rows].tolist())) for _, r in activator.rankings)
    places = [order.index(card) + 1 for order in orders if card in order]
    return Outcome(name, "outranked", 0.0, detail=f"no. {min(places)}" if places else "far below")


def _remarks(catalog: Catalog, path: str, barred: dict[str, list[int]]) -> list[str]:
    marks = "`inject: false`" + (" or an unclosed comment" if _doubt(catalog, path) else "")
    words = {"withheld": f"withheld by {marks}", "upcoming": "not valid yet"}
    return [
        f"Never matched, as {words.get(cause, cause)}: {_lines(catalog, rows)}."
        for cause, rows in barred.items()
        if cause in ("withheld", *_LAPSED)
    ]


def _lines(catalog: Catalog, rows: list[int]) -> str:
    ends = ((catalog.value("start_line", row), catalog.value("end_line", row)) for row in rows)
    named = list(dict.fromkeys(line_range(*pair) for pair in ends))
    text = ", ".join(named[:_NAMED_LINES]) + (" and more" if len(named) > _NAMED_LINES else "")
    return f"line {text}" if text.isdecimal() else f"lines {text}"


def _ignoring(vault: OpenVault, file: Path) -> str:
    """Which kind of ignore file keeps a file out, by the rules that the last walk read."""
    rules, own = Rules(), Rules()
    for folder, below in pairwise([*file.parents[::-1], file]):
        if files := vault.listing.ignore_files.get(str(folder)):
            rules = rules.extended(folder, files)
            own = own.extended(folder, replace(files, git=()))
        place = below.as_posix() + ("" if below == file else "/")
        was_entered = str(below) in vault.listing.ignore_files
        if not was_entered and rules.ignores(place):
            return ".cogvecignore" if own.ignores(place) else "git's rules, as in .gitignore"
    return ""
