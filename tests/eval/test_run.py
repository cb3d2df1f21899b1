import json
import subprocess
import sys
import unicodedata

import pytest
from testkit import checked, cli_json

NOTES = {
    "cat care.md": "# Cat\n\nThe cat eats chicken kibble twice a day.\n",
    "café.md": "# Coffee\n\nGrind the espresso beans <script>alert(1)</script> finely.\n",
    "tax.md": "# Tax\n\nThe income tax return is due in June.\n",
}
ROWS = [
    ("what does the cat eat?", ("cat care.md", 3)),
    ("espresso <img src=x> grind", ("gone.md", 1)),
    ("thanks",),
]


@pytest.fixture
def suite(make_suite):
    return make_suite(NOTES, ROWS)


def test_a_label_to_no_file_is_reported_and_counts_as_a_miss(suite):
    result = checked("eval", "run", suite, "--json")
    run = json.loads(result.stdout)
    assert "q2: gone.md is not an indexed note" in result.stderr
    assert (run["queries"], run["unanswerable"], len(run["bad_labels"])) == (2, 1, 1)
    for figures in run["overall"].values():
        assert figures["R@1"]["value"] == figures["evidence@4k"]["value"] == 0.5


def test_labels_may_be_spelled_as_on_another_system(make_suite):
    rows = [("cat food", ".\\Cat Care.md"), ("espresso", unicodedata.normalize("NFD", "café.md"))]
    suite = make_suite(NOTES, rows)
    arguments = ["--vault", suite / "vault", "eval", "run", "--queries", suite / "queries.jsonl"]
    assert "warning" not in checked(*arguments, "--fail-under", "R@1=1").stderr
    refusal = checked(*arguments, "--fail-under=evidence@4k=0", code=1)
    assert "no label names a line" in refusal.stderr


def test_floors_gate_after_the_run_is_saved(suite, tmp_path):
    checked("eval", "run", suite, "--no-baselines", "--fail-under", "r@5=0.5")
    failed = checked("eval", "run", suite, "--fail-under=R@5=0.51", "--out", tmp_path / "a", code=1)
    assert "R@5 is 0.5, under the floor of 0.51" in failed.stderr
    assert json.loads((tmp_path / "a").read_bytes())["format"] == 1


@pytest.mark.parametrize(
    "option", ["--fail-under=R@5", "--fail-under=R@6=1", "--fail-under=R@5=90", "--weight=a=nan"]
)
def test_a_malformed_option_is_wrong_usage(suite, option):
    assert "Invalid value" in checked("eval", "run", suite, option, code=2).stderr


@pytest.mark.parametrize(
    ("rows", "cause"),
    [([], "holds no queries"), ([("hi",)], "no ranking"), ([("hi", "x.md")], "No label names")],
)
def test_a_suite_with_nothing_to_measure_is_an_error(make_suite, rows, cause):
    assert cause in checked("eval", "run", make_suite(NOTES, rows), code=1).stderr


def test_the_report_shows_misses_as_text_and_fetches_nothing(make_suite, tmp_path):
    suite = make_suite(NOTES, [ROWS[0], ("espresso <img src=x> grind", ("tax.md", 3))])
    checked("eval", "run", suite, "--html", tmp_path / "new" / "report.html", "--trec", tmp_path)
    page = (tmp_path / "new" / "report.html").read_text(encoding="utf-8")
    assert "<mark>The income tax return is due in June.</mark>" in page
    assert "&lt;script&gt;alert(1)" in page
    assert "espresso &lt;img src=x&gt; grind" in page
    assert page.count("<svg") == 2
    assert not any(text in page for text in ("<script", "<img", "://", "what does the cat"))
    assert (tmp_path / "qrels.txt").read_text() == "q1 0 cat%20care.md 1\nq2 0 tax.md 1\n"


def test_compare_lists_what_a_change_of_weights_lost(suite, tmp_path):
    a, b = tmp_path / "a.json", tmp_path / "b.json"
    weights = cli_json("eval", "run", suite, "--out", a)["weights"]
    backwards = [f"--weight={name}={-weight}" for name, weight in weights.items()]
    checked("eval", "run", suite, "--out", b, "--no-baselines", *backwards)
    result = cli_json("eval", "compare", a, b, "--metric", "R@1")
    assert result["lost"] == [{"id": "q1", "query": ROWS[0][0], "a": 1, "b": 0}]
    assert result["metrics"]["R@1"]["change"]["value"] == -0.5
    assert "B won 1 query" in checked("eval", "compare", b, a, "--systems", "default", "rrf").stdout
    assert "no system" in checked("eval", "compare", a, b, "--systems", "rrf", "rrf", code=1).stderr

    (suite / "vault" / "tax.md").write_text("Changed.")
    checked("eval", "run", suite, "--out", b, "--no-baselines")
    assert "different notes or queries" in checked("eval", "compare", a, b).stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [("[1]", "not a saved run"), ('{"format": 9}', "format 9"), ("{", "not valid JSON")],
)
def test_compare_refuses_other_files(tmp_path, content, cause):
    (file := tmp_path / "run.json").write_text(content)
    assert cause in checked("eval", "compare", file, file, code=1).stderr


def test_add_then_run_from_the_working_folder(write, tmp_path, monkeypatch):
    add = ["--vault", write(NOTES), "eval", "add"]
    monkeypatch.chdir(tmp_path)
    assert "due in June" in checked(*add, "when is tax due?", "tax.md:3").stdout
    checked(*add, "cat food", "vault/cat care.md", "--group", "pets")
    assert "Did you mean tax.md?" in checked(*add, "x", "tux.md", code=1).stderr
    assert "has no line 4" in checked(*add, "x", "tax.md:4", code=1).stderr
    assert "has no line 0" in checked(*add, "x", "tax.md:0", code=1).stderr
    shown = checked("eval", "run", "--vault", "vault", "--fail-under", "R@1=1").stdout
    assert "2 queries on 3 notes" in shown
    assert "pets (1 query)" in shown


def test_the_command_group_loads_no_heavy_library():
    code = "import sys, cogvec_eval.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"numpy", b"scipy", b"sklearn", b"lancedb", b"jinja2"} & set(loaded.split())
