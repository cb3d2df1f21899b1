"""Converting a document in a child process, where a crash or a bomb harms nothing else."""

import contextlib
import json
import re
import signal
import subprocess
import sys
from importlib import import_module

from cogvec_indexer.errors import SkippedError, ending_of

MAX_MEMORY_MB = 512
MAX_CPU_SECONDS = 20
MAX_TEXT_CHARS = 8_000_000
_MAX_WALL_SECONDS = 6 * MAX_CPU_SECONDS  # a busy machine is no fault of the file
_TOO_SLOW = f"too large: reading it takes over {MAX_CPU_SECONDS} seconds; split it"
_TOO_LARGE = f"too large: reading it takes over {MAX_MEMORY_MB} MB of memory; split it"
_NO_MEMORY = re.compile("MemoryError|bad_alloc|out of memory|allocat", re.IGNORECASE)


def convert(module: str, data: bytes) -> tuple[str, str | None]:
    """What `extract` in a module of this package makes of `data`. Raises SkippedError."""
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__, module],
            input=data,
            capture_output=True,
            timeout=_MAX_WALL_SECONDS,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except subprocess.TimeoutExpired:
        raise SkippedError("oversize", _TOO_SLOW) from None
    if child.returncode == -getattr(signal, "SIGXCPU", signal.SIGTERM):
        raise SkippedError("oversize", _TOO_SLOW)
    if child.returncode:
        said = child.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
        if _NO_MEMORY.search(said):
            raise SkippedError("oversize", _TOO_LARGE)
        ending = f"its reader {ending_of(child.returncode)}{said and f': {said}'}"
        # A library in C may crash without a word when it runs out of memory.
        is_unclear = child.returncode < 0 and not said
        raise SkippedError("broken", f"{ending}: broken, or {_TOO_LARGE}" if is_unclear else ending)
    answer = json.loads(child.stdout)
    if "kind" in answer:
        raise SkippedError(**answer)
    return answer["text"], answer["warning"]


def check_size(characters: int) -> None:
    """Refuse a document that holds this much text."""
    if characters > MAX_TEXT_CHARS:
        raise SkippedError("oversize", f"over the limit of {MAX_TEXT_CHARS:,} characters; split it")


def _answer(module: str) -> dict[str, str | None]:
    try:
        text, warning = import_module(f"{__package__}.{module}").extract(sys.stdin.buffer.read())
        check_size(len(text))
    except SkippedError as error:
        return {"kind": error.kind, "cause": error.cause}
    except MemoryError:
        return {"kind": "oversize", "cause": _TOO_LARGE}
    except Exception as error:  # each library has its own
        return {"kind": "broken", "cause": f"broken: {str(error)[:200] or type(error).__name__}"}
    return {"text": text.encode(errors="replace").decode().replace("\0", ""), "warning": warning}


if __name__ == "__main__":
    if sys.platform != "win32":
        import resource

        for limit, most in (
            (resource.RLIMIT_CORE, 0),
            (resource.RLIMIT_CPU, MAX_CPU_SECONDS),
            (resource.RLIMIT_AS, MAX_MEMORY_MB * 2**20),
        ):
            with contextlib.suppress(ValueError):  # a lower limit holds, or macOS takes none
                resource.setrlimit(limit, (most, resource.getrlimit(limit)[1]))
    json.dump(_answer(sys.argv[1]), sys.stdout)
