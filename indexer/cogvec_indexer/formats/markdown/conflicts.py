"""Merge conflicts that a version control tool left in a note."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from cogvec_indexer.patterns import regex

_OPENS = regex(r"(<{7,40})(?:[ \t].*)?")
_CLOSES = regex(r"(>{7,40})(?:[ \t].*)?")
_BASE = regex(r"\|{7,40}(?:[ \t].*)?")
_DIVIDES = regex(r"={7,40}\s*")
_JUJUTSU = regex(r"(?:%{7}|\+{7}|-{7}|\\{7}) .*")
# What a half-finished resolution leaves. Its label tells it from a rule or a deep quote.
_LEFTOVER = regex(r"<{7} [^<]+|>{7} (?:Stashed changes|[^\s>]+(?: \(.*\))?)\s*")
_FENCE = regex(r"[ \t>]*(?:[-*+] +|\d{1,9}[.)] +)?(`{3,}(?!.*`)|~{3,})(.*)")
_TOPIC = regex(r"[ck]onfli[ck]?t|конфликт|冲突|衝突|競合|コンフリクト|충돌", re.IGNORECASE)
_INTRODUCTION = regex(r"\b(?:git|merg\w+|rebas\w+|markers?|diff3?|example)\b", re.IGNORECASE)
_INTRODUCTION_LINES = 6


def find_conflicts(lines: Sequence[str]) -> list[range]:
    """The lines of each conflict, from 0, with its markers. A leftover marker counts as one.

    Markers inside one closed code fence are an example if the prose speaks of conflicts, or
    introduces the fence as one about merging. In any other fence they are a real conflict.
    """
    text = "\n".join(["", *lines])
    if "\n<<<<<<<" not in text and "\n>>>>>>>" not in text:
        return []
    fences = {number: fence for fence in _fences(lines) for number in fence}
    is_topic = any(_TOPIC.search(line) for n, line in enumerate(lines) if n not in fences)

    def is_example(span: range) -> bool:
        fence = fences.get(span.start)
        if fence is None or span[-1] not in fence:
            return False
        above = lines[max(fence.start - _INTRODUCTION_LINES, 0) : fence.start]
        is_edit_format = lines[span.start].rstrip().endswith(" SEARCH")
        return is_topic or is_edit_format or any(map(_INTRODUCTION.search, above))

    return [span for span in _marked(lines) if not is_example(span)]


def marker_lines(lines: Sequence[str], conflicts: Sequence[range]) -> set[int]:
    """The lines that belong to neither side: markers, and the base that both sides replaced."""
    found = set()
    marks = (_OPENS, _CLOSES, _BASE, _DIVIDES, _JUJUTSU)
    for conflict in conflicts:
        last = max((n for n in conflict if _DIVIDES.fullmatch(lines[n])), default=0)
        is_base = False
        for number in conflict:
            line = lines[number].rstrip()
            is_base = number < last and line != "=======" and (is_base or bool(_BASE.match(line)))
            if is_base or any(mark.fullmatch(line) for mark in marks):
                found.add(number)
    return found


def _marked(lines: Sequence[str]) -> list[range]:
    """Every run of markers, examples too. A conflict within another is a part of it."""
    found: list[range] = []
    opened: list[int] = []
    dividers: list[int] = []
    for number, line in enumerate(map(str.rstrip, lines)):
        if _OPENS.fullmatch(line):
            opened.append(number)
        elif line == "=======" or (_DIVIDES.fullmatch(line) and opened):
            dividers.append(number)
        elif _CLOSES.fullmatch(line):
            start = opened.pop() if opened else number
            is_divided = bool(dividers) and dividers[-1] > start
            if is_divided or _LEFTOVER.fullmatch(lines[start]):
                if start == number and dividers and (not found or dividers[-1] >= found[-1].stop):
                    start = dividers[-1]
                while found and found[-1].start > start:
                    found.pop()
                found.append(range(start, number + 1))
    starts = sorted([*(span.start for span in found), *opened, len(lines)])
    for start in (n for n in opened if _LEFTOVER.fullmatch(lines[n])):
        limit, index = starts[bisect_right(starts, start)], bisect_right(dividers, start)
        end = next((n for n in dividers[index : index + 1] if n < limit), start)
        found.append(range(start, end + 1))
    return sorted(found, key=lambda span: span.start)


def _fences(lines: Sequence[str]) -> Iterator[range]:
    """The code fences that are closed."""
    start, opener = 0, ""
    for number, line in enumerate(lines):
        if not (match := _FENCE.fullmatch(line)):
            continue
        if not opener:
            start, opener = number, match[1]
        elif match[1].startswith(opener) and not match[2].strip():
            yield range(start, number + 1)
            opener = ""
