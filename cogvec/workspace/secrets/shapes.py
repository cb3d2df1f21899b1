"""Secrets that are known by their own shape, a checksum, or their place in a URL or a command."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from cogvec.workspace.secrets.values import Look, is_base64, is_placeholder, is_random, look_of
from cogvec_indexer.patterns import regex


def _is_given(value: str) -> bool:
    """Neither a placeholder nor the name of what belongs there."""
    is_name = re.fullmatch(
        r"(?i)(?:my|db|[a-z_]+[_-])?(?:pass(?:word|wd)?|pwd?|secret|token)", value
    )
    return look_of(value) > Look.HARMLESS and not is_name


def _is_url_password(value: str) -> bool:
    """With a digit in it, even what reads like a path or a file's name is one."""
    return _is_given(value) or (any(map(str.isdigit, value)) and not is_placeholder(value))


def _is_token(value: str) -> bool:
    """Neither a placeholder nor a name that merely begins like a token, as sk-learn-tips does."""
    is_name = re.fullmatch(r"[a-z]{1,12}(?:[-_.][a-z]{1,12}\d?)+", value)
    return not is_name and not is_placeholder(value)


def _is_chosen(value: str) -> bool:
    return look_of(value) >= Look.CHOSEN


def _is_key_body(lines: str) -> bool:
    return "-" not in lines and is_base64("".join(lines.split()))


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _passes_mod_97(number: str) -> bool:
    compact = number.replace(" ", "")
    return int("".join(str(int(symbol, 36)) for symbol in compact[4:] + compact[:4])) % 97 == 1


class _Shape:
    """One kind of secret, as a pattern. If that has a group, only the group is the secret.

    The hook searches all that it sends, so a pattern runs only on text that holds one of its
    `cues`. Cues are in lower case, with each digit as 0.
    """

    def __init__(
        self, kind: str, cues: str, pattern: str, check: Callable[[str], bool] = bool
    ) -> None:
        self.kind, self.cues, self.check = kind, cues.split("|"), check
        self._source = pattern

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self._source, re.ASCII)


_ARGUMENT = r"""["']?((?<=')[^'\n]{4,200}|(?<=")[^"\n]{4,200}|[^\s"'`]{4,200})"""
# A one-letter flag says nothing by itself: to most commands, -p is a port.
_PASSWORD_FLAGS = {
    "-p": "mysql|mariadb|7z",
    r"-p ?(?![\d:]+\s)": "sshpass|mongo|login|xfreerdp|rabbitmqadmin",
    "-P ?": "sqlcmd|bcp|mosquitto|ipmitool|zip|unzip",
    "-a ": "redis-cli|valkey-cli",
    "-w ": "ldap",
    "-c ": "snmp",
}
_ECHO = r"""\b(?:echo(?: -[ne]{1,2})?|printf(?: ["']?%s(?:\\n)?["']?)?) """
# The commands that read a password from their input.
_READS_STDIN = (
    r"(?:sudo(?: -\w{1,9})*? (?:-[a-z]{0,3}S|--stdin)|(?:sudo )?(?:su|kinit|cryptsetup)\b"
    r"|(?:sudo )?(?:\w{0,3}passwd|gpg|docker|podman|helm)\b[^\n|;&]{0,99}?(?:-stdin|-fd[ =]0))"
)
_SHAPES = [
    _Shape(
        "private key",
        "-----",
        r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----(?=\s*+\Z|.{0,200}?[\w+/]{16})"
        r".*?(?:-----END [A-Z ]{0,50}-----|\Z)",
    ),
    _Shape(
        "private key",
        "-----",
        r"(?m)^[ \t]*+([A-Za-z0-9+/=]{4,76})\s{1,20}-----END [A-Z ]{0,30}PRIVATE",
    ),
    # A passage may begin in the middle of a key, which gives no cue.
    _Shape(
        "private key",
        "",
        r"(?m)^(?:[ \t]*+-----BEGIN (?:CERTIFICATE|PUBLIC KEY)-----\r?\n)?"
        r"(?:[ \t]*+[A-Za-z0-9+/]{60,76}={0,2}[ \t\r]*+$\n?)++",
        _is_key_body,
    ),
    _Shape(
        "access token",
        "akia|asia|ghp_|gho_|ghu_|ghs_|ghr_|_pat_|whsec_|shp|k_live|k_test|_v0_|ya00.|xox|xapp-"
        "|aiza|glpat-|tskey-|pypi-|sg.|eyj|sk-|hvs.|hvb.|age-s|:aa|dapi|gocspx-|atatt|pmak-|dp.|-us0",
        r"(?<![\w-])(?:(?:AKIA|ASIA)[0-9A-Z]{16}|(?:gh[pousr]|github_pat|whsec|shp[a-z]{2})_\w{16,}"
        r"|[sr]k_(?:live|test)_\w{10,}|do[opr]_v1_\w{40,}|dapi[0-9a-f]{32}"
        r"|[0-9a-f]{32}-us\d\d?"
        r"|(?:xox[abeprs]-|xapp-|AIza|glpat-|GOCSPX-|tskey-|pypi-Ag|sk-|ya29\.|hv[sb]\.|ATATT|PMAK-"
        r"|dp\.[a-z]{2}\.(?:\w{1,20}\.)?)[\w=-]{20,}"
        r"|AGE-SECRET-KEY-1\w{40,}|(?:bot)?\d{8,10}:AA[\w-]{30,}"
        r"|(?:SG\.|eyJ[\w-]{8,}+\.)[\w-]{8,}+\.[\w-]{8,})",
        _is_token,
    ),
    # Most vendors' tokens are a short prefix and a longer random part than their IDs have.
    _Shape(
        "access token",
        "_",
        r"(?<![\w/-])(?!pk_|cs_)[a-z]{2,8}(?:_[a-z]{2,7})?_[A-Za-z0-9]{30}[\w-]*+",
        is_base64,
    ),
    _Shape(
        "access token",
        "_pat_|_api_|_key_|_sk_|_secret_|_token_",
        r"(?<![\w/-])[a-z]{2,8}_(?:pat|api|key|sk|secret|token)_[\w-]{20,}",
        lambda token: is_random(token.split("_", 2)[2]),
    ),
    _Shape(
        "access token",
        "hook",
        r"(?:hooks\.slack\.com/\w{1,20}|/api/webhooks|/IncomingWebhook)/([\w/-]{20,})",
        _is_token,
    ),
    _Shape(
        "password", "@", r"://[^\s:/@]{0,100}:(?!\d{1,5}/)([^\s]{1,200})@[\w\[]", _is_url_password
    ),
    _Shape("password", "@tcp(", r"\w:([^\s:]{1,200})@tcp\(", _is_given),
    _Shape("access token", "@", r"://([\w-]{20,200})(?::[\w-]{0,20})?@", is_random),
    _Shape("password", " / ", r"@[\w.-]{3,60}\.[a-z]{2,8}`? / `?([^\s`|]{6,200})", _is_chosen),
    _Shape(
        "password",
        "-u|--proxy-user|--auth|http -a",
        r"""(?:(?<= )-[uU]|-user|--auth|http -a)[ =]?["']?[\w.@\\-]{1,60}[:%](?!\d+\s)"""
        + _ARGUMENT,
        _is_given,
    ),
    _Shape(
        "password",
        "htpasswd",
        rf"htpasswd -[a-zA-Z]{{0,3}}b[a-zA-Z]{{0,3}} \S{{1,100}} \S{{1,40}} {_ARGUMENT}",
        _is_given,
    ),
    *(
        _Shape(
            "password",
            commands,
            rf"\b(?:{commands})[^\n|;&]{{0,200}}? {flag}{_ARGUMENT}",
            _is_given,
        )
        for flag, commands in _PASSWORD_FLAGS.items()
    ),
    _Shape("password", "echo|printf", rf"{_ECHO}{_ARGUMENT}[\"']? ?\| ?{_READS_STDIN}", _is_given),
    _Shape("password", "<<<", rf"{_READS_STDIN}[^\n|;&<]{{0,200}}<<< ?{_ARGUMENT}", _is_given),
    # A line of .pgpass: host, port, database, user and password.
    _Shape(
        "password",
        ":0000|:*:",
        r"""(?<![^\s"'`])[\w.*/-]{1,200}+:(?:\d{4,5}|\*)(?::[A-Za-z_*][\w.@-]{0,62}){2}"""
        r""":((?:\\:|[^\s:"'`]){4,200}+)(?!:)""",
        _is_url_password,
    ),
    _Shape("password", "chpasswd", r"""\w:([^\s"':]{4,200})["']? ?\| ?(?:sudo )?chp""", _is_given),
    _Shape(
        "password",
        "pin |pin:|pin*|pin=|cvv|cvc|code is|code:|code 0|code for|code to|code*|combination|combo",
        r"\b(?:PIN|CVV|CVC|[Pp]in(?= code| number|:)|(?i:(?:my|the|sim|card|phone) pin"
        r"|(?:door|gate|alarm|safe|lock|lockbox|keypad|garage|unlock) (?:code|combination|combo)))"
        r"(?: code| number)?(?: (?:for|to|of|on) [\w '-]{1,40}?(?=:| is))?"
        r"(?: is| was)?[ :=*`|-]{1,6}(\d{3,8}|\d\d-\d\d-\d\d)\b(?![.-]\d)",
    ),
    _Shape(
        "card number",
        "0000",
        r"(?<![\w.-])(?:[2-6]\d{3}(?:\d{12}|(?:[ -]\d{4}){3})|3[47]\d\d[ -]?\d{6}[ -]?\d{5})"
        r"(?![\w-])",
        _passes_luhn,
    ),
    _Shape(
        "bank account",
        "000",
        r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?[A-Z0-9]{1,3})?\b",
        _passes_mod_97,
    ),
    _Shape("ID number", "000-00-0000", r"(?<![\w-])(?!000|666|9)\d{3}-(?!00)\d\d-\d{4}(?![\w-])"),
    _Shape(
        "ID number",
        "000000",
        r"(?i)\b(?:ssn|social security|passport|national id|licen[cs]e number|tax id"
        r"|national insurance|ni number|id number|id card)"
        r"(?: number| no\.?)?(?::| is)? #?([A-Z]{0,2}\d{6,12}[A-Z]?)\b",
    ),
]
_MANIFEST = regex(r"(?m)(?:^(?!---|[ \t]*```).*\n?)++")
_SECRET_KIND = regex(r"""\bkind"?: *["']?Secret\b""")
_DATA_BLOCK = regex(r"""(?m)^([ \t]*+)"?(?:data|stringData)"?:.*\n((?:\1[ \t].*\n?)++)""")
_DATA_VALUE = regex(r"""(?m)^[ \t]++(?:"?[\w.-]++"?:(?=\s))?+[ "']*+([^#\s][^\r\n"']{3,})""")
_AS_CUE = bytes.maketrans(b"123456789", b"000000000")


def shaped_values(text: str) -> Iterator[tuple[str, int, int]]:
    """The kind, start and end of each value that needs no label to be known as a secret."""
    holds = text.encode("ascii", "replace").translate(_AS_CUE).lower().decode().__contains__
    for shape in _SHAPES:
        if any(map(holds, shape.cues)):
            for match in shape.pattern.finditer(text):
                if shape.check(match[shape.pattern.groups]):
                    yield shape.kind, *match.span(shape.pattern.groups)
    if "Secret" in text:
        yield from _kubernetes_values(text)


def _kubernetes_values(text: str) -> Iterator[tuple[str, int, int]]:
    """Each value in the data of a Kubernetes Secret, whatever its key is called."""
    for manifest in _MANIFEST.finditer(text):
        if _SECRET_KIND.search(manifest[0]):
            for block in _DATA_BLOCK.finditer(text, *manifest.span()):
                for value in _DATA_VALUE.finditer(text, *block.span(2)):
                    if not is_placeholder(value[1]):
                        yield "access token", *value.span(1)
