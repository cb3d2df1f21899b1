"""`eval replay`."""

from pathlib import Path

import click

from cogvec.cli.common import counted, echo, echo_json, json_option
from cogvec_eval.cli.options import PATH, open_suite, suite_options

SILENCE_FILE = "silence.jsonl"


@click.command()
@suite_options
@click.option(
    "--silence",
    type=PATH,
    metavar="FILE",
    help=f"Further prompts that should get nothing.  [default: {SILENCE_FILE} in or beside SUITE]",
)
@json_option
def replay(
    suite: Path | None, queries: Path | None, model: str | None, silence: Path | None, as_json: bool
) -> None:
    """Play conversations through the hook's router, beside two baselines."""
    from cogvec_eval.cli import terminal
    from cogvec_eval.queries import read_queries
    from cogvec_eval.replay import replay as play

    usual = (folder / SILENCE_FILE for folder in ((suite, suite.resolve().parent) if suite else ()))
    silence = silence or next(filter(Path.is_file, usual), None)
    idle = [query for query in read_queries(silence) if not query.relevant] if silence else []
    with open_suite(suite, queries, model) as opened:
        idle += opened.silent
        systems = play(opened, idle, terminal.progress)
    if as_json:
        return echo_json({"questions": len(opened.queries), "idle": len(idle), "systems": systems})
    echo(f"{counted(len(opened.queries), 'question')}; {len(idle)} more should get nothing.")
    rows = [
        [
            name,
            f"{figures.reach:.3f}",
            "-" if figures.false_injections is None else f"{figures.false_injections:.1%}",
            f"{figures.characters_per_turn:,.0f}",
            f"{figures.repeated_characters:,}",
        ]
        for name, figures in systems.items()
    ]
    return terminal.table([["", "reach", "false", "chars a turn", "repeated chars"], *rows])
