"""Settings: a vault's `.cogvec.toml`, laid over the user's own `config.toml`."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cogvec.bootstrap.find_vault import CONFIG_NAME
from cogvec.workspace.home import Home
from cogvec.workspace.records import validate
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.files import write_atomically
from cogvec_indexer.patterns import regex
from cogvec_indexer.text import decode, split_lines

MAX_CONFIG_BYTES = 262_144
MAX_BUDGET = 9_500  # the host shows only a preview of anything past 10,000 characters

_MIN_DIMENSION = 8
_MODEL_KEYS = "model", "query_prompt", "passage_prompt", "dimension", "reranker"
_STRICT = {"extra": "forbid", "allow_inf_nan": False}
_URL = regex(r"https?://(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::\d{1,5})?(?:/[\w./~%-]*)?")
_SERVER_KEYS = {"token", "token_file", "ca_file", "allow_http", "name", "timeout", "pool"}


@dataclass
class Attachment:
    """A further vault, or a server's, or some of its domains, for one project or for all."""

    __pydantic_config__ = _STRICT
    vault: str = ""
    domains: list[str] = field(default_factory=list)
    project: str = ""
    url: str = ""
    token: str = field(default="", repr=False)
    token_file: str = ""
    ca_file: str = ""
    allow_http: bool = False
    name: str = ""
    timeout: float = 2.0
    pool: bool | str = True

    def __post_init__(self) -> None:
        if self.url and not _URL.fullmatch(self.url):
            raise CogvecError("An attached `url` must be like https://HOST:PORT, with no password.")
        if self.url and bool(self.token) == bool(self.token_file):
            raise CogvecError("An attached `url` needs either a `token` or a `token_file`.")
        if not re.fullmatch(r"[\w.-]{0,60}", self.name):
            raise CogvecError("A server's `name` takes up to 60 letters, digits and .-_")
        if not 0 < self.timeout <= 60:
            raise CogvecError("A server's `timeout` must be over 0 and at most 60 seconds.")


@dataclass
class AttentionConfig:
    """What the hook sends."""

    __pydantic_config__ = _STRICT
    budget: int = 4_000
    decay: float = 0.85
    folder_decay: dict[str, float] = field(default_factory=dict)
    announce: bool = False
    history_days: int = 30

    def __post_init__(self) -> None:
        if not 200 <= self.budget <= MAX_BUDGET:
            raise CogvecError(f"`attention.budget` must be from 200 to {MAX_BUDGET}.")
        if not all(0 <= rate <= 1 for rate in (self.decay, *self.folder_decay.values())):
            raise CogvecError("A decay must be from 0 to 1.")
        if not 0 <= self.history_days <= 36_500:
            raise CogvecError("`attention.history_days` must be from 0 to 36500.")


@dataclass
class ChatConfig:
    """The language model of `cogvec chat`."""

    __pydantic_config__ = _STRICT
    base_url: str = ""
    llm: str = ""


@dataclass
class Config:
    """The settings in force for one vault. Each field is a key of the file."""

    __pydantic_config__ = _STRICT
    model: str = ""
    query_prompt: str | None = None
    passage_prompt: str | None = None
    dimension: int | None = None
    language: str = ""
    reranker: str = ""
    shared: str = ""
    author: str | None = None
    sources: list[str] = field(default_factory=list)
    formats: list[str] = field(default_factory=list)
    withhold: list[str] = field(default_factory=list)
    weights: dict[str, float] = field(default_factory=dict)
    attention: AttentionConfig = field(default_factory=AttentionConfig)
    attach: list[Attachment] = field(default_factory=list)
    chat: ChatConfig = field(default_factory=ChatConfig)

    def __post_init__(self) -> None:
        if self.dimension is not None and self.dimension < _MIN_DIMENSION:
            raise CogvecError(f"`dimension` must be at least {_MIN_DIMENSION}.")
        if self.language and not re.fullmatch(r"[A-Za-z]{2}([-_]\w+)?", self.language):
            raise CogvecError('`language` must be a code of two letters, such as "de".')


def load_user_config(home: Home) -> Config:
    """The user's own settings."""
    return _build(_read(home.config_file))


def load_config(root: Path, home: Home, trusted: bool) -> tuple[Config, list[str]]:
    """The vault's settings, and a notice for each that was left out because it is not trusted."""
    user, own = _read(home.config_file), _read(root / CONFIG_NAME)
    for key in sorted(own.keys() & {"attach", "author", "chat"}):
        raise CogvecError(f"{root / CONFIG_NAME}: `{key}` may only be set in {home.config_file}.")
    if "://" in own.get("model", ""):  # trust is no consent to send the notes anywhere
        raise CogvecError(
            f"{root / CONFIG_NAME}: `model` may name an endpoint only in {home.config_file}."
        )
    if "withhold" in own:  # a vault cannot undo what the user withholds
        own["withhold"] += user.get("withhold", [])
    notices = []
    if not trusted:
        outside = [s for s in own.get("sources", []) if not Path(s).is_relative_to(root)]
        if outside:
            own["sources"] = [source for source in own["sources"] if source not in outside]
        denied = [f"{key} {own.pop(key)}" for key in (*_MODEL_KEYS, "shared") if key in own]
        notices = [
            f"The vault's config asks for the {setting}. Run `cogvec trust` to allow that."
            for setting in denied + [f"source {source}" for source in outside]
        ]
    return _build(_merge(user, own)), notices


def save_weights(root: Path, weights: Mapping[str, float]) -> Path:
    """Write `[weights]` into the vault's config, keeping the rest as it is."""
    import tomlkit

    file = root / CONFIG_NAME
    _read(file)
    text = decode(file.read_bytes()) if file.exists() else ""
    document = tomlkit.parse("\n".join([*split_lines(text), ""]))
    key = next((key for key in document if key.lower() == "weights"), "weights")
    document[key] = {name: round(float(weight), 4) for name, weight in weights.items()}
    ending = "\r\n" if "\r\n" in text else "\n"
    write_atomically(file, tomlkit.dumps(document).replace("\n", ending).encode())
    return file


def _read(file: Path) -> dict[str, Any]:
    """One file's settings, checked, with its paths made absolute."""
    if not file.is_file():
        if file.with_name(f".{file.name}.icloud").exists():  # it may withhold notes
            raise CogvecError(f"Cannot read {file}: iCloud has offloaded it; download it.")
        return {}
    try:
        if file.stat().st_size > MAX_CONFIG_BYTES:
            raise CogvecError(f"It is over {MAX_CONFIG_BYTES:,} bytes.")
        text = "\n".join(split_lines(decode(file.read_bytes())))
        settings: dict[str, Any] = _normalised(tomllib.loads(text))
        _build(settings)
        _check_selection(settings)
        if "sources" in settings:
            settings["sources"] = [str(_resolve(file, name)) for name in settings["sources"]]
        for entry in settings.get("attach", []):
            _check_attachment(entry)
            paths = entry.keys() & {"vault", "project", "token_file", "ca_file"}
            entry |= {key: str(_resolve(file, entry[key])) for key in paths if entry[key]}
        if "shared" in settings:
            settings["shared"] = shared_location(settings["shared"], file)
        for key in settings.keys() & {"model", "reranker"}:
            if settings[key] and (folder := _resolve(file, settings[key])).is_dir():
                settings[key] = str(folder)
    except RecursionError:
        raise CogvecError(f"{file}: It is nested too deeply.") from None
    except (CogvecError, ValueError) as error:
        raise CogvecError(f"{file}: {error}") from None
    return settings


def shared_location(name: str, file: Path) -> str:
    """A bucket's URL, or the absolute path of a folder that was named in `file`."""
    scheme, is_url, rest = name.strip().partition("://")
    if not is_url:
        return scheme and str(_resolve(file, scheme))
    if scheme.lower() not in ("s3", "gs", "az") or not re.fullmatch(r"\w[\w.-]*(/[^?#]*)?", rest):
        raise CogvecError(
            "Shared vectors lie in a folder, or at s3://, gs:// or az://BUCKET/PATH. "
            "Credentials go in the environment."
        )
    return f"{scheme.lower()}://{rest.rstrip('/')}"


def _check_attachment(entry: dict[str, Any]) -> None:
    if bool(entry.get("vault")) == bool(entry.get("url")):
        raise CogvecError("Each [[attach]] needs a `vault` or a `url`, and not both.")
    for key in sorted(entry.keys() & _SERVER_KEYS) if entry.get("vault") else ():
        raise CogvecError(f"`{key}` is only for an [[attach]] with a `url`.")


def _check_selection(settings: dict[str, Any]) -> None:
    if "formats" in settings:
        from cogvec_indexer.formats.registry import note_suffixes  # it loads the Markdown parser

        note_suffixes(settings["formats"])
    for pattern in settings.get("withhold", []):
        if not pattern.strip() or pattern.startswith("!"):
            raise CogvecError(f"`withhold` takes paths and globs, and no {pattern[:40]!r}.")


def _resolve(file: Path, name: str) -> Path:
    return Path(os.path.realpath(file.parent / os.path.expanduser(name.replace("\\", "/"))))  # noqa: PTH111


def _normalised(table: Any) -> Any:
    """Keys may have any case and dashes, and one value may stand for a list of one."""
    if not isinstance(table, dict):
        return table
    settings = {key.lower().replace("-", "_"): value for key, value in table.items()}
    for key in settings.keys() & {"sources", "formats", "withhold", "attach", "domains"}:
        items = settings[key] if isinstance(settings[key], list) else [settings[key]]
        settings[key] = list(map(_normalised, items))
    for key in settings.keys() & {"attention", "chat"}:
        settings[key] = _normalised(settings[key])
    return settings


def _merge(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    tables = {k: _merge(under.get(k, {}), v) for k, v in over.items() if isinstance(v, dict)}
    return under | over | tables


def _build(settings: dict[str, Any]) -> Config:
    """Most users have no settings, and are spared the import of pydantic."""
    return validate(Config, settings) if settings else Config()
