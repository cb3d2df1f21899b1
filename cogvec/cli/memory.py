"""`remember`, `forget`, `context`, `tasks` and `done`."""

import sys
from typing import Any

import click

from cogvec.api.locate import path_in_vault
from cogvec.cli.common import (
    Command,
    echo,
    echo_json,
    hiding_withheld,
    named_vault,
    open_vault,
    progress_bar,
    user_option,
    warn,
    withheld_option,
)
from cogvec.cli.recall import filter_options
from cogvec.hook.command import MAX_INPUT_BYTES
from cogvec.recall.hits import citation
from cogvec_indexer.text import decode


def _text(words: tuple[str, ...]) -> str:
    if words == ("-",):
        return decode(sys.stdin.buffer.read(MAX_INPUT_BYTES))
    return " ".join(words)


def _show(what: str, entry: Any) -> None:
    echo(f"{what} {entry.path}:{entry.line}, ref {entry.ref}")
    for line in entry.text.split("\n"):
        echo(f"    {line}".rstrip())


@click.command(cls=Command)
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--domain", metavar="NAME", help="Default: chosen by triggers and similarity.")
@click.option("--tag", metavar="TAG", multiple=True, help="The first is the primary one.")
@click.option(
    "--kind",
    type=click.Choice(["observation", "task"], case_sensitive=False),
    help="Default: observation, or task if it is due.",
)
@click.option("--importance", type=int, help="1 to 5; 3 is usual. Sets a task's priority.")
@click.option("--due", metavar="DATE", help="When the task is due: a date, friday or 3d.")
@click.option("--until", metavar="DATE", help="The last day on which it holds.")
@click.option("--supersedes", metavar="REF", help="Mark this earlier entry as ended.")
@user_option
@withheld_option
def remember(words: tuple[str, ...], show_withheld: bool, as_json: bool, **options: Any) -> None:
    """Add TEXT to the right note, as a dated entry. A TEXT of - is read from stdin.

    Noise and secrets are refused. An exact duplicate is not stored again.
    """
    with open_vault() as vault, hiding_withheld(vault, show_withheld, options["user"]) as withheld:
        with progress_bar() as progress:
            kept = vault.remember(_text(words), progress=progress, **options)
        kept = withheld.remembered(kept)
    warn(*kept.notices)
    if as_json:
        return echo_json(kept)
    _show("Remembered in" if kept.stored else "Already remembered in", kept)
    for entry in kept.superseded:
        _show("Ended", entry)
    for entry in kept.similar:
        _show("Similar to", entry)
    if kept.similar:
        echo(f"If it is an update, run this again with --supersedes {kept.similar[0].ref}")
    if kept.links:
        echo(kept.link_hint)
    return None


@click.command(cls=Command)
@click.argument("ref")
@user_option
@withheld_option
def forget(ref: str, user: str | None, show_withheld: bool, as_json: bool) -> None:
    """Remove the entry REF from its note, from the index, and from every cache.

    `recall` and `remember` print an entry's REF. Git's history is left as it is.
    """
    with open_vault() as vault, hiding_withheld(vault, show_withheld):
        forgotten = vault.forget(ref, user=user)
    warn(*forgotten.notices)
    if as_json:
        return echo_json(forgotten)
    for entry in forgotten.removed:
        _show("Forgot", entry)
    for entry in forgotten.remaining:
        place = citation(entry.path, entry.line, entry.line, entry.locator)
        warn(f"Its words are still in {place}, ref {entry.ref}")
    return None


@click.command(cls=Command)
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--limit", default=5, show_default=True, help="How many entries, up to 100.")
@filter_options
def context(words: tuple[str, ...], limit: int, as_json: bool, **options: Any) -> None:
    """Print the memory that bears on TEXT, as a block to put in a prompt.

    Prints nothing if nothing does. A TEXT of - is read from stdin.
    """
    options["path"] = [path_in_vault(named_vault(), path) for path in options["path"]]
    with open_vault() as vault, progress_bar() as progress:
        block = vault.context(_text(words), limit, progress=progress, **options)
    if as_json:
        echo_json({"context": block})
    elif block:
        echo(block)


@click.command(cls=Command)
@click.option("--domain", metavar="NAME", multiple=True, help="Only this domain.")
@user_option
@withheld_option
def tasks(domain: tuple[str, ...], user: str | None, show_withheld: bool, as_json: bool) -> None:
    """List open tasks, by due date and then by priority."""
    with open_vault() as vault, hiding_withheld(vault, show_withheld, user) as withheld:
        found = withheld.entries(vault.tasks(domain=domain, user=user))
    if as_json:
        return echo_json({"tasks": found})
    for task in found:
        late = " (overdue)" if task.overdue else ""
        echo(f"{task.due or 'no date':10}  {task.priority:8}  {task.text}{late}")
        echo(f"{'':22}{task.path}:{task.line}, ref {task.ref}")
    where = f" in the domain {' or '.join(map(repr, domain))}" if domain else ""
    return None if found or withheld.hidden else echo(f"No open tasks{where}.")


@click.command(cls=Command)
@click.argument("ref")
@user_option
@withheld_option
def done(ref: str, user: str | None, show_withheld: bool, as_json: bool) -> None:
    """Tick the task REF, in the dialect that it is written in.

    `tasks` prints each task's REF. Only the task's first line changes.
    """
    with open_vault() as vault, hiding_withheld(vault, show_withheld, user) as withheld:
        task = withheld.done(vault.done(ref, user=user))
    warn(*task.notices)
    if as_json:
        return echo_json(task)
    return _show("Done" if task.changed else "Already done", task)
