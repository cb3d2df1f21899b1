"""Decoding files as people really save them, and small helpers for plain text."""

import codecs
import re
import unicodedata

from cogvec_indexer.patterns import regex

SURROGATE = regex("[\ud800-\udfff]")
"""Half of a UTF-16 pair, which JSON and file names can hold but UTF-8 cannot."""
WORD = regex(r"[^\W_]+")
LETTERS = regex(r"[^\W\d_]+")

_SENTENCE = regex(r".+?(?:[.!?]\s+|[。！？]|\Z)", re.DOTALL)
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32-le",  # before UTF-16, whose mark is a prefix of this one
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
# Given more to choose from, the detector guesses wildly on a short note.
_GUESSES = "cp1252 cp1251 koi8_r cp1253 cp932 gb18030 cp949 big5".split()
_SAMPLE = 65_536
_CONTROL = regex("[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def decode(data: bytes) -> str:
    """The text of a file, whatever its encoding."""
    return decode_with_doubt(data)[0]


def decode_with_doubt(data: bytes) -> tuple[str, str | None]:
    """The text of a file, and a warning if it is damaged or not in Unicode."""
    _, encoding = exact_encoding(data)
    doubt = None
    if not encoding.startswith("utf"):
        doubt = f"not UTF-8; read as {encoding}. Save it as UTF-8 to be sure"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        text = data.decode(encoding, "replace")
        doubt = f"invalid {encoding.upper()} at byte {error.start}; the bad bytes were replaced"
    return text.lstrip("\ufeff"), doubt


def exact_encoding(data: bytes) -> tuple[bytes, str]:
    """A file's byte order mark, and an encoding for the rest that writes no mark of its own.

    It may be a guess. Before writing in it, check that the text encodes back to the same bytes.
    """
    for mark, encoding in _BOMS.items():
        if data.startswith(mark):
            return mark, encoding
    # UTF-16 without a mark has zero bytes on one side of each pair.
    even, odd = data[:_SAMPLE:2].count(0), data[1:_SAMPLE:2].count(0)
    if max(even, odd) > max(min(len(data), _SAMPLE) / 20, 4 * min(even, odd), 1):
        return b"", "utf-16-be" if even > odd else "utf-16-le"
    return b"", "utf-8" if _is_utf8(data) else _guess_encoding(data)


def split_lines(text: str) -> list[str]:
    """Lines as editors number them. `str.splitlines` also breaks at form feeds and U+2028."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return lines if lines[-1] else lines[:-1]


def is_binary(text: str) -> bool:
    """Whether control characters are too common for this to be prose."""
    sample = text[:_SAMPLE].rstrip("\x00") or text[:_SAMPLE]
    return len(_CONTROL.findall(sample)) > len(sample) / 20 + 2


def encodable(text: str) -> str:
    """`text` with `?` for each lone surrogate, so that it can be stored, hashed or printed."""
    return text.encode(errors="replace").decode()


def one_line(text: str) -> str:
    """`text` with single spaces between its words."""
    return " ".join(text.split())


def fold(text: str) -> str:
    """`text` without differences of case, spacing and Unicode form, for comparing."""
    return one_line(unicodedata.normalize("NFKC", text).casefold())


def fold_name(name: str) -> str:
    """A file's name as a file system that ignores case compares it."""
    return unicodedata.normalize("NFC", name).casefold()


def words(text: str) -> list[str]:
    """The runs of letters and digits in `text`, in lower case."""
    return WORD.findall(text.casefold())


def slug(text: str) -> str:
    """The words of `text` joined by hyphens, for a file's name or a heading's anchor."""
    return "-".join(words(text))


def sentences(text: str) -> list[str]:
    """`text` cut after each sentence. Spaces are kept, so the parts join to the whole."""
    return _SENTENCE.findall(text)


def shorten(text: str, limit: int) -> str:
    """`text` on one line, cut at a word to `limit` characters."""
    text = one_line(text[: limit * 4])
    if len(text) <= limit:
        return text
    cut = text.rfind(" ", limit // 2, limit)
    return text[: cut if cut > 0 else limit - 1] + "…"


def _is_utf8(data: bytes) -> bool:
    """Whether it is UTF-8, perhaps with a few bad bytes."""
    text = data.decode(errors="ignore")
    bad_bytes = len(data) - len(text.encode())
    non_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return bad_bytes <= non_ascii


def _guess_encoding(data: bytes) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=_GUESSES, threshold=0.5)
    # A few accents read equally well in several encodings, and nearly always mean Western Windows.
    best = min(matches, key=lambda match: (match.chaos, match.encoding != "cp1252"), default=None)
    return codecs.lookup(best.encoding).name if best else "utf-8"
