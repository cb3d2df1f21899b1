"""Peak memory and speed of `cogvec ingest` on generated transcripts, against parsing them alone.

python -m cogvec_eval.bench.ingest [--megabytes N] [--sessions N]
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

_WORDS = "the a cache retry queue we should not deploy test parser key why index 2048 api".split()


def write_transcript(file: Path, size: int) -> int:
    """Turns of a prompt, a tool's output and a reply, of which a fifth is said. Counts messages."""
    chance, moment, count = random.Random(file.name), datetime(2026, 1, 1, tzinfo=UTC), 0
    turn = [("user", "text", 40), ("user", "tool_result", 800), ("assistant", "text", 200)]
    with file.open("w", encoding="utf-8") as stream:
        while stream.tell() < size:
            for role, kind, words in turn:
                block = {"type": kind, "text": " ".join(chance.choices(_WORDS, k=words))}
                moment += timedelta(seconds=5)
                stamps = {"uuid": chance.randbytes(16).hex(), "timestamp": moment.isoformat()}
                record = {"type": role, **stamps, "message": {"role": role, "content": [block]}}
                stream.write(json.dumps(record) + "\n")
                count += kind == "text"
    return count


@click.command()
@click.option("--megabytes", default=200, show_default=True)
@click.option("--sessions", default=1, show_default=True, help="How many files share them.")
def main(megabytes: int, sessions: int) -> None:
    """Ingest generated transcripts into a scratch home. Times are CPU seconds."""
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{n}.jsonl") for n in range(sessions)]
        said = sum(write_transcript(file, megabytes * 10**6 // sessions) for file in files)
        started = time.process_time()
        for file in files:
            with file.open("rb") as stream:
                for line in stream:
                    json.loads(line)
        parsing = time.process_time() - started
        command = [sys.executable, "-m", "cogvec", "ingest", scratch, "--vault", scratch, "--json"]
        environment = os.environ | {"COGVEC_HOME": f"{scratch}/home"}
        report = json.loads(subprocess.check_output(command, env=environment))
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = used.ru_utime + used.ru_stime
    figures = {
        "messages_said": said,
        "messages_kept": report["messages"],
        "peak_megabytes": round(used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6),
        "seconds": round(seconds, 1),
        "times_parsing_alone": round(seconds / parsing, 1),
    }
    click.echo(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
