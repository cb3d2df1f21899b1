"""Running a client's command line here, as if this were its process.

The working folder, the environment and the streams belong to the whole process, so commands take
turns. The daemon's other work uses absolute paths, and keeps its own variables and log.
"""

import io
import logging
import os
import sys
import threading
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from itertools import groupby

from cogvec.cli import COMMANDS, main
from cogvec.cli.log import ToStderr
from cogvec.daemon.service import Service
from cogvec.hook.command import VARIABLES, command_name

_TURN_SECONDS = 1.0  # about what the client's own process would take
_FIXED = ("COGVEC_HOME", "COGVEC_MODEL", "COGVEC_MODELS")  # the client has found them alike
# Threads that a command starts read these, and would get the daemon's.
_CREDENTIALS = ("COGVEC_EMBEDDING_KEY", "OPENAI_API_KEY", "AWS_", "AZURE_", "GOOGLE_")
_turn = threading.Lock()


@dataclass(frozen=True)
class Invocation:
    """A command line, and all about its process that bears on the outcome."""

    words: list[str]
    cwd: str
    variables: dict[str, str]
    umask: int
    terminals: list[bool]
    """Whether stdout and stderr are."""
    stdin: str | None = None
    """In hexadecimal. Sent only on request, since a stdin that nobody writes to never ends."""


@dataclass(frozen=True)
class Outcome:
    """What a command printed, in order and by file descriptor, and its exit code."""

    output: list[tuple[int, str]]
    code: int
    wants_input: bool = False
    """It stopped at reading stdin, which a command does before it changes anything."""


class _InputWanted(BaseException):
    """Not an `Exception`, so that no command handles it."""


class _UnsentInput(io.RawIOBase):
    def readable(self) -> bool:
        return True

    def readinto(self, _: object) -> int:
        raise _InputWanted


def run_command(service: Service, call: Invocation) -> Outcome | None:
    """None if the command was not begun, and the client had better run it."""
    is_ours = command_name(call.words).partition(" ")[0] in COMMANDS
    can_run = is_ours and os.access(call.cwd, os.X_OK) and not service.activity.stopping.is_set()
    is_alike = _credentials(call.variables) == _credentials(os.environ)
    if not (can_run and is_alike and _turn.acquire(timeout=_TURN_SECONDS)):
        return None
    written: list[tuple[int, str]] = []
    code = 0
    try:
        with service.activity.call(), _as_process_of(call, written):
            main(call.words, prog_name="cogvec", obj=service, windows_expand_args=False)
    except SystemExit as end:
        code = int(end.code or 0)
    except _InputWanted:
        return Outcome([], 1, wants_input=True)
    finally:
        _turn.release()
    runs = groupby(written, key=lambda part: part[0])
    return Outcome([(number, "".join(text for _, text in run)) for number, run in runs], code)


def import_commands() -> None:
    """Import now what the first commands would otherwise wait for."""
    for module in {module for module, _ in COMMANDS.values()}:
        import_module(f"cogvec.cli.{module}")
    for module in ("vault", "schemas", "housekeeping", "withheld"):
        import_module(f"cogvec.api.{module}")


def _credentials(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: variables[name] for name in variables if name.startswith(_CREDENTIALS)}


class _Stream(io.TextIOBase):
    """Collects what the thread that made it writes. Other threads still write to the log."""

    encoding = "utf-8"

    def __init__(self, descriptor: int, is_terminal: bool, written: list[tuple[int, str]]) -> None:
        self._descriptor, self._is_terminal, self._written = descriptor, is_terminal, written
        self._thread, self._log = threading.get_ident(), sys.stderr

    def isatty(self) -> bool:
        return self._is_terminal

    def write(self, text: str) -> int:
        if threading.get_ident() != self._thread:
            return self._log.write(text)
        self._written.append((self._descriptor, "" + text))  # bytes raise, as click expects
        return len(text)


class _Environment(MutableMapping[str, str]):
    """Stands in for `os.environ`. Only the thread that made it sees the variables that are lent."""

    def __init__(self, lent: dict[str, str]) -> None:
        self._lent, self._real, self._thread = dict(lent), os.environ, threading.get_ident()

    def __getitem__(self, name: str) -> str:
        return self._holder(name)[name]

    def __setitem__(self, name: str, value: str) -> None:
        self._holder(name)[name] = value

    def __delitem__(self, name: str) -> None:
        del self._holder(name)[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in {*self._real, *self._lent} if name in self._holder(name))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def copy(self) -> dict[str, str]:
        return dict(self)

    def _holder(self, name: str) -> MutableMapping[str, str]:
        is_lent = name.startswith(VARIABLES) and name not in _FIXED
        return self._lent if is_lent and threading.get_ident() == self._thread else self._real


@contextmanager
def _as_process_of(call: Invocation, written: list[tuple[int, str]]) -> Iterator[None]:
    variables = _Environment(call.variables)
    unsent = io.BufferedReader(_UnsentInput())
    stdin = io.TextIOWrapper(
        unsent if call.stdin is None else io.BytesIO(bytes.fromhex(call.stdin))
    )
    stdout, stderr = (_Stream(n, each, written) for n, each in enumerate(call.terminals, 1))
    handler, thread = ToStderr(), threading.get_ident()
    handler.addFilter(lambda record: record.thread == thread)
    with ExitStack() as undo:
        # Setting real variables could crash a native thread that is reading them.
        for owner, name, value in ((os, "environ", variables), (sys, "stdin", stdin)):
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        undo.callback(os.umask, os.umask(call.umask))
        logging.getLogger("cogvec").addHandler(handler)
        undo.callback(logging.getLogger("cogvec").removeHandler, handler)
        with chdir(call.cwd), redirect_stdout(stdout), redirect_stderr(stderr):
            yield
