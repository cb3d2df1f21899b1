"""The index on disk after long use."""

import pytest
from stress_jobs import FULL, report
from testkit import contents

from cogvec import Vault


@pytest.mark.skipif(not FULL, reason="test_indexing.py has the short form.")
def test_500_edits_leave_at_most_three_times_a_fresh_index(write, home, tmp_path):
    notes = {f"n{n}.md": f"# Note {n}\n\nParcel {n} left dock {n * 7}.\n" for n in range(20)}
    with Vault.open(root := write(notes)) as vault:
        for edit in range(500):
            write({"bread.md": f"Loaf number {edit}."})
            assert vault.recall("loaf", k=1)[0].text == f"Loaf number {edit}."
        vault.index()
    Vault.open(root, home=tmp_path / "fresh").index()
    worn, fresh = (sum(map(len, contents(place).values())) for place in (home, tmp_path / "fresh"))
    report(f"After 500 edits: {worn / fresh:.2f} times a fresh index")
    assert worn <= 3 * fresh
