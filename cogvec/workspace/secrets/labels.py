"""The words that announce a secret, and what each asks of a value."""

from collections.abc import Iterator
from typing import NamedTuple

from cogvec.workspace.secrets.values import Look
from cogvec_indexer.patterns import regex


class Sense(NamedTuple):
    """What a label names, and the least that a value must look like in each place."""

    kind: str
    alone: Look  # password="VALUE"
    stated: Look  # the password for staging is VALUE, says Mei
    nearby: Look  # the password was wrong, so I tried VALUE


PASSWORD = Sense("password", Look.PLAIN, Look.MIXED, Look.CHOSEN)
LOGIN = Sense("password", Look.CHOSEN, Look.CHOSEN, Look.STRONG)
ACCOUNT = Sense("password", Look.STRONG, Look.STRONG, Look.STRONG)
TOKEN = Sense("access token", Look.CHOSEN, Look.CHOSEN, Look.HEX)
KEY = Sense("access token", Look.HEX, Look.HEX, Look.RANDOM)


class Label(NamedTuple):
    """A word that announces a secret, where it stands in a text."""

    word: str
    sense: Sense
    start: int
    end: int  # of the whole name, as in SECRET_KEY_BASE


def word_set(words: str) -> frozenset[str]:
    """The words of a text, as a set."""
    return frozenset(words.split())


_SENSES = {
    **dict.fromkeys(
        word_set("""password passwd passphrase passcode pw psk pin requirepass storepass
        keypass passwort kennwort wachtwoord contraseña senha hasło lösenord пароль
        密码 パスワード 비밀번호""")
        | {"mot de passe", "identified by", "seed phrase", "recovery phrase", "mnemonic"}
        | {"recovery code", "backup code", "access code", "auth code"},
        PASSWORD,
    ),
    **dict.fromkeys(
        word_set("pass pwd login logon cred credential wifi wi-fi rocommunity")
        | {"server community", "community string"}
        | {"log in", "sign in", "logs in", "logged in"},
        LOGIN,
    ),
    **dict.fromkeys(
        word_set(
            "admin root user username account ssh ssid vpn unlock securestring sqlplus pgpass"
        ),
        ACCOUNT,
    ),
    **dict.fromkeys(word_set("secret token apikey bearer authorization cookie pat totp"), TOKEN),
    **dict.fromkeys(
        word_set("key auth sig signature salt pepper seed hmac license licence dsn")
        | word_set("session sessionid sessid sid code appid"),
        KEY,
    ),
}
# These count at the end of a longer word too, as in PGPASSWORD.
_ENDINGS = word_set("password passwd pw pwd secret token apikey sessionid sessid 密码 パスワード")
# What comes before "key" or "token" can make it a secret for sure, or none at all.
_PRIVATE = word_set("""api access secret private encryption signing master license licence account
    app application auth admin service subscription client shared preshared recovery deploy""")
PUBLIC = word_set("""public pub publishable host primary foreign sort partition cache idempotency
    object row routing dedup lookup unique site gpg pgp kms page next continuation pagination
    design s issue project existing pull tls recv forward backward""")
_NETWORKS = word_set("wifi fi wpa wep network")
# A value that has one of these words for its nearest label is something else.
OTHER = word_set("""id ids uuid guid name names user username login email host hostname server ssid
    network url uri endpoint arn ref file path dir version hash hashed digest checksum sha md
    fingerprint thumbprint commit revision rev branch tag build release ticket issue pr request
    trace job run pod image model region bucket type kind format algorithm alg method scheme
    encoding length size count limit prefix policy manager field hint pattern regex header alias
    public pub address serial etag nonce provider label rules error client
    tenant audience timeout ttl expire expires expiry""")
_IDENTIFIERS = word_set("id name hash checksum digest fingerprint commit")
# These leave a label what it is, as in PASSWORD_PROD.
_SAME = word_set(
    "key base value prod production stage staging dev test local old new admin root db stdin"
)
_PREFIXES = _PRIVATE | _SAME | {"user", "priv"}  # as in dbpass and appkey

_NAME_TAIL = regex(r"(?:[_-]?[A-Z][a-z]+|[_-][A-Za-z]+|_?\d+){0,4}")
_PASS_GIVEN = regex(r"""(?i:pass)["'*]*(?: ?[:=]|>)|[Pp]ass(?: is | +\|| \S+\d)""")
_OWNER = regex(r"\b(\w+) (?:of|for|that|which) (?:\w+ ){0,2}$")
_PIECE = regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def find_labels(text: str) -> Iterator[Label]:
    """Each label, in order."""
    for start, end, word in sorted(_label_words(text)):
        if not _is_edge(text, end):
            continue
        before = text[max(start - 30, 0) : start].rpartition("\n")[2]
        if not (word in _ENDINGS or _is_edge(text, start) or last_piece(before) in _PREFIXES):
            continue
        tail = match[0] if (match := _NAME_TAIL.match(text, end)) else ""
        if not OTHER.isdisjoint(pieces_of(tail)) or _is_other_use(text, word, start, end, before):
            continue
        sense = _sense(word, text[start:end], before, text[end : end + 1])
        if sense.alone < Look.CHOSEN and not _SAME.issuperset(pieces_of(tail)):
            sense = LOGIN  # password_strength
        yield Label(word, sense, start, end + len(tail))


def _label_words(text: str) -> Iterator[tuple[int, int, str]]:
    """Where each label's word stands. A search for each is much faster than one pattern for all."""
    lower = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    for word in filter(lower.__contains__, _SENSES):
        end = 0
        while (start := lower.find(word, end)) >= 0:
            end = start + len(word)
            is_plural = text.startswith(("s", "S"), end) and _is_edge(text, end + 1)
            yield start, end + is_plural, word


def _is_edge(text: str, at: int) -> bool:
    """Whether a word, or a part of a name in camel case, begins or ends here."""
    pair = text[max(at - 1, 0) : at + 1]
    if len(pair) < 2 or not (pair.isalpha() and pair.isascii()):
        return True
    return pair[1].isupper() and (pair[0].islower() or text[at + 1 : at + 2].islower())


def _is_other_use(text: str, word: str, start: int, end: int, before: str) -> bool:
    if before.endswith(("/", ":")) and text.startswith(before[-1], end):
        return True  # part of a path
    if (owner := _OWNER.search(before)) and owner[1].lower() in _IDENTIFIERS:
        return True
    match word:
        case "key" | "token" | "secret":
            return last_piece(before) in PUBLIC or before.lower().endswith("publickey")
        case "pass":  # mostly a verb, or a test's result
            return not (_is_in_name(before) or _PASS_GIVEN.match(text, start))
        case "passwd":  # mostly the command
            return text.startswith(" ", end) and not text.startswith((" =", " is"), end)
        case "login" | "logon":
            return text[end : end + 1] not in " =:*`\n\r|,\t("
        case "session" | "sessionid" | "sessid" | "sid":  # only in a cookie does it let one in
            return not text.startswith("=", end)
        case "code" | "appid":
            return not (before.endswith(("?", "&")) and text.startswith("=", end))
    return word in ("pat", "pin") and not text[start:end].isupper()


def _sense(word: str, written: str, before: str, next_character: str) -> Sense:
    qualifier, is_in_name = last_piece(before), _is_in_name(before)
    if word == "key" and qualifier in _NETWORKS:
        return PASSWORD
    if word == "key" and (qualifier in _PRIVATE or (is_in_name and written.isupper())):
        return TOKEN
    if word in ("pass", "pwd") and (is_in_name or not qualifier or next_character == "="):
        return PASSWORD
    if word == "secret" and is_in_name and written.isupper():
        return TOKEN._replace(alone=Look.PLAIN)
    return _SENSES[word]


def _is_in_name(before: str) -> bool:
    return before.endswith(("_", "-", ".")) or before[-1:].isalpha()


def last_piece(text: str) -> str:
    """The last word of a name or a text, in lower case."""
    return "".join(_PIECE.findall(text)[-1:]).lower()


def pieces_of(name: str) -> list[str]:
    """The words of a name in any style, in lower case."""
    return [piece.lower() for piece in _PIECE.findall(name)]
