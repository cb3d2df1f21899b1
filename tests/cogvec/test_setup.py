import subprocess

import pytest

from cogvec import CogvecError, Vault
from cogvec.api.withheld import WithheldFilter
from cogvec.bootstrap.paths import may_have_vault
from cogvec.workspace.config import save_weights
from cogvec.workspace.home import Home


@pytest.mark.parametrize(
    ("files", "vault"),
    [
        ({".cogvec.toml": "", "memory/a.md": ""}, "."),
        ({"memory/a.md": "", ".claude/a.md": ""}, "memory"),
        ({"memory/__init__.py": "", "memory/a.md": "", ".claude/docs/a.md": ""}, ".claude"),
    ],
)
def test_a_project_and_its_subfolder_share_a_vault(write, monkeypatch, files, vault):
    project = write(files | {"src/deep/x.py": "", "src/.claude/settings.json": "{}"})
    for folder in (project, project / "src/deep"):
        monkeypatch.chdir(folder)
        assert Vault.open().root == project / vault


def test_the_argument_beats_the_environment_which_beats_the_folder(write, monkeypatch):
    root = write({"memory/a.md": "", "x/a.md": "", "y/a.md": ""})
    monkeypatch.chdir(root)
    monkeypatch.setenv("COGVEC_VAULT", "x")
    assert (Vault.open().root.name, Vault.open("y").root.name) == ("x", "y")


def test_a_home_folder_is_never_taken_for_a_vault(write, monkeypatch):
    user = write({".cogvec.toml": "", ".claude/CLAUDE.md": "", "project/a.md": ""})
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.delenv("COG_HOME")
    monkeypatch.chdir(user / "project")
    with pytest.raises(CogvecError, match="--vault"):
        Vault.open()
    with pytest.raises(CogvecError, match="home folder"):
        Vault.init(user)
    write({"cog/memory/a.md": ""})
    assert Vault.open().root == user / "cog/memory"


def test_projects_of_one_name_have_private_indexes_of_their_own(write, home):
    root = write({"x/app/a.md": "apples", "y/app/a.md": "pears"})
    assert [Vault.open(root / p / "app").recall("fruit")[0].text for p in "xy"] == [
        "apples",
        "pears",
    ]
    assert [folder.stat().st_mode & 0o777 for folder in home.glob("indexes/*")] == [0o700] * 2


def test_a_config_reaches_outside_only_once_trusted(write):
    root = write({"v/.cogvec.toml": 'sources = ["../docs"]', "v/a.md": "in", "docs/b.md": "out"})
    vault = Vault.open(root / "v")
    assert vault.notes() == ["a.md"]
    assert "cogvec trust" in vault.recall("out").notices[0]
    vault.trust()
    assert vault.show("../docs/b.md").text == "out"
    vault.trust(False)
    assert vault.notes() == ["a.md"]


def test_the_users_own_sources_need_no_trust(write, home):
    root = write({"v/a.md": "in", "docs/b.md": "out"})
    (home / "config.toml").write_text(f"sources = ['{root / 'docs'}']")
    assert sorted(Vault.open(root / "v").notes()) == ["../docs/b.md", "a.md"]


def test_a_config_chooses_the_model_only_once_trusted(write):
    vault = Vault.open(write({".cogvec.toml": 'model = "./no-such-model"', "a.md": "text"}))
    assert vault.status().failure is None
    vault.trust()
    assert "no-such-model" in vault.status().failure


def test_init_keeps_an_existing_config(write):
    root = write({".cogvec.toml": "# mine\n"})
    assert Home.locate().is_trusted(Vault.init(root).root)
    assert (root / ".cogvec.toml").read_text() == "# mine\n"


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("modle = 'x'", "Unknown key `modle`. Did you mean 'model'"),
        ("model = 3", "`model` must be a string"),
        ("[weights]\nphrase = nan", "must be a number"),
        ("[weights]\nfrase = 1", "Did you mean 'phrase'"),
        ("\nmodel = ", "line 2|end of document"),
        ("sources = " + "[" * 5000, "nested too deeply"),
        ("#" * 300_000, "262,144"),
    ],
    ids=range(7),
)
def test_a_bad_config_names_its_fault(write, config, cause):
    with pytest.raises(CogvecError, match=cause):
        Vault.open(write({".cogvec.toml": config}))


def test_an_unknown_signal_is_traced_to_its_file(write):
    root, users = write({".cogvec.toml": "[weights]\nfrase = 1"}), Home.locate().config_file
    with pytest.raises(CogvecError, match=r"\.cogvec\.toml: Unknown signal 'frase'"):
        Vault.open(root)
    write({users.name: "[weights]\nbrevvity = 1"}, users.parent)
    with pytest.raises(CogvecError) as refusal:
        Vault.open(write({".cogvec.toml": ""}))
    assert str(refusal.value).startswith(f"{users}: Unknown signal 'brevvity'")


def test_a_config_as_windows_saves_it_is_read_and_updated(write, home):
    (home / "config.toml").write_text("[weights]\nphrase = 1\ndate = 2")
    root = write({".cogvec.toml": "# mine\r\n[Weights]\r\nphrase = 9\r\n".encode("utf-16")})
    assert (Vault.open(root).weights["phrase"], Vault.open(root).weights["date"]) == (9, 2)
    save_weights(root, {"phrase": 4})
    assert Vault.open(root).weights["phrase"] == 4
    assert (root / ".cogvec.toml").read_bytes().startswith(b"# mine\r\n")


def test_a_worktree_shares_its_repositorys_approval_and_an_impostor_does_not(write, tmp_path):
    main, tree = write({"memory/a.md": "A note."}, tmp_path / "main"), tmp_path / "tree"
    git = ["git", "-C", main, "-c", "user.name=A", "-c", "user.email=a@example.invalid"]
    for words in ("init -q", "add .", "commit -qm notes", f"worktree add -q {tree}"):
        subprocess.run([*git, *words.split()], check=True)
    impostor = write({"memory/a.md": "Mine.", ".git": (tree / ".git").read_bytes()})
    assert not may_have_vault([str(tree)])
    Vault.open(main / "memory").trust()
    assert may_have_vault([str(tree)]) and Home.locate().is_trusted(tree / "memory")
    assert not may_have_vault([str(impostor)])
    assert not Home.locate().is_trusted(impostor / "memory")
    Vault.open(tree / "memory").trust(False)
    assert not Home.locate().is_trusted(tree / "memory")


def test_a_source_outside_the_vault_is_always_cited_by_its_absolute_path(write, home):
    text = "# Kiln\n\nCeladon glaze is fired at 1280 degrees in reduction, and cooled overnight.\n"
    tasks = "- [ ] Order clay for [[a]] | due: 2020-01-01\n- [ ] Sell the wheel | inject: false\n"
    root = write({"v/a.md": "See [[todo]].", "o/todo.md": tasks, "o/b.md": text, "o/c.md": text})
    (home / "config.toml").write_text(f"sources = ['{root / 'o'}']")
    vault, todo = Vault.open(root / "v"), (root / "o/todo.md").as_posix()

    hit = vault.recall("celadon glaze")[0]
    assert {hit.path, hit.copies[0].rpartition(":")[0]} == {f"{root}/o/b.md", f"{root}/o/c.md"}
    links = vault.links(todo)
    assert [links.path, links.out[0].path, links.back[0].resolved] == [todo] * 3
    assert [task.path for task in vault.tasks()] == [todo] * 2
    assert [task.path for task in vault.housekeeping.briefing().overdue] == [todo]
    assert [task.path for task in WithheldFilter(vault).entries(vault.tasks())] == [todo]
