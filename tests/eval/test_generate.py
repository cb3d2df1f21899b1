from testkit import checked, cli_json, contents

from cogvec_eval.files import read_lines
from cogvec_eval.queries import Label, read_queries

NOTES = {
    "0042.md": "# Sharpening a chisel by hand\n\nUse a wet stone.\n",
    "patch-a-bicycle-tyre.md": "# Patch a bicycle tyre\n\nFind the hole in a bucket.\n",
    "bees.md": (
        "<!-- L0: Keeping two hives on the roof -->\n# Bees\n\n"
        "## When the colony swarms\n\nCatch the queen in a box.\n\n"
        "## Notes for next time\n\nWear gloves.\n"
    ),
    "food/mead.md": (
        "---\ndescription: >\n  Fermenting honey\n  into a drink\ntags: [brewing]\n---\n# Mead\n\n"
        "Use wine yeast.\n\nThe honey comes from our own hives. See [[bees|the bees]].\n\n"
        "## Notes for next time\n\nThis sentence has a link that leads [[nowhere]].\n\n"
        "```sh\n# not a heading at all\necho this is no link to the [[bees]]\n```\n"
    ).encode("utf-16"),
}


def test_each_kind_of_query_is_derived_and_its_text_taken_out(write, tmp_path):
    vault, out = write(NOTES), tmp_path / "suite"
    before = contents(vault)
    checked("eval", "generate", out, "--vault", vault)

    queries = read_queries(out / "queries.jsonl")
    assert {(q.group, q.text, *q.relevant) for q in queries} == {
        ("summary", "Keeping two hives on the roof", Label("bees.md")),
        ("summary", "Fermenting honey into a drink", Label("food/mead.md")),
        ("heading", "Sharpening a chisel by hand", Label("0042.md")),
        ("heading", "When the colony swarms", Label("bees.md", 6)),
        ("link", "The honey comes from our own hives", Label("bees.md")),
    }
    copy = {path: read_lines(out / "vault" / path) for path in NOTES}
    text = str(copy)
    assert not any(word in text for word in ("roof", "swarms", "Fermenting", "drink", "our own"))
    assert copy["bees.md"][5] == "Catch the queen in a box."
    assert "tags: [brewing]" in text
    assert contents(vault) == before
    assert cli_json("eval", "run", out, "--no-baselines")["synthetic"] == 5


def test_generating_needs_material_and_a_folder_outside_the_vault(write, tmp_path):
    generate = ["--vault", vault := write({"a.md": "Just a line."}), "eval", "generate"]
    assert "inside the vault" in checked(*generate, vault / "suite", code=1).stderr
    assert "no link sentence" in checked(*generate, tmp_path / "suite", code=1).stderr
    assert not (tmp_path / "suite").exists()
