"""Local commands: a table of phrases, each of which names an intent that needs no model."""

import csv
import io
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from cogvec.chat.profile import FOLDER
from cogvec.memory.personal import with_apostrophes
from cogvec.recall.calibration import probes_of
from cogvec.workspace.editing import spelled
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.catalog.vectors import Floats
from cogvec_indexer.errors import CogvecError, suggestion
from cogvec_indexer.files import read_file, write_atomically
from cogvec_indexer.terms import STOP_WORDS
from cogvec_indexer.text import decode, fold, words
from cogvec_models import Embedder

TABLE = "commands.csv"
BUILT_IN = Path(__file__).with_name(TABLE)
MAX_ROWS = 2_000

_SEPARATORS = ",;\t|"
_FLAGS = dict.fromkeys(("", "true", "yes", "y", "on", "x", "1", "1.0"), True) | dict.fromkeys(
    ("false", "no", "n", "off", "0", "0.0"), False
)
_POLITE = frozenset("please pls hey hi ok okay oh um so actually thanks".split())
_SPELLED = {"u": "you", "ur": "your", "r": "are"}
# Words that a rewording may add without changing what is asked.
_NEUTRAL = STOP_WORDS | frozenset(
    """tell show give list see know get got let say now right current currently today exactly
    already everything anything things really still kindly""".split()
)
_TELLING = frozenset("not no t why how when where who he she they his her their him them".split())
_MAX_WORDS = 12
# From unrelated text (0) to the same text (1).
_CLOSE_PHRASE, _CLOSE_WORD = 0.6, 0.5


@dataclass(frozen=True)
class Command:
    """One row of the table."""

    intent: str
    phrase: str
    language: str = ""
    active: bool = True
    reply: str = ""
    """The answer, for an intent that has no handler."""

    @cached_property
    def key(self) -> str:
        """Its phrase as inputs are compared with it."""
        return _key(self.phrase)


def load_commands(vault: OpenVault, intents: Collection[str]) -> list[Command]:
    """The active commands. The vault's row for a phrase replaces the built-in one."""
    rows = list(_read(BUILT_IN))
    if (file := vault.root / spelled(vault.root, f"{FOLDER}/{TABLE}")).exists():
        rows += _read(file)
    active = [row for row in {row.key: row for row in rows}.values() if row.active]
    known = {*intents, *(row.intent for row in active if row.reply)}
    for row in active:
        if row.intent not in known:
            raise CogvecError(
                f"{file}: The intent {row.intent[:40]!r} of {row.phrase[:60]!r} is not known, "
                f"and has no `reply`.{suggestion(row.intent, known)}"
            )
    return active


def write_table(vault: OpenVault) -> str:
    """Copy the built-in table into the vault, unless it has one. Returns its path."""
    file = vault.root / (path := spelled(vault.root, f"{FOLDER}/{TABLE}"))
    if not os.path.lexists(file):
        write_atomically(file, BUILT_IN.read_bytes(), private=False)
    return path


def match(text: str, commands: list[Command], model: Embedder, language: str) -> Command | None:
    """The command with this phrase, else one in English or in `language` that means the same."""
    if len(text) > 20 * _MAX_WORDS:
        return None
    key = _key(text)
    if same := next((command for command in commands if command.key == key), None):
        return same
    spoken = {"", "en", language[:2].casefold()}
    near = [command for command in commands if command.language[:2].casefold() in spoken]
    if not (near and 0 < len(key.split()) <= _MAX_WORDS and words(key)):
        return None
    closeness = _closeness(model, (key,), tuple(command.key for command in near))[0]
    if closeness.max() < _CLOSE_PHRASE:
        return None
    best = near[int(closeness.argmax())]
    alike = [c for c in near if c.intent == best.intent and _mood(c.phrase) == _mood(key)]
    return best if alike and _adds_nothing(key, alike, model) else None


def _mood(text: str) -> frozenset[str]:
    """The small words that change what is asked: "don't forget that", "I forgot that"."""
    said = words(text)
    return _TELLING.intersection(said) | ({"i"} if said[:1] == ["i"] else set())


def _adds_nothing(text: str, commands: list[Command], model: Embedder) -> bool:
    """Whether each word is one of the intent's, or a synonym: "the time in Tokyo" is no command."""
    said, known = set(words(text)), {word for c in commands for word in words(c.phrase)}
    new, content = sorted(said - known - _NEUTRAL), sorted(known - _NEUTRAL)
    # To a model "remember" is a synonym of "forget", and that mistake would lose a memory.
    if not (new and content) or commands[0].intent == "forget":
        return not new
    return bool(_closeness(model, tuple(new), tuple(content)).max(axis=1).min() >= _CLOSE_WORD)


def _closeness(model: Embedder, texts: tuple[str, ...], known: tuple[str, ...]) -> Floats:
    """Cosines, on a scale that suits any model."""
    floor = probes_of(model).baseline
    cosines = model.embed_passages(texts) @ _vectors(model, known).T
    return np.asarray((cosines - floor) / (1 - floor), np.float32)


@lru_cache(maxsize=64)
def _vectors(model: Embedder, texts: tuple[str, ...]) -> Floats:
    return model.embed_passages(texts)


def _key(phrase: str) -> str:
    """A phrase without case, punctuation and courtesies."""
    said = words(fold(with_apostrophes(phrase)))
    return " ".join(_SPELLED.get(word, word) for word in said if word not in _POLITE) or fold(
        phrase
    )


def _read(file: Path) -> Iterator[Command]:
    """The rows below the line that names the columns."""
    text = decode(read_file(file))
    for separator in _SEPARATORS:
        try:
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
        except csv.Error as error:
            raise CogvecError(f"{file}: {error}.") from None
        for top, row in enumerate(rows[:20]):
            names = ["_".join(words(cell)).removeprefix("is_") for cell in row]
            if {"intent", "phrase"} <= set(names):
                if len(rows) > MAX_ROWS:
                    raise CogvecError(f"{file} has over {MAX_ROWS:,} rows.")
                filled = ((n, row) for n, row in enumerate(rows, 1) if words("".join(row)))
                return (
                    _command(names, row, f"{file}, row {n}") for n, row in filled if n > top + 1
                )
    raise CogvecError(f"{file} has no header. Its first row is: intent,phrase,language,active")


def _command(names: list[str], row: list[str], place: str) -> Command:
    cells = dict(zip(names, map(str.strip, row), strict=False))
    if any(map(str.strip, row[len(names) :])):
        raise CogvecError(f"{place} has more cells than the header. Put its text in quotes.")
    if not (cells.get("intent") and cells.get("phrase")):
        raise CogvecError(f"{place} needs an intent and a phrase.")
    if (active := _FLAGS.get(flag := cells.get("active", "").casefold())) is None:
        raise CogvecError(f"{place}: `active` must be true or false, not {flag[:20]!r}.")
    intent, language = cells["intent"].casefold(), cells.get("language", "")
    return Command(intent, cells["phrase"], language, active, cells.get("reply", ""))
