"""The bodies of the API's requests and answers. Events and hits go as they are."""

from dataclasses import dataclass, field

from cogvec.recall.hits import Hit


@dataclass(frozen=True)
class RecallRequest:
    """A vault's absolute path, and the arguments of `Vault.recall`."""

    vault: str
    query: str
    k: int = 10
    level: int = 2
    mode: str = "blend"
    budget: int | None = None
    history: list[str] = field(default_factory=list)
    rerank: bool = False
    weights: dict[str, float] = field(default_factory=dict)
    path: list[str] = field(default_factory=list)
    domain: list[str] = field(default_factory=list)
    tag: list[str] = field(default_factory=list)
    tier: list[str] = field(default_factory=list)
    where: dict[str, str] = field(default_factory=dict)
    since: str | None = None
    until: str | None = None
    as_of: str | None = None
    source: str = "vault"

    # An option that is silently dropped would give other hits than were asked for.
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012


@dataclass(frozen=True)
class RecallAnswer:
    """What `cogvec recall --json` prints."""

    query: str
    hits: list[Hit]
    complete: bool
    notices: list[str]


@dataclass(frozen=True)
class WarmRequest:
    """The vaults to load, by absolute path. With none, only the user's model is loaded."""

    vaults: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class VaultState:
    """One open vault."""

    vault: str
    ready: bool
    pending: int
    """Texts that wait for their vectors."""
    failure: str | None


@dataclass(frozen=True)
class DaemonState:
    """What the daemon is doing."""

    pid: int
    version: str
    started: float
    conversations: int
    models: list[str]
    """One name for each embedder in memory that a vault uses."""
    vaults: list[VaultState]
