"""How long work tells its caller where it stands."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Told the stage ("reading" or "embedding"), how much of it is done, and its size."""
