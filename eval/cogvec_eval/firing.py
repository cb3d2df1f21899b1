"""How often schemas fire when they are due, and how often when they are not."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from cogvec import CogvecError
from cogvec.attention.events import Event
from cogvec.attention.prompts import views_of
from cogvec.attention.turn import Shelf, Turn
from cogvec.core import Core, clear_errors
from cogvec.home import Home
from cogvec.schemas.advisor import SchemaAdvisor
from cogvec.schemas.document import blank, name_of
from cogvec.schemas.members import FOLDER
from cogvec.schemas.naming import checked_name, kebab
from cogvec.schemas.summary import Summary, new_summary
from cogvec_eval.files import read_json_lines, write_text


@dataclass(frozen=True)
class Prompt:
    text: str
    due: list[str]
    group: str


@dataclass(frozen=True)
class Outcome:
    prompt: str
    due: list[str]
    fired: list[str]
    group: str


@dataclass(frozen=True)
class Group:
    """The prompts of one kind for which no schema is due."""

    prompts: int
    fired: int


@dataclass(frozen=True)
class FiringReport:
    schemas: int
    prompts: int
    due: int
    others: int
    """The prompts for which no schema is due."""
    recall: float
    false_firings: float
    """The share of the others that fire one."""
    groups: dict[str, Group]
    extra_firings: int
    """Schemas that were not due, on prompts for which some other was."""
    errors: list[Outcome]


@clear_errors()
def measure_firing(folder: Path, model: str | None = None) -> FiringReport:
    """Put each prompt to the hook's advisor, over a scratch vault of the folder's schemas."""
    summaries, prompts = read_set(folder)
    outcomes = list(_outcomes(summaries, prompts, model))
    others = [outcome for outcome in outcomes if not outcome.due]
    hits = [name in outcome.fired for outcome in outcomes for name in outcome.due]
    sizes = Counter(outcome.group for outcome in others if outcome.group)
    wrong = Counter(outcome.group for outcome in others if outcome.fired)
    return FiringReport(
        len(summaries),
        len(outcomes),
        len(hits),
        len(others),
        recall=sum(hits) / max(len(hits), 1),
        false_firings=sum(bool(outcome.fired) for outcome in others) / max(len(others), 1),
        groups={group: Group(size, wrong[group]) for group, size in sizes.items()},
        extra_firings=sum(len(set(o.fired) - set(o.due)) for o in outcomes if o.due),
        errors=[outcome for outcome in outcomes if set(outcome.due) != set(outcome.fired)],
    )


def read_set(folder: Path) -> tuple[dict[str, Summary], list[Prompt]]:
    """The summaries by name, and the prompts."""
    summaries = _read_schemas(folder / "schemas.jsonl")
    return summaries, list(_read_prompts(folder / "prompts.jsonl", summaries))


def _outcomes(
    summaries: dict[str, Summary], prompts: list[Prompt], model: str | None
) -> Iterator[Outcome]:
    with tempfile.TemporaryDirectory() as scratch:
        root, home = Path(scratch, "vault").resolve(), Home.locate(Path(scratch, "home"))
        for name, summary in summaries.items():
            *head, members = blank(name)
            lines = [*head, summary.markdown, "", members]
            write_text(root / f"{FOLDER}{name}.md", "\n".join(lines))
        with closing(Core(root, home, model)) as core, closing(SchemaAdvisor(home)) as advisor:
            core.indexer.refresh()
            for prompt in prompts:
                event = Event("prompt", "", scratch, prompt=prompt.text)
                blocks = advisor.advise(Turn(event, [Shelf(core)], views_of(prompt.text)))
                fired = [name_of(block.name) for block in blocks]
                yield Outcome(prompt.text, prompt.due, fired, prompt.group)


def _read_schemas(file: Path) -> dict[str, Summary]:
    summaries: dict[str, Summary] = {}
    for line, record in read_json_lines(file):
        try:
            if not all(isinstance(record.get(key), str) for key in ("name", "trigger", "rule")):
                raise CogvecError('expected a "name", a "trigger" and a "rule".')
            if (name := checked_name(record["name"])).casefold() in map(str.casefold, summaries):
                raise CogvecError(f"the name {name} is taken.")
            summaries[name] = new_summary(record["trigger"], record["rule"])
        except CogvecError as error:
            raise CogvecError(f"{file}, line {line}: {error}") from None
    if not summaries:
        raise CogvecError(f"{file} holds no schemas.")
    return summaries


def _read_prompts(file: Path, schemas: dict[str, Summary]) -> Iterator[Prompt]:
    line = 0
    for line, record in read_json_lines(file):
        prompt, due = record.get("prompt"), record.get("fires")
        if not (isinstance(prompt, str) and isinstance(due, list)):
            raise CogvecError(f'{file}, line {line}: expected a "prompt" and a list of "fires".')
        due = [kebab(name) if " " in name else name for name in map(str, due)]
        for name in (name for name in due if name not in schemas):
            raise CogvecError(f"{file}, line {line}: there is no schema {name!r}.")
        yield Prompt(prompt, due, str(record.get("group") or ""))
    if not line:
        raise CogvecError(f"{file} holds no prompts.")
