import os
import shutil
import signal
import sys
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogvec import CogvecError, Vault
from cogvec.agent.view import AgentView
from cogvec.recall.filters import Filters
from cogvec_indexer.catalog.vectors import Settled, VectorIndex
from cogvec_indexer.processes import map_in_processes
from cogvec_indexer.scan import scanner as scan
from cogvec_indexer.scan.scanner import Scanner, _local_devices
from cogvec_indexer.storage import cache, lance, snapshot, writer
from cogvec_indexer.storage.lance import Store
from cogvec_models import load_embedder
from cogvec_models.engines import valid_unicode

NOTES = {
    "redis.md": "# Redis\n\nWe dropped Redis because a failover lost acknowledged jobs.\n",
    "buns.md": "# Buns\n\nCardamom buns bake for nine minutes.\n",
    "pump.md": "# Pump\n\nThe heat pump draws two kilowatts.\n",
}


@pytest.mark.parametrize("share", [1, 0.3, 0.01])
def test_approximate_search_keeps_the_exact_top_ten(share):
    random = np.random.default_rng(0)
    topics = random.normal(size=(50, 384))
    vectors = topics[random.integers(50, size=10_041)] + random.normal(size=(10_041, 384))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
    queries, vectors = vectors[:20].astype(np.float32), vectors[20:]
    index = VectorIndex(384, Settled(vectors[:-500]))
    index.grow(500)
    index.put(np.arange(len(vectors))[-500:], vectors[-500:])
    allowed = random.random(len(vectors)) < share
    exact = np.argsort(np.where(allowed, -queries @ vectors.astype(np.float32).T, 9))[:, :10]
    found = [index.search(query, 10, allowed) for query in queries]
    assert all(allowed[rows].all() for rows in found)
    assert np.mean([np.isin(a, b).mean() for a, b in zip(exact, found, strict=True)]) >= 0.98


@pytest.mark.parametrize("noise", [0.5, 0.1])
def test_the_top_ten_is_kept_among_thousands_of_near_copies(noise):
    random = np.random.default_rng(0)
    originals = random.normal(size=(4, 384))
    vectors = np.tile(originals, (3_000, 1)) + noise * random.normal(size=(12_000, 384))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
    queries = ((originals + 1.5 * random.normal(size=(4, 384))) / 35).astype(np.float32)
    index = VectorIndex(384, Settled(vectors))
    exact = np.argsort(-queries @ vectors.astype(np.float32).T)[:, :10]
    found = [index.search(query, 10, index.ready) for query in queries]
    assert np.mean([np.isin(a, b).mean() for a, b in zip(exact, found, strict=True)]) >= 0.98


def answers(root):
    with Vault.open(root) as vault:
        vault.index()
        hits = [(hit.path, hit.text, round(hit.score, 3)) for hit in vault.recall("failover jobs")]
        with vault._vault.read() as index:
            return hits, index.catalog.vectors.settled_rows


def test_a_snapshot_answers_as_the_store_does_whatever_befalls_it(write, home, monkeypatch):
    root = write(NOTES)
    expected, settled = answers(root)
    assert not settled
    monkeypatch.setattr(cache, "MIN_ROWS", 5)
    monkeypatch.setattr(snapshot, "_ROWS_PER_PART", 4)
    monkeypatch.setattr(snapshot, "_VECTORS_PER_PART", 4)
    monkeypatch.setattr(lance, "_VECTORS_PER_PART", 2)
    monkeypatch.setattr(lance, "_MAX_LISTED_KEYS", 0)
    shutil.rmtree(next(home.glob("indexes/*/snapshots/delta")))
    assert answers(root) == answers(root) == (expected, 9)

    for name in ("vectors.npy", "rows.arrow", "manifest.json"):
        (file,) = home.glob(f"indexes/*/snapshots/????????/{name}")
        file.write_bytes(file.read_bytes()[:-40] + b"\xff" * 40)
        assert answers(root) == (expected, 9)

    write({"redis.md": "# Redis\n\nIt was too dear, and jobs were slow.\n"})
    (root / "pump.md").unlink()
    hits, settled = answers(root)
    assert settled and [hit[:2] for hit in hits] == [
        ("redis.md", "It was too dear, and jobs were slow."),
        ("buns.md", "Cardamom buns bake for nine minutes."),
    ]
    with Vault.open(root) as vault:
        vault.forget(vault.recall("cardamom")[0].ref)
    assert not any(b"Cardamom" in file.read_bytes() for file in home.rglob("*") if file.is_file())


@pytest.mark.parametrize("min_rows", [8, 30_000])
def test_the_delta_spares_the_store_until_either_changes(write, home, monkeypatch, min_rows):
    monkeypatch.setattr(cache, "MIN_ROWS", min_rows)
    root, opened, open_table = write(NOTES), [], Store._open
    monkeypatch.setattr(Store, "_open", lambda *given: opened.append(1) or open_table(*given))

    def needs_the_store(expected):
        opened.clear()
        assert answers(root) == expected
        return bool(opened)

    assert not needs_the_store(answers(root))
    write({"redis.md": "# Redis\n\nIt was too dear, and jobs were slow.\n"})
    (root / "pump.md").unlink()
    expected = answers(root)
    assert [path for path, *_ in expected[0]] == ["redis.md", "buns.md"]
    assert not needs_the_store(expected)

    (file,) = home.glob("indexes/*/snapshots/delta/rows.arrow")
    for damage in (b"", b"\0" * 4, file.read_bytes().replace(b"too dear", b"too near")):
        file.write_bytes(damage)
        assert needs_the_store(expected) and not needs_the_store(expected)
    for table in ("chunks.lance", "vectors-*"):
        next(home.glob(f"indexes/*/{table}/data/*")).touch()
        assert needs_the_store(expected) and not needs_the_store(expected)


def test_several_processes_read_notes_as_one_does(write, monkeypatch):
    def rows(vault):
        vault._vault._index.refresh(rebuild=True)
        return vault._vault._index.store.chunks()

    with Vault.open(write(NOTES | {"bad.md": b"\0\1\2" * 99})) as vault:
        alone, used, spread = rows(vault), [], writer.map_in_processes
        monkeypatch.setattr(writer, "_BYTES_PER_READER", 1)
        monkeypatch.setattr(writer, "_NOTES_PER_PART", 1)
        monkeypatch.setattr(writer, "cpu_count", lambda: 2)
        monkeypatch.setattr(writer, "map_in_processes", lambda *a: used.append(1) or spread(*a))
        assert rows(vault).equals(alone) and used


@pytest.mark.parametrize(
    ("work", "item", "cause"),
    [
        (os._exit, 3, r"exit code 3\.$"),
        (int, "x", "failed with ValueError: invalid literal"),
        (signal.raise_signal, signal.SIGKILL, "signal 9 .* more memory free"),
    ],
)
def test_a_reading_process_that_fails_names_the_cause(work, item, cause):
    with map_in_processes(work, [item], 1) as results, pytest.raises(CogvecError, match=cause):
        list(results)


@given(
    st.lists(
        st.sampled_from([*" \n\t\x1c\x85\xa0\ud800é\u0301会.-_\\/$", "a1", "Σ", "getItem", "[SEP]"])
    )
)
def test_tokens_kept_by_word_are_the_tokenizers_own(pieces):
    model, text = load_embedder(), "".join(pieces)
    assert model.lexicon.count_tokens([text]) == model.count_tokens([text])
    parted = valid_unicode(text).replace("tI", "t I")
    whole = model._engine.tokenizer.encode(parted, add_special_tokens=False).ids
    assert model.lexicon.tokens([text]) == [list(dict.fromkeys(whole))]


def test_the_delta_keeps_what_still_waits_for_its_vector(write):
    with Vault.open(root := write(NOTES)) as vault:
        vault.index()
        write({"new.md": "# New\n\nThe boiler is serviced in May.\n"})
        assert vault.status().pending == ["new.md"]
    with Vault.open(root) as vault:
        assert vault.status().pending == ["new.md"]
        assert vault.index().embedded == 1


def test_an_edited_catalog_answers_as_a_fresh_one(write):
    def view(vault):
        links = [vault.links(path) for path in vault.notes()]
        with vault._vault.read() as index:
            catalog = index.catalog
        masks = (
            AgentView(vault._vault, host="claude").allowed,
            Filters(tags=("food",)).allowed(catalog),
        )
        return (
            [(sorted(map(repr, each.out)), sorted(map(repr, each.back))) for each in links],
            [sorted(catalog.value("text", row) for row in np.flatnonzero(mask)) for mask in masks],
        )

    root = write(
        NOTES | {"a/hub.md": "[[Oven]], [[buns#Heat]], [x](../pump.md), [[new]], [[#Top]]"}
    )
    with Vault.open(root) as kept:
        views = [view(kept)]
        for change in (
            {"buns.md": "---\naliases: [oven]\ntags: food\n---\nBake. [[hub]]"},
            {"b/new.md": "New, as [[a/hub]] says.", "CLAUDE.md": "Already loaded."},
            {"buns.md": "---\ninject: false\n---\nPrivate.", "pump.md": b"\0\1\2" * 99},
        ):
            write(change)
            views.append(view(kept))
            with Vault.open(root) as fresh:
                assert views[-1] == view(fresh) != views[-2]
        assert [link.target for link in kept.links("buns.md").back] == ["buns#Heat"]


@pytest.mark.parametrize("journal_notes", [0, 500])
def test_a_revised_listing_is_what_a_walk_finds(write, tmp_path, monkeypatch, journal_notes):
    monkeypatch.setattr(scan, "WATCHED_NOTES", journal_notes)
    root = write(NOTES | {"deep/a.md": "a", "far/down/b.md": "b"})
    scanner = Scanner(root, (), False, tmp_path / "memo")

    def save_by_renaming():
        write({"deep/draft": "b"})
        (root / "deep/draft").replace(root / "deep/a.md")

    def swap_for_a_link():
        (root / "buns.md").unlink()
        (root / "buns.md").symlink_to(write({"out.md": "out"}, tmp_path / "out") / "out.md")

    def swap_a_folder():
        (root / "far").rename(tmp_path / "old")
        write({"far/down/b.md": "another b"})

    def remake_a_folder():
        shutil.rmtree(root / "far")
        write({"far/down/b.md": "a third b"})

    def flood():
        for n in range(20_000):
            os.utime(root / ("redis.md", "pump.md")[n % 2])
        write({"deep/a.md": "after the queue was full"})

    for change in (
        lambda: write({"redis.md": "edited"}),
        swap_a_folder,
        lambda: write({"far/down/b.md": "edited"}),
        remake_a_folder,
        lambda: write({"far/down/b.md": "edited again", "far/.b.md.swp": "x"}),
        flood,
        lambda: (root / "far/empty/below").mkdir(parents=True),
        lambda: write({"far/empty/below/first.md": "first"}),
        lambda: write({"far/empty/.gitignore": "first.md"}),
        lambda: (root / "far/down/b.md").rename(root / "far/empty/b.md"),
        lambda: (root / "twin.md").hardlink_to(root / "redis.md"),
        lambda: write({"twin.md": "edited under its other name"}),
        (root / "twin.md").unlink,
        save_by_renaming,
        swap_for_a_link,
        lambda: write({"deep/new.md": "new", ".cogvecignore": "pump.md"}),
        lambda: write({"redis.md": b"x" * (16 * 2**20 + 1)}),
        lambda: write({"redis.md": "small again"}),
    ):
        time.sleep(0.06)  # so that the last change has settled
        for _ in range(3):  # a walk, a look at every file, and then the journal alone
            scanner.scan()
        change()
        revised, walked = scanner.scan(), Scanner(root, (), False, tmp_path / "none").scan()
        assert (revised.digests, revised.problems) == (walked.digests, walked.problems)


def test_the_journal_spares_a_look_at_notes_that_nothing_wrote_to(write, tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "WATCHED_NOTES", 0)
    root, asked, stat = write(NOTES | {"deep/down/a.md": "a"}), [], os.stat
    if sys.platform != "linux" or root.stat().st_dev not in _local_devices():
        pytest.skip("there is no journal for this disk")
    time.sleep(0.06)
    scanner = Scanner(root, (), False, tmp_path / "memo")
    before = scanner.scan()
    assert scanner.scan() is before
    write({"buns.md": "Rye."})
    monkeypatch.setattr(os, "stat", lambda path, **how: asked.append(path) or stat(path, **how))
    assert scanner.scan().edited_since(before) == ["buns.md"]
    assert {str(path) for path in asked if str(path).endswith(".md")} == {f"{root}/buns.md"}
    assert not any("deep" in str(path) for path in asked)


def test_a_note_that_changes_while_it_is_read_is_read_again(write, monkeypatch):
    with Vault.open(root := write(NOTES)) as vault:
        vault.index()
        write({"buns.md": "As scanned."})
        with monkeypatch.context() as patch:
            patch.setattr(writer, "read_note_file", lambda _: b"For a moment.")
            vault.index()
        (root / "buns.md").touch()
        assert vault.recall("scanned", 1)[0].text == "As scanned."


def test_hundreds_of_copies_crowd_nothing_out_and_each_can_still_be_named(write):
    footer = "# Help\n\nAsk the platform team about a failover."
    with Vault.open(write(NOTES | {f"{n:03}/help.md": footer for n in range(600)})) as vault:
        hits = vault.recall("ask the platform team about a failover", 4)
        assert sorted(hit.path for hit in hits[1:]) == sorted(NOTES)
        assert 100 < len(hits[0].copies) < 599  # the rest were never ranked
        assert vault.recall("failover 577", 1)[0].path == "577/help.md"
