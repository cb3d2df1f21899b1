"""One instance of each model in a process."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from cogvec_models import cache
from cogvec_models.manifest import Manifest
from cogvec_models.source import Kind, Source

Model = TypeVar("Model")


class Registry(Generic[Model]):
    """Loads each model once. A model that is compiling holds up only those who want it."""

    def __init__(self, kind: Kind, build: Callable[[Source, Path, Manifest], Model]) -> None:
        self._kind = kind
        self._build = build
        self._locks: dict[Path, threading.Lock] = {}
        self._loaded: dict[Path, tuple[Source, Model]] = {}

    def load(self, name: str) -> Model:
        source = Source.find(self._kind, name)
        folder = cache.folder_of(source)
        with self._locks.setdefault(folder, threading.Lock()):
            if folder not in self._loaded or self._loaded[folder][0] != source:
                manifest = cache.ensure_compiled(source, folder)
                self._loaded[folder] = source, self._build(source, folder, manifest)
            return self._loaded[folder][1]
