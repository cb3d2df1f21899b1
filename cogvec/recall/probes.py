"""Prompts that need nobody's notes, against which a real one is judged."""

import tomllib
from functools import cache
from importlib.resources import files

from cogvec_indexer.vectors import Floats
from cogvec_models import Embedder


@cache
def probe_vectors(model: Embedder) -> tuple[Floats, Floats]:
    """The vectors of the routine prompts, and those of the general questions."""
    probes = tomllib.loads(files(__package__).joinpath("probes.toml").read_text("utf-8"))
    return model.embed_standing(probes["routine"]), model.embed_standing(probes["general"])
