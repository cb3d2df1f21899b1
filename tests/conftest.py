import os

import pytest
from hypothesis import settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, database=None
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def scratch_environment(tmp_path_factory):
    """Keep every test away from the user's own state. Only compiled models are shared."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("COGVEC_", "CLAUDE")) and name != "COGVEC_MODELS":
                patch.delenv(name)
        scratch = tmp_path_factory.mktemp("user")
        patch.setenv("COGVEC_HOME", str(scratch / "cogvec"))
        patch.setenv("COG_HOME", str(scratch / "cog"))
        patch.setenv("CLAUDE_CONFIG_DIR", str(scratch / "claude"))
        patch.setenv("COGVEC_NO_DAEMON", "1")
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A fresh COGVEC_HOME for each test."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("COGVEC_HOME", str(folder))
    return folder


@pytest.fixture
def write(tmp_path):
    """Write {relative path: text or bytes} into a scratch vault, and return its folder."""

    def write_files(files, root=tmp_path / "vault"):
        root.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return root

    return write_files
