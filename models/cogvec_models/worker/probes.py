"""Texts on which a compiled model must agree with its original."""

from cogvec_models.engines import Input
from cogvec_models.manifest import Role

_QUERIES = [
    "why did we drop redis?",
    "When is Marta's birthday",
    "fix TypeError in parse_config()",
    "how do I rotate the signing key for the staging cluster without downtime",
    "  What did the DOCTOR say about my knee?\n",
    "Wo liegt der Schlüssel für den Keller?",
]

_NOTES = [
    "Decisions > Caching\nWe dropped Redis in March. The cache held under 200 MB, every deploy "
    "needed a warm-up, and two outages came from eviction settings nobody remembered choosing. "
    "Sessions now live in Postgres, in an unlogged table that a nightly job trims. Reads got about "
    "a millisecond slower, which no customer has noticed.",
    "Marta: I'm turning forty on 12 June, and I don't want a party.\nJonas: Not even dinner? We "
    "could take the train to the coast and eat at that place by the harbour.\nMarta: Fine, but no "
    "speeches! And bring the dog, she hasn't seen the sea since last summer.",
    "```python\ndef parse_config(path: Path) -> dict[str, Any]:\n    with path.open('rb') as file:"
    "\n        return tomllib.load(file)\n```\nPassing a `str` raised an error on line 2, so "
    "callers must wrap the argument. See [[Config loading#Errors]].",
    "To rotate the signing key, add the new key to the key set first and wait for every node to "
    "fetch it. Then switch the issuer over. Tokens signed with the old key stay valid for twelve "
    "hours, so remove it only on the next day. On staging, run `keys rotate --dry-run` beforehand "
    "and read the list of services that still pin a single key.",
    "- 2024-09-03 [health]: Saw the physiotherapist about the left knee. No tear; the tendon is "
    "irritated. No running for three weeks, cycling is fine. Do the step-down exercise daily.",
    "| Region | Instances | Monthly cost |\n|---|---|---|\n| eu-west-1 | 14 | $2,310 |\n"
    "| us-east-2 | 6 | $985 |\nThe budget alarm fires at 80% of the quarterly forecast.",
    "Der Schlüssel für den Keller hängt hinter der Küchentür. Die Nachbarin im dritten Stock hat "
    "einen zweiten, falls wir im Urlaub sind.",
    "会议记录：下周二发布新版本，发布前需要完成数据库迁移。",
    "- [ ] Renew the passport before October #errands",
    "Soak the beans overnight, then simmer them with an onion and two bay leaves until soft. Salt "
    "late. Grandmother always finished the soup with vinegar and a spoonful of smoked paprika.",
]

# The last two run past any window, so that truncation and far positions are checked too.
_PASSAGES = [*_NOTES, "\n\n".join(_NOTES * 2), "\n\n".join(_NOTES[::-1] * 2)]

PROBES: dict[Role, list[Input]] = {
    "query": [*_QUERIES],
    "passage": [*_PASSAGES],
    "pair": [(query, text) for start, query in enumerate(_QUERIES) for text in _PASSAGES[start::3]],
}
