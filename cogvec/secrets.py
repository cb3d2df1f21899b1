"""Spotting keys, tokens, passwords, and card and ID numbers in text."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

REDACTED = "[redacted]"

_PASSWORD = "pass(?:word|wd|phrase|code)"
_KEY = "secret|token|pwd|(?:api|access|private|secret|account|licen[cs]e)[ _-]?key"
_GIVEN_AS = r"""[*"']{0,2}(?: (?:for|to|of|on) [\w .@'-]{1,40}?)?(?: ?[:=]\*{0,2}| is:?| was)"""
_VALUE = r"""(?: now| set to)? {0,20}["'`]?([^\s"'`]{6,})"""
_PLACEHOLDER = re.compile(
    r"""[<{\[(*/~…]|\$[{(]|\$[A-Z_]+\W*$|%[\w(]|\.\.|(.)\1+$|[\w.]+[(\[]|\w+://
    |(?i:(?:os|process|self|settings|config|env|secrets|args|req|request)\.|your|example|xxx
        |(?:true|false|none|null|string|redacted|secret|password|token|required|bearer)\W*$)""",
    re.VERBOSE,
)
_WORD = (
    r"(?:[A-Za-z][a-z]*(?:[A-Z][a-z]+)*|[A-Z]+s?|(?:[A-Z]{1,3}|v|sha|base|utf|argon)\d{1,3}|\d{1,4})"
    r"(?![^\W_])"
)
# Words, alone or joined as in `read-only`, `refresh_token`, `src/auth.py` and `128-bit`.
_WORDS = re.compile(rf"{_WORD}(?:[-_./':]{_WORD})*+")
# How a sentence about a password, and not the password, tends to end.
_STATE = re.compile(
    r"""[a-z]+(?:ed|ing|ble|ive|ary|ory|ure|ent|ant|al|ly|id|ect|less|own|ten|den)
    |strong|simple|complex|unique|default|public|private|different|enough|longer|shorter|random
    |stolen|broken|elsewhere|offline|online|plaintext|blank|stale|unsafe|unset|temporary""",
    re.VERBOSE,
)


class Secret(NamedTuple):
    """What was found, and where."""

    kind: str
    start: int
    end: int


def _is_given(text: str) -> bool:
    return not _PLACEHOLDER.match(text)


def _is_value(text: str) -> bool:
    """Not a placeholder, and not the next word of a sentence about passwords."""
    return _is_given(text) and not _WORDS.fullmatch(text[:200].rstrip(".,;:)]}*?!\\"))


def _is_key(text: str) -> bool:
    """A count, as in `max_token: 100000`, is none."""
    return _is_value(text) and not re.fullmatch(r"[\d,._]{1,11}[kKM]?\W*", text)


def _is_literal(text: str) -> bool:
    """Quoted, and not the name of a variable."""
    return _is_given(text) and not re.fullmatch(r"[A-Z_]+|[a-z_]+", text)


def _is_chosen_word(text: str) -> bool:
    return _is_given(text) and not _STATE.fullmatch(text.lower())


def _is_random(text: str) -> bool:
    """Unlike a hash, which has one letter case, and a name or path, which is mostly small."""
    capitals = sum(map(str.isupper, text))
    return capitals > len(text) / 5 and any(map(str.islower, text))


def _is_mixed(text: str) -> bool:
    """Letters with digits or symbols, which no sentence goes on with."""
    return _is_value(text) and text[0].isalpha() and any(map(str.isdigit, text))


def _is_unlike_words(text: str) -> bool:
    return len(text) > 45 or not _WORDS.fullmatch(text)


def _passes_luhn(text: str) -> bool:
    digits = [int(digit) for digit in reversed(text) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _passes_mod_97(text: str) -> bool:
    compact = text.replace(" ", "")
    return int("".join(str(int(symbol, 36)) for symbol in compact[4:] + compact[:4])) % 97 == 1


class _Rule:
    """Where a pattern has a group, only that is the secret."""

    def __init__(self, kind: str, pattern: str, check: Callable[[str], bool] = bool) -> None:
        self.kind, self.pattern, self.check = kind, re.compile(pattern, re.ASCII), check


# The hook searches all that it sends, so a rule runs only on text that holds one of its cues. Cues
# are in lower case, with each digit as 0.
_RULES = {
    "-----": [
        _Rule(
            "private key",
            r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----"
            r".*?(?:-----END [A-Z ]{0,50}-----|\Z)",
        ),
        _Rule(
            "private key",
            r"(?m)^[ \t]*+([A-Za-z0-9+/=]{4,76})\s{1,20}-----END [A-Z ]{0,30}PRIVATE",
        ),
    ],
    # A passage may begin in the middle of a key, which gives no cue.
    "": [
        _Rule("private key", r"(?m)^(?:[ \t]*+[A-Za-z0-9+/]{60,76}={0,2}[ \t]*+$\s?)++", _is_random)
    ],
    "akia|asia|_|ya00.|xox|aiza|glpat-|pypi-|sg.|eyj": [
        _Rule(
            "access token",
            r"(?<![\w-])(?:(?:AKIA|ASIA)[0-9A-Z]{16}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
            r"|[sr]k_(?:live|test)_\w{10,}|whsec_\w{16,}|ya29\.[\w-]{20,}|do[opr]_v1_\w{40,}"
            r"|xox[abeprs]-[\w-]{10,}|AIza[\w-]{30,}|glpat-[\w-]{16,}"
            r"|(?:npm|hf|gsk)_[A-Za-z0-9]{30,}|pypi-Ag[\w-]{30,}|SG\.[\w-]{16,}+\.[\w-]{16,}"
            r"|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,})",
        )
    ],
    "sk-": [_Rule("access token", r"(?<![\w-])sk-[\w-]{20,}", _is_unlike_words)],
    "bearer |basic ": [_Rule("access token", r"\b(?:Bearer|Basic) ([\w.~+/=-]{16,})", _is_value)],
    "hooks": [
        _Rule(
            "access token",
            r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,})",
        )
    ],
    "secret|token|pwd|key": [
        _Rule("access token", rf"(?i)(?:{_KEY}){_GIVEN_AS}{_VALUE}", _is_key),
        _Rule(
            "access token",
            rf"""(?i)(?:{_KEY})["']? ?[:=] ?["']([^"'\s]{{16,200}})["']""",
            _is_literal,
        ),
    ],
    "secret |token |key ": [
        _Rule(
            "access token",
            r"(?i)\b(?:secret|token|key) ([A-Za-z0-9+/]{32,200}+)(?![\w.-])",
            _is_random,
        )
    ],
    "pw|pass": [
        _Rule(
            "password",
            rf"""(?i)\b(?:{_PASSWORD} |(?:pw|pass) ?[:=] ?)([^\s"'`]{{6,200}})""",
            _is_mixed,
        )
    ],
    "mysql": [
        _Rule("password", r"\bmysql\w{0,9} [^\n|;&]{0,200}?(?<= )-p([^\s\"']{4,200})", _is_given)
    ],
    "@": [_Rule("password", r"://[^\s:/@]{0,100}:([^\s/@]{1,200})@", _is_given)],
    "pass|secret|pwd": [
        _Rule(
            "password",
            rf"""(?i)(?:{_PASSWORD}|secret)["']? ?[:=] ?["']([^"'\n]{{4,200}})["']""",
            _is_given,
        ),
        _Rule(
            "password", rf"""(?i)(?:{_PASSWORD}|secret|_pass|_pwd)=([^\s&;"'`]{{4,}})""", _is_given
        ),
    ],
    "pass": [
        _Rule("password", rf"(?i){_PASSWORD}{_GIVEN_AS}{_VALUE}", _is_value),
        # Where nothing follows, even a plain word is the password itself.
        _Rule(
            "password",
            rf"(?im){_PASSWORD}{_GIVEN_AS} ([a-z]{{6,40}}|\d{{4,40}})\.? ?$",
            _is_chosen_word,
        ),
        _Rule(
            "password",
            rf"(?im){_PASSWORD}{_GIVEN_AS} ((?:\w{{2,20}}-){{2,8}}\w+)\.? ?$",
            _is_given,
        ),
        _Rule(
            "password",
            rf"""(?i){_PASSWORD}{_GIVEN_AS} ["“]([^"”\n]{{4,200}})["”]""",
            _is_chosen_word,
        ),
    ],
    "000": [
        _Rule(
            "password",
            r"\b(?:PIN|CVV|CVC|[Pp]in(?= code| number)|[Mm]y pin)"
            r"(?: code| number)?(?::| is)? ?(\d{3,8})\b",
        ),
        _Rule(
            "card number",
            r"(?<![\w.-])(?:[2-6]\d{3}(?:[ -]?\d{4}){3}|3[47]\d\d[ -]?\d{6}[ -]?\d{5})(?![\w-])",
            _passes_luhn,
        ),
        _Rule(
            "bank account",
            r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?[A-Z0-9]{1,3})?\b",
            _passes_mod_97,
        ),
    ],
    "000-00-0000": [_Rule("ID number", r"(?<![\w-])(?!000|666|9)\d{3}-(?!00)\d\d-\d{4}(?![\w-])")],
    "000000": [
        _Rule(
            "ID number",
            r"(?i)\b(?:ssn|social security|passport|national id|licen[cs]e number|tax id"
            r"|national insurance|ni number|id number|id card)"
            r"(?: number| no\.?)?(?::| is)? #?([A-Z]{0,2}\d{6,12}[A-Z]?)\b",
        )
    ],
}
_AS_CUE = bytes.maketrans(b"123456789", b"000000000")


def find_secrets(text: str) -> Iterator[Secret]:
    """Each likely secret. A pattern cannot catch one that reads like an ordinary word."""
    holds = text.encode("ascii", "replace").translate(_AS_CUE).lower().decode().__contains__
    for cues, rules in _RULES.items():
        for rule in rules if any(map(holds, cues.split("|"))) else ():
            for match in rule.pattern.finditer(text):
                if rule.check(match[rule.pattern.groups]):
                    yield Secret(rule.kind, *match.span(rule.pattern.groups))


def redact(text: str, before: str = "", after: str = "") -> str:
    """`text` with each secret replaced. It keeps its number of lines.

    A secret may reach into it from the text `before` it, or run on into the text `after`.
    """
    parts, done, shift = list[str](), 0, len(before)
    secrets = find_secrets(before + text + after)
    for start, end in sorted((secret.start - shift, secret.end - shift) for secret in secrets):
        if end > done and start < len(text):
            if start >= done or not parts:
                parts += [text[done : max(start, 0)], REDACTED]
            parts.append("\n" * text.count("\n", max(start, done), end))
            done = end
    return "".join([*parts, text[done:]])
