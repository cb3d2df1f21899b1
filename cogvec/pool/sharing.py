"""Sharing a project's pool with other machines, through the servers that are attached by `url`.

Each machine keeps its own pool and a copy of the others' posts, so it works on without the server.
"""

import hashlib
import json
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from cogvec.bootstrap.git import checkout_of, common_folder
from cogvec.pool.posts import CLAIM_SECONDS, Post
from cogvec.pool.relay import KEPT_SECONDS, PAGE, Live, News
from cogvec.pool.store import Pool, Presence
from cogvec.workspace.project import Project
from cogvec.workspace.servers import Pending, Server, ServerError
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.patterns import regex

REMOTE = "remote:"
"""Starts the id of a post or a session that came from another machine."""

_FIRST_SECONDS = 86_400.0  # how far back a pool is shared when a server is first attached
_MAX_BYTES = 500_000
_REMOTE_URL = regex(r"(?:[a-z+]+://)?(?:[^/]*@)?([^/:@]+)(?::\d+(?=/))?[:/]+(.+?)(?:\.git)?/*")
_OWN = "project = :project AND id NOT LIKE :remote"


def pool_name(project: Project) -> str:
    """What clones call their project on any machine: `host/owner/name`, from the remote `origin`.

    It is empty for a project that has none. A remote that is a folder goes by its path.
    """
    from dulwich.config import ConfigFile

    with suppress(OSError, ValueError, KeyError):
        if top := checkout_of(str(project.root)):
            config = ConfigFile.from_path(Path(common_folder(top), "config"))
            url = config.get((b"remote", b"origin"), b"url").decode().casefold()
            parts = None if url.startswith("file:") else _REMOTE_URL.fullmatch(url)
            return "/".join(parts.groups()) if parts else url.removeprefix("file://")
    return ""


def share(
    pool: Pool,
    servers: list[Server],
    report: Callable[[str], object],
    deadline: float | None = None,
) -> None:
    """Send each server what is new here, and take in what is new there. A hook has a `deadline`."""
    endings = []  # all are asked at once, so that a hook waits no longer for several than for one
    for server in servers:
        name = pool_name(pool.project) if server.settings.pool is True else server.settings.pool
        if name and not (deadline and server.is_resting):
            try:
                endings.append(_start_exchange(pool, server, name, deadline))
            except CogvecError as error:
                report(str(error))
    for end in endings:
        try:
            end()
        except CogvecError as error:
            report(str(error))


def _start_exchange(
    pool: Pool, server: Server, name: str, deadline: float | None
) -> Callable[[], None]:
    """Send the news. What it returns waits for the server's."""
    link = pool.project.name, f"{server.settings.url} {name}"
    known = pool.database.select("SELECT * FROM shared WHERE project = ? AND server = ?", link)
    sent, cursor = (known[0]["sent"], known[0]["cursor"]) if known else (0, 0)
    sent, posts = _unsent(pool, sent)
    presence = Presence(pool.database, pool.project)
    live = [Live(one.instance, one.session_id, seen) for one, seen in presence.live().items()]
    news = News(
        time.time(),
        cursor,
        posts,
        [one for one in live if not one.session_id.startswith(REMOTE)][:PAGE],
        [one for one in presence.edits() if not one.session_id.startswith(REMOTE)][:PAGE],
    )
    machine = hashlib.sha256(ascii((socket.gethostname(), pool.database.file, link)).encode())
    body = {"pool": name, "machine": machine.hexdigest()[:16], "news": news}
    return partial(_end_exchange, pool, server.call("team/pool", News, body), link, sent, deadline)


def _end_exchange(
    pool: Pool, call: Pending[News], link: tuple[str, str], sent: int, deadline: float | None
) -> None:
    answer = call.result_for_hook(deadline) if deadline else call.result()
    try:
        news = answer.received()
    except (CogvecError, ValueError, OverflowError):  # their messages quote the server
        raise ServerError(call.server, "Its posts are malformed.") from None
    _take(pool, news, REMOTE + hashlib.sha256(link[1].encode()).hexdigest()[:8])
    with pool.database.transaction() as database:
        values = *link, sent, news.cursor % 2**62
        database.execute("INSERT OR REPLACE INTO shared VALUES (?, ?, ?, ?)", values)


def _unsent(pool: Pool, sent: int) -> tuple[int, list[Post]]:
    """The number of this machine's last post to go, and its new posts and recent claims."""
    now, own = time.time(), {"project": pool.project.name, "remote": f"{REMOTE}%", "sent": sent}
    new = pool.database.select(
        f"""SELECT number FROM entries NOT INDEXED
        WHERE {_OWN} AND number > :sent AND time > :since ORDER BY number LIMIT {PAGE // 2}""",
        own | {"since": now - (KEPT_SECONDS if sent else _FIRST_SECONDS)},
    )
    claims = pool.database.select(
        f"""SELECT number FROM entries INDEXED BY claims WHERE action = 'claimed'
        AND expires > :since AND {_OWN} AND number <= :sent
        ORDER BY expires DESC LIMIT {PAGE // 2}""",
        own | {"since": now - CLAIM_SECONDS},
    )
    numbers, posts, room = [number for (number,) in new + claims], [], _MAX_BYTES
    for number, post in zip(numbers, pool.numbered(numbers), strict=True):
        if (room := room - len(json.dumps(vars(post)))) < 0:
            break
        posts.append(post)
        sent = max(sent, number)
    return sent, posts


def _take(pool: Pool, news: News, mark: str) -> None:
    """Copy other machines' news into the pool. `mark` starts the ids of their sessions."""
    project, own = pool.project.name, "SELECT 1 FROM entries WHERE project = ? AND id = ?"
    posts = [
        replace(post, id=REMOTE + post.id, session_id=mark + post.session_id)
        for post in news.posts
        if not pool.database.select(own, [project, post.id])
    ]
    pool.restore(posts)
    with pool.database.transaction() as database:
        database.executemany(
            "UPDATE entries SET expires = ? WHERE project = ? AND id = ? AND instance = ?",
            [(post.expires, project, post.id, post.instance) for post in posts if post.expires],
        )
        for table in ("conversations", "edits"):
            database.execute(
                f"DELETE FROM {table} WHERE project = ? AND session_id LIKE ?",
                [project, f"{mark}%"],
            )
        database.executemany(
            "INSERT OR REPLACE INTO conversations VALUES (?, ?, ?, ?)",
            [(project, one.instance, mark + one.session_id, one.seen) for one in news.live],
        )
        database.executemany(
            "INSERT OR REPLACE INTO edits VALUES (?, ?, ?, ?, ?, ?)",
            [
                (project, one.path, one.instance, mark + one.session_id, one.began, one.time)
                for one in news.edits
            ],
        )
