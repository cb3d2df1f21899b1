"""`show` and `links`."""

import click

from cogvec.cli.common import echo, echo_json, from_vault, json_option, open_vault, vault_option


@click.command()
@click.argument("path", metavar="PATH[#SECTION]")
@click.option(
    "--level", type=click.IntRange(0, 2), default=2, help="0 summary, 1 outline, 2 text (default)."
)
@vault_option
@json_option
def show(path: str, level: int, as_json: bool) -> None:
    """Print a note, or one section of it. PATH may also be a wiki-link name or an alias."""
    with open_vault() as vault:
        excerpt = vault.show(from_vault(path), level)
    if as_json:
        return echo_json(excerpt)
    echo(f"{excerpt.path}:{excerpt.start_line}-{excerpt.end_line}  {excerpt.heading}")
    return echo(excerpt.text)


@click.command()
@click.argument("path")
@vault_option
@json_option
def links(path: str, as_json: bool) -> None:
    """List the links out of a note and back to it."""
    with open_vault() as vault:
        found = vault.links(from_vault(path))
    if as_json:
        return echo_json(found)
    echo(f"Out of {found.path}:{'' if found.out else ' none'}")
    for link in found.out:
        anchor = "".join(link.target.partition("#")[1:])
        target = link.resolved + anchor if link.resolved else f"{link.target} (broken)"
        echo(f"  line {link.line}: {target}")
    echo(f"Back to it:{'' if found.back else ' none'}")
    for link in found.back:
        echo(f"  {link.path}:{link.line}")
    return None
