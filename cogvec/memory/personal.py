"""What a statement about a user is: its category, its importance, and what it can replace."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Literal

from cogvec.agent.personal import ALLERGY
from cogvec_indexer.terms import STOP_WORDS, content_ids, query_terms
from cogvec_indexer.text import fold

Category = Literal["fact", "preference", "task"]

DIETS = "vegetarian|vegan|pesc[ae]tarian|flexitarian|omnivore|carnivore"
RELATIVES = (
    r"wife|husband|partner|spouse|fiance+|(?:boy|girl|best )?friend|(?:step|grand)?(?:son|daughter"
    r"|mother|father|parent)|kid|child|children|baby|toddler|mum|mom|dad|grandma|grandpa|brother"
    r"|sister|boss|colleague|coworker|roommate|neighbou?r|aunt|uncle|cousin|niece|nephew|dog|cat"
    r"|guest"
)

_SELF = r"(?:i|i'm|i am|i've|i have|we|we're|we are|we've|we have|(?:the )?user(?: is)?)"
_NUMBER = r"(?:\d\d?|one|two|three|four|five|six|seven|eight|nine|ten)"
_MY = r"^my (?:new |current )?"
_ADVERBS = r"(?:(?:\w+ly|now|also|just|still|already|always|never|usually|have|had|been) )*"
_OTHERS = re.compile(rf"^(?:my|our) (?:[\w-]+ ){{0,2}}?(?:{RELATIVES})s?\b")
_APOSTROPHE = re.compile(
    r"\b(?:(?:do|does|did|ca|wo|is|are|was|have|has|would|could|should)n(?=t\b)|i(?=m\b|ve\b)"
    r"|i(?=d (?:rather|like|love|prefer))|(?:that|what|let)(?=s\b)|they(?=re\b))",
    re.IGNORECASE,
)
_NAME = re.compile(
    r"\b(?:my|user's) (?:first |full |real )?name(?:'s| is)\b"
    r"|\bi go by\b(?! (?:bus|train|car|bike))|^name:"
    r"|(?<!n't )(?<!never )\bcall me\b(?! (?:an?|at|on|when|back|later|if|every)\b)"
    r"|\bi(?:'m| am) called\b|\bto be called\b|\bchanged my name\b"
)
_INTRODUCTION = re.compile(r"(?:I'm|I am|i'm) [A-Z][a-z]+(?: [A-Z][a-z]+)?\W*")
_NATIONALITY = re.compile(r"(?:ish|ese|ican|[^l]ian|ch|man|eek|iss|ani|qi|eli|hai)\W*$")
_DIET = re.compile(
    rf"\b(?:{DIETS}|halal|kosher|keto|paleo|plant.based|(?:gluten|dairy|lactose|nut|sugar).free"
    r"|low.(?:carb|sodium|salt|fodmap)|diabet\w+|teetotal\w*|diet\b(?! coke| soda)"
    r"|(?:n't|not|never|cannot|no longer|stopped|quit|gave up|started) (?:eat|drink)(?:s|ing)?"
    r"|eats? (?:meat|fish)|(?:gave up|quit|avoids?) (?:meat|dairy|gluten|alcohol|sugar|pork))\b"
    # A vegan friend, or one vegan dinner, is no diet.
    rf"(?! (?:(?:{RELATIVES}|recipe|restaurant|idea)s?|dinner|lunch|meal|dish|cake|burger|pizza)\b)"
)
_FIRM = re.compile(
    r"\b(?:always|never|hates?|can't stand|cannot stand|despise|refuse|must|only ever|strongly"
    r"|strictly|from now on|going forward)\b"
)
_PREFERENCE = re.compile(
    r"\b(?:(?:dis)?likes?|loves?|enjoys?|prefer\w*|hates?|adore|favou?rite|fan of|can't stand|into"
    r"|rather|avoids?|keen on|obsessed|from now on|going forward|go-to|wants)\b"
    r"|^(?:please )?(?:always|never|don't|do not|keep|use|answer|reply)\b"
)
# What a person has only one of at a time. A group in a pattern is part of the slot's name.
_SLOTS = {
    "home": rf"^{_SELF} {_ADVERBS}(?:live in|living in|based in|moved to|relocated to"
    r"|moved from .{2,40} to|moved back to)\b(?! the (?!uk|us|netherlands))"
    r"(?! (?:an?|my|our|another|\w+ing \w+|\w+ times|fear|hope"
    r"|nights?|days|\w+.time|remote|linux|windows|mac"
    r"|macos|android|ios|iphone|python|rust|typescript|vim|management)\b)",
    "employer": rf"^{_SELF} {_ADVERBS}(?:work(?:ing)? (?:at|for)|employed (?:at|by)"
    r"|(?:started|got) (?:working|a (?:new )?job) (?:at|for|with))\b"
    r"(?! (?:home|nights?|weekends?|\d+|hours|free|fun|my|a (?:standing )?desk)\b)",
    "job": rf"^{_SELF} {_ADVERBS}(?:work(?:ing)? as|promoted to)\b",
    "age": r"^i(?:'m| am|(?:'ve| have)?(?: just)? turned) \d\d?(?: years old| now)?$",
    "diet": rf"^(?:{_SELF}|is) (?:(?:\w+ly|now|also|just|still|been|not|no longer|an?|strict|went"
    r"|gone|going|became|become|turned|stopped|started|being|switched|back|to|follow|eat) )*"
    rf"(?:{DIETS}|(?<!not )eat(?:ing)? meat)(?=$|\W\W| (?:now|any|again|since|for|and|but|these"
    r"|diet|last|this|in|as|too|myself|with|\d))",
    "favorite": r"^my (?:new |current |all.time )?favou?rite ([\w ]{2,30}?) (?:is|are)\b",
    # Only a value of the right shape counts: "my phone is dead" names no new phone.
    "amount": rf"{_MY}((?:phone |mobile )?number|address|shoe size|budget|salary|rent) is(?! due)"
    r" \D{0,12}\d",
    "device": rf"{_MY}(car|phone|laptop) is (?:now )?an? (?!mess|bit|little|piece|pain)",
    "own": rf"{_MY}(e-?mail(?=.*@)|birthday|time ?zone|pronouns)(?: address)? (?:is|are) "
    r"(?!\w+ing\b|not|wrong|soon|to(?:day|morrow))",
    "car": rf"^i {_ADVERBS}drive an?\b",
    "count": rf"^(?:i|we) {_ADVERBS}(?:have|'ve got) {_NUMBER} (\w+?)s?(?: now)?$",
    "age of": rf"^my ({RELATIVES}) (?:is|(?:just )?turned) {_NUMBER}"
    r"(?: years old| now|,? not \w+)?$",
    "length": r"^i (?:\w+ )?(?:prefer|like|want) (?:short|long|brief|concise|detailed)\w* "
    r"(?:answers|replies|responses)",
    "setting": r"^wants the assistant's (\w+) at\b",
}
_PERSON = re.compile(
    rf"(?i:{_MY}(manager|boss|dentist|doctor) is )(?:now )?(?:called |named |dr\b|[A-Z][a-z])"
)
_ENDING = re.compile(
    r"\b(?:no longer|any ?more|any longer|stopped|quit|gave up|given up|sold|outgr[eo]wn?|cancel+ed"
    r"|(?:dropped|left)(?! (?:my|the|our|an?|some) (?!job|company|team))(?!.hand)|got rid of"
    r"|gone off)\b"
)
_FILLER = re.compile(r"\b(?:really|actually|still|totally|quite|\w+n't|like i said)\b")
_NEGATION = re.compile(r"n't\b|\b(?:not|never|cannot|hates?|dislikes?|despise|avoids?)\b")
_SWITCH = re.compile(r"\b(?:switch|chang|mov)\w+ from (.{2,40}?) to\b|\binstead of (.{2,40})")
_RATHER = re.compile(r"\bprefers? (.{2,40}?) (?:over|to) (.{2,40})")
# The words of a stance, as against the thing that it is about.
_STANCE = STOP_WORDS | frozenset(
    """like love enjoy hate dislike despise adore prefer avoid fan big huge stand anymore longer
    more stopped quit gave given up sold outgrew outgrown cancelled canceled dropped left got rid
    gone off actually really now don doesn didn won cannot never always still again started
    eat drink use work live own play last month week year ago recently turns out much any""".split()
)
_STANCE_TERMS = frozenset(term.text for word in _STANCE for term in query_terms(word))


@dataclass(frozen=True)
class Statement:
    """Something to remember, in the user's words."""

    text: str
    category: Category
    due: date | None = None


@dataclass(frozen=True)
class Kind:
    """How a statement is filed."""

    category: Category
    importance: int = 3
    is_standing: bool = False
    """Whether it belongs in the profile that goes with every prompt."""


def with_apostrophes(text: str) -> str:
    """With "dont" as "don't", and "im" as "i'm"."""
    return _APOSTROPHE.sub(r"\g<0>'", text.replace("’", "'"))


def kind_of(text: str) -> Kind:
    """By English words. A statement in another language is a plain fact."""
    said = _said(text)
    is_own, is_firm = not _OTHERS.match(said), bool(_FIRM.search(said))
    if ALLERGY.search(said):  # also a child's, since the user may cook for them
        return Kind("fact", 5, True)
    if is_own and _is_name(text):
        return Kind("fact", 5, True)
    if is_own and _DIET.search(said):
        return Kind("preference", 5, True)
    if _PREFERENCE.search(said) or is_firm:
        return Kind("preference", 3 + is_firm, is_own and is_firm)
    return Kind("fact")


def repeats(new: str, old: str) -> bool:
    """Whether two statements differ only in words that carry nothing, as "I am" and "I'm" do."""
    new, old = _said(new), _said(old)
    is_same_stance = _is_negative(new) == _is_negative(old)
    return is_same_stance and content_ids(_FILLER.sub("", new)) == content_ids(_FILLER.sub("", old))


def replaces(new: str, old: str) -> bool:
    """Whether a statement ends an earlier one. Likes, pets and allergies add up, so most do not."""
    if (slot := slot_of(new)) and slot == slot_of(old) and _ends_slot(_said(new), _said(old), slot):
        return True
    new, old = _said(new), _said(old)
    if _owner(new) != _owner(old):
        return False
    ours, theirs = _subject(new), _subject(old)
    if (now := _RATHER.search(new)) and (then := _RATHER.search(old)):
        return bool(_subject(now[2]) & _subject(then[1]))
    if switch := _SWITCH.search(new):
        return not _is_negative(old) and _names_all(_subject(switch[1] or switch[2]), theirs)
    if _is_negative(new) == _is_negative(old):
        return False
    if _ENDING.search(new):
        return _names_all(ours, theirs) or _names_all(theirs, ours)
    return bool(ours) and ours == theirs


def _ends_slot(new: str, old: str, slot: str) -> bool:
    """Not being vegan is no news about being vegetarian."""
    if slot != "diet" or not _is_negative(new):
        return True
    return bool(set(re.findall(DIETS, new)) & set(re.findall(DIETS, old)))


def _names_all(some: set[str], others: set[str]) -> bool:
    """Whether the words of one subject are those of another, give or take two.

    A statement that lists more things must stand, or they would end with it.
    """
    return bool(some) and some <= others and len(others - some) <= 2 and "and" not in others - some


def _said(text: str) -> str:
    return fold(with_apostrophes(text)).rstrip(".!")


def _is_name(text: str) -> bool:
    is_introduction = _INTRODUCTION.fullmatch(with_apostrophes(text)) and not (
        _NATIONALITY.search(text) or _DIET.search(text.casefold())
    )
    return bool(is_introduction or _NAME.search(_said(text)))


def slot_of(text: str) -> str:
    """Which of the things that a person has only one of a statement gives, if any."""
    if _NAME.search(said := _said(text)):
        return "name" if re.search(r"\bname\b", said) else "nickname"
    if person := _PERSON.match(text):
        return person[1].casefold()
    for name, pattern in _SLOTS.items():
        if found := re.search(pattern, said):
            return " ".join([name, *filter(None, found.groups())]).replace("our", "or")
    return ""


def _owner(said: str) -> str:
    return other[0] if (other := _OTHERS.match(said)) else ""


def _is_negative(said: str) -> bool:
    return bool(_ENDING.search(said) or _NEGATION.search(said))


def _subject(said: str) -> set[str]:
    terms = {term.text for term in query_terms(said)} - _STANCE_TERMS
    terms = {"allerg" if term.startswith("allerg") else term for term in terms}
    return terms | ({"and"} if re.search(r",| and | or ", said) else set())
