"""Mapping a function over several processes.

`multiprocessing` would import the caller's main script again, or fork beside LanceDB's threads.
These children end when their input closes, however the parent ends.
"""

import gc
import os
import pickle
import queue
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar

from cogvec_indexer.errors import CogvecError, ending_of

_AHEAD = 64  # results for each process that may wait to be taken
_EXIT_SECONDS = 5
_KILLED = -9  # as the system ends a process when memory runs out
_READER = "A process that was reading notes"

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def map_in_processes(
    function: Callable[[Item], Result], items: Iterable[Item], count: int
) -> Iterator[Iterator[Result]]:
    """The results in order, worked on from the moment of entry. All is pickled."""
    idle: queue.SimpleQueue[_Child] = queue.SimpleQueue()
    pickled, items = pickle.dumps(function), iter(items)

    def call(item: Item) -> Any:
        child = idle.get()
        try:
            return child.call(item)
        finally:
            idle.put(child)

    def results() -> Iterator[Result]:
        while started:
            started.extend(threads.submit(call, item) for item in islice(items, 1))
            yield started.popleft().result()

    with ExitStack() as stack:
        threads = ThreadPoolExecutor(count, "cogvec-reader")
        stack.callback(threads.shutdown, cancel_futures=True)
        for _ in range(count):
            idle.put(child := _Child(pickled))
            stack.callback(child.stop)
        started = deque(threads.submit(call, item) for item in islice(items, _AHEAD * count))
        yield results()


class _Child:
    def __init__(self, function: bytes) -> None:
        self._unsent = pickle.dumps(function)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def call(self, item: object) -> object:
        process, request, self._unsent = self._process, self._unsent + pickle.dumps(item), b""
        assert process.stdin and process.stdout
        try:
            process.stdin.write(request)
            process.stdin.flush()
            result, failure = pickle.load(process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            with suppress(subprocess.TimeoutExpired):  # killing it first would hide how it ended
                process.wait(_EXIT_SECONDS)
            process.kill()
            remedy = " Try again with more memory free." if process.wait() == _KILLED else ""
            raise CogvecError(f"{_READER} {ending_of(process.wait())}.{remedy}") from error
        if failure:
            raise CogvecError(f"{_READER} failed with {failure}")
        return result

    def stop(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()


def _reply(function: Callable[[], Callable[[Any], object]], item: object) -> bytes:
    """A result, or else what was raised."""
    try:
        return pickle.dumps((function()(item), ""))
    except Exception as error:
        return pickle.dumps((None, f"{type(error).__name__}: {str(error)[:300]}".rstrip(": ")))


if __name__ == "__main__":
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # in case a library prints
    work = cache(partial(pickle.loads, pickle.load(sys.stdin.buffer)))  # its imports can fail too
    gc.set_threshold(100_000)  # a parser makes many objects, and few cycles
    with suppress(EOFError):
        while True:
            replies.write(_reply(work, pickle.load(sys.stdin.buffer)))
            replies.flush()
