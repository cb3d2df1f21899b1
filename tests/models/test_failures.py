import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogvec_models import ModelError, load_embedder
from cogvec_models.child import Child, _Process
from cogvec_models.source import Source


@pytest.mark.parametrize("name", ["", "  ", "./gone", "/no/such/model", "a/b/c", "x" * 9999, "\0"])
def test_a_bad_name_is_refused_before_any_work(name, tmp_path, monkeypatch):
    monkeypatch.setenv("COGVEC_MODELS", str(tmp_path))
    with pytest.raises(ModelError, match=r"neither a folder nor|Cannot read the model"):
        load_embedder(name)
    assert not list(tmp_path.iterdir())


@given(st.text("ab./-~ \\\0é", max_size=8))
def test_a_name_never_leads_out_of_the_cache(name):
    try:
        key = Source.find("embedder", name).key
    except ModelError:
        return
    assert key.replace("-", "").isalnum()


def test_a_folder_without_a_model(tmp_path):
    with pytest.raises(ModelError, match="holds no model"):
        load_embedder(str(tmp_path))


class EmptyHub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def failure_of(tiny, tmp_path_factory):  # `tiny` must be built before the hub is replaced
    """The error from loading a model. One child serves every case, to import torch only once."""
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), EmptyHub) as hub,
        pytest.MonkeyPatch.context() as env,
    ):
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        env.setenv("HF_HOME", str(tmp_path_factory.mktemp("hub")))
        env.setenv("no_proxy", "127.0.0.1")
        env.delenv("HF_HUB_OFFLINE", raising=False)
        env.delenv("HF_TOKEN", raising=False)

        def failure(name, kind="embedder", offline=False, killed=False):
            if killed:
                child._process = child._process or _Process()
                child._process._popen.kill()
            child._settings = Source.find(kind, str(name)), "cpu", offline
            with pytest.raises(ModelError) as caught:
                child.call("compile", tmp_path_factory.mktemp("draft"))
            return str(caught.value)

        with closing(Child(Source("embedder", "unused"))) as child:
            yield failure
        hub.shutdown()


def test_a_killed_child_is_an_error_and_is_replaced(failure_of):
    assert "stopped (killed by signal 9)" in failure_of("nobody/nothing", killed=True)
    assert "stopped" not in failure_of("nobody/nothing")


def test_a_model_that_gives_nan(failure_of, tiny):
    assert "not numbers" in failure_of(tiny.folder / "nan")


def test_an_unknown_model(failure_of):
    assert "Check the name" in failure_of("nobody/nothing")


def test_a_model_that_was_never_downloaded_while_offline(failure_of):
    assert "Check the network" in failure_of("somebody/something", offline=True)


def test_model_code_never_runs(failure_of, tiny):
    assert "never runs" in failure_of(tiny.folder / "own-code")
    assert not (tiny.folder / "code-ran").exists()


def test_cut_off_weights(failure_of, tiny, tmp_path):
    for path in (tiny.folder / "bare").iterdir():
        size = 999 if path.suffix == ".safetensors" else None
        (tmp_path / path.name).write_bytes(path.read_bytes()[:size])
    assert "whole, undamaged model" in failure_of(tmp_path)


def test_an_embedder_is_no_reranker(failure_of, tiny):
    assert "not a cross-encoder" in failure_of(tiny.folder / "bare", "reranker")
