"""`serve` and `mcp`."""

import os

import click

from cogvec.cli.common import echo, json_option, named_vault, vault_option, warn
from cogvec.locate import locate_vault

DEFAULT_PORT = 7341


@click.command()
@click.argument("more", metavar="[VAULT]...", nargs=-1, type=click.Path(readable=False))
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    default=DEFAULT_PORT,
    show_default=True,
    help="On 127.0.0.1. 0 picks a free one.",
)
@vault_option
@json_option
def serve(more: tuple[str, ...], port: int, as_json: bool) -> None:
    """Serve the JSON API and MCP over HTTP, for this vault or for each VAULT.

    Every call needs the token: COGVEC_TOKEN, or else a new one, which is printed.
    """
    import json

    from cogvec.server import web

    if not all(more):
        raise click.UsageError("A VAULT is empty.")
    names = [name for name in (named_vault(), *more) if name]
    roots = list(map(locate_vault, names)) or [locate_vault()]
    is_own_token = bool(os.environ.get(web.TOKEN_VARIABLE, "").strip())

    def announce(url: str, token: str) -> None:
        if as_json:  # on one line, so that a caller need not wait for the end of the output
            shown = None if is_own_token else token
            click.echo(json.dumps({"url": url, "token": shown, "vaults": list(map(str, roots))}))
            return
        echo(f"API: {url}/v1\nMCP: {url}/mcp")
        echo(f"Token: {f'as in {web.TOKEN_VARIABLE}' if is_own_token else token}")
        warn("Ctrl-C stops the server.")

    web.serve(roots, port, announce, named=bool(names or os.environ.get("COGVEC_VAULT")))
