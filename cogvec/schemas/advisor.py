"""Schemas in a conversation: each rule that fires is sent once, ahead of any note."""

import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cogvec.attention.blocks import Block
from cogvec.attention.turn import Shelf, Turn
from cogvec.home import Home
from cogvec.recall.cite import ref_of
from cogvec.schemas.anchors import Project
from cogvec.schemas.document import Document
from cogvec.schemas.firing import Cue, Firing, fire
from cogvec.schemas.ledger import Ledger
from cogvec.schemas.library import Library, schema_paths


class SchemaAdvisor:
    """Hears prompts, and the files that the agent reads or edits."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._ledgers: dict[Path, Ledger] = {}
        self._lock = threading.Lock()

    def advise(self, turn: Turn) -> Iterator[Block]:
        """A block for each rule that fires and that the agent does not have yet."""
        event = turn.event
        if not (turn.views or (event.name == "tool" and event.file_path)):
            return
        for shelf in turn.shelves:
            for firing in _firings(shelf, turn):
                document, match = firing.document, firing.matches[0]
                yield Block(
                    _key(shelf, document),
                    f"{shelf.cite(document.path, event.cwd)}: a standing rule",
                    document.text,
                    name=document.path,
                    why=f"schema fired on {match.path or f'{match.via}: {match.value}'}",
                    on_sent=partial(self._count, shelf.core.root, document.name, event.session_id),
                )

    def close(self) -> None:
        """Close the databases."""
        with self._lock:
            while self._ledgers:
                self._ledgers.popitem()[1].close()

    def _count(self, root: Path, name: str, session_id: str) -> None:
        with self._lock:
            self._ledgers.setdefault(root, Ledger(self._home, root)).count_firing(name, session_id)


def _firings(shelf: Shelf, turn: Turn) -> list[Firing]:
    indexer = shelf.core.indexer
    with indexer.lock:
        if not indexer.catalog.derive(schema_paths):
            return []
        library = Library(shelf.core)
        documents = [each for each in library.active() if each.is_sendable(shelf.domains)]
        # Those already sent compete too, or a repeated prompt would fire the next few.
        firings = fire(library, indexer.model, documents, _cue(turn)) if documents else []
    return [firing for firing in firings if _key(shelf, firing.document) not in turn.sent]


def _cue(turn: Turn) -> Cue:
    event = turn.event
    project = Project(event.cwd, event.project_dir)
    if turn.views:
        return Cue(turn.views, project.mentioned(" ".join(turn.views)))
    return Cue(paths=list(filter(None, [project.relative(event.file_path)])))


def _key(shelf: Shelf, document: Document) -> str:
    return f"schema:{ref_of(f'{shelf.core.root} {document.text}')}"
