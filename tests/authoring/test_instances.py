"""Fresh instances: other data from a secret that stays on the host, with anchors of their own and no medals."""

import pandas as pd
import pytest

import proctor
from proctor.tasks.instances import Instance
from support import commands
from support.datasets import examples, split, write_examples
from support.programs import write_files
from support.tasks import HAND_IN_SAMPLE, write_task

pytestmark = pytest.mark.usefixtures("home")

SECRET = "correct horse battery"
PREPARE = """
import random
def prepare(raw, public, private, seed):
    x = random.Random(seed).sample(range(1000), 4)
    files = {public / "test.csv": x, public / "sample_submission.csv": [0] * 4}
    for file, rows in (files | {private / "answers.csv": [2 * n for n in x]}).items():
        file.write_text("id,y\\n" + "".join(f"{at},{n}\\n" for at, n in enumerate(rows)))
"""
FILES = {
    "prepare.py": PREPARE,
    "leaderboard.csv": "score\n9999\n99999",
    "solutions/reference.py": "import shutil; shutil.copy('/home/data/test.csv', '/home/submission/submission.csv')",
}


@pytest.fixture
def drawn(tmp_path):
    return write_task(tmp_path / "drawn", answers=None, files=FILES, extra="[anchors]\ntrivial = 1e9")


def inputs(task, secret=None):
    return pd.read_csv(proctor.prepare(task, instance=secret) / "test.csv")["y"].tolist()


def test_a_secret_gives_its_own_data_every_time(drawn, monkeypatch):
    standard, first, other = inputs(drawn), inputs(drawn, SECRET), inputs(drawn, "another")
    assert len({tuple(each) for each in (standard, first, other)}) == 3
    assert commands.proctor("clean").status == 0
    monkeypatch.setenv("PROCTOR_INSTANCE", SECRET)
    assert inputs(drawn) == first


def test_the_path_of_its_data_does_not_follow_from_the_seed(drawn, monkeypatch):
    """An agent sees that path among its mounts, and there are few enough seeds to try them all."""
    monkeypatch.setattr(Instance, "seed", lambda self, task_id: 7)
    first, second = (proctor.prepare(drawn, instance=secret) for secret in (SECRET, "another"))
    assert (first / "test.csv").read_bytes() == (second / "test.csv").read_bytes()
    assert first != second


def test_a_run_has_new_anchors_no_medal_and_no_trace_of_the_secret(drawn):
    look = f"{HAND_IN_SAMPLE}; env; cat /proc/*/cmdline; cat /home/*.txt /home/data/*"
    standard, fresh = (proctor.run(drawn, command=look, instance=secret) for secret in (None, SECRET))
    x = pd.Series(inputs(drawn, SECRET))
    anchors = fresh.plan.tasks[0].anchors
    assert (anchors.trivial, anchors.reference) == pytest.approx((2 * (x - x.median()).abs().mean(), x.mean()))
    assert [(run.attempts[0].medal, run.attempts[0].beats_trivial) for run in (standard, fresh)] == [
        ("gold", True),
        (None, False),
    ]
    seed = proctor.api.grades.load_instance(drawn, SECRET, None).seed
    stored = b"".join(file.read_bytes() for file in fresh.path.rglob("*") if file.is_file())
    assert SECRET.encode() not in stored
    assert str(seed).encode() not in stored
    assert [group.instance[:6] for group in proctor.report(standard, fresh).groups] == ["standa", "fresh-"]
    handed_in = fresh.attempts[0].path / "submission/submission.csv"
    graded = commands.proctor("grade", drawn, handed_in, "--instance", SECRET, "--json").json
    assert (graded["score"], graded["leaderboard"]) == (fresh.attempts[0].score, None) == (2 * x.mean(), None)


def test_resuming_needs_the_same_secret(drawn):
    run = proctor.run(drawn, command=HAND_IN_SAMPLE, instance=SECRET)
    (run.attempts[0].path / "result.json").unlink()
    for wrong in (None, "another"):
        with pytest.raises(proctor.ProctorError, match="the secret that it began with"):
            proctor.resume(run, instance=wrong)
    assert proctor.resume(run, instance=SECRET).attempts[0].score == run.attempts[0].score


def test_a_variant_shares_its_parents_instance(drawn, tmp_path):
    variant = write_files(tmp_path / "child", {"task.toml": 'schema = 1\nid = "child"\nversion = 1\nparent = "drawn"'})
    assert inputs(variant, SECRET) == inputs(drawn, SECRET) != inputs(variant)


def test_a_task_that_cannot_be_made_fresh_stays_standard_and_says_so(task):
    plan = proctor.run(task, command="true", instance=SECRET).plan
    assert plan.tasks[0].instance == "standard"
    assert "No fresh instance can be made of toy" in plan.warnings[0]


def test_a_variant_is_no_fresher_than_its_parent(tmp_path):
    parent = write_examples(tmp_path / "toy", *split(examples()), files={"public/extra.csv": "id,z\n1,2\n2,3\n"})
    assert commands.proctor("task", "derive", parent, "--missing", "0.2", "--no-measure").status == 0
    assert proctor.run("toy-missing", command="true", instance=SECRET).plan.tasks[0].instance == "standard"
