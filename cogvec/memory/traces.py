"""The copies of a note's text in cogvec's home, and erasing them."""

import json
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from cogvec.conversations.archive import Archive
from cogvec.core import Core
from cogvec.editing import sweep, writing
from cogvec.memory.wording import statement
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.files import write_atomically

FORGOTTEN = "[forgotten]"

_MIN_CHARS = 12  # anything shorter is also part of much else
_OPENING_CHARS = 40
_BUSY_SECONDS = 30

Eraser = Callable[[str], str]


def phrases_of(entry: str) -> list[str]:
    """The wordings by which a quote of an entry is known: each line's own words."""
    lines = (statement(line.partition("<!--")[0]).strip("~.! ") for line in entry.split("\n"))
    return [s for s in lines if len(s.encode()) >= _MIN_CHARS and (" " in s or not s.isascii())]


def purge_index(core: Core) -> None:
    """Leave the index on disk with nothing but what the notes now hold."""
    core.indexer.refresh()
    core.indexer.store.purge()
    core.indexer.scanner.save()


def erase_quotes(core: Core, phrases: list[str]) -> None:
    """Blank the phrases in saved runs, in databases, and in the vault's past conversations."""
    if not phrases:
        return
    erase, home = partial(quote_pattern(phrases).sub, FORGOTTEN), core.home.folder
    for file in home.glob("runs/*.json"):
        _erase_in_file(file, erase)
    for file in home.glob("*.db"):
        _erase_in_database(file, erase)
    if (notes := Archive.of(core.home, core.root).notes).is_dir():
        with writing(archive := core.open_core(notes)):
            sweep(notes)
            for file in notes.glob("*.md"):
                _erase_in_file(file, erase)
            if any(archive.folder.glob("*.lance")):
                purge_index(archive)


def quote_pattern(phrases: list[str]) -> re.Pattern[str]:
    """Finds a phrase in any case or spacing, as text or inside JSON, and whole or cut short."""
    spellings = {
        spelling
        for phrase in phrases
        for words in (phrase, re.sub(r"\\(?=[!-/:-@])", "", phrase))
        for spelling in (words, *(json.dumps(words, ensure_ascii=a)[1:-1] for a in (True, False)))
    }
    patterns = []
    for spelling in sorted(spellings, key=len, reverse=True):
        words = spelling.split()
        patterns.append(r"(?:\s|\\n)++".join(map(re.escape, words)))
        if len(spelling) > _OPENING_CHARS and " " in (opening := spelling[:_OPENING_CHARS]):
            patterns.append(rf'{re.escape(opening)}[^"\n…]{{0,500}}?(?:…|\\u2026)')
    return re.compile("|".join(patterns), re.IGNORECASE)


def _erase_in_file(file: Path, erase: Eraser) -> None:
    text = file.read_bytes().decode("utf-8", "surrogateescape")
    if (erased := erase(text)) != text:
        write_atomically(file, erased.encode("utf-8", "surrogateescape"))


def _erase_in_database(file: Path, erase: Eraser) -> None:
    """In every text column, so that a feature cannot keep a quote by oversight."""
    try:
        with closing(sqlite3.connect(file, _BUSY_SECONDS)) as database:
            database.execute("PRAGMA secure_delete = ON")
            database.create_function("erased", 1, erase)
            columns = database.execute(
                "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c "
                "WHERE t.type = 'table' AND c.type = 'TEXT'"
            ).fetchall()
            with database:
                for table, column in columns:
                    database.execute(
                        f"UPDATE OR REPLACE [{table}] SET [{column}] = erased([{column}]) "
                        f"WHERE typeof([{column}]) = 'text' AND [{column}] != erased([{column}])"
                    )
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # the log holds old pages
    except sqlite3.Error as error:
        raise CogvecError(f"Cannot erase the entry from {file}: {error}.") from error
