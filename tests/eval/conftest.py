import json

import pytest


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
