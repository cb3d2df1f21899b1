"""Which files count as notes, which of those are withheld, and what the others are counted as."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

from cogvec_indexer.formats.registry import MARKDOWN, note_suffixes
from cogvec_indexer.patterns import regex

WITHHELD_DIGEST = "-withheld"
"""Ends the digest of a note that the config withholds, so that a new pattern counts as an edit."""

_TERMS = (
    r"(?:[-_. ]?(?:apache|[al]?gpl|bsd|mit|mpl|isc|cc\w*|psf|ofl|zlib|clause|third|party|v?\d+))"
)
_EXTRAS = (
    r"(?:dev(?:elopment)?|test(?:s|ing)?|docs?|ci|prod(?:uction)?|lock|base|common|local|lint"
    r"|build|optional|extras?|all|min|[cg]pu|cuda\d*|py\d+)"
)
_NO_NOTES = {
    # A list of passwords has no labels by which to redact them. A manual's page on them is a note.
    "credentials": regex(
        r"^(?!(?:.*/)?docs?/)(?:.*/)?(?:"
        r"(?:(?!reset|chang|forgot)[^\W_]+[-_ .]){0,2}"
        r"(?:pass(?:words?|wd|phrases?)|credentials|creds|logins)(?:[-_ ]list)?"
        r"|(?:my[-_ ]?)?(?:secrets?|pwd?s?|keys)|(?:[^\W_]+[-_ .])?tokens?"
        r"|[^/]*(?:(?:recovery|backup|2fa)[-_ ]?(?:codes?|keys?|phrase)|seed[-_ ]?phrase"
        r"|password emergency kit)[^/]*|[^/]*(?:api|private|secret)[-_ ]?keys?"
        r")[-_ ()\d]*\.(?:te?xt|docx|pdf|org)$"
    ),
    "licence": regex(
        rf"(?:^|/)(?:{_TERMS}{{0,4}}[-_. ]?(?:(?:un)?licen[cs]es?|copying|copyright|patents)"
        rf"{_TERMS}{{0,6}}|(?:third[-_ ]?party[-_ ]?)?notices?|ofl|licenses/.*)"
        r"\.(?:te?xt|rst|adoc|html?)$|\.(?:js|css)\.license\.txt$"
    ),
    "lock file": regex(
        r"(?:^|/)(?:(?:(?:dev|test|docs?)[-_])?(?:requirements|constraints)"
        rf"(?:[-_./]{_EXTRAS})*\.txt|[^/]*\.lock\.txt|~\$[^/]*)$"
    ),
    "log": regex(
        r"(?:\.log(?:\.\d+)?\.txt|(?:^|/)(?:access|ci|crash|debug|error|install|output|server"
        r"|stderr|stdout)[-_]?logs?\.txt)$"
    ),
    "build file": regex(
        r"(?:(?:^|/)(?:cmakelists|cmakecache|robots|meson_options|runtime|conanfile)"
        r"|\.(?:egg|dist)-info/.*|(?:^|/)_sources/.*\.(?:rst|md)|(?:^|/)vendor/modules)\.txt$"
        r"|(?:^|/)(?:_build|_site|venv|cmakefiles|htmlcov|lcov-report)/"
        r"|(?:^|/)(?:build|dist|target|coverage|templates)/.*\.html?$"
    ),
}
# In capitals only: `Licence.md` may be about one's driving licence.
_MARKDOWN_LICENCE = regex(r"(?:^|/)(?:(?:UN)?LICEN[CS]E|COPYING)(?:-[A-Z\d.-]+)?\.md$")
_KINDS = {".lock": "lock file", ".log": "log", "": "no suffix"}
_MAX_SUFFIX_CHARS = 12


def _never(_: str) -> bool:
    return False


@dataclass(frozen=True)
class Selection:
    """What a vault's config says about its files."""

    suffixes: tuple[str, ...] = field(default_factory=note_suffixes)
    is_withheld: Callable[[str], bool] = _never

    def skipped_as(self, path: str) -> str | None:
        """The kind of a file that is no note, such as `log` or `.png`. None for a note."""
        written, path = path, path.lower()
        if not path.endswith(self.suffixes):
            suffix = os.path.splitext(path)[1]  # noqa: PTH122 (this runs for every file)
            is_plain = len(suffix) <= _MAX_SUFFIX_CHARS and suffix.isascii()
            return _KINDS.get(suffix, suffix if is_plain and suffix[1:].isalnum() else "other")
        if path.endswith(MARKDOWN.suffixes):
            return "licence" if _MARKDOWN_LICENCE.search(written) else None
        return next((kind for kind, name in _NO_NOTES.items() if name.search(path)), None)

    def marked(self, path: str, digest: str) -> str:
        """A note's digest, as the index keeps it."""
        return digest + WITHHELD_DIGEST if self.is_withheld(path) else digest
