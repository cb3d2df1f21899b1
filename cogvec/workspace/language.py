"""The language of a vault: judged from its notes, and remembered beside its index."""

import contextlib
import json
import zlib
from collections.abc import Iterator
from pathlib import Path

from cogvec_indexer.files import private_folder, write_atomically
from cogvec_indexer.formats.registry import format_of, read_lines
from cogvec_indexer.languages.detect import count_words
from cogvec_indexer.languages.lists import ENGLISH
from cogvec_indexer.scan.scanner import Scanner

FORMAT = 1

_SAMPLE, _DOCUMENTS = 200, 5  # a PDF or the like is slow to read
_FEW_NOTES = 64  # an English vault this small may be no more than a template, and is judged again
_MIN_WORDS = 8
_FOREIGN, _OVERTURNING = 0.45, 0.75  # shares of the words


class VaultLanguage:
    """One vault's `language.json`."""

    def __init__(self, index_folder: Path) -> None:
        self._file = index_folder / "language.json"

    def remembered(self) -> str:
        """The language's code. English if the notes were never judged."""
        return self._read()[0] or ENGLISH

    @property
    def is_settled(self) -> bool:
        """Whether edits no longer change it."""
        return self._read()[1]

    def judge(self, scanner: Scanner, afresh: bool = False) -> None:
        """Judge the notes and remember the outcome, unless it is settled or they are the same."""
        known, is_settled, judged = ("", False, 0) if afresh else self._read()
        if is_settled:
            return
        digests = scanner.scan().digests
        if (notes := zlib.crc32(ascii(sorted(digests.items())).encode())) == judged:
            return
        paths = sorted(digests, key=lambda path: zlib.crc32(ascii(path).encode()))
        plain = [path for path in paths if format_of(path).cited_by == "line"]
        documents = [path for path in paths if format_of(path).cited_by != "line"]
        sample = plain[:_SAMPLE] + documents[: _DOCUMENTS if len(documents) > len(plain) else 0]
        counts = count_words(_texts(scanner.root, sample))
        if (total := counts.total()) < _MIN_WORDS:
            return
        del counts[ENGLISH]
        is_foreign = counts.total() >= total * (_OVERTURNING if known else _FOREIGN)
        language = counts.most_common(1)[0][0] if is_foreign else ENGLISH
        is_settled = is_foreign or len(paths) > _FEW_NOTES or not set(sample) <= set(plain)
        record = {"format": FORMAT, "language": language, "settled": is_settled, "notes": notes}
        private_folder(self._file.parent)
        write_atomically(self._file, json.dumps(record).encode())

    def _read(self) -> tuple[str, bool, int]:
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
            record = json.loads(self._file.read_bytes())
            return str(record["language"]), bool(record["settled"]), record.get("notes", 0)
        return "", False, 0


def _texts(root: Path, paths: list[str]) -> Iterator[str]:
    for path in paths:
        with contextlib.suppress(OSError):
            yield "\n".join(read_lines(root / path))
