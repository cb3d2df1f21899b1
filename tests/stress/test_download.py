"""A model's download from a stand-in for Hugging Face, on loopback, that is down or breaks off."""

import hashlib
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from stress_jobs import FULL, cli

BUILD_MODEL = """
import string, sys
from transformers import BertConfig, BertModel, BertTokenizer
words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
words += ["##" + letter for letter in string.ascii_lowercase]
sizes = dict(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, intermediate_size=64)
BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(sys.argv[1])
BertTokenizer(vocab={word: n for n, word in enumerate(words)}).save_pretrained(sys.argv[1])
"""


class Hub(BaseHTTPRequestHandler):
    """Serves `server.files`. While `server.is_cut`, it sends only the first half of the weights."""

    def do_GET(self):
        name = self.path.partition("/resolve/")[2].partition("/")[2]
        data = self.server.files.get(name, b"")
        start = int(self.headers.get("Range", "=0-").partition("=")[2].partition("-")[0])
        self.send_response(404 if not data else 206 if start else 200)
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("Content-Length", str(len(data) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(data) - 1}/{len(data)}")
        if data:
            self.send_header("ETag", hashlib.sha1(data).hexdigest())
        else:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        if self.command == "GET":
            is_cut = self.server.is_cut and name == "model.safetensors"
            self.server.cuts += is_cut
            self.wfile.write(data[start : len(data) // 2 if is_cut else None])

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.mark.skipif(not FULL, reason="It imports torch four times.")
def test_no_network_then_a_cut_off_download_then_a_whole_one(write, tmp_path, monkeypatch):
    for name in ("HF_HUB_OFFLINE", "HF_TOKEN", "HF_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "downloads"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("COGVEC_MODELS", str(tmp_path / "compiled"))
    monkeypatch.setenv("COGVEC_MODEL", "someone/tiny")
    monkeypatch.setenv("COGVEC_VAULT", str(write({"a.md": "A heron."})))

    def assert_is_explained():
        outcome = cli("index")
        assert outcome.code == 1 and outcome.is_clear("Check the network"), outcome
        assert [path for path in tmp_path.glob("compiled/*/*") if path.is_dir()] == []

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        subprocess.run([sys.executable, "-P", "-c", BUILD_MODEL, tmp_path / "tiny"], check=True)
        assert_is_explained()
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.files = {file.name: file.read_bytes() for file in (tmp_path / "tiny").iterdir()}
        hub.is_cut, hub.cuts = True, 0
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        try:
            assert_is_explained()
            assert hub.cuts
            hub.is_cut = False
            assert "a.md" in cli("recall", "heron", "--mode", "vector").output
        finally:
            hub.shutdown()
