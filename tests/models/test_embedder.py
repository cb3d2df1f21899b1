import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogvec_models import DEFAULT_MODEL, ModelError, engines, load_embedder, load_reranker
from cogvec_models.manifest import Manifest


@pytest.fixture(scope="module")
def embedder():
    return load_embedder()


def test_default_model_matches_sentence_transformers(embedder, tiny):
    assert (embedder.name, embedder.backend) == (DEFAULT_MODEL, "onnx-int8")
    assert (embedder.dimension, embedder.window) == (384, 254)
    vectors = embedder.embed_passages(tiny.texts)
    assert vectors.dtype == np.float32
    assert (vectors * tiny.expected["default.passage"]).sum(axis=1).min() > 0.98


def test_both_spellings_are_one_instance(embedder):
    assert load_embedder("sentence-transformers/all-MiniLM-L6-v2") is embedder


def test_a_folder_cannot_pose_as_the_default_model(embedder, tmp_path, monkeypatch):
    (tmp_path / DEFAULT_MODEL).mkdir()
    (tmp_path / DEFAULT_MODEL / "config.json").write_text("{}")
    monkeypatch.chdir(tmp_path)
    assert load_embedder() is embedder


def test_a_vector_owes_nothing_to_its_batch_or_thread(embedder):
    texts = [f"note {n} " + "about the garden " * n for n in range(12)]
    together = embedder.embed_passages(texts)
    with ThreadPoolExecutor(4) as threads:
        apart = list(threads.map(lambda text: embedder.embed_passages([text])[0], texts))
    np.testing.assert_array_equal(together, apart)


def test_the_window_is_exact(embedder):
    def with_last_word_at(position):
        return [f"{'cat ' * (position - 1)}{word}" for word in ("dog", "tax")]

    inside, outside = with_last_word_at(embedder.window), with_last_word_at(embedder.window + 1)
    assert embedder.count_tokens([inside[0], outside[0], "cat " * 9000, ""]) == [254, 255, 9000, 0]
    assert not np.array_equal(*embedder.embed_passages(inside))
    assert np.array_equal(*embedder.embed_passages(outside))
    assert np.array_equal(
        embedder.embed_query("cat " * 3_000_000), embedder.embed_query(outside[0])
    )


def test_nothing_to_embed(embedder):
    assert embedder.embed_passages([]).shape == (0, 384)
    assert embedder.count_tokens([]) == []


@given(st.text(st.characters() | st.sampled_from("\0\ud800\udcff"), max_size=30))
def test_any_text_gives_a_unit_vector(embedder, text):
    assert np.linalg.norm(embedder.embed_query(text)) == pytest.approx(1, abs=1e-5)
    assert embedder.count_tokens([text])[0] >= 0


def test_a_query_is_answered_while_bulk_work_is_stuck(embedder, monkeypatch):
    run_one = embedder._engine._run_one
    started, answered = threading.Event(), threading.Event()

    def stuck_on_passages(prompt, text):
        if text == "passage":
            started.set()
            assert answered.wait(20)
        return run_one(prompt, text)

    monkeypatch.setattr(embedder._engine, "_run_one", stuck_on_passages)
    with ThreadPoolExecutor(1) as thread:
        bulk = thread.submit(embedder.embed_passages, ["passage"] * 40)
        assert started.wait(20)
        embedder.embed_query("query")
        answered.set()
        assert bulk.result().shape == (40, 384)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_broken_vector_is_an_error(embedder, monkeypatch, value):
    monkeypatch.setattr(embedder._engine, "run", lambda *_: np.full((1, 384), value, np.float32))
    with pytest.raises(ModelError, match="not a number"):
        embedder.embed_query("anything")


def test_a_zero_vector_matches_nothing(embedder, monkeypatch):
    monkeypatch.setattr(embedder._engine, "run", lambda *_: np.zeros((1, 384), np.float32))
    assert not embedder.embed_passages([""]).any()


def test_a_compiled_model_needs_no_torch_network_or_download(embedder, python, tmp_path):
    process = python(
        "import sys, os; early = {'onnxruntime', 'tokenizers'} & set(sys.modules)\n"
        "os.environ.pop('ORT_DISABLE_TELEMETRY', None)\n"
        "embedder = load_embedder(); embedder.embed_passages(['a', 'b'])\n"
        "heavy = {'torch', 'sentence_transformers', 'huggingface_hub'} & set(sys.modules)\n"
        "print(embedder.fingerprint, os.environ['ORT_DISABLE_TELEMETRY'], *early, *heavy)",
        HF_HUB_OFFLINE=1,
        HF_HOME=tmp_path,
    )
    assert process.communicate() == (f"{embedder.fingerprint} 1\n", "")
    assert not list(tmp_path.iterdir())


def test_a_graph_that_failed_to_load_is_tried_again(embedder, monkeypatch):
    def fail(*_):
        raise MemoryError("bad_alloc")

    with monkeypatch.context() as patch:
        patch.setattr(engines, "open_session", fail)
        engine = engines.OnnxEngine(embedder.folder, Manifest.read(embedder.folder))
        with pytest.raises(ModelError, match="bad_alloc"):
            engine.run("query", ["a"])
    assert engine.run("query", ["a"]).shape == (1, embedder.dimension)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_process_that_forks_while_the_graph_loads_can_embed(embedder, python):
    process = python(
        "import os, signal; embedder = load_embedder()\n"
        "if os.fork(): os.wait()\n"
        "else: signal.alarm(60); print(len(embedder.embed_query('a')), flush=True); os._exit(0)"
    )
    assert process.communicate()[0] == f"{embedder.dimension}\n"


def test_reranker_gives_raw_logits():
    reranker = load_reranker()
    texts = ["The dog sleeps all day.", "Paris is the capital of France.", "filler \ud800" * 5000]
    scores = reranker.score("What is the capital of France?", texts)
    assert (reranker.backend, scores.dtype, scores.shape) == ("onnx-int8", np.float32, (3,))
    assert scores[1] > 5 and max(scores[0], scores[2]) < -5
    assert reranker.score("What is the capital of France?", texts[1:2]) == scores[1]
    assert reranker.score("a long query " * 5000, texts).shape == (3,)
    assert reranker.score("anything", []).shape == (0,)
