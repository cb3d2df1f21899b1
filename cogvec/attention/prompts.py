"""Reading a prompt: which parts of it to search for, and which phrases it holds."""

import re
import unicodedata

from cogvec.recall.probes import probes_of
from cogvec.secrets import redact
from cogvec_indexer.terms import STOP_WORDS, UNSPACED, query_terms
from cogvec_models import Embedder

_SHORT = 400  # a prompt that is searched for as it is
_READABLE = 2_000  # one that the model can still make sense of as a whole
_END = 500
_KEYWORDS = 8
_SMALL_TALK_TERMS = 4
_PASTE_MARK = re.compile(r"</?pasted_content[^<>]{0,200}>")
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s|$)|[。！？]|$)", re.MULTILINE)
_LETTER = re.compile(rf"[^\W{UNSPACED}]")


def views_of(prompt: str) -> list[str]:
    """The texts to search for. Around a long paste, the question comes first or last."""
    text = _PASTE_MARK.sub("\n", prompt).strip()
    if len(text) <= _SHORT:
        return [text] if text else []
    ends = _gist(_SENTENCE.findall(text[:_END])), _gist(_SENTENCE.findall(text[-_END:])[::-1])
    return list(dict.fromkeys([*ends, text] if len(text) <= _READABLE else ends))


def is_small_talk(views: list[str], model: Embedder) -> bool:
    """Whether a prompt is as idle as "thanks"."""
    terms = [term for view in views for term in query_terms(view)]
    if len(terms) > _SMALL_TALK_TERMS or any(term.is_identifier for term in terms):
        return False
    return not terms or probes_of(model).is_chatter(model.embed_query(views[-1]))


def folded(text: str) -> str:
    """`text` without the differences of case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def holds_phrase(text: str, phrase: str) -> bool:
    """Whether the whole words of `phrase` are in `text`. Both must be `folded`."""
    start = text.find(phrase) if phrase else -1
    while start >= 0:
        stop = start + len(phrase)
        edges = text[max(start - 1, 0) : start] + phrase[0], phrase[-1] + text[stop : stop + 1]
        if all(len(_LETTER.findall(pair)) < 2 for pair in edges):
            return True
        start = text.find(phrase, start + 1)
    return False


def keywords_of(prompt: str) -> list[str]:
    """A few words by which to know a prompt again, too few to give it away."""
    words = re.findall(r"\w[\w./-]*\w", redact(prompt[:_READABLE]).casefold())
    kept = (word for word in words if 2 < len(word) <= 24 and word not in STOP_WORDS)
    return list(dict.fromkeys(kept))[:_KEYWORDS]


def _gist(sentences: list[str]) -> str:
    """Of sentences that run inward from one end: the first question, else the first real one."""
    telling = [sentence for sentence in sentences if len(sentence) > 15] or sentences
    return next((s for s in telling[:3] if s.endswith(("?", "？"))), telling[0])
