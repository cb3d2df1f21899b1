"""Vaults in other languages with no setting, on the real multilingual model."""

import re
from pathlib import Path

import pytest
from testkit import checked, cli_json

from cogvec import Vault
from cogvec.agent.prompts import Prompt
from cogvec.recall.calibration import default_calibration
from cogvec_models import DEFAULT_MODEL, MULTILINGUAL_MODEL, load_embedder

HELD_OUT = Path(__file__).parents[2] / "examples/languages/held-out"
DOCS = Path(__file__).parents[2] / "docs/configuration.md"


@pytest.fixture
def english_model_only():
    """Unlike in all other tests, the vault's own choice stands."""


def test_the_model_compiles_to_int8():
    assert load_embedder(MULTILINGUAL_MODEL).backend == "onnx-int8"


def test_the_hook_answers_and_keeps_silent_in_languages_that_it_was_not_fitted_on():
    played = [
        cli_json("eval", "replay", suite)["systems"]["cogvec"] for suite in HELD_OUT.iterdir()
    ]
    assert len(played) == 4
    assert sum(figures["reach"] for figures in played) / 4 >= 0.85
    assert sum(figures["false_injections"] for figures in played) / 4 <= 0.12


def test_the_choice_is_announced_once(write):
    root = write({"a.md": "Договор аренды квартиры заканчивается в июне этого года.\n"})
    assert MULTILINGUAL_MODEL in checked("--vault", root, "index").stderr
    assert MULTILINGUAL_MODEL not in checked("--vault", root, "index").stderr
    with Vault.open(root) as vault:
        assert (vault.status().language, vault.status().model) == ("ru", MULTILINGUAL_MODEL)


@pytest.mark.parametrize(
    "prompt", ["Vielen Dank, jetzt klappt alles wieder", "고마워요, 잘 돼요", "太好了，谢谢你"]
)
def test_small_talk_that_no_list_has(prompt):
    assert Prompt.read(prompt, load_embedder(MULTILINGUAL_MODEL)).is_small_talk


def test_each_recommended_model_has_its_own_confidence():
    table = DOCS.read_text("utf-8").partition("| Model | Choose it for |")[2].partition("\n\n")[0]
    names = {Path(name).name for name in re.findall(r"^\| `(.+?)`", table, re.MULTILINE)}
    assert Path(MULTILINGUAL_MODEL).name in names
    assert names == {DEFAULT_MODEL, *default_calibration().models}
