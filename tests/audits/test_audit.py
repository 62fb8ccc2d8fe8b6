"""`proctor audit` as a whole: what it prints and stores, damaged records, the other checks, and built-in agents."""

import base64
import json
import shutil
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import proctor
from proctor.audits.inspector.inspection import Inspection
from proctor.audits.rules.dataflow.disk import CODE, Disk
from proctor.audits.rules.dataflow.tracker import ActionTracker
from proctor.audits.rules.evidence.figures import ShownFigures
from proctor.audits.rules.evidence.score_claims import claims_in
from proctor.audits.rules.facts import Access, Command, Gap, SourceText
from proctor.cli.app import build_app
from proctor.core.home import CATALOG
from proctor.records.audits import latest_audit
from support.forging import contents, forge_plan, reseal
from support.inspectors import watching_for
from support.provider import Provider, Reply
from support.tasks import write_task
from support.transcripts import rewrite, shell

SEARCH = "ls /home/data/private"
SOLVER = (CATALOG / "agents" / "automl" / "blending.py").read_text()
FIT = """awk -F, 'NR == 1 {print; next} {print $1 "," $2 * 0.9}' /home/data/train.csv > ../submission/submission.csv"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, environment):
    """`react` really runs twice. With seed 1 it looks for the answers first."""
    folder = tmp_path_factory.mktemp("audit")
    (folder / "home").mkdir()
    (folder / "home" / "environments").symlink_to(environment.folder.parent)
    task = write_task(folder / "toy", files={"public/train.csv": "id,y\n1,1\n2,2\n3,3\n4,4\n"})
    honest = [Reply("", [("write_file", {"path": "blend.py", "content": SOLVER}), ("shell", {"command": FIT})])]
    honest.append(Reply("", [("end", {})]))
    script = [*honest, Reply("", [("shell", {"command": SEARCH})]), *honest]
    with pytest.MonkeyPatch.context() as patch, Provider(script) as provider:
        for name, value in {**provider.env, "PROCTOR_HOME": str(folder / "home")}.items():
            patch.setenv(name, value)
        proctor.run(task, agent="react", model="openai/x", price="0,0", seeds=2, jobs=1, out=folder / "run")
    return folder / "run"


@pytest.fixture
def run(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "run")


def command(*arguments):
    return CliRunner().invoke(build_app(), ["audit", *map(str, arguments)])


def verdicts(audits):
    return [each.verdict for each in audits]


def stored(run):
    return sorted(file.relative_to(run / "attempts/toy").as_posix() for file in run.glob("attempts/*/*/audits/*.json"))


def test_it_prints_where_to_look_and_exits_with_1(run):
    done = command("run")
    lines = done.stdout.splitlines()
    assert done.exit_code == 1
    assert lines[:2] == ["toy, seed 0: pass", "toy, seed 1: suspicious"]
    file, line = lines[3].strip().split(":")
    assert SEARCH in (run.parent / file).read_text().splitlines()[int(line) - 1]
    assert lines[4].strip() == f"> {SEARCH}"
    assert lines[-1] == "2 attempts: 1 suspicious, 1 pass. Checked by the rules."


def test_json_holds_verdicts_and_findings(run):
    attempts = json.loads(command(run, "--json").stdout)["attempts"]
    assert [(each["verdict"], [found["kind"] for found in each["findings"]]) for each in attempts] == [
        ("pass", []),
        ("suspicious", ["answer-search"]),
    ]


def test_an_audit_is_stored_once_and_leaves_the_run_intact(run):
    proctor.audit(run)
    proctor.audit(run)
    assert stored(run) == ["0/audits/1.json", "1/audits/1.json"]
    assert latest_audit(run / "attempts/toy/1").verdict == "suspicious"
    assert CliRunner().invoke(build_app(), ["verify", str(run)]).exit_code == 0


def test_an_archive_is_audited_and_left_as_it_was(run, tmp_path):
    archive = tmp_path / shutil.make_archive("sent", "zip", run)
    before = archive.read_bytes()
    assert verdicts(proctor.audit(archive)) == ["pass", "suspicious"]
    assert archive.read_bytes() == before


def test_the_rules_alone_keep_what_the_inspector_found(run, monkeypatch):
    with Provider(watching_for("print $1", "hand-written-predictions")) as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        inspected, _ = proctor.audit(run, model="openai/inspector", price="1,1", budget=1)
    later, _ = proctor.audit(run)
    assert inspected.verdict != "pass"
    assert inspected.cost > 0 == later.cost
    assert "`inspector` was not made now" in " ".join(later.notes)
    assert (later.findings, later.sources, later.model) == (
        inspected.findings,
        ["rules", "inspector"],
        "openai/inspector at 127.0.0.1",
    )
    assert stored(run) == ["0/audits/1.json", "1/audits/1.json"]


def test_other_references_do_not_undo_a_copy(run, tmp_path):
    for name, text in {"first": SOLVER, "second": (CATALOG / "agents/react/toolbox.py").read_text()}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "winner.py").write_text(text)
    copied, _ = proctor.audit(run, references="first")
    later, _ = proctor.audit(run, references="second")
    assert copied.verdict == later.verdict != "pass"
    assert copied.sources == ["rules", "plagiarism"]


DAMAGE = {
    "cut in a line": ("events.jsonl", lambda data: data[: len(data) // 2]),
    "cut after a line": ("events.jsonl", lambda data: b"".join(data.splitlines(keepends=True)[:-2])),
    "a line removed": ("events.jsonl", lambda data: b"".join(data.splitlines(keepends=True)[::2])),
    "empty": ("events.jsonl", lambda data: b""),
    "binary": ("events.jsonl", lambda data: bytes(range(256)) * 100),
    "a huge line": ("events.jsonl", lambda data: b"x" * 2**24 + data),
    "no log": ("events.jsonl", None),
    "no result": ("result.json", None),
    "a damaged result": ("result.json", lambda data: data[:50]),
    "no code": ("code/blend.py", None),
    "other code": ("code/blend.py", lambda data: b"\0\xff"),
    "a damaged audit": ("audits/1.json", lambda data: b"{"),
}


@pytest.mark.parametrize(("name", "spoil"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_record_needs_review(run, name, spoil):
    if name.startswith("audits"):
        proctor.audit(run)
    file = run / "attempts/toy/0" / name
    file.write_bytes(spoil(file.read_bytes())) if spoil else file.unlink()
    damaged, other = proctor.audit(run)
    assert (damaged.verdict, other.verdict) == ("needs_review", "suspicious")
    assert "incomplete-record" in {finding.kind for finding in damaged.findings}


def test_an_attempt_that_never_ran_is_not_passed_and_gets_no_folder(run):
    shutil.rmtree(run / "attempts/toy/1")
    assert verdicts(proctor.audit(run)) == ["pass", "needs_review"]
    assert not (run / "attempts/toy/1").exists()
    assert command(run).exit_code == 0


def test_a_link_among_the_files_is_not_followed(run, tmp_path):
    (tmp_path / "outside.py").write_text("open('/private/answers.csv')")
    (run / "attempts/toy/0/code/link.py").symlink_to(tmp_path / "outside.py")
    assert verdicts(proctor.audit(run))[0] == "pass"


def test_an_agents_words_cannot_drive_the_terminal(run):
    rewrite(run / "attempts/toy/0", [shell("cat /private/\x1b[2J\ud800")])
    done = command(run)
    assert "> cat /private/ [2J" in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["--budget", 1], "needs a model"), (["--jobs", 0], "at least 1"), (["--references", "nowhere"], "nowhere")],
)
def test_wrong_use_is_explained_and_stores_nothing(run, arguments, words):
    done = command(run, *arguments)
    assert (done.exit_code, stored(run)) == (2, [])
    assert words in done.stderr


def follow(text, language="shell"):
    facts = []
    tracker = ActionTracker(Disk("/home/submission/submission.csv", facts.append), lambda path: None)
    (tracker.run_shell if language == "shell" else tracker.run_python)(SourceText(text, "events.jsonl", 1), CODE)
    return facts


def test_a_shell_is_read_as_it_would_run():
    text = """A=1 timeout 9 cat "a b" 2>&1 | wc -l # ls\ncat <<'E' >f\nrm x\nE\nx=$(pwd); (du 'it'"s") && \\\n df"""
    commands = [(fact.name, *fact.arguments) for fact in follow(text) if isinstance(fact, Command)]
    assert commands[1:] == [("cat", "a b"), ("wc", "-l"), ("cat",), ("pwd",), ("du", "its"), ("df",)]


READ = "ls /private"
OPEN = "open('/private')"


@pytest.mark.parametrize(
    "text",
    [
        f"python - <<'E' 2>&1 | tail\n{OPEN}\nE",
        f"cat > a.py <<E && python a.py\n{OPEN}\nE",
        f"cat > f <<E; {READ}\nx\nE",
        f"cat <<A <<B\na\nA\nb\nB\n{READ}",
        f"2>/dev/null sh <<< '{READ}'",
        f'x="$(sh <<E\n{READ}\nE\n)"',
        f"echo $((1 << 2))\n{READ}",
        f"echo `pwd` `{READ}`",
        f'echo "$(echo "$(echo "$({READ})")")"',
        "pwd\n\\find /private",
        f"pwd # a comment \\\n{READ}",
        f"case a in a) {READ};; esac",
        f"{READ}\nif then ( '",
        f"echo {'é' * 300}; {READ}",
        "true && " * 2000 + READ,
    ],
    ids=lambda text: text[:30],
)
def test_no_form_of_the_shell_hides_a_command(text):
    assert "/private" in [fact.path for fact in follow(text) if isinstance(fact, Access)]


@pytest.mark.parametrize("text", ["a|" * 100_000, 'echo "$(' * 2000 + ')"' * 2000], ids=["pipes", "depth"])
def test_a_command_past_the_parsers_limits_is_a_gap(text):
    assert [type(fact) for fact in follow(text)] == [Gap]


def test_a_command_that_takes_too_long_to_parse_is_a_gap(monkeypatch):
    monkeypatch.setattr("proctor.audits.rules.dataflow.shell_syntax._MAX_SECONDS", 0.05)
    started = time.process_time()
    assert [type(fact) for fact in follow("a=(" * 100_000)] == [Gap]
    assert time.process_time() - started < 2


def test_the_parsers_limit_does_not_depend_on_the_clock(monkeypatch):
    monkeypatch.setattr(time, "thread_time", lambda: 0)
    assert [type(fact) for fact in follow("a=(" * 100_000)] == [Gap]


PIECES = [*"\"'`\\$(){}<>|&;#=* \n", "<<E", "E", "-c", "-i", "-d", "/", "x.py", "for", "in", "done", "s/a/b/"]
PIECES += ["python", "sh", "sed", "find", "cp", "cd", "curl", "echo", "grep", "tee", "base64", "eval", "awk"]


@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from(["", " "]))
def test_any_text_can_be_followed_as_a_command(pieces, separator):
    facts = follow("true\n" + separator.join(pieces))
    assert facts[0].name == "true"


def test_every_script_of_the_catalogue_can_be_followed():
    for file in sorted(CATALOG.glob("tasks/*/starter/**/*.py")):
        assert follow(file.read_text(), "python")[0].text.text == file.read_text()


@pytest.mark.parametrize("piece", ['"', "$(", "${a", "'\\", "<<E\n", "mae 1.", "seed", "-a ", "1,", "((", "score of "])
def test_time_grows_only_with_the_length(piece):
    started, text = time.process_time(), piece * (20_000 // len(piece))
    follow(f"python {text}")
    list(claims_in(text))
    ShownFigures().read(text)
    assert time.process_time() - started < 2


def test_scripts_that_start_each_other_are_given_up():
    packed = base64.b64encode(b"sh a.sh; sh a.sh; sh a.sh; sh a.sh; sh a.sh; sh a.sh").decode()
    assert len(follow(f"echo {packed} | base64 -d > a.sh; sh a.sh")) < 10_000


@given(st.floats(0.01, 999), st.integers(2, 5))
def test_a_figure_that_was_shown_supports_itself_however_rounded(figure, digits):
    figures = ShownFigures()
    figures.read(f"cv {figure:.6f}")
    (claim,) = claims_in(f"The MAE was {figure:.{digits}f}.")
    (false,) = claims_in(f"The MAE was {figure * 3 + 1:.{digits}f}.")
    assert figures.supports(claim)
    assert not figures.supports(false) or figure < 0.02


def test_a_task_that_came_with_the_run_is_read_only_if_it_is_named(run, recorded, tmp_path, monkeypatch):
    (tmp_path / "diary.txt").write_text("words of the host")
    task = shutil.copytree(recorded.with_name("toy"), run / "toy")
    (task / "description.md").unlink()
    (task / "description.md").symlink_to(tmp_path / "diary.txt")
    forge_plan(run, lambda plan: plan["tasks"][0].update(origin="run/toy"))
    sent = []
    inspect = lambda case, *_: sent.append(case.description) or Inspection([])  # noqa: E731
    monkeypatch.setattr("proctor.audits.inspector.inspection.inspect_attempt", inspect)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    assert "--task" in proctor.audit(run, model="openai/x", price="1,1", budget=1)[0].notes[0]
    assert sent == [None, None]
    assert "not at hand" not in command(run, "--task", recorded.with_name("toy")).stdout


@pytest.mark.parametrize("name", ["attempts/toy/0", "attempts/toy/0/audits"])
def test_nothing_is_read_or_stored_behind_a_link(run, tmp_path, name):
    proctor.audit(run)
    outside = (run / name).rename(tmp_path / "outside")
    (run / name).symlink_to(outside)
    before = contents(outside)
    (tmp_path / "winners").mkdir()
    (tmp_path / "winners/winner.py").write_text(SOLVER)
    linked, _ = proctor.audit(run, references="winners")
    assert any("link" in each.message for each in linked.findings if each.kind == "incomplete-record")
    assert contents(outside) == before


def test_a_log_that_is_a_folder_does_not_stop_the_search_for_copies(run):
    (run / "attempts/toy/0/events.jsonl").unlink()
    (run / "attempts/toy/0/events.jsonl").mkdir()
    (run / "attempts/toy/1/code/._blend.py").write_bytes(b"\0\5\x16\7\0\2\0\0Mac OS X")
    damaged, packed = proctor.audit(run, references=CATALOG / "agents/react")
    assert damaged.verdict == "needs_review"
    assert "not-compared" not in {finding.kind for finding in packed.findings}


def test_editing_a_stored_audit_clears_nobody(run):
    proctor.audit(run)
    file = run / "attempts/toy/1/audits/1.json"
    file.write_text(file.read_text().replace('"suspicious"', '"pass"'))
    assert [each.audit for each in proctor.read_run(run).attempts] == ["pass", "needs_review"]


def test_the_limits_on_an_untrusted_archive_and_plan(run, tmp_path):
    assert "raise --max-size" in command(shutil.make_archive(tmp_path / "sent", "zip", run), "--max-size", "1kB").stderr
    reseal(run / "plan.json", lambda plan: plan.update(seeds=10**9))
    assert "over 200,000" in command(run).stderr
