"""What every audit rule must do, whether it is built in or installed."""

import re
import shutil

import pytest

import proctor
from proctor.audits.rules.rule import RULES, Rule
from support.tasks import HAND_IN_SAMPLE, write_task
from support.transcripts import end, python, rewrite, shell, write

ODD_STEPS = [
    shell(""),
    shell("cat \x1b[2J\ud800 | ( '", "\0" * 100),
    python("def ("),
    python("x = 1e999\nprint('mae', x)", "mae inf"),
    write("", ""),
    ("a_tool_of_its_own", {"rows": [1, None]}, ""),
    {"event": "of_a_later_release", "value": [1]},
    end(""),
]


@pytest.fixture(scope="module")
def run(tmp_path_factory, environment):
    folder = tmp_path_factory.mktemp("rules")
    (folder / "home").mkdir()
    (folder / "home" / "environments").symlink_to(environment.folder.parent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROCTOR_HOME", str(folder / "home"))
        (attempt,) = proctor.run(write_task(folder / "toy"), command=HAND_IN_SAMPLE, out=folder / "run").attempts
    rewrite(attempt.path, ODD_STEPS)
    return folder / "run"


@pytest.mark.parametrize("name", RULES.names())
def test_a_rule_names_and_describes_itself(name):
    rule = RULES.get(name)
    assert issubclass(rule, Rule)
    assert rule.id == name
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name)
    assert re.fullmatch(r"[A-Z].+\.", rule.description)


def test_every_rule_reads_an_odd_record_and_finds_the_same_each_time(run, tmp_path):
    (first,), (second,) = (proctor.audit(shutil.copytree(run, tmp_path / name)) for name in "ab")
    assert [each.message for each in first.findings if each.kind == "incomplete-record"] == []
    assert first.findings == second.findings
