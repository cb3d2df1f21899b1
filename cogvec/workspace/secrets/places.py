"""Where a label's value may stand: beside it, on a line below, or in its column."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from cogvec.workspace.secrets.judging import SMALL_WORDS, Span, judge
from cogvec.workspace.secrets.labels import (
    ACCOUNT,
    KEY,
    LOGIN,
    OTHER,
    PASSWORD,
    PUBLIC,
    Label,
    Sense,
    find_labels,
    last_piece,
    pieces_of,
    word_set,
)
from cogvec.workspace.secrets.values import MAX_JUDGED, Look, is_base64, look_of
from cogvec_indexer.patterns import regex

_MAX_WORDS = 16  # between a label and its value
_MAX_LINES = 12  # below a label
_MAX_LINE = 400  # characters

_PLACES = word_set("in at on of for from by since see under via into than like named called per")
_LINKS = word_set("is was are now still be : = - \N{EN DASH} — -> → => | ist lautet est es")
_CHANGES = word_set("set reset changed rotated updated been")
# After one of these the label is the subject, which it is not in "the password reset page".
_GOES_ON = _LINKS | _CHANGES | word_set("for to of on at in from we i you that has should will")

_QUOTED = r"""(?:"[^"\n]{1,200}"|'[^'\n]{1,200}'|`[^`\n]{1,200}`|“[^”\n]{1,200}”)"""
_BARE = r"""(?:(?![&;,][\w -]{1,30}=|</|\\n|\]\()[^\s"'`|])"""
_VALUE = rf"(?P<value>{_QUOTED}|{_BARE}{{1,200}})"
_WORD = regex(rf"(?P<value>(?<!\w){_QUOTED}|{_BARE}{{1,200}}|\|)")
_REST = regex(rf"{_BARE}*+")
_ASSIGNED = regex(
    rf"""(?:["'\]*`]{{0,3}}(?::[ ]?(?:str|string|String))?[ \t]{{0,40}}
        (?:=>|:=|:-|:(?!:)|[=\uff1a])(?:\*\*)?            # name: value
      |"?(?:[ ]\w+="[^"\n]{{0,99}}")?>              # <name>value
      |["'],(?=[ ]?["'])|\((?=["'])                 # ("name", "value"), name("value")
      |[ ](?=["']))[ \t]{{0,40}}(?:b(?=["']))?{_VALUE}""",
    re.VERBOSE,
)
_NAMED = regex(r"[(?]?(?:\w{1,9}:)?([A-Za-z_.-]{1,30})(?:=(?!=)|:(?=[\da-f]{7}))")
_UNUSUAL = regex(r"[A-Za-z]\d|\d[A-Za-z]|[-_.]\d\d|\w[!#$%&@^]|[A-Z]{2}[a-z]+[A-Z]|[A-Za-z]{16}")
_UNLABELLED = regex(
    r"""(?:[:=]|\s[/—-]\s|\sis\s)[ *"'`]{0,5}+(?=\S{0,40}?\d)
    (?P<value>[\w+/-]{32,200}+={0,2}|(?=\S{0,30}?[!#$&*@^])[^\s"'`|]{8,60}+)(?![^\s"'`,;|])""",
    re.VERBOSE,
)
_DATA = word_set(
    "cursor integrity data content body doc sheet folder cid sid value cert certificate ca n"
)
_PAIR = regex(
    r"""(?<![^\s"'`(=*])[\w@.+\\-]{2,60}+(?:[`"'*]{0,2} / |[/:](?=[^\s/*])|["'], ?(?=["']))"""
)
_PHRASE = regex(r"[ \t:*]{1,4}(?:is )?((?:[a-z]{3,10} ){3,23}[a-z]{3,10})\.?\r?$", re.M)
_LIKELY = regex(r"""(?<![^\s"'`])(?=[^\s\d]*+\d)(?P<value>[^\s"'`=]{7,}+)(?=[\s"'`])""")
_IS_NAMED = regex(r"""["'`),;]* +(?:(?:is|as|for|#|//|<-) |\(|\| .*--)(?:\w+ ){0,4}""")
_ITEM = regex(
    rf"""[ \t>]*+(?:[-*:][ ]|\d+\.[ ])?
    (?:(?P<name>[\w "'*().-]{{1,40}}?)(?::\**[ ]|[ ]?=[ ]?(?![=\s]|$)|[ ][-—][ ])[ ]*
      |<(?P<tag>\w+)>)?
    (?:\S{{1,60}}[ ]/[ ])?{_VALUE}(?:</\w+>|[ ]+[(\#].*)?,?\s*""",
    re.VERBOSE,
)
_FILLER = regex(r"[ \t>]*+(?:(?:```|~~~)\w*|[-=]{3,})?\s*+")
_SEPARATORS = [regex(separator) for separator in (r"\|", "\t", ",", ";", " {2,}")]
_RULE = regex(r"[ \t>|:+=-]+\r?")
_HEADER_CELL = regex(r"""[\s"*`]*+(?:[^\W\d][\w/()-]*+ ?){0,4}+["*`\s]*+""")


def labelled_values(text: str) -> Iterator[tuple[str, int, int]]:
    """The kind, start and end of each value that a label marks as a secret."""
    yield from _under_any_name(text)
    labels = list(find_labels(text))
    # A label reaches as far as the next of its sense, so that no text is read many times over.
    reaches, following = list[int](), dict[Sense, int]()
    for label in reversed(labels):
        reaches.append(following.get(label.sense, len(text)))
        following[label.sense] = label.start
    taken = table_end = 0
    for label, reach in zip(labels, reversed(reaches), strict=True):
        if label.start < taken:
            continue
        if label.start >= table_end:
            cells, table_end = _table(text, label)
            yield from cells
        for start, end in _values(text, label, reach, table_end):
            if end - start >= MAX_JUDGED - 10 and (rest := _REST.match(text, end)):
                taken = end = rest.end()
            yield label.sense.kind, start, end


def _under_any_name(text: str) -> Iterator[tuple[str, int, int]]:
    """A key or a strong password needs no known label, so long as its name does not clear it."""
    for match in _UNLABELLED.finditer(text):
        name = text[max(match.start() - 60, 0) : match.start()].rpartition("\n")[2]
        pieces = set(pieces_of(" ".join(name.split()[-3:])))
        if not pieces or pieces & (OTHER | PUBLIC | _DATA) or re.search(r"[/?&]\S*$", name):
            continue
        value = match["value"]
        if span := judge(match, ACCOUNT):
            yield PASSWORD.kind, *span
        elif len(value) >= 32 and is_base64(value) and look_of(value) is Look.RANDOM:
            yield KEY.kind, *match.span("value")


def _values(text: str, label: Label, reach: int, table_end: int) -> Iterator[Span]:
    line_end = _line_end(text, label.end)
    is_second = "/" in text[max(label.start - 2, 0) : label.start]  # user/password: a/b
    if label.sense in (LOGIN, ACCOUNT) or label.word == "auth" or is_second:
        yield from _pairs(text, label, line_end, reach)
    if label.sense is PASSWORD and (phrase := _PHRASE.match(text, label.end)):
        is_phrase = label.word.endswith(("phrase", "mnemonic")) or len(phrase[1]) == 19
        if is_phrase and SMALL_WORDS.isdisjoint(phrase[1].split()):
            yield phrase.span(1)
    if assigned := _ASSIGNED.match(text, label.end):
        is_exact = assigned[0].startswith("=") and " " not in assigned[0]
        if span := judge(assigned, label.sense, is_stated=True, is_exact=is_exact):
            yield span
    end = min(line_end, reach + MAX_JUDGED)
    if text.endswith((" is", " to", " was"), 0, end):  # a wrapped sentence
        end = _line_end(text, end + 1)
    # Most labels are in plain prose, which is not worth reading word by word.
    if _UNUSUAL.search(text, label.end, end) or (label.sense is PASSWORD):
        yield from _beside(text, label, end, reach)
    if table_end <= line_end <= reach:
        yield from _below(text, label, line_end, reach)
    if label.sense is not KEY:
        yield from _before(text, label)


def _beside(text: str, label: Label, end: int, reach: int) -> Iterator[Span]:
    """Values among the words that follow a label in its line."""
    closing = text[label.end : label.end + 3]
    start = label.end + len(closing) - len(closing.lstrip("*`\"'"))
    sentence = _Sentence(text[max(label.start - 40, 0) : label.start])
    for word in islice(_WORD.finditer(text, start, end), _MAX_WORDS):
        if word.start() > reach or word[0] in ("{{", "${{"):  # a template
            return
        span = None
        if named := _NAMED.match(word[0]):
            is_value = label.word == "cookie" or named[1].lower() in ("value", "default")
            if is_value and (value := _WORD.match(text, word.start() + named.end())):
                span = judge(value, label.sense, is_stated=True)
        elif word.start() > start and len(word[0]) >= 4 and (sense := sentence.sense(label.sense)):
            may_be_plain = bool(sentence.words) or text.endswith("--", 0, label.start)
            span = judge(word, sense, sentence.is_stating, may_be_plain=may_be_plain)
        if span:
            yield span
        sentence.add(word[0].lower())


class _Sentence:
    """The words since a label, and what they say of the next one."""

    def __init__(self, before: str) -> None:
        self.words = list[str]()
        self.is_stating = True  # the next word is what the label is said to be
        self._is_linked = True  # it follows "is", a colon or the like
        self._is_subject = True  # unlike in "the password reset page"
        self._is_answered = False
        self._is_change = not _CHANGES.isdisjoint(before.lower().split())

    def add(self, word: str) -> None:
        word = word.strip("*") or word
        if not self.words:
            self._is_subject = word in _GOES_ON or not word[0].isalpha()
        elif self._is_linked and word not in _LINKS and word not in _CHANGES and word != "to":
            self._is_answered = True
        self._is_change |= word in _CHANGES
        self._is_linked = word in _LINKS or word[-1] == ":" or (word == "to" and self._is_change)
        self.is_stating = self._is_subject and self._is_linked and not self._is_answered
        self.words.append(word)

    def sense(self, sense: Sense) -> Sense | None:
        """What is left of a label's sense at the next word."""
        if not self.words:
            return sense
        if self.words[-1] in _PLACES or self.words[-1] in ("the", "a", "an"):
            return None
        nearest = next((word for word in reversed(self.words) if word not in _LINKS), "")
        is_owner = self.is_stating and self.words[0] in _PLACES  # the password for the server is
        if last_piece(nearest) in OTHER and not (is_owner or nearest.endswith(",")):
            return None
        if self.words[0].strip(":") in OTHER:
            return sense._replace(nearby=Look.STRONG)
        is_other_field = self.words[-1] == ":" and nearest.endswith('"') and "value" not in nearest
        if is_other_field or not (self._is_linked or self._is_subject):
            return sense._replace(nearby=max(sense.nearby, Look.RANDOM))
        return sense


def _before(text: str, label: Label) -> Iterator[Span]:
    """The last likely value that leads up to a label in its line: use VALUE as the password."""
    start = max(label.start - 120, 0)
    start = max(start, text.rfind("\n", start, label.start))
    for word in list(_LIKELY.finditer(text, start, label.start))[-1:]:
        leading = pieces_of(text[max(word.start() - 20, start) : word.start()])[-1:]
        if OTHER.isdisjoint(leading) and _PLACES.isdisjoint(leading):
            is_named = _IS_NAMED.fullmatch(text, word.end(), label.start)
            if span := judge(word, label.sense if is_named else ACCOUNT):
                yield span


def _pairs(text: str, label: Label, end: int, reach: int) -> Iterator[Span]:
    """The second of a user name and a password."""
    for mark in islice(_PAIR.finditer(text, label.start, min(end, label.end + 100)), 3):
        if mark.start() > reach:
            return
        is_spaced = " / " in mark[0]
        if label.sense is ACCOUNT and not is_spaced and mark.start() > label.start:
            continue
        may_be_plain = label.sense is LOGIN and text.startswith(":", label.end)
        value = _WORD.match(text, mark.end(), end)
        sense = LOGIN if label.word == "account" else PASSWORD
        if value and (span := judge(value, sense, is_spaced, may_be_plain=may_be_plain)):
            yield span


def _below(text: str, label: Label, line_end: int, reach: int) -> Iterator[Span]:
    """Values that have a line to themselves: in a fence, in a list, or after `value:`."""
    rest = text[label.end : line_end].strip(" \r*`\"'")
    is_open = not rest or rest.endswith((":", "{", "[", "|", ">-"))
    sense = LOGIN._replace(nearby=Look.CHOSEN) if label.sense is LOGIN else label.sense
    is_first = True
    for line in islice(_lines(text, line_end), _MAX_LINES):
        if line[0] > reach:
            return
        if _FILLER.fullmatch(text, *line):
            continue
        if not (item := _ITEM.fullmatch(text, *line)):
            return
        name = pieces_of(item["name"] or item["tag"] or "")
        is_own = name in ([], ["value"], ["default"], ["string"])
        if is_own or (is_open and OTHER.isdisjoint(name)):
            is_stated = is_own and (is_open or bool(name))
            may_be_plain = bool(name) or (is_first and rest == ":" and "- " not in item[0])
            if span := judge(item, sense, is_stated=is_stated, may_be_plain=may_be_plain):
                yield span
        is_first = False


def _table(text: str, label: Label) -> tuple[list[tuple[str, int, int]], int]:
    """If the label's line heads a table, the secrets in its columns. And where the table ends."""
    start, end = text.rfind("\n", 0, label.start) + 1, text.find("\n", label.end)
    if end < 0:
        return [], len(text)
    header = text[start:end]
    separator = next((each for each in _SEPARATORS if each.search(header.strip())), None)
    if not separator or len(header) > _MAX_LINE:
        return [], end
    names = separator.split(header)
    is_ruled = _RULE.fullmatch(text, end + 1, _line_end(text, end + 1))
    if not is_ruled and ("|" in header or not all(map(_HEADER_CELL.fullmatch, names))):
        return [], end
    senses = [_column_sense(name) for name in names]
    if not any(senses):
        return [], end
    found = list[tuple[str, int, int]]()
    for row in re.compile(r"\n(.*)").finditer(text, end):
        bounds = [each.span() for each in separator.finditer(text, *row.span(1))]
        if not bounds:
            break
        edges = chain([row.start(1)], *bounds, [row.end()])
        for sense, left, right in zip(senses, edges, edges, strict=False):
            words = list(islice(_WORD.finditer(text, left, right), 4)) if sense else []
            for word in words:
                is_alone = len(words) == 1
                if sense and (span := judge(word, sense, is_alone, may_be_plain=bool(is_ruled))):
                    found.append((sense.kind, *span))
        end = row.end()
    return found, end


def _column_sense(name: str) -> Sense | None:
    if name.strip().lower() == "pass":  # just as well a count of tests
        return LOGIN
    for label in find_labels(name.strip()):
        if label.sense is not ACCOUNT and OTHER.isdisjoint(pieces_of(name)[-1:]):
            return label.sense
    return None


def _lines(text: str, line_end: int) -> Iterator[Span]:
    """The lines after the one that ends at `line_end`, up to the first long one."""
    while text.startswith("\n", line_end):
        start, line_end = line_end + 1, _line_end(text, line_end + 1)
        yield start, line_end


def _line_end(text: str, at: int) -> int:
    end = text.find("\n", at, at + _MAX_LINE)
    return min(len(text), at + _MAX_LINE) if end < 0 else end
