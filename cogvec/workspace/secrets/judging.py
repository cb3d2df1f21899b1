"""Whether a value is a secret, given its label and its place."""

import re

from cogvec.workspace.secrets.labels import Sense, pieces_of, word_set
from cogvec.workspace.secrets.values import Look, look_of
from cogvec_indexer.patterns import regex

Span = tuple[int, int]

_ENDS = regex(r"""[.,;*`]{0,3}[ \t\r]{0,40}(?:$|\||#|</)""", re.MULTILINE)
_COMMIT = regex(r"[\da-f]{7,12}")
_SMALL_WORD = regex("[A-Z]?[a-z]+")
# How a sentence about a password, and not the password, tends to end.
_DESCRIPTION = regex(
    r"""(?i)[a-z]+(?:ed|ing|ble|ive|ary|ory|ure|ent|ant|al|ly|id|ect|less|own|ten|den|tion)
    |strong|simple|complex|unique|default|public|private|enough|longer|shorter|random|stolen
    |broken|elsewhere|offline|online|plaintext|unsafe|bcrypt|scrypt|keychain|prompt|[a-z]{,5}""",
    re.VERBOSE,
)
_NO_VALUE = word_set("""password passwd passphrase pass pwd pw secret secrets token key credentials
    true false none null nil nullptr undefined string str text varchar bytes boolean number required
    optional empty blank unset todo tbd vault bitwarden lastpass keepass ask enter must invalid
    value same env too weak wrong incorrect""")
_TYPES = word_set("field type input element hash hasher encoder schema error exception provider")
SMALL_WORDS = word_set("the and for with from not are was has can that you your when only")


def judge(
    match: re.Match[str],
    sense: Sense,
    is_stated: bool = False,
    is_exact: bool = False,
    may_be_plain: bool = True,
) -> Span | None:
    """Where the match's value lies, if it looks enough like a secret for its place.

    It `is_stated` if it is given as what the label names, and `is_exact` after an = with no space.
    """
    written = match["value"]
    value = _unwrapped(written)
    if len(value) < (4 if is_stated else 7) or (not is_stated and _SMALL_WORD.fullmatch(value)):
        return None
    is_literal = is_exact or written[0] in "\"'“"
    is_set_off = is_literal or written[0] == "`" or _ENDS.match(match.string, match.end("value"))
    is_alone = is_stated and is_set_off
    look = look_of(value) if is_stated else _look_in_passing(value)
    if look is Look.HARMLESS and is_alone and _is_dotted_password(value):
        look = Look.MIXED
    if look < (sense.alone if is_alone else sense.stated if is_stated else sense.nearby):
        return None
    if written[0] == "`" and _COMMIT.fullmatch(value):
        return None
    if look <= Look.MIXED and not is_literal and _is_variable(written):
        return None
    if look is Look.PLAIN and not (may_be_plain and _is_chosen_word(value, is_literal)):
        return None
    start = match.start("value") + written.find(value)
    return start, start + len(value)


def _unwrapped(written: str) -> str:
    """A value without its quotes, its emphasis, and the marks of the sentence around it."""
    if written[0] in "\"'`“":
        return written[1:-1]
    value = written.rstrip(".,;:\\")
    if value.startswith("**") or value.endswith("**"):
        value = value.strip("*.,:")
    if value.startswith("(") and value.endswith(")"):
        value = value[1:-1]
    return value if "(" in value or "{" in value else value.rstrip(")]}.")


def _look_in_passing(value: str) -> Look:
    """Of the many words that pass near a label, more is asked."""
    look = look_of(value)
    if _COMMIT.fullmatch(value) or (look < Look.HEX and re.search("[=:/]", value)):
        return Look.HARMLESS
    return Look.CHOSEN if look is Look.RANDOM and len(value) < 16 else look


def _is_dotted_password(value: str) -> bool:
    """Whether it only seems to be an attribute, a file or a version, as Sftp.json1 does."""
    if not re.fullmatch(r"(?=.*\d)[A-Za-z][A-Za-z\d.!@#-]+", value):
        return False
    return _NO_VALUE.isdisjoint(pieces_of(value)) and look_of(value.replace(".", "")) >= Look.CHOSEN


def _is_variable(written: str) -> bool:
    if "_" in written:
        return not _NO_VALUE.isdisjoint(pieces_of(written))
    return bool(re.fullmatch("[A-Za-z]+[,;)]+", written))


def _is_chosen_word(value: str, is_literal: bool) -> bool:
    """Whether plain words are a password, and not a variable or something said of a password."""
    pieces = pieces_of(value)
    if not _NO_VALUE.isdisjoint(pieces) or re.fullmatch(r"[A-Z_]+|\W+", value):
        return False
    if is_literal:
        return not re.search(r"[_\\]|^[a-z]+ed$", value)
    if value.isdigit() or re.fullmatch(
        r"[a-z]+(?:[-. ][a-z]+){3,}|[a-z]{4,}(-[a-z]{4,}){2}", value
    ):
        return " " not in value or SMALL_WORDS.isdisjoint(pieces)
    if re.fullmatch(r"(?:[A-Z][a-z]{2,}){3,}!?", value):
        return pieces[-1] not in _TYPES
    return bool(re.fullmatch("[a-z]+!?", value)) and not _DESCRIPTION.fullmatch(value.rstrip("!"))
