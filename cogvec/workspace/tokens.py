"""The tokens with which the members of a team reach a served vault. Only their hashes are kept."""

import hashlib
import json
import secrets
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from cogvec.workspace.clones import MAX_AUTHOR_CHARS
from cogvec.workspace.database import Database
from cogvec.workspace.home import Home
from cogvec_indexer.errors import CogvecError, suggestion
from cogvec_indexer.patterns import regex

Access = Literal["write", "read", "metrics"]

PREFIX = "cogvec_"

_NAME = regex(r"[^\W_](?:[\w.@'+-]| (?=\w))*")
_MIGRATIONS = (
    """
    CREATE TABLE tokens (
        hash BLOB PRIMARY KEY, root TEXT NOT NULL, name TEXT NOT NULL, access TEXT NOT NULL,
        domains TEXT NOT NULL, created REAL NOT NULL
    )
    """,
)


class NotAllowedError(CogvecError):
    """Something that a token was not made for."""


@dataclass(frozen=True)
class Member:
    """Whom a token belongs to, and what it may reach."""

    name: str
    vault: str
    access: Access
    domains: tuple[str, ...]
    """None means the whole vault."""
    created: float

    def within(self, domains: Iterable[str]) -> "Member":
        """The member, limited further to those of `domains` that they have. None means all."""
        if not (wanted := [name.casefold().strip("/") for name in domains]):
            return self
        kept = [name for name in wanted if is_among(name, self.domains)]
        kept += [name for name in self.domains if is_among(name, wanted)]
        if not kept:
            raise NotAllowedError("This token has none of those domains.")
        return replace(self, domains=tuple(sorted(set(kept))))


def is_among(domain: str, domains: Iterable[str]) -> bool:
    """Whether a domain is one of `domains` or is nested in one. None means all."""
    folders = tuple(f"{name}/" for name in domains)
    return not folders or f"{domain}/".startswith(folders)


class Tokens:
    """Every vault's tokens. Each call reads the file, so another process's change holds at once."""

    def __init__(self, home: Home) -> None:
        self._database = Database(home.folder / "tokens.db", _MIGRATIONS)

    def create(
        self, vault: Path, name: str, access: Access = "write", domains: Iterable[str] = ()
    ) -> tuple[Member, str]:
        """A new member, and their token. It cannot be had again."""
        if len(name) > MAX_AUTHOR_CHARS or not _NAME.fullmatch(name):
            raise CogvecError(
                f"{name[:40]!r} cannot be a name. Use up to {MAX_AUTHOR_CHARS} letters, digits, "
                "spaces and .@'+-_"
            )
        member = Member(name, str(vault), access, tuple(sorted(set(domains))), time.time())
        token = PREFIX + secrets.token_urlsafe(32)
        with self._database.transaction() as database:
            if _called(name, _members(database, vault)):
                raise CogvecError(f"{name} has a token already. Revoke it, or use another name.")
            values = _hash(token), str(vault), name, access, json.dumps(member.domains)
            database.execute(
                "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?)", [*values, member.created]
            )
        return member, token

    def members(self, vault: Path) -> list[Member]:
        """Those who have a token for a vault, by name."""
        with self._database.transaction(write=False) as database:
            return _members(database, vault)

    def revoke(self, vault: Path, name: str) -> Member:
        """Delete a member's token."""
        with self._database.transaction() as database:
            members = _members(database, vault)
            if not (member := _called(name, members)):
                hint = suggestion(name, [member.name for member in members])
                raise CogvecError(f"{name[:80]!r} has no token for {vault}.{hint}")
            database.execute(
                "DELETE FROM tokens WHERE root = ? AND name = ?", [str(vault), member.name]
            )
        return member

    def member_with(self, token: str) -> Member | None:
        """Whom a token belongs to, if anyone."""
        if not token.startswith(PREFIX):
            return None
        rows = self._database.select("SELECT * FROM tokens WHERE hash = ?", [_hash(token)])
        return next(map(_member, rows), None)

    def close(self) -> None:
        """Close the database."""
        self._database.close()


def _hash(token: str) -> bytes:
    """A token is 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(token.encode()).digest()


def _members(database: sqlite3.Connection, vault: Path) -> list[Member]:
    rows = database.execute("SELECT * FROM tokens WHERE root = ? ORDER BY name", [str(vault)])
    return list(map(_member, rows))


def _member(row: sqlite3.Row) -> Member:
    domains = tuple(json.loads(row["domains"]))
    return Member(row["name"], row["root"], row["access"], domains, row["created"])


def _called(name: str, members: list[Member]) -> Member | None:
    return next((each for each in members if each.name.casefold() == name.casefold()), None)
