"""Tiny models, built once. torch stays in a child here too: it crashes beside FAISS on macOS."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from cogvec_models import load_embedder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of tiny models, and what sentence-transformers itself makes of them."""
    folder = tmp_path_factory.mktemp("tiny")
    script = Path(__file__).with_name("build_models.py")
    subprocess.run([sys.executable, "-P", script, folder], check=True)
    expected = dict(np.load(folder / "expected.npz"))
    return SimpleNamespace(
        folder=folder, cache=folder / "cache", texts=expected["texts"].tolist(), expected=expected
    )


@pytest.fixture
def load_tiny(tiny, monkeypatch):
    """Load a tiny model through a cache that these tests share, and that is not the user's."""
    monkeypatch.setenv("COGVEC_MODELS", str(tiny.cache))
    return lambda name: load_embedder(str(tiny.folder / name))


@pytest.fixture
def python():
    """Start a fresh Python on some code; whatever still runs at the end is killed."""
    started = []

    def start(code, cwd=None, **environment):
        started.append(
            subprocess.Popen(
                [sys.executable, "-P", "-c", f"from cogvec_models import *\n{code}"],
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                cwd=cwd,
                env=os.environ | {name: str(value) for name, value in environment.items()},
            )
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
