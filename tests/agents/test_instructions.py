"""The instructions state every limit that can change a score."""

import pytest

import proctor
from proctor.agents.instructions import Provisions, instructions, without_instructions
from proctor.sandbox.limits import Limits
from support.programs import write_program_task
from support.tasks import SAMPLE, write_task


def told(task, **more):
    given = {"network": "none", "allowed_hosts": [], "budget": None, "steps": None} | more
    return " ".join(instructions(proctor.load_task(task), Provisions(Limits(), 2, {}, [], **given)).split())


def test_a_tables_limits_are_stated(task):
    text = told(task)
    for words in (
        "not a link",
        "1 MB plus 32 times the sample's size",
        "10,000 rows plus 2 times",
        "100 MB and 10,000",
    ):
        assert words in text
    for words in ("1h of", "8 GB of memory", "10 GB of disk", "1,024 processes", "64 MB of printed", "64 deep", "4 KB"):
        assert words in text


@pytest.mark.parametrize(("extra", "status"), [(0, "valid"), (1, "invalid")])
def test_the_stated_size_is_the_enforced_one(task, tmp_path, extra, status):
    padding = 2**20 + 32 * len(SAMPLE) - len(SAMPLE) + extra
    (tmp_path / "full.csv").write_text(SAMPLE.replace("4,0", "4,0." + "0" * (padding - 1)))
    assert proctor.validate(task, tmp_path / "full.csv").status == status


def test_a_programs_limits_are_the_tasks_own(tmp_path):
    limits = 'call_time = "7s"\ntime = "11s"\nmemory = "300MB"\nlog = "5MB"\nreply_size = "9MB"'
    text = told(write_program_task(tmp_path / "toy", program=limits))
    for words in ("7s", "11s", "300 MB of memory", "print 5 MB", "return 9 MB", "1 GB of disk", "256 processes"):
        assert words in text
    for words in (
        "500 MB or 30,000 files",
        "1,024 bytes",
        "processor time",
        "link",
        ".git, __pycache__, .venv or .env*",
    ):
        assert words in text


def test_the_limits_of_checks_are_stated(tmp_path):
    text = told(write_task(tmp_path / "t", extra='[[checks]]\nskill = "style"\nkind = "lint"'))
    assert "over 500 MB or 30,000 files, or one is a link" in text
    assert "2m of processor time and 4 GB to read" in text


def test_a_runs_limits_are_stated(task):
    text = told(task, budget=2.5, steps=40, tools=["papers"], network="open")
    for words in (
        "model calls and research tools may cost $2.5",
        "40 model calls",
        "tool 200 times",
        "20,000 requests",
    ):
        assert words in text


def test_quoted_instructions_are_found_whichever_release_wrote_them(task):
    earlier = "Your task: A toy\n\nRead it.\n\nYOUR MACHINE\n- 1h of time,\n  and more.\n- No network.\n"
    current = instructions(proctor.load_task(task), Provisions(Limits(), 2, {}, [], "none", [], None, None))
    masked = {without_instructions(f"Go. {text.strip()}\n\nThe data.") for text in (earlier, current)}
    assert masked == {"Go. <instructions>\n\nThe data."}
