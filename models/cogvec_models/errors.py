"""The one error this package raises."""


class ModelError(Exception):
    """A model could not be fetched, compiled or run. The message gives cause and remedy."""


def brief(error: BaseException) -> str:
    """Another library's error as one short line, to quote inside our own."""
    lines = str(error).strip().splitlines()
    return lines[0][:300].rstrip(". ") if lines else type(error).__name__
