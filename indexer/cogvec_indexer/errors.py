"""The one error that users see."""


class CogvecError(Exception):
    """A failure whose message names its cause and, where there is one, the remedy."""
