"""Shared vectors in a folder. `make test-team` has those in a bucket."""

import numpy as np
import pytest
from testkit import MIGRATIONS, checked, contents, log_of

from cogvec import CogvecError, Vault
from cogvec.workspace.embedding import store

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
# Whatever says "zebra" is private, and so is any summary that quotes it.
MIXED = {
    ".cogvec.toml": 'withhold = ["hr/"]\n',
    "open.md": "# Deploys\n\nWe deploy on Tuesdays. <!-- zebra -->\n",
    "hr/pay.md": "# Zebra\n\nSalaries rise in March.\n",
    "diary.md": "---\ninject: false\n---\n# Zebra\n\nA day at the zoo.\n",
    "log.md": "- 2026-03-01: A zebra bit me <!-- inject: false -->\n- 2026-03-02: Fed the cat\n",
    "keys.md": f"# Keys\n\nThe zebra token is {TOKEN}\n\n## Rotation\n\nWe rotate keys yearly.\n",
    "title.md": f"# Zebra {TOKEN}\n\nPlain words under it.\n",
    "summary.md": f"---\nsummary: zebra {TOKEN}\n---\n# Mail\n\nMail goes out at noon.\n",
    "hidden.md": "# Plans\n\nWe hire.\n\n## Zebra\n\n- 2026-03-01: Cuts <!-- inject: false -->\n",
}


@pytest.fixture
def shared(tmp_path, monkeypatch):
    monkeypatch.setenv("COGVEC_SHARED", str(tmp_path / "shared"))
    return tmp_path / "shared"


def vectors_by_text(vault):
    with vault.opened.read() as index:
        rows = np.flatnonzero(index.catalog.live)
        keys, vectors = index.catalog.numbers["key"][rows], index.catalog.vectors.halves(rows)
        texts = index.store.texts(keys)
    return {texts[key]: vector.tobytes() for key, vector in zip(keys, vectors, strict=True)}


def held(shared, vectors):
    """The texts whose vectors are in the store's files."""
    data = b"".join(contents(shared).values())
    return {text for text, vector in vectors.items() if vector in data}


def test_nothing_private_is_published(shared, write):
    vault = Vault.open(write(MIXED))
    assert not vault.index(publish=True).notices
    vectors = vectors_by_text(vault)
    assert held(shared, vectors) == {text for text in vectors if "zebra" not in text.lower()}
    assert not any(b"Tuesdays" in data for data in contents(shared).values())

    write({"open.md": "---\ninject: false\n---\n" + MIXED["open.md"]})
    vault.index(publish=True)
    assert not [text for text in held(shared, vectors) if "Tuesdays" in text]

    vault.remember("My locker is number 12 at the pool", user="ann")
    with pytest.raises(CogvecError, match="no place to publish"):
        Vault.open(next(vault.root.glob(".cogvec-users/*/"))).index(publish=True)


def test_forget_erases_every_version_once_the_store_is_back(shared, write, monkeypatch):
    vault = Vault.open(write({"observations.md": log_of(MIGRATIONS[1:])}))
    vault.index(publish=True)
    vectors = vectors_by_text(vault)
    write({"observations.md": "# Incidents\n\n" + log_of(MIGRATIONS[1:])})
    vault.index(publish=True)
    vectors |= vectors_by_text(vault)
    assert len([text for text in held(shared, vectors) if "shipments" in text]) > 2

    away = shared.rename(shared.with_name("away"))
    assert "Could not remove" in vault.forget(vault.recall("shipments")[0].ref).notices[0]
    away.rename(shared)
    assert vault.index().notices == []
    left = " ".join(held(shared, vectors))
    assert "shipments" not in left and "invoices" in left

    monkeypatch.delenv("COGVEC_SHARED")
    assert "COGVEC_SHARED" in vault.forget(vault.recall("invoices")[0].ref).notices[0]


def test_a_teammate_embeds_only_what_is_damaged(shared, write, tmp_path, monkeypatch):
    root = write({"observations.md": log_of(MIGRATIONS)})
    count = (vault := Vault.open(root)).index(publish=True).published
    vector = next(iter(vectors_by_text(vault).values()))
    (file,) = shared.glob("*/data/*")
    file.write_bytes(file.read_bytes().replace(vector, vector[2:] + vector[:2]))
    report = Vault.open(root, home=tmp_path / "bob").index()
    assert (report.fetched, report.embedded) == (count - 1, 1)

    file.write_bytes(b"")
    report = Vault.open(root, home=tmp_path / "cy").index()
    assert report.embedded == count and "damaged" in report.notices[0]

    monkeypatch.setattr(store, "FORMAT", 0)
    with pytest.raises(CogvecError, match="newer format"):
        vault.index(publish=True)


def test_only_a_trusted_vault_names_the_place(write):
    root = write({".cogvec.toml": 'shared = "../vectors"\n'})
    assert "no place" in checked("--vault", root, "index", "--publish", code=1).output
    checked("--vault", root, "trust")
    assert Vault.open(root).opened.shared.location == str(root.parent / "vectors")
    assert "s3://" in checked("--vault", root, "index", code=1, COGVEC_SHARED="db://x").output
