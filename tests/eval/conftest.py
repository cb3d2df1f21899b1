import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from cogvec.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def examples():
    return EXAMPLES


@pytest.fixture(scope="session")
def cli():
    """Run `cogvec ARGS`, check its exit code, and return the result."""

    def invoke(*args, code=0):
        result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return invoke


@pytest.fixture
def make_suite(write, tmp_path):
    """Write notes and (query, label, ...) rows as a suite. A label is PATH or (PATH, LINE)."""

    def label(given):
        return {"path": given} if isinstance(given, str) else {"path": given[0], "line": given[1]}

    def make(notes, rows):
        write(notes, tmp_path / "suite" / "vault")
        lines = (
            json.dumps({"id": f"q{n}", "query": query, "relevant": list(map(label, labels))})
            for n, (query, *labels) in enumerate(rows, 1)
        )
        return write({"queries.jsonl": "\n".join(lines)}, tmp_path / "suite")

    return make
