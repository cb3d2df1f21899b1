"""Patterns that are compiled on first use."""

import gc
import pickle
import re
from importlib import import_module

from cogvec_indexer.patterns import regex


def test_it_matches_as_a_compiled_pattern_does_also_in_another_process():
    pattern = pickle.loads(pickle.dumps(regex(r"a+", re.IGNORECASE)))
    assert pattern.findall("Aa b a") == ["Aa", "a"]
    assert pickle.loads(pickle.dumps(pattern)).sub("-", "bAb") == "b-b"


def test_every_pattern_of_a_daemon_compiles():
    for name in ("api.vault", "attention.remote", "pool.advisor", "schemas.advisor"):
        import_module(f"cogvec.{name}")
    kind = type(regex(""))
    groups = [each.groups for each in gc.get_objects() if type(each) is kind]
    assert len(groups) > 200
