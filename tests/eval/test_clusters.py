import json

from cogvec_eval.clusters import Agreement, agreement
from cogvec_eval.firing import measure_firing


def test_purity_and_coverage():
    topics = {"a": "x", "b": "x", "c": "y", "d": "y", "e": "y"}
    assert agreement([["a", "a", "b", "c"], ["d", "?"]], topics) == Agreement(5, 2, 2, 3 / 4, 4 / 5)


def test_the_command_scans_a_suite(cli, write, tmp_path):
    notes = [
        "The sourdough loaf came out dense because the starter was too young.",
        "Proofing the sourdough overnight gave the loaf an open crumb.",
        "Fed the sourdough starter with rye flour, and the dough rose faster.",
        "The tax return is due in May.",
    ]
    labels = [json.dumps({"path": f"{n}.md", "topic": str(n < 2)}) for n in range(4)]
    files = {f"vault/{n}.md": text for n, text in enumerate(notes)}
    suite = write(files | {"labels.jsonl": "\n".join(labels)}, tmp_path / "suite")
    result = json.loads(cli("eval", "clusters", suite, "--json").stdout)
    assert (result["clusters"], result["purity"], result["coverage"]) == (1, 2 / 3, 3 / 4)


def test_firing_keeps_its_quality_on_the_tuning_set(examples):
    report = measure_firing(examples / "schemas/tuning")
    assert report.recall >= 0.75
    assert report.false_firings <= 0.1
