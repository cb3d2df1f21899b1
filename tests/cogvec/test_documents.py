"""Notebooks, PDF, docx and HTML, and the settings that choose among files, through every door."""

import io
import subprocess
import sys
import zipfile
import zlib

import pytest
from documents import PICTURE, notebook, pdf, word
from testkit import checked, cli_json, contents, write_files

from cogvec import CogvecError, Vault
from cogvec.api.agent import AgentAccess
from cogvec.api.requests import Caller
from cogvec.api.wiring import make_router
from cogvec.attention.events import Event
from cogvec.bootstrap.find_vault import nearest_vault
from cogvec.mcp.tools import run_tool
from cogvec_indexer.errors import SkippedError
from cogvec_indexer.formats.documents import pdf as pdfs
from cogvec_indexer.formats.documents import word as words
from cogvec_indexer.formats.registry import format_of

GLAZE = "Celadon glaze is fired at 1280 degrees in reduction."
CITED = {
    "kiln.pdf#page=3": GLAZE,
    "bees.ipynb#cell=3": "The beehive swarms when the queen cells are capped.",
    "boat.docx#winter-storage": "The outboard motor is flushed with antifreeze in November.",
    "bike.html#brakes": "Hydraulic disc brakes are bled with mineral oil.",
    "auth.mdx:3": "Session tokens expire after fifteen minutes.",
}


def boat(document):
    document.add_heading("Boat", 1)
    document.add_heading("Winter storage", 2)
    document.add_paragraph(CITED["boat.docx#winter-storage"])


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    cells = ("markdown", "# Bees"), ("code", "count = 3"), ("markdown", CITED["bees.ipynb#cell=3"])
    files = {
        "kiln.pdf": pdf("The kiln stands in the shed.", PICTURE, GLAZE),
        "bees.ipynb": notebook(*cells),
        "boat.docx": word(boat),
        "bike.html": f"<h1>Bike</h1><h2>Brakes</h2><p>{CITED['bike.html#brakes']}",
        "auth.mdx": f"import A from 'a'\n\n{CITED['auth.mdx:3']}\n",
        ".cursor/rules/style.mdc": "Indent with tabs.",
        "Private/pay.html": "<p>The salary of the potter is zq pounds.",
        "Private/tasks.md": "- [ ] Pay the potter zq pounds | due:2020-01-01\n",
        ".cogvec.toml": "withhold = 'private/'",
        "torn.ipynb": '{"cells": [',
        ".cursor/plan.md": "Nothing",
        **dict.fromkeys(
            ["a.png", "b.png", "uv.lock", "LICENSE.txt", ".away.pdf.icloud"], "Nothing"
        ),
    }
    folder = tmp_path_factory.mktemp("documents")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COGVEC_HOME", str(folder / "home"))
        with Vault.init(write_files(files, folder / "vault")) as opened:
            opened.index()
            yield opened


@pytest.fixture(autouse=True)
def same_home(vault, monkeypatch):
    monkeypatch.setenv("COGVEC_HOME", str(vault.opened.home.folder))
    monkeypatch.chdir(vault.root)


def tool(vault, name, **arguments):
    access = AgentAccess(vault.opened.home, lambda _: vault.opened, Caller(str(vault.root)))
    return run_tool(access, name, arguments)


def hook(vault, prompt):
    router = make_router(vault.opened.home, lambda _: vault.opened)
    return router.respond(Event("prompt", prompt, str(vault.root), prompt=prompt)).context


@pytest.mark.parametrize("cited", CITED)
def test_every_door_gives_a_true_citation_that_opens(vault, cited):
    text = CITED[cited]
    assert checked("recall", text, "-k", 1).stdout.split()[0] == cited
    sent = hook(vault, text), vault.context(text), tool(vault, "recall", query=text, k=1)
    for answer in (*sent, tool(vault, "show", path=cited)):
        assert f"[{cited}" in answer and text in answer


def test_a_document_is_shown_at_every_level(vault):
    assert vault.show("kiln.pdf", level=0).text.startswith("The kiln stands")
    assert vault.show("auth").path == "auth.mdx"
    assert vault.show("kiln.pdf", level=1).text == "## Page 1\n## Page 3"
    assert vault.show("bees.ipynb", level=1).text == "# Bees (cell=1)"
    assert checked("show", "kiln.pdf#page=3").stdout.endswith(f"Page 3\n\n{GLAZE}\n")
    assert vault.show("bees.ipynb#cell=2").text == "```\ncount = 3\n```"
    with pytest.raises(CogvecError, match="has no text in page 2"):
        vault.show("kiln.pdf#page=2")


def test_what_is_skipped_is_counted_and_what_fails_is_named(vault):
    counts = {".png": 2, "lock file": 1, "licence": 1, "broken": 1, "offloaded": 1}
    assert cli_json("status")["skipped"] == vault.index().skipped == counts
    status = checked("status").stdout
    assert "Skipped   6 files: " in status
    assert "kiln.pdf: scanned in part, with no text on page 2" in status
    assert "torn.ipynb: broken: not valid JSON" in status
    assert ".cursor/rules/style.mdc" in vault.notes()


def test_a_pattern_withholds_from_agents_but_not_from_the_user(vault):
    query = "What is the salary of the potter? Pay the potter pounds"
    assert "zq" in vault.recall(query)[0].text
    sent = [hook(vault, query), vault.context(query), tool(vault, "recall", query=query)]
    sent += [checked(command).output for command in ("tasks", "briefing", "housekeeping")]
    assert "zq" not in "".join(sent)
    with pytest.raises(CogvecError, match="withheld"):
        tool(vault, "show", path="Private/pay.html")
    (hit,) = vault.recall(query, path="Private/pay.html")
    with pytest.raises(CogvecError) as raised:
        tool(vault, "forget", ref=hit.ref)
    assert hit.ref in str(raised.value) and "pay.html" not in str(raised.value)


def test_forget_never_writes_to_a_document_and_says_where_text_remains(vault):
    before = contents(vault.root)
    with pytest.raises(CogvecError, match=r"remains in kiln\.pdf#page=3"):
        vault.forget(vault.recall(GLAZE)[0].ref)
    kept = vault.remember(GLAZE)
    warnings = checked("forget", kept.ref).stderr
    assert "still in kiln.pdf#page=3" in warnings and "offloaded were not searched: 1" in warnings
    assert before.items() <= contents(vault.root).items()


def test_a_change_of_settings_takes_effect_on_an_indexed_vault(write):
    root = write({"a.md": "Bees swarm.", "b.rst": "Bees sting.", "c.txt": "Bees dance."})
    for config, notes, withheld in [
        ("", ["a.md", "b.rst", "c.txt"], []),
        ("formats = ['Markdown', '.rst']\nwithhold = ['*.rst']", ["a.md", "b.rst"], ["b.rst"]),
    ]:
        with Vault.open(write({".cogvec.toml": config})) as opened:
            assert opened.notes() == notes
            hits = opened.recall("bees", where={"inject": "false"})
            assert [hit.path for hit in hits] == withheld
    with pytest.raises(CogvecError, match="Did you mean 'pdf'"):
        Vault.open(write({".cogvec.toml": "formats = 'pfd'"}))
    (root / ".cogvec.toml").rename(root / "..cogvec.toml.icloud")
    for start in (Vault.open, Vault.init):
        with pytest.raises(CogvecError, match="iCloud has offloaded it"):
            start(root)
    assert nearest_vault(str(root)) == str(root) and not (root / ".cogvec.toml").exists()


def zip_bomb():
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "")
        archive.filelist[0].file_size = 2**31
    return stream.getvalue()


@pytest.mark.parametrize(
    "module, data, kind",
    [
        (pdfs, pdf(PICTURE, PICTURE), "scanned"),
        (pdfs, pdf(GLAZE, encrypted=True), "encrypted"),
        (pdfs, pdf(GLAZE)[:60], "broken"),
        (words, b"\xd0\xcf\x11\xe0 EncryptedPackage", "encrypted"),
        (words, b"", "broken"),
        (words, zip_bomb(), "oversize"),
    ],
    ids=range(6),
)
def test_an_unreadable_document_has_a_cause(module, data, kind):
    with pytest.raises(SkippedError) as raised:
        module.extract(data)
    assert raised.value.kind == kind and raised.value.cause


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's memory")
def test_a_pdf_that_unpacks_to_gigabytes_stops_at_the_memory_cap():
    packer = zlib.compressobj()
    first, more = (packer.compress(b" " * 2**20) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "ab")
    packed = first + more * 4_000
    head, _, rest = pdf("").partition(b"<</Length")
    stream = b"<</Filter/FlateDecode/Length %d>>\nstream\n%s\nendstream" % (len(packed), packed)
    with pytest.raises(SkippedError, match="512 MB of memory"):
        format_of("a.pdf").extract(head + stream + rest.partition(b"endstream")[2])


def test_no_format_library_is_imported_until_a_file_needs_it():
    check = "import sys, cogvec.api.vault; print({'lxml', 'docx', 'pypdfium2'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


def test_a_reader_that_cannot_start_is_not_said_to_lack_memory(tmp_path, monkeypatch):
    (tmp_path / "json.py").write_text("raise ImportError('a broken install')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(SkippedError, match=r"exit code 1: ImportError: a broken install$"):
        format_of("a.pdf").extract(pdf(GLAZE))


def test_a_copy_in_a_document_is_cited_by_its_page(write):
    copy = pdf("The kiln stands in the shed.", GLAZE)
    with Vault.init(write({"a.pdf": copy, "a copy.pdf": copy})) as vault:
        hit = vault.recall("celadon glaze")[0]
        assert hit.copies == ["a copy.pdf#page=2"]
        assert hit.placed("x/".__add__).copies == ["x/a copy.pdf#page=2"]
        assert "a copy.pdf#page=2" in vault.context("how is celadon glaze fired?")
