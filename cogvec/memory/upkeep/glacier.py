"""Archives: where each entry belongs, and adding to one so that its frontmatter stays true."""

import math
import re
from collections import Counter
from datetime import date
from itertools import groupby
from pathlib import PurePosixPath

import yaml

from cogvec.editing import Draft
from cogvec.memory.formats import header_lines
from cogvec.memory.upkeep.rules import MAX_OBSERVATIONS, OBSERVATIONS, Rule, rules_for
from cogvec.memory.upkeep.shelf import Shelf, parsed
from cogvec.memory.upkeep.units import ITEM, Unit
from cogvec_indexer.dates import find_dates
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.layout import domain_of
from cogvec_indexer.parse import Note
from cogvec_indexer.text import decode, split_lines


def slug(text: str) -> str:
    """`text` as part of a file's name."""
    return re.sub(r"[\W_]+", "-", text.casefold())[:50].strip("-")


def glacier_of(shelf: Shelf, source: str) -> str:
    """The folder for a note's archives."""
    folder = PurePosixPath(source).parent
    if shelf.form == "v2":
        return shelf.spelled(str(folder / "glacier"))
    by_path = shelf.spelled(str("glacier" / folder))
    ids = [slug(domain.id) for domain in shelf.domains if domain.path == str(folder).casefold()]
    by_id = shelf.spelled(f"glacier/{ids[0]}") if any(ids) else by_path
    root = shelf.core.root
    return by_path if (root / by_path).is_dir() and not (root / by_id).is_dir() else by_id


def archives_of(shelf: Shelf, source: str) -> list[str]:
    """The archives that may hold what a note once held."""
    if not (rules := rules_for(shelf, source)):
        return []
    folder = glacier_of(shelf, source).casefold()
    openings = tuple(f"{folder}/{rule.name}" for rule in rules)
    return sorted(path for path in shelf.paths if path.casefold().startswith(openings))


def destinations(shelf: Shelf, source: str, rule: Rule, due: list[Unit], today: date) -> list[str]:
    """The archive for each of the entries that are due."""
    if not due:
        return []
    opening = f"{glacier_of(shelf, source)}/{rule.name}"
    if rule is OBSERVATIONS:
        stems = _by_tag(shelf, opening, due)
    else:
        stems = [f"{opening}-{_year(u, today)}" if rule.by_year else opening for u in due]
    paths = {stem: shelf.spelled(f"{stem}.md") for stem in set(stems)}
    return [paths[stem] for stem in stems]


def _by_tag(shelf: Shelf, opening: str, due: list[Unit]) -> list[str]:
    tagged = [u.entry.tags for u in OBSERVATIONS.entries(due[0].note) if u.entry.tags]
    skipped = int(all(tags[0] == "work" for tags in tagged))
    held: dict[str, int] = {}
    stems = []
    for unit in due:
        tags = unit.entry.tags[skipped:] or unit.entry.tags
        stem = f"{opening}-{(slug(tags[0]) if tags else '') or 'untagged'}"
        if stem not in held:
            held[stem] = len(OBSERVATIONS.entries(shelf.note(shelf.spelled(f"{stem}.md"))))
        held[stem] += 1
        is_full = held[stem] > MAX_OBSERVATIONS
        stems.append(f"{stem}-{date.fromordinal(unit.day).year}" if is_full else stem)
    return stems


def _year(unit: Unit, today: date) -> int:
    return date.fromordinal(_day(unit) or today.toordinal()).year


def _day(unit: Unit) -> int:
    """A project names its dates anywhere, and the last is when it ended."""
    return unit.day or max((period.first for period in find_dates(unit.text)), default=0)


def add_entries(
    shelf: Shelf, archive: Draft, source: str, rule: Rule, units: list[Unit], today: date
) -> None:
    """Add entries word for word. Raises unless they would read back as they are."""
    domain = domain_of(source, shelf.domains) or "general"
    detail = PurePosixPath(archive.path).stem[len(rule.name) :].strip("-")
    title = f"{rule.title} ({detail})" if detail else rule.title
    summary = f"{title} from {source.rpartition('.')[0]}"
    if not archive.lines:
        archive.append(header_lines("v2" if shelf.form == "v2" else "v1", summary, title))
    expected = Counter(unit.digest for unit in rule.entries(parsed(archive)) + units)
    for depth, alike in groupby(sorted(units, key=lambda u: -u.depth), lambda u: u.depth):
        _insert(archive, rule, depth, list(alike))
    stated = {"type": rule.type, "domain": domain, "summary": summary}
    _describe(archive, rule, stated, today)
    text = decode(archive.checked())
    if split_lines(text) != archive.lines or expected != Counter(
        unit.digest for unit in rule.entries(parsed(archive))
    ):
        raise CogvecError(
            f"Its entries would not read the same in {archive.path}. "
            "Close any open comment or code fence in either note, and save both as UTF-8."
        )


def _insert(archive: Draft, rule: Rule, depth: int, units: list[Unit]) -> None:
    """At the end, or before any section that would swallow them."""
    note = parsed(archive)
    held = rule.entries(note)
    place = next((unit.start for unit in held if unit.depth < depth), len(note.lines))
    gap = [] if depth == ITEM else [""]
    lines = [line for unit in units for line in (*gap, *unit.lines)][len(gap) :]
    joins_list = depth == ITEM and any(unit.end == place for unit in held[-1:])
    before = [""] if note.lines[place - 1].strip() and not joins_list else []
    archive.splice(place, place, before + lines + [""] * (place < len(note.lines)))


def _describe(archive: Draft, rule: Rule, stated: dict[str, str], today: date) -> None:
    note = parsed(archive)
    held, header = rule.entries(note), note.header
    days = [_day(unit) for unit in held]
    if not all(days):
        days += [period.first for period in find_dates(header.first("date_range"))]
    known = list(filter(None, days)) or [today.toordinal()]
    first, last = (f"{date.fromordinal(day):%Y-%m}" for day in (min(known), max(known)))
    values: dict[str, object] = {"type": stated["type"], "domain": stated["domain"]}
    if rule is OBSERVATIONS:
        listed = [tag.strip() for tags in header.values.get("tags", []) for tag in tags.split(",")]
        values["tags"] = list(dict.fromkeys(listed + [t for u in held for t in u.entry.tags]))
    values |= {"date_range": f"{first} to {last}", "entries": len(held)}
    values["summary"] = stated["summary"]
    if not header.length:
        place = int(note.lines[0].lstrip().casefold().startswith("<!-- l0"))
        archive.splice(place, place, ["---", "---"])
    _set_fields(
        archive, note, {k: v for k, v in values.items() if k not in stated or not header.first(k)}
    )


def _set_fields(archive: Draft, note: Note, values: dict[str, object]) -> None:
    """Rewrite the lines of these keys alone; the rest of the frontmatter is someone's own."""
    for key, value in values.items():
        if note.header.values.get(key) == (value if isinstance(value, list) else [str(value)]):
            continue
        lines = archive.lines
        opening, closing = [n for n, s in enumerate(lines) if s.rstrip() in ("---", "...")][:2]
        keyed = (n for n in range(opening, closing) if lines[n].casefold().startswith(f"{key}:"))
        start = next(keyed, closing)
        stop = min(start + 1, closing)
        while stop < closing and lines[stop].startswith((" ", "\t", "- ")):
            stop += 1
        style = None if isinstance(value, list) else False
        text = yaml.safe_dump(
            {key: value}, default_flow_style=style, allow_unicode=True, width=math.inf
        )
        archive.splice(start, stop, [text.rstrip("\n")])
