"""The features that take part in conversations."""

from cogvec.attention.turn import Advisor
from cogvec.home import Home
from cogvec.pool.advisor import PoolAdvisor


def all_advisors(home: Home) -> list[Advisor]:
    """In the order in which their blocks are sent."""
    return [PoolAdvisor(home)]
