"""A huge, an endless and a deeply nested file, in each place that a command reads: docs/formats.md."""

import gzip
import json
import os
import re
import shutil
import signal
import time
import zipfile
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

import proctor
from proctor.cli.app import build_app
from proctor.contrib.benchmarks.common.yaml_files import read_yaml
from proctor.core.errors import ProctorError
from proctor.core.schemas import read_toml
from proctor.gateway.llm.request_policy import RefusedError, parse_object
from support.forging import reseal
from support.paths import SHARED_HOME
from support.provider import Provider
from support.tasks import ANSWERS, HAND_IN_SAMPLE, write_task

DEEP = "[" * 50_000 + "]" * 50_000
ALIASES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(50))
NESTED = {
    ".toml": {"deep": f"a = {DEEP}", "dotted": "a." * 400_000 + "a = 1", "long number": "schema = " + "9" * 5000},
    ".yaml": {"deep": f"a: {DEEP}", "aliases": ALIASES, "itself": "a: &a {start: *a}"},
    ".json": {"deep": DEEP},
    ".jsonl": {"deep": DEEP + "\n"},
    ".ipynb": {"deep": DEEP},
}
ENDLESS = "FIFO|special file|link|not a (plain )?file|neither|has no|is missing|is no file|not an agent"
REASONS = {
    "huge": r"over \d+ MB|too large|up to 256 MB|has no plan.json",
    "FIFO": ENDLESS,
    "zeros": ENDLESS,
    "deep": "nested|recursion limit|has changed|not a whole notebook",
    "dotted": "nested over 64 deep",
    "long number": "thousands of digits",
    "aliases": "unfold to over 1,048,576 values",
    "itself": "nested over 64 deep",
}
ATTEMPT = "run/attempts/toy/0"
MODEL = "--model openai/x --price 1,1 --budget 1"

REFUSED = [
    ("toy/task.toml", "tasks toy"),
    ("toy/description.md", "tasks toy"),
    ("toy/hint.md", "tasks toy"),
    ("toy/leaderboard.csv", "tasks toy"),
    ("toy/anchors.json", "tasks toy"),
    ("toy/rubric.toml", "tasks toy"),
    ("rubric.toml", f"judge run --rubric rubric.toml {MODEL}"),
    ("ids.txt", "tasks ids.txt"),
    ("mine/agent.toml", "run toy --agent ./mine"),
    ("theirs/config.yaml", "run toy --agent ./theirs"),
    ("grid.toml", "experiment grid.toml --dry-run"),
    ("table.csv", "grade toy table.csv"),
    ("table.csv", "validate toy table.csv"),
    ("table.csv", "task new table.csv --target y"),
    ("run/plan.json", "report run"),
    ("run/plan.json", "resume run"),
    ("run/plan.json", "verify run"),
    ("run/plan.json", "audit run"),
    ("sent.zip", "verify sent.zip"),
    ("report.json", "import report.json --out imported"),
    ("submission.jsonl", "grade --submission submission.jsonl --output-dir graded"),
    ("winners/best.ipynb", "audit run --references winners"),
    ("card.json", "task skeleton card.json --withhold task.toml --repository toy --out skeleton"),
    ("paper.md", f"task cards paper.md --out cards {MODEL}"),
]
NAMED_AS_DAMAGE = [
    (f"{ATTEMPT}/result.json", "report run"),
    (f"{ATTEMPT}/result.json", "verify run"),
    ("run/attempts/toy/1/events.jsonl", "report run"),
    (f"{ATTEMPT}/events.jsonl", "verify run"),
    (f"{ATTEMPT}/events.jsonl", "audit run"),
    (f"{ATTEMPT}/audits/1.json", "report run"),
    (f"{ATTEMPT}/additions.json", "verify run"),
]


def cases(places):
    """The default suite tries each form once for each kind of file."""
    tried = set()
    for name, line in places:
        file = Path(name)
        for form in ("huge", "FIFO", "zeros", *NESTED.get(file.suffix, ())):
            marks = [pytest.mark.slow] if (file.suffix, form) in tried else []
            yield pytest.param(name, line, form, id=f"{line.split()[0]}-{file.name}-{form}", marks=marks)
            tried.add((file.suffix, form))


@pytest.fixture(scope="module")
def scene(tmp_path_factory, environment):
    """A task, and a run whose second attempt has not started."""
    folder = tmp_path_factory.mktemp("scene")
    (home := tmp_path_factory.mktemp("home")).joinpath("environments").symlink_to(SHARED_HOME / "environments")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROCTOR_HOME", str(home))
        proctor.run(write_task(folder / "toy"), command=HAND_IN_SAMPLE, seeds=2, out=folder / "run")
    shutil.rmtree(folder / "run/attempts/toy/1")
    (folder / "table.csv").write_text(ANSWERS)
    return folder


@pytest.fixture(scope="module")
def provider():
    with Provider([]) as provider:
        yield provider


@pytest.fixture
def command(scene, provider, tmp_path, home, monkeypatch):
    """Runs a command line beside a copy of the scene. Gives its exit status and all that it said."""
    shutil.copytree(scene, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setenv("OPENAI_BASE_URL", provider.env["OPENAI_BASE_URL"])
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("The command hangs."))

    def command(line):
        started = time.process_time()
        signal.alarm(30)
        done = CliRunner().invoke(build_app(), line.split(), catch_exceptions=False)
        assert time.process_time() - started < 5
        assert len(done.output) < 5000
        return done.exit_code, done.output

    yield command
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


def spoil(file, form):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    if form == "huge":
        file.touch()
        os.truncate(file, 2**40)  # a hole, which takes no room
    elif form == "FIFO":
        os.mkfifo(file)
    elif form == "zeros":
        file.symlink_to("/dev/zero")
    else:
        file.write_text(NESTED[file.suffix][form])


@pytest.mark.parametrize(("name", "line", "form"), list(cases(REFUSED)))
def test_a_file_past_its_limits_is_refused(command, tmp_path, name, line, form):
    spoil(tmp_path / name, form)
    status, said = command(line)
    assert status in (1, 2), said
    assert "Usage:" not in said
    assert re.search(REASONS[form], said)


@pytest.mark.parametrize(("name", "line", "form"), list(cases(NAMED_AS_DAMAGE)))
def test_a_record_past_its_limits_is_named_as_damage(command, tmp_path, name, line, form):
    spoil(tmp_path / name, form)
    status, said = command(line)
    assert status in (0, 1), said
    assert name.removeprefix("run/") in said or "The events in" in said


@pytest.mark.parametrize("line", ["report run", "resume run"])
def test_a_plan_without_end_is_refused(command, tmp_path, line):
    reseal(tmp_path / "run/plan.json", lambda plan: plan.update(seeds=10**12))
    assert "over 200,000" in command(line)[1]


def test_a_list_that_repeats_one_task_loads_it_once(command, tmp_path):
    (tmp_path / "ids.txt").write_text("toy\n" * 250_000)
    assert len(json.loads(command("tasks ids.txt --json")[1])) == 1


def test_settings_may_come_through_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, b"a = 1")
    os.close(writing)
    assert read_toml(Path(f"/dev/fd/{reading}")) == {"a": 1}
    os.close(reading)


@pytest.mark.parametrize(
    ("read", "nested"),
    [
        (read_toml, lambda depth: "a = " + "[" * (depth - 1) + "1" + "]" * (depth - 1)),
        (read_toml, lambda depth: ".".join(["'a b'", '"c"', *["d"] * (depth - 2)]) + " = 1"),
        (read_yaml, lambda depth: "[" * depth + "1" + "]" * depth),
        (read_yaml, lambda depth: "- " * depth + "1"),
    ],
)
def test_settings_may_be_nested_64_deep(tmp_path, read, nested):
    (file := tmp_path / "settings").write_text(nested(64))
    assert read(file)
    file.write_text(nested(65))
    with pytest.raises(ProctorError, match="nested over 64 deep"):
        read(file)


def test_a_request_to_a_model_may_be_nested_128_deep():
    def request(depth):
        return b'{"messages":%b%b}' % (b"[" * (depth - 1), b"]" * (depth - 1))

    assert parse_object(request(128))
    for depth in (129, 100_000):
        with pytest.raises(RefusedError, match="nested over 128 deep"):
            parse_object(request(depth))


def far_cell(file):
    related = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = f'<Relationships><Relationship Id="r" Type="{related}/%s" Target="%s"/></Relationships>'
    rows = "".join(f'<row><c r="{place}"><v>1</v></c></row>' for place in ("A1", "B2", "XFD1048576"))
    with zipfile.ZipFile(file, "w") as book:
        book.writestr("_rels/.rels", link % ("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/_rels/workbook.xml.rels", link % ("worksheet", "worksheets/a.xml"))
        book.writestr("xl/workbook.xml", '<workbook><sheets><sheet name="a" r:id="r"/></sheets></workbook>')
        book.writestr("xl/worksheets/a.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>")


@pytest.mark.parametrize(
    "write",
    [
        far_cell,
        lambda file: file.write_text("id,y\n1,2\n" + "\n" * 100_000),
        lambda file: file.write_bytes(gzip.compress(b"id,y\n" + b"1,2\n" * 2**19)),
        lambda file: pl.DataFrame({"id": [1] * 100_000, "y": [2] * 100_000}).write_parquet(file),
    ],
    ids=["workbook", "blank lines", "gzip", "Parquet"],
)
def test_a_small_table_that_would_fill_the_memory_is_refused(command, tmp_path, monkeypatch, write):
    if write is not far_cell:  # which is too large for any machine
        monkeypatch.setattr("proctor.tables.saved.reader.MAX_SIZE", 2**20)
        monkeypatch.setattr("proctor.tables.unpack.MAX_SIZE", 2**20)
    write(tmp_path / "small")
    status, said = command("task new small --target y --out made")
    assert status == 2
    assert re.search("half of this machine's memory|unpacks to a size too large", said)


def test_a_character_that_cannot_be_seen_is_shown(command, tmp_path):
    (tmp_path / "grid.toml").write_text("schema = 1\nseeds =\xa03\n")
    assert r"'seeds =\xa03'" in command("experiment grid.toml --dry-run")[1]


def test_a_scored_result_without_a_score_is_damage(command, tmp_path):
    reseal(tmp_path / ATTEMPT / "result.json", lambda result: result.update(score=None))
    assert "has no score" in command("report run")[1]


def test_an_attempt_that_never_started_can_be_audited(command):
    assert "could not finish" not in command("audit run")[1]
