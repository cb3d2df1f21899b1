"""Spotting keys, tokens, passwords, and card and ID numbers in text."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

REDACTED = "[redacted]"

_NAMES = (
    "password|passwd|passphrase|pwd|secret|token|(?:api|access|private|secret|account)[ _-]?key"
)
_PLACEHOLDER = re.compile(r"[$<{%\[(*/~]|(?:os|process|self|settings|config)\.|(.)\1+$|.*\(", re.I)
_WORDS = re.compile(r"[A-Za-z][a-z]*(?:[-'][a-z]+)*|[A-Z]+(?:_[A-Z0-9]+)+|[\d-]{10}")


class Secret(NamedTuple):
    """What was found, and where."""

    kind: str
    start: int
    end: int


def _is_value(text: str) -> bool:
    """Not a placeholder, and not the next word of a sentence about passwords."""
    return not _PLACEHOLDER.match(text) and not _WORDS.fullmatch(text.rstrip(".,;:)"))


def _is_given(text: str) -> bool:
    return not _PLACEHOLDER.match(text)


def _is_mixed(text: str) -> bool:
    """Unlike a hash, which has one letter case."""
    return text.lower() != text != text.upper()


def _passes_luhn(text: str) -> bool:
    digits = [int(digit) for digit in reversed(text) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _passes_mod_97(text: str) -> bool:
    compact = text.replace(" ", "")
    return int("".join(str(int(symbol, 36)) for symbol in compact[4:] + compact[:4])) % 97 == 1


# Where a pattern has a group, only that is the secret.
_RULES: list[tuple[str, str, Callable[[str], bool]]] = [
    (
        "private key",
        r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----"
        r".*?(?:-----END [A-Z ]{0,50}-----|\Z)",
        bool,
    ),
    # A passage may begin in the middle of a key.
    ("private key", r"(?m)^[ \t]*(?:[A-Za-z0-9+/]{60,76}={0,2}[ \t]*$\s?)+", _is_mixed),
    ("private key", r"(?m)^[ \t]*([A-Za-z0-9+/=]{4,76})\s{1,20}-----END [A-Z ]{0,30}PRIVATE", bool),
    (
        "access token",
        r"(?<![\w-])(?:(?:AKIA|ASIA)[0-9A-Z]{16}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
        r"|sk-(?=[\w-]{0,99}[\dA-Z])[\w-]{20,}|[sr]k_(?:live|test)_\w{10,}|whsec_\w{16,}"
        r"|xox[abeprs]-[\w-]{10,}|AIza[\w-]{30,}|glpat-[\w-]{16,}|(?:npm|hf)_[A-Za-z0-9]{30,}"
        r"|pypi-Ag[\w-]{30,}|SG\.[\w-]{16,}\.[\w-]{16,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})",
        bool,
    ),
    ("access token", r"\b(?:Bearer|Basic) ([\w.~+/=-]{16,})", _is_value),
    ("access token", r"hooks\.slack\.com/services/([\w/]{20,})", bool),
    ("password", r"://[^\s:/@]{0,100}:([^\s/@]{1,200})@", _is_given),
    ("password", rf"""(?i)(?:{_NAMES})["']? ?[:=] ?["']([^"'\n]{{4,200}})["']""", _is_given),
    ("password", r"(?i)(?:password|passwd|passphrase|secret)=([^\s&;\"'`]{4,})", _is_given),
    ("password", r"(?im)pass(?:word|wd|phrase)\**:\** *([a-z]{8,}) *$", _is_given),
    (
        "password",
        rf"(?i)(?:{_NAMES})\**(?: for [\w .@-]{{1,40}}?)?(?: ?[:=]\**| is:?| was) *"
        r"""["'`]?([^\s"'`]{6,})""",
        _is_value,
    ),
    ("password", r"\b(?:PIN|CVV|CVC)(?: code| number)?(?::| is)? ?(\d{3,8})\b", bool),
    (
        "card number",
        r"(?<![\w.-])(?:[2-6]\d{3}(?:[ -]?\d{4}){3}|3[47]\d\d[ -]?\d{6}[ -]?\d{5})(?![\w-])",
        _passes_luhn,
    ),
    ("bank account", r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?[A-Z0-9]{1,3})?\b", _passes_mod_97),
    ("ID number", r"(?<![\w-])(?!000|666|9)\d{3}-(?!00)\d\d-\d{4}(?![\w-])", bool),
    (
        "ID number",
        r"(?i)\b(?:ssn|social security|passport|national id|licen[cs]e number|tax id)"
        r"(?: number| no\.?)?(?::| is)? #?([A-Z]{0,2}\d{6,12}[A-Z]?)\b",
        bool,
    ),
]
_COMPILED = [(kind, re.compile(pattern, re.ASCII), check) for kind, pattern, check in _RULES]


def find_secrets(text: str) -> Iterator[Secret]:
    """Each likely secret. A pattern cannot catch one that reads like an ordinary word."""
    for kind, pattern, check in _COMPILED:
        for match in pattern.finditer(text):
            if check(match[pattern.groups]):
                yield Secret(kind, *match.span(pattern.groups))


def redact(text: str) -> str:
    """`text` with each secret replaced. It keeps its number of lines."""
    parts, done = [], 0
    for _, start, end in sorted(find_secrets(text), key=lambda secret: secret.start):
        if start >= done:
            parts += [text[done:start], REDACTED]
        parts.append("\n" * text.count("\n", max(start, done), end))
        done = max(done, end)
    return "".join([*parts, text[done:]])
