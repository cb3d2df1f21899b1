"""Which vaults an agent may be given: the one it is in, if trusted, and those attached to it."""

from dataclasses import dataclass
from pathlib import Path

from cogvec.config import load_user_config
from cogvec.discovery import nearest_vault
from cogvec.home import Home
from cogvec.locate import locate_vault


@dataclass(frozen=True)
class Served:
    """A vault, or some domains of it."""

    root: Path
    domains: tuple[str, ...] = ()


def served_vaults(home: Home, cwd: str, named: str = "", project_dir: str = "") -> list[Served]:
    """The project's own vault first. A cloned repository is a stranger's text until trusted."""
    folders = [Path(folder).resolve() for folder in (cwd, project_dir) if folder]
    if named:
        own = [locate_vault(named)]
    else:
        found = (nearest_vault(str(folder)) for folder in folders)
        own = [Path(root) for root in found if root and home.is_trusted(Path(root).resolve())][:1]
    own = [root.resolve() for root in own]
    return [*map(Served, own), *attached_vaults(home, folders + own, own)]


def attached_vaults(home: Home, places: list[Path], own: list[Path]) -> list[Served]:
    """What the user's config attaches to every project, or to one that holds one of `places`."""
    domains: dict[Path, list[list[str]]] = {}
    for entry in load_user_config(home).attach:
        applies = not entry.project or any(place.is_relative_to(entry.project) for place in places)
        if applies and Path(entry.vault) not in own:
            names = [name.casefold().strip("/") for name in entry.domains]
            domains.setdefault(Path(entry.vault), []).append(names)
    return [
        Served(root, tuple(name for names in lists for name in names) if all(lists) else ())
        for root, lists in domains.items()
    ]
