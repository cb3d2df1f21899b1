"""How much a value looks like a secret, whatever stands around it."""

import re
from enum import IntEnum

from cogvec_indexer.patterns import regex

MAX_JUDGED = 200  # characters


class Look(IntEnum):
    """The more a value looks like a secret, the less its label has to say."""

    HARMLESS = 0  # ${DB_PASSWORD}, /etc/app.key, 256bit
    PLAIN = 1  # swordfish, read-only, 482193
    MIXED = 2  # hunter2, phase2a, db-prod-01
    CHOSEN = 3  # hunter22, s3cr3t
    HEX = 4  # a key, but just as well a hash or a UUID
    RANDOM = 5  # a key, or at times an ID
    STRONG = 6  # Tr0ub4dor&3: little else mixes both cases, digits and symbols


_PLACEHOLDER = regex(
    r"""^(?:[<{\[(]|\$[{(]|\$[A-Z_][A-Z_\d]*(?:$|[;:/])|\$[a-z_:]+(?:[A-Z_][A-Za-z_]*)?$|\$\d|%\(?\w+(?:%|\)s)$|%s$
        |\#\{|!!?[A-Za-z]+$|[@*&:][A-Za-z_.-]+@?$|__|--?[a-z][a-z-]*(?:=|$)|\\|ENC\[)
    |\.\.\.|…|\*\*\*|•|\$\{|\{\{|<[\w -]+>|^(.)\1+$
    |(?i:xxxx|[_-]xxx|^xxx|(?<![a-z])your|example|placeholder|redacted|dummy|(?<![a-z])fake
        |(?:change|replace|fill)[_-]?(?:me|this|with)|[_-]here$|0{8})""",
    re.VERBOSE,
)
# Code, a path, a version, a date, a size: it says where a secret is, or what it is like.
_REFERENCE = regex(
    r"""[A-Za-z_][a-z_][A-Za-z_\d]*(?:(?:[?!]?\.|::|->)[A-Za-z_][A-Za-z_]+\d{0,3})+!?  # a.b
    |[\w.:@&!)-]{0,50}(?:\(\)|::[a-z_]{3}|[a-z]{3}\().*                           # a call
    |[@.:&]?[A-Za-z_.:-]{2,}+\d{0,5}+[A-Za-z_.]*+[(\[<](?:[A-Za-z_&.]{3}.*|\d{0,3}[)\]]?)
    |\#[\dA-Fa-f]{3,8}|/.*[\[^$].*/[gi]?|\^.*\$|[a-z]{1,8}-0[\da-f]{16}    # a colour, a regex
    |(?:[a-z][\w+]*://|arn:|urn:|(?i:sha\d+|md5)[:-]|[A-Z]:\\|~/|\.\.?/|(?:vault|env|file):).*
    |(?:.*/)?\.?[a-z][a-z_.-]{2,}/.*|.*/[a-z][a-z_.-]{2,}\d?                      # a path
    |[\w./@-]+\.(?:[a-z]{2,4}|local|internal|p12)(?::[\d-]+|\#[\w.-]+)?         # a file, a host
    |[\w@:/^~=<>-]*+(?<=\d)(?:\.[\dx]++)++(?:[-+:/][\w.]+|[a-z]{1,2}\d*)?          # a version
    |[\w/]+-\d+\.\d+-[\w.-]+|(?:\d+[dhms]){2,4}|[\da-f]+\.\.[\da-f]+|[\w/-]+@v\d+
    |\d{4}-\d\d(?:-[\dT:.Z+-]+)?|[A-Z]{2,10}(?:-\d{1,6}){1,2}|(?:PR)?\#\d+
    |\d+[-+]?(?i:bits?|bytes?|chars?|characters?|digits?|days?|hours?|min|minutes?|[kmg]i?b|m?s
        |[hdkx]|st|nd|rd|th)(?:-[a-z]+)*
    |(?:pk_(?:live|test)_|AAAA[BCE][23]|age1).*                                   # a public key
    """,
    re.VERBOSE,
)
# Technical terms whose digits are no sign of a password.
_TERM = regex(
    r"""(?:(?<![A-Za-z\d])|(?<=[a-z])(?=[A-Z]))
    (?:(?i:(?:sha|md|aes|rsa|[hrep]s|ed|curve|x|p|base|b|utf|argon|pbkdf|pkcs|oauth|auth|v|ipv|http
        |tls|ssl|wpa|fido|secp|chacha|poly|blake|u?int|u|ec|s|rfc|iso|route|web|win|python|uuidv?)
        [-_]?(?:\d|1[026]|20|32|53|58|64|128|192|25[56]|384|512|509|1305|2048|4096|25519)
        (?:id|[ibd]|[kr]1|url)?|1password|[2m]fa|k[38]s|e2ee?|i18n|w3c|log4j|neo4j|ed25519))
    (?![a-z\d])""",
    re.VERBOSE,
)
_HEX = regex(r"(?i)(?:0x)?(?=.*\d)(?=.*[a-f])[\da-f]{8}[\da-f-]{8,}|\d[\d-]{23,}")
_GROUPS = regex(
    r"(?=.*[A-Za-z]\d)(?=.*\d[A-Za-z])[A-Za-z\d]{4,6}(?:-[A-Za-z\d]{4,6}){2,}"
    r"|(?=.*[A-Z])(?=.*\d)[A-Z\d]{4,5}(?:-[A-Z\d]{4,5}){3,}"
)
_LONG_RUN = regex(r"(?<![A-Za-z\d])(?:[A-Z\d]{24}|[a-z\d]{24}|(?=[A-Z]+\d)[A-Z2-7]{16})")
_PIECE = regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SPEAKABLE = regex(r"(?i)(?=.{4,14}$)(?:[^aeiouy\d]{0,3}+[aeiouy]{1,3}+)++[^aeiouy\d]{0,4}")
_UNSPEAKABLE = regex(r"^[a-z]*[b-df-hj-np-tv-xz]{5}[a-z]*$|^[A-Z]*[B-DF-HJ-NP-TV-XZ]{5}[A-Z]*$")
_NAME_PART = regex(r"(?:[A-Z]{0,5}[a-z]{2,11}+|[A-Za-z]|[A-Z]{2,11})\d{0,4}|\d+[A-Za-z]{0,3}")
_SYMBOL = regex(r"[!#$%&*?@^~+]")
# Without a digit, a symbol has to stand in for a letter or join two words.
_INNER_SYMBOL = regex(r"[A-Za-z][!#$%&@^]+[A-Za-z]|[a-z][#$%&@]$|[a-z][A-Z][a-z]+!$")
_STRONG = regex(r"(?=.*[A-Z])(?=.*[a-z])(?=.*\d)(?=.*[!#$&*@^])[\w!#$%&*@^+?.-]{8,}")
_CHOSEN = regex(
    r"""[A-Za-z]{4}\d\d|\d[a-z]+\d|^\d{2,}[A-Za-z]{4}    # hunter22, s3cr3t, 42wallaby
    |[a-z][0134]+[a-z]{3}                                 # b00kworm
    |^(?=.*[A-Z])(?=.*[a-z])                             # Hunter2
    |^(?:[a-z]{3,}[-_.]){2,}\d{2,}$|(?:[a-z]{4,}[-_.].*){3}""",
    re.VERBOSE,
)


def look_of(value: str) -> Look:
    """What a value could be, by its characters alone."""
    value = value[:MAX_JUDGED]
    if len(value) < 4 or is_placeholder(value) or _REFERENCE.fullmatch(value):
        return Look.HARMLESS
    if _HEX.fullmatch(value):
        return Look.HEX
    if " " in value:
        return Look.PLAIN
    rest = _TERM.sub("", value)
    if _STRONG.fullmatch(rest):
        return Look.STRONG
    if is_random(rest):
        return Look.RANDOM
    has_digit = any(map(str.isdigit, rest))
    has_symbol = (_SYMBOL if has_digit else _INNER_SYMBOL).search(rest)
    if len(rest) >= 8 and rest.isalpha() and _changes_case_often(rest):
        return Look.CHOSEN
    if re.fullmatch(r"[a-z]{3,}(?:-[a-z]{3,}){3,}", value):
        return Look.MIXED  # a passphrase, or a long name
    if len(value) < 6 or not any(map(str.isalpha, rest)) or not (has_digit or has_symbol):
        return Look.PLAIN if rest == value else Look.HARMLESS
    if re.fullmatch(r"\d{1,3}[A-Za-z]{1,5}", value):
        return Look.MIXED  # 200Mbps
    return Look.CHOSEN if has_symbol or _CHOSEN.search(rest) else Look.MIXED


def is_placeholder(value: str) -> bool:
    """Whether it stands in for a value, as ${TOKEN} and <your key> do."""
    return bool(_PLACEHOLDER.search(value[:MAX_JUDGED]))


def is_base64(value: str) -> bool:
    """Unlike a hash, which has one letter case, and a name or path, which is mostly small."""
    capitals = sum(map(str.isupper, value))
    return capitals > len(value) / 5 and any(map(str.islower, value)) and not is_placeholder(value)


def is_random(value: str) -> bool:
    """Whether it is long, and not for the most part made of words."""
    if len(value) < 12 or " " in value or not value.isascii():
        return False
    if _GROUPS.fullmatch(value) or _LONG_RUN.search(value):
        return True
    if all(map(_NAME_PART.fullmatch, re.findall(r"[A-Za-z\d]+", value))):
        return False
    pieces = _PIECE.findall(value)
    spoken = sum(len(piece) for piece in pieces if _SPEAKABLE.fullmatch(piece))
    if not any(map(str.isdigit, value)):
        return len(value) >= 16 and (_changes_case_often(value) or bool(_UNSPEAKABLE.search(value)))
    if len(value) >= 20 and re.search(r"[A-Za-z\d]{16}", value) and _changes_case_often(value):
        return True
    return spoken < 0.6 * sum(map(len, pieces))


def _changes_case_often(value: str) -> bool:
    """More often than a name in camel case does."""
    lengths = list(map(len, _PIECE.findall(value)))
    return len(value) < 2.8 * len(lengths) or (value.isalpha() and lengths.count(1) >= 2)
