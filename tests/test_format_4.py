"""A run that was stored in format 4 opens, whole, in this release.

The fixture is never made again or edited. Its table task has a ceiling and a family. Its program task has a record on
the log scale, and the program was improved after its snapshot.
"""

import shutil
from pathlib import Path

import pytest

import proctor

DIGEST = "1f4a6cf2673dd1c82c7ded66953b6ad6d390c44f1bf007169af871a4110e3835"


@pytest.fixture(autouse=True)
def stored(tmp_path, home):
    shutil.copytree(Path(__file__).parent / "fixtures/format-4", tmp_path, dirs_exist_ok=True)


def test_the_run_is_read_whole():
    run = proctor.read_run("run")
    table, program = run.attempts
    assert (run.plan.schema_version, run.plan.tasks[0].family) == (4, "toys")
    # An error of 1 is halfway from 2 to 0. From 2 to 0.125 are four halvings, of which 1 is one and 0.5 is two.
    assert (table.score, table.gap_closed) == (1, 0.5)
    assert (program.score, program.gap_closed) == (0.5, pytest.approx(0.5))
    assert [(each.score, each.gap_closed) for each in program.snapshots] == [(1, pytest.approx(0.25))]
    assert "AMD EPYC" in str(table.processor)
    assert proctor.report(run).groups[0].ranked


def test_the_run_verifies_with_the_digest_that_it_had():
    assert proctor.verify("run", digest=DIGEST, tasks=["toy", "scaling"]).verdict == "verified"
