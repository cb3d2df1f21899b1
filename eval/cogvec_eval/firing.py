"""How often schemas fire when they are due, and how often when they are not."""

import tempfile
from collections.abc import Iterator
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
from cogvec.schemas.summary import new_summary
from cogvec_eval.files import read_json_lines, write_text


@dataclass(frozen=True)
class Outcome:
    prompt: str
    due: list[str]
    fired: list[str]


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
    extra_firings: int
    """Schemas that were not due, on prompts for which some other was."""
    errors: list[Outcome]


@clear_errors()
def measure_firing(folder: Path, model: str | None = None) -> FiringReport:
    """Put each prompt to the hook's advisor, over a scratch vault of the folder's schemas."""
    summaries = dict(_read_schemas(folder / "schemas.jsonl"))
    prompts, names = list(_read_prompts(folder / "prompts.jsonl", summaries)), list(summaries)
    with tempfile.TemporaryDirectory() as scratch:
        root, home = Path(scratch, "vault").resolve(), Home.locate(Path(scratch, "home"))
        for number, summary in enumerate(summaries.values()):
            *head, members = blank(str(number))
            write_text(root / f"schemas/{number}.md", "\n".join([*head, summary, "", members]))
        core, advisor, outcomes = Core(root, home, model), SchemaAdvisor(home), []
        core.indexer.refresh()
        for prompt, due in prompts:
            turn = Turn(
                Event("prompt", "", scratch, prompt=prompt), [Shelf(core)], views_of(prompt)
            )
            fired = [names[int(name_of(block.name))] for block in advisor.advise(turn)]
            outcomes.append(Outcome(prompt, due, fired))
        core.close()
    others = [outcome for outcome in outcomes if not outcome.due]
    hits = [name in outcome.fired for outcome in outcomes for name in outcome.due]
    return FiringReport(
        len(names),
        len(outcomes),
        len(hits),
        len(others),
        recall=sum(hits) / max(len(hits), 1),
        false_firings=sum(bool(outcome.fired) for outcome in others) / max(len(others), 1),
        extra_firings=sum(len(set(o.fired) - set(o.due)) for o in outcomes if o.due),
        errors=[outcome for outcome in outcomes if set(outcome.due) != set(outcome.fired)],
    )


def _read_schemas(file: Path) -> Iterator[tuple[str, str]]:
    line = 0
    for line, record in read_json_lines(file):
        try:
            if not all(isinstance(record.get(key), str) for key in ("name", "trigger", "rule")):
                raise CogvecError('expected a "name", a "trigger" and a "rule".')
            yield record["name"], new_summary(record["trigger"], record["rule"]).markdown
        except CogvecError as error:
            raise CogvecError(f"{file}, line {line}: {error}") from None
    if not line:
        raise CogvecError(f"{file} holds no schemas.")


def _read_prompts(file: Path, schemas: dict[str, str]) -> Iterator[tuple[str, list[str]]]:
    line = 0
    for line, record in read_json_lines(file):
        prompt, due = record.get("prompt"), record.get("fires")
        if not (isinstance(prompt, str) and isinstance(due, list)):
            raise CogvecError(f'{file}, line {line}: expected a "prompt" and a list of "fires".')
        for name in (name for name in map(str, due) if name not in schemas):
            raise CogvecError(f"{file}, line {line}: there is no schema {name!r}.")
        yield prompt, list(map(str, due))
    if not line:
        raise CogvecError(f"{file} holds no prompts.")
