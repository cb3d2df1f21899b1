"""From a host's event to the text that its agent gets."""

from collections.abc import Callable
from pathlib import Path

from cogvec.attention.events import Event, Reply
from cogvec.core import Core
from cogvec.home import Home


class Router:
    """Serves every conversation of one user. Threads may share it."""

    def __init__(self, home: Home, open_core: Callable[[Path], Core]) -> None:
        self._home, self._open_core = home, open_core

    def respond(self, event: Event) -> Reply:
        """The reply to one event."""
        raise NotImplementedError

    def close(self) -> None:
        """Close the database."""
