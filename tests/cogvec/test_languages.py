"""Languages, as far as the English model can show them. `tests/multilingual` has the rest."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from testkit import checked, cli_json, until

from cogvec import CogvecError, Vault
from cogvec.agent.prompts import Prompt
from cogvec.daemon.activity import Activity
from cogvec.daemon.vaults import Vaults
from cogvec.workspace import vault as workspace
from cogvec.workspace.home import Home
from cogvec.workspace.language import VaultLanguage
from cogvec_indexer.languages.detect import count_words
from cogvec_indexer.languages.forms import language_of
from cogvec_indexer.languages.lists import words_in
from cogvec_models import DEFAULT_MODEL, load_embedder

SUITES = sorted((Path(__file__).parents[2] / "examples/languages").glob("*/*"))
GERMAN = {
    "a.md": "Der Zahnarzttermin ist am Montag, und die Praxis liegt in der Hauptstraße.\n",
    "b.md": "Die Häuser am See sind im Winter leer.\n",
    "c.md": "Der Vertrag für die Miete liegt im blauen Ordner.\n",
}
ENGLISH = {
    "monitoring.md": "# Monitoring\n\nPrometheus scrapes every fifteen seconds.\n",
    "gym.md": "# Gym\n\nThe locker is on the left, and the code is in my wallet.\n",
    "bread.md": "# Sourdough\n\nFeed the starter at night, then bake it for forty minutes.\n",
}


def opened(root):
    return workspace.OpenVault(root, Home.locate())


def judged(root, afresh=False):
    vault = opened(root)
    VaultLanguage(vault.folder).judge(vault.scanner(), afresh)
    return vault.language


def test_each_example_vault_is_told_apart():
    texts = {s.name: [f.read_text("utf-8") for f in s.glob("vault/*.md")] for s in SUITES}
    for code in ("fr", "he", "ja", "zh"):
        assert count_words(texts[code]).most_common(1)[0][0] == code


def test_code_links_and_names_are_not_a_language():
    note = "Ask José about the café.\n```\nder die das und ist für\n```\nSee https://de.org/die/und"
    assert count_words([note]).keys() == {"en"}


def test_the_language_is_remembered_through_edits(write):
    assert judged(root := write({})) == "en"
    assert judged(write(GERMAN)) == "de"
    assert judged(write({f"{n}.md": ENGLISH["gym.md"] * 9 for n in range(9)})) == "de"
    assert judged(root, afresh=True) == "en"
    assert judged(write({"more.md": GERMAN["a.md"] * 99})) == "en"


def test_a_template_does_not_settle_the_language(write):
    assert judged(write({"gym.md": ENGLISH["gym.md"]})) == "en"
    assert judged(write({f"{n}.md": GERMAN["a.md"] for n in range(9)})) == "de"


def test_a_running_daemon_notices_the_language_of_a_new_vault(write):
    with closing(Vaults(Home.locate(), Activity())) as kept:
        empty = kept.for_agent(root := write({}))
        until(lambda: empty.is_ready)
        write(GERMAN)
        until(lambda: kept.for_agent(root) is not empty)
        with kept.for_agent(root).read("text") as index:
            assert index.language.code == "de"


def test_the_model_follows_the_language_unless_one_is_chosen(write, monkeypatch):
    monkeypatch.setattr(workspace, "MULTILINGUAL_MODEL", "no such model")
    root = write(GERMAN)
    said = checked("--vault", root, "status").stderr
    assert "multilingual model no such model" in said and opened(root).model == "no such model"
    status = cli_json("--vault", root, "status")
    assert (status["language"], status["model"]) == ("de", DEFAULT_MODEL)
    assert "Using the English model" in json.dumps(status["problems"])
    monkeypatch.setenv("COGVEC_MODEL", "mine")
    assert opened(root).model == "mine"


@pytest.mark.parametrize(
    ("code", "written", "asked"),
    [
        ("de", "Mietverträge", "Vertrag"),
        ("de", "Hausratversicherung", "Versicherung"),
        ("fr", "chevaux", "cheval"),
        ("es", "canciones", "canción"),
        ("en", "квартиры", "квартира"),
        ("en", "Ёлку", "елка"),
        ("en", "وَالمِفْتَاحَ", "مفتاح"),
        ("en", "וְהַמַּפְתְּחוֹת", "מפתח"),
    ],
)
def test_a_word_meets_its_other_forms(code, written, asked):
    language = language_of(code)
    assert set(language.form_ids(written)) & set(language.ids(*words_in(asked)))
    assert not set(language.form_ids(written)) & set(language.form_ids("Ordner дом باب בית"))


def test_keyword_search_finds_forms_and_ignores_stop_words(write):
    with Vault.open(write(GERMAN)) as vault:
        for query, path in [("der Termin", "a.md"), ("Haus", "b.md"), ("Mietvertrag", "c.md")]:
            assert [hit.path for hit in vault.recall(query, mode="keyword")] == [path]
        assert len(vault.recall('"Häuser am See"')) == 1 < len(vault.recall('Wo sind "Häuser"?'))
        assert vault.context("Wie schreibe ich die Funktion in der Klasse um?") == ""


def test_a_typo_in_a_rare_name_matches_but_another_word_does_not(write):
    with Vault.open(write(ENGLISH)) as vault:
        right = vault.recall("how is prometheus set up?")[0]
        for typo in ("promethues", "promtheus", "prometheuss", "promitheus"):
            hit = vault.recall(f"how is {typo} set up?")[0]
            assert (hit.path, hit.confidence) == (right.path, pytest.approx(right.confidence))
        assert not vault.recall("locked", mode="keyword")


@pytest.mark.parametrize(
    ("prompt", "is_idle"),
    [
        ("danke, das hat funktioniert", True),
        ("merci, ça marche !", True),
        ("Спасибо, всё работает", True),
        ("شكراً، لقد نجح الأمر", True),
        ("ありがとう、動きました", True),
        ("danke, wo liegt der Mietvertrag?", False),
        ("the war", False),
    ],
)
def test_small_talk_in_other_languages(prompt, is_idle):
    assert Prompt.read(prompt, load_embedder()).is_small_talk == is_idle


@pytest.mark.parametrize("setting", ["dimension = 0", 'language = "German"'])
def test_a_bad_setting_is_named(write, setting):
    with pytest.raises(CogvecError, match=setting.split()[0]):
        opened(write({".cogvec.toml": setting}))
