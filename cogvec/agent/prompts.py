"""Reading a prompt: which parts of it to search for, and which phrases it holds."""

import re
from dataclasses import dataclass
from itertools import islice

from cogvec.recall.calibration import probes_of
from cogvec.recall.features import abridged
from cogvec.workspace.secrets import REDACTED, redact
from cogvec_indexer.languages.lists import QUESTION_MARKS, listed, words_in
from cogvec_indexer.patterns import regex
from cogvec_indexer.terms import STOP_WORDS, UNSPACED, query_terms
from cogvec_models import Embedder

_SHORT = 400  # a prompt that is searched for as it is
_WHOLE = 1_000  # one whose every word still counts
_OPENING = 700  # a long plan opens with its title and its context
_END = 500
_TELLING = 15  # bytes, since a few Chinese characters make a sentence
_KEYWORDS = 8
_MAX_ATTACHMENTS = 50
_SMALL_TALK_TERMS, _SMALL_TALK_TOKENS = 4, 10
_NOT_A_WORD = regex(rf"[\d{UNSPACED}]")
_ALSO_ENGLISH = STOP_WORDS | set(
    "bom bra c continue dir gut hat mach ok super tack top war y".split()
)
_PASTE_MARK = regex(r"</?pasted_content[^<>]{0,200}>")
_ATTACHMENT = regex(r'(?<![^\s(])@(?:"([^"\n]{1,500})"|((?:\\ |\S){1,500}))')
_SENTENCE = regex(r"\S.*?(?:[.!?؟](?=\s|$)|[。！？]|$)", re.MULTILINE)
_LETTER = regex(rf"[^\W{UNSPACED}]")
# Text without spaces has no words to pick from, so its first two characters stand for it.
_WORD = regex(rf"([{UNSPACED}]{{1,2}})[{UNSPACED}]*|((?:[^\W{UNSPACED}]|\b[./-]\b)+)")
# The probes are English, and to an English model all of these look like any note in their script.
_UNSPACED_CHATTER = regex(
    r"(?:(?:[谢謝]{2}[你您]?|多[谢謝]|好[的吧]?|是的|可以|继续|繼續|你好|明白了?|收到|[嗯对對]"
    r"|非常感[谢謝]|(?:问题|問題)?解[决決]了|搞定了|成功了|可以了|没问题|辛苦了"
    r"|(?:うまくいき|動き|助かり|直り|解決し|でき)ました|いいですね|お疲れ様(?:です)?"
    r"|どうも|ありがとう(?:ございます)?|はい|了解(?:です)?|続けて|お願いします|こんにちは"
    r"|감사합니다|고마워요?|네|좋아요?|계속)\W*){1,4}"
)


@dataclass(frozen=True)
class Prompt:
    """What the user typed, and the texts to search for."""

    text: str
    queries: list[str]
    is_small_talk: bool
    """There is nothing to search for, or it is as idle as "thanks"."""

    @classmethod
    def read(cls, text: str, model: Embedder | None) -> "Prompt":
        """Without a model there is no vault, and so no point in searching."""
        # Secrets go before a long prompt is cut, which could leave half of one.
        queries = queries_of(redact(text) if model and model.is_remote else text)
        if model and queries:  # each is embedded while the one before is ranked
            model.expect_queries([abridged(query, model) for query in queries])
        return cls(text, queries, not queries or model is None or _is_small_talk(queries, model))


def queries_of(prompt: str) -> list[str]:
    """The texts to search for. The last stands for the prompt's topic.

    Around a long paste, the question comes first or last.
    """
    text = _PASTE_MARK.sub("\n", prompt).strip()
    if len(text) <= _SHORT:
        return [text] if text else []
    ends = _SENTENCE.findall(text[:_END]), _SENTENCE.findall(text[-_END:])[::-1]
    if len(text) <= _WHOLE:
        return list(dict.fromkeys([*filter(_asks, map(_gist, ends)), text]))
    terse = [end[0] for end in ends if _is_pointed(end[0])]
    return list(dict.fromkeys([*terse, *map(_gist, ends), text[:_OPENING]]))


def attachments_of(prompt: str) -> list[str]:
    """The files that a prompt attaches with `@`, as typed. A range keeps its `#L1-5`."""
    found = islice(_ATTACHMENT.finditer(prompt), _MAX_ATTACHMENTS)
    return [match[1] or match[2].replace("\\ ", " ").rstrip(".,;:!?)") for match in found]


def _is_small_talk(queries: list[str], model: Embedder) -> bool:
    if all(map(_UNSPACED_CHATTER.fullmatch, queries)):
        return True
    terms = [term for query in queries for term in query_terms(query)]
    if any(term.is_identifier for term in terms):
        return False
    if _is_idle_elsewhere(text := " ".join(queries)):
        return True
    # Other languages' stop words and pairs of characters are terms too, so count their tokens.
    if len(terms) > _SMALL_TALK_TERMS and not (
        probes_of(model).is_multilingual and model.count_tokens([text])[0] <= _SMALL_TALK_TOKENS
    ):
        return False
    if terms and not model.can_embed(queries[-1]):
        return False
    return not terms or probes_of(model).is_chatter(model.embed_query(abridged(queries[-1], model)))


def _is_idle_elsewhere(text: str) -> bool:
    """Whether it is only thanks or assent in another language, which an English model misses."""
    words = set(words_in(text))
    is_listed = words <= listed("other", "idle") and not _NOT_A_WORD.search(text)
    return is_listed and bool(words - _ALSO_ENGLISH)


def holds_phrase(text: str, phrase: str) -> bool:
    """Whether the whole words of `phrase` are in `text`. Both must be folded."""
    start = text.find(phrase) if phrase else -1
    while start >= 0:
        stop = start + len(phrase)
        edges = text[max(start - 1, 0) : start] + phrase[0], phrase[-1] + text[stop : stop + 1]
        if all(len(_LETTER.findall(pair)) < 2 for pair in edges):
            return True
        start = text.find(phrase, start + 1)
    return False


def keywords_of(queries: list[str]) -> list[str]:
    """A few words by which to know a prompt again. Never all of them, however short it is."""
    text = redact("\n".join(queries)[: 2 * _WHOLE]).replace(REDACTED, " ").casefold()
    found = _WORD.findall(text)
    words = (pair or word for pair, word in found if len(pair) == 2 or 2 < len(word) <= 24)
    kept = [word for word in dict.fromkeys(words) if word not in STOP_WORDS][:_KEYWORDS]
    if kept and {match[0] for match in _WORD.finditer(text)} <= set(kept):
        kept.remove(min(kept, key=len))
    return kept


def _is_pointed(sentence: str) -> bool:
    """Whether it asks something, however short it is: `why redis?`, `ADR-042`."""
    is_named = any(term.is_identifier for term in query_terms(sentence))
    return not _is_telling(sentence) and (is_named or _asks(sentence))


def _is_telling(sentence: str) -> bool:
    return len(sentence.encode(errors="replace")) > _TELLING


def _asks(sentence: str) -> bool:
    return sentence.endswith(QUESTION_MARKS)


def _gist(sentences: list[str]) -> str:
    """Of sentences that run inward from one end: the first question, else the first real one."""
    telling = list(filter(_is_telling, sentences)) or sentences
    return next(filter(_asks, telling[:3]), telling[0])
