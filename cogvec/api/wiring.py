"""The features that take part in searches and sessions."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from cogvec.attention.events import Advisor
from cogvec.conversations.ingest import Archivist, erase_quotes
from cogvec.recall.calibration import Calibration
from cogvec.recall.ranking import Boost
from cogvec.schemas.firing import member_rows
from cogvec.workspace.home import Home
from cogvec.workspace.vault import OpenVault

if TYPE_CHECKING:
    from cogvec.attention.remote import Responder
    from cogvec.attention.router import Router
    from cogvec.memory.forget import Eraser

BOOSTS: dict[str, Boost] = {"schema": member_rows}
ERASERS: "list[Eraser]" = [erase_quotes]


def make_router(
    home: Home,
    get_vault: Callable[[Path], OpenVault],
    calibration: Calibration | None = None,
    asks_servers: bool = False,
) -> "Router":
    """A router with every feature. The advisors' quotes are sent in this order."""
    # Imported here, since most commands need only the boosts and erasers.
    from cogvec.attention.remote import ServerAdvisor
    from cogvec.attention.router import Router
    from cogvec.pool.advisor import PoolAdvisor
    from cogvec.schemas.advisor import SchemaAdvisor

    advisors: list[Advisor] = [
        SchemaAdvisor(home),
        PoolAdvisor(home, asks_servers),
        Archivist(home),
    ]
    advisors += [ServerAdvisor(home)] if asks_servers else []
    return Router(home, get_vault, advisors, BOOSTS, calibration)


def make_responder(home: Home) -> "Responder":
    """What answers the hooks of a team's members: with rules and notes."""
    from cogvec.attention.remote import Responder
    from cogvec.schemas.advisor import SchemaAdvisor

    return Responder(home, [SchemaAdvisor(home)], BOOSTS)
