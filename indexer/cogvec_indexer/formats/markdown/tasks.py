"""Tasks as Obsidian Tasks, Dataview, Kanban, Logseq and Roam write them: reading and ticking."""

import re
from dataclasses import replace
from datetime import date

from cogvec_indexer.formats.markdown.line_parts import split_line
from cogvec_indexer.patterns import regex
from cogvec_indexer.text import one_line

_DAY = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
_DATE_SIGNS = dict.fromkeys("📅📆🗓", "due") | dict.fromkeys("⏳⌛", "scheduled")
_DATE_SIGNS |= {"🛫": "start", "\N{HEAVY PLUS SIGN}": "added", "✅": "done", "❌": "cancelled"}
_PRIORITY_SIGNS = {"🔺": "critical", "⏫": "high", "🔼": "med", "🔽": "low", "⏬": "low"}
_PRIORITIES = {"": "med", "medium": "med", "normal": "med", "none": "med", "lowest": "low"}
_PRIORITIES |= {"highest": "critical", "urgent": "critical", "a": "high", "b": "med", "c": "low"}
_FIELD_OF = {"priority": "pri", "created": "added", "completion": "done", "completed": "done"}
_FIELD_OF |= dict.fromkeys(("deadline", "due date", "due-date", "due_date", "duedate"), "due")

_EMOJI = regex(
    rf"(?P<sign>[{''.join(_DATE_SIGNS)}])\ufe0f?\s?+ *+(?:\[\[)?(?P<day>{_DAY})(?:\]\])?"
    rf"|(?P<priority>[{''.join(_PRIORITY_SIGNS)}])\ufe0f?"
    r"|🔁\ufe0f? *+(?P<repeat>[a-zA-Z0-9, !]+)|[🆔⛔🏁]\ufe0f? *+[a-zA-Z0-9,_-]+(?= *+(?:$|[^\w ]))"
)
_KEY = r"(?P<key>[^\W\d][\w -]{0,40})::"
_BRACKETED = regex(rf"[\[(]{_KEY}(?P<value>(?:\[\[[^\[\]\n]*+\]\]|[^\[\]()\n])*+)[\])]")
_PROPERTY = regex(
    rf"(?:^[ \t]*+(?:[-*+] )?|(?<= )(?=due::)){_KEY}(?![^ \n])(?P<value>.*)", re.I | re.M
)
_KANBAN = regex(r"(?<!\S)(?:@@\{[^{}]{1,20}\}|@(?:\{|\[\[?)(?P<day>[^{}\[\]]{6,30})[}\]]\S*)")
_PLANNING = regex(
    rf"\b(?P<key>DEADLINE|SCHEDULED): <(?P<day>{_DAY})[^<>+]{{0,30}}(?P<repeat>\+[^<>]{{1,20}})?>"
)
_COOKIE = regex(r"\[#([ABC])\]")
_DAILY_PAGE = regex(r"\[\[([A-Z][a-z]{2,8} \d\d?(?:st|nd|rd|th), \d{4})\]\]")
_BLOCK_ID = regex(r"(?:\s\^[a-zA-Z0-9-]+)?$")


def task_fields(text: str) -> dict[str, str]:
    """The dates and priority that a task states in another tool's way, under Cog's names."""
    fields: dict[str, str] = {}
    if text.startswith("{{") and (page := _DAILY_PAGE.search(text)):
        fields["due"] = page[1]  # Roam lists a task on the daily page that it links to
    for card in _KANBAN.finditer(text) if "@" in text else ():
        if re.search(r"\d{4}", card["day"] or ""):
            fields["due"] = card["day"]
    if ": <" in text:
        for plan in _PLANNING.finditer(text):
            fields["due" if plan["key"] == "DEADLINE" else "scheduled"] = plan["day"]
            fields.setdefault("due", plan["day"])  # Logseq's agenda shows both alike
            if plan["repeat"]:
                fields["repeat"] = plan["repeat"]
    if cookie := _COOKIE.search(text):
        fields["pri"] = cookie[1]
    if "::" in text:
        for match in (*_PROPERTY.finditer(text), *_BRACKETED.finditer(text)):
            key = match["key"].strip().casefold()
            fields[_FIELD_OF.get(key, key)] = match["value"].strip(" \t[]")
    return fields if text.isascii() else fields | _emoji_fields(text)


def _emoji_fields(text: str) -> dict[str, str]:
    fields = {}
    for match in _EMOJI.finditer(text):
        if match["sign"]:
            fields[_DATE_SIGNS[match["sign"]]] = match["day"]
        elif match["priority"]:
            fields["pri"] = _PRIORITY_SIGNS[match["priority"]]
        elif match["repeat"]:
            fields["repeat"] = match["repeat"].strip()
    return fields


def priority_of(written: str) -> str:
    """Cog's name for a priority, if it has one."""
    return _PRIORITIES.get(name := written.casefold(), name)


def task_title(line: str) -> str:
    """A task's first line, without its box, dates, priority and other fields."""
    words = _BLOCK_ID.sub("", split_line(line).text)
    for pattern in (_EMOJI, _BRACKETED, _PLANNING, _COOKIE):
        words = pattern.sub("", words)
    words = _KANBAN.sub(lambda card: "" if re.search(r"\d\d", card[0]) else card[0], words)
    return one_line(re.sub(r"(?i) due:: .*", "", words))


def ticked(line: str, masked: str, today: date) -> str:
    """An open task's first line as its own tool would leave it once done.

    The day is added only where the line shows that its tool keeps one.
    """
    parts = split_line(line, masked)
    if not parts.checkbox.startswith("["):
        return replace(parts, checkbox=re.sub("[A-Z-]+", "DONE", parts.checkbox)).render()
    parts = replace(parts, checkbox=f"[x]{parts.checkbox[3:]}")
    if parts.fields:
        stamp = f" | done:{today}"
    elif _EMOJI.search(parts.text):
        stamp = f" ✅ {today}"
    elif _BRACKETED.search(parts.text):
        stamp = f" [completion:: {today}]"
    else:
        return parts.render()
    # Obsidian's block id has to stay last.
    said = _BLOCK_ID.sub(lambda end: stamp + end[0], parts.words + parts.fields, count=1)
    return replace(parts, words=said, fields="").render()
