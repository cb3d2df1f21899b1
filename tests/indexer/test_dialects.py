"""Markdown as Hugo, Logseq, Roam, Notion and Obsidian's plugins write it."""

import base64
import random
from datetime import date
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogvec import Vault
from cogvec.workspace.links import Names, must_be_note
from cogvec_indexer.chunking import PASSAGE, chunk_note
from cogvec_indexer.formats.markdown.inline import links_in
from cogvec_indexer.formats.markdown.privacy import WITHHELD

MODEL = SimpleNamespace(window=512, count_tokens=lambda texts: [len(t) // 4 for t in texts])
BYTES = random.Random(0).randbytes(3_000)
BLOB, WRAPPED = base64.b64encode(BYTES).decode(), base64.encodebytes(BYTES).decode()
NOTION = "Pricing 20240102aabb4ccd8eef001122334455.md"
UUID = "65a1f0c2-1b2c-4d3e-8f90-a1b2c3d4e5f6"


def rows(text, path="note.md"):
    return chunk_note(path, text, MODEL)


@pytest.mark.parametrize(
    ("path", "top"),
    [
        ("a.md", '+++\ndate = 2026-11-05T12:00:00\ntags = ["sales", "Big Deals"]\n+++'),
        ("a.md", '+++\ndate = "2026-11-05"\n[taxonomies]\ntags = ["sales", "big deals"]\n+++'),
        ("a.md", "tags:: sales, [[Big Deals]]\ndate:: [[Nov 5th, 2026]]"),
        ("a.md", "- Tags:: #sales #[[Big Deals]]\n- Date:: [[November 5th, 2026]]"),
        ("a.md", "# Pricing\n\nCreated time: November 5, 2026 4:12 PM\nTags: sales, Big Deals"),
        (NOTION, "# Pricing\n\nTags: sales, Big Deals\nDate: November 5, 2026 → November 9, 2026"),
        (
            NOTION,
            "# Pricing\n\nLast edited time: @November 5, 2026 4:12 PM\nTags: sales, big deals",
        ),
    ],
)
def test_properties_date_and_tag_a_note(path, top):
    card, *_, passage = rows(f"{top}\n\nA seat costs 12.\n", path)
    assert date.fromordinal(passage.first_day) == date(2026, 11, 5)
    assert {"sales", "big deals"} <= set(passage.tags)
    assert card.problems == []


def test_an_id_is_no_date_and_prose_is_no_property():
    assert (rows("Text", NOTION)[0].heading, rows("Text", NOTION)[0].first_day) == ("Pricing", 0)
    assert rows("# Tips\n\nTags: are useful\nstd::vector is too\n")[0].fields == []
    assert not rows("expires:: 2020-01-02\n")[0].valid_until
    assert rows("a:: 1\nsummary:: Zanzibar <!-- inject: false -->\n")[0].fields == []


@pytest.mark.parametrize(
    ("top", "is_clear"),
    [
        ("+++\ninject = false\n+++", True),
        ("+++\n[extra]\ninject = false\n+++", True),
        ("title:: A\ninject:: false", True),
        ("+++\nparams.inject = false\n+++", False),
        ('+++\ntitle = "A\ninject = false\n+++', False),
        ("+++\ninject = false", False),
    ],
)
def test_each_dialect_can_withhold(top, is_clear):
    found = rows(f"{top}\n\nZanzibar.\n")
    assert all(WITHHELD in row.fields for row in found)
    assert (found[0].problems == []) == is_clear


@pytest.mark.parametrize(
    "data",
    [
        f"![][image1]\n\n[image1]: <data:image/png;base64,{BLOB}>",
        f"See ![plan](data:image/png;base64,{BLOB}) here.",
        f"See ![dot](data:image/gif;base64,{BLOB[:60]}) here.",
        f'<img alt="plan" src="data:image/png;base64,{WRAPPED.strip()}">',
        f"```\n{WRAPPED}```",
        f'```json\n{{"image": "{BLOB}"}}\n```',
        f"```compressed-json\n{BLOB[:100]}\n```",
        f'<svg width="9">\n<path d="{BLOB[:40]}"/>\n</svg>',
    ],
    ids=range(8),
)
def test_data_is_not_text(data):
    found = rows(f"The fuse box.\n{data}\n\nThe stairs.\n")
    said = " ".join(f"{row.text} {row.keywords} {row.embedded}" for row in found)
    assert not any(BLOB[n : n + 12] in said for n in range(0, len(BLOB), 12) if n < 3_980)
    assert "fuse box" in said
    assert found[-1].end_line == data.count("\n") + 4


def test_a_drawing_is_its_words_and_an_outline_has_no_bookkeeping():
    drawing = rows(
        "---\nexcalidraw-plugin: parsed\n---\n==⚠  Switch to EXCALIDRAW VIEW ⚠==\n\n"
        '# Text Elements\napple tree ^aB3dE9fG\n\n# Drawing\n```json\n{"type": "arrow"}\n```\n'
    )
    assert [row.embedded for row in drawing if row.level == PASSAGE] == ["apple tree"]
    outline = rows(f"- Bill on the 5th\n  id:: {UUID}\n  collapsed:: true\n- Chase it\n")[-1]
    assert outline.visible.split() == "- Bill on the 5th - Chase it".split()


@pytest.mark.parametrize(
    ("link", "path"),
    [
        ("[a][ref]\n\n[ref]: ../ops/deploy.md 'Title'", "ops/deploy.md"),
        ("[a](../ops/deploy#steps)", "ops/deploy.md"),
        ("[a](/ops/deploy.md (Title))", "ops/deploy.md"),
        ("[a](../ops/)", "ops/README.md"),
        ("[a](../setup/)", "docs/setup.md"),
        ("[[work/billing]]", "pages/work___billing.md"),
        ("[[Dec 3rd, 2026]]", "journals/2026_12_03.md"),
        ("[[Pricing]]", NOTION),
        ("[[Smith, John]]", "john.md"),
    ],
)
def test_links_resolve(link, path):
    aliases = rows('---\naliases: ["Smith, John"]\n---\n')[0].aliases
    assert aliases == ["Smith, John"]
    names = Names([path, "other.md"], [(alias, "john.md") for alias in aliases])
    assert [names.resolve(target, "docs/a.md") for target in links_in(link)] == [path]


def test_only_a_missing_note_is_a_broken_link():
    text = "![[talk.m4a]] ![[a.mov#t=5]] [src](src/) [x](x.py) [[gone]] [b](gone.md)\n[^1]: Note"
    assert list(filter(must_be_note, links_in(text))) == ["gone", "./gone.md"]


def test_logseqs_backups_stay_out(write):
    files = ("pages/a.md", "logseq/bak/pages/a/1.md", "logseq/version-files/base/a.md", "bak/b.md")
    with Vault.open(write(dict.fromkeys(files, "- Text\n"))) as vault:
        assert vault.notes() == ["bak/b.md", "pages/a.md"]


PARTS = ["+++", "a = [1, {b = 2}]", "tags:: a", "# T", "", "- TODO x", f"  id:: {UUID}", "```"]
PARTS += [
    f"x data:a/b;base64,{BLOB[:50]}",
    "<!-- a",
    "b -->",
    "<svg>",
    "</svg>",
    "~~a~~",
    BLOB[:300],
]


@given(st.lists(st.sampled_from(PARTS), max_size=12))
def test_passages_cite_their_own_lines(lines):
    for row in rows("\n".join(lines)):
        if row.level == PASSAGE:
            assert row.text in "\n".join(lines[row.start_line - 1 : row.end_line])


@pytest.mark.parametrize(
    "end",
    [
        " ✅ 2026-12-31",
        " ^abc",
        " #law",
        " [completion:: 2026-12-31]",
        " | done:2026-12-31",
        " %%x%%",
    ],
)
def test_what_a_tool_appends_to_a_line_keeps_its_mark(end):
    chunks = rows(f"- [x] Call the lawyer inject: false{end}\n")
    assert [WITHHELD in row.fields for row in chunks if row.level == PASSAGE] == [True]


def test_a_kanban_boards_archive_holds_no_open_task(write):
    lanes = "## Doing\n\n- [ ] Paint\n\n***\n\n## Archive\n\n- [ ] Sand\n"
    files = {"board.md": f"---\nkanban-plugin: board\n---\n{lanes}", "plain.md": lanes}
    with Vault.init(write(files)) as vault:
        assert [task.text for task in vault.tasks()] == ["Paint", "Paint", "Sand"]
