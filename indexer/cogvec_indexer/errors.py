"""The one error that users see, and the hint that goes with a mistyped name."""

from collections.abc import Iterable


class CogvecError(Exception):
    """A failure whose message names its cause and, where there is one, the remedy."""


class SkippedError(CogvecError):
    """A file that is not indexed. `kind` is what it is counted as, and a `cause` is reported."""

    def __init__(self, kind: str, cause: str = "") -> None:
        super().__init__(cause or kind)
        self.kind, self.cause = kind, cause


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, else a few of them."""
    from difflib import get_close_matches  # every command loads this module

    choices = list(choices)
    if nearest := get_close_matches(word[:200], choices, 1, 0.5):
        return f" Did you mean {nearest[0]!r}?"
    return f" Choose from: {', '.join(choices)}." if 0 < len(choices) <= 20 else ""


def ending_of(exit_code: int) -> str:
    """How a child process ended, to follow its name in a sentence."""
    from signal import strsignal

    if exit_code >= 0:
        return f"stopped with exit code {exit_code}"
    return f"was stopped by signal {-exit_code} ({strsignal(-exit_code)})"
