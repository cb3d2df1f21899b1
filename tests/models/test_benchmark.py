from testkit import checked, cli_json

from cogvec_eval.bench.embedding import main, sample_passages

NOTE = "\n".join(
    f"On day {day} we pruned the pear trees and burned the cuttings." for day in range(60)
)


def test_passages_keep_to_their_length(write):
    vault = write({"lines.md": NOTE, "one-line.md": NOTE.replace("\n", " "), "short.md": "Hi."})
    passages = sample_passages(vault, 100)
    assert len(passages) > 8
    assert all(400 <= len(passage) <= 700 for passage in passages)


def test_benchmark_compares_with_the_baseline(write):
    figures = cli_json(write({"a.md": NOTE}), "--passages=4", "--rounds=1", command=main)
    assert (figures["backend"], figures["passages"]) == ("onnx-int8", 4)
    assert 0.98 < figures["worst_cosine"] <= figures["mean_cosine"] < 0.9999


def test_a_vault_with_too_little_text(write):
    result = checked(write({"a.md": "Hi."}), code=1, command=main)
    assert "Choose a larger vault" in result.stderr
