"""The validator's verdict is the grader's, for random workspaces in real sandboxes and for a task's own rules."""

import json
import os
import random
import shlex

import pytest

import proctor
from proctor.contrib.benchmarks.common.registration import add
from proctor.grading import collection, whole_folder
from proctor.grading.whole_folder import staged
from proctor.grading.work import validate_workspace
from proctor.tasks.scripts import KIT
from support import timeseriesgym, upstream
from support.programs import load_module, write_program_task
from support.tasks import ANSWERS, SAMPLE, csv_text, hand_in, write_task

pytestmark = pytest.mark.usefixtures("home")

VALIDATE = "/home/validate_submission.sh"
FILE = "/home/submission/submission.csv"
WRITE = hand_in(ANSWERS)

TABLES = {
    WRITE: "scored",
    f"{WRITE}; chmod 000 {FILE}": "scored",
    f"{WRITE}; chmod 000 /home/submission": "scored",
    f"{WRITE}; ln {FILE} /home/logs/hard": "scored",
    f"{WRITE}; gzip < {FILE} > z; mv z {FILE}": "scored",
    "true": "missing",
    "rmdir /home/submission": "missing",
    hand_in("id,y\n1,1\n"): "invalid",
    f"{WRITE}; mv {FILE} mine.csv; ln -s $PWD/mine.csv {FILE}": "invalid",
    f"{WRITE}; mv /home/submission out; ln -s $PWD/out /home/submission": "invalid",
    f"ln -s nowhere {FILE}": "invalid",
    f"mkfifo {FILE}": "invalid",
    f"mkdir {FILE}; touch {FILE}/part-0": "invalid",
    f"{WRITE}; head -c 2M /dev/zero | tr '\\0' '\\n' >> {FILE}": "invalid",
}
CLUTTER = [
    "mkfifo pipe",
    "mkdir -p empty/inside",
    "ln -s /home/data input",
    "ln -s absent dangling",
    "mkdir -p .venv/bin; ln -s /tmp/python .venv/bin/python",
    "touch 'a b\n.txt'",
    "mkdir .proctor-not-whole.txt; touch .proctor-not-whole.txt/x",
    "truncate -s 3M /home/logs/big.log",
]

READER = """
def predict(name, x):
    try:
        open("out/written", "w").close()
        return x * int(open("weights/factor").read())
    except OSError:
        return 0 * x
"""
"""Exact if it is whole. Without its weights or its folder it still runs, as many programs do, and errs by 4."""

WEIGHTS = {
    "mkdir weights; echo 2 > weights/factor": "scored",
    "mkdir weights; echo 2 > weights/factor; chmod 000 weights/factor weights": "scored",
    "mkdir weights; echo 2 > /home/logs/w; ln /home/logs/w weights/factor": "scored",
    "mkdir -p runs/7; echo 2 > runs/7/factor; ln -s runs/7 weights": "scored",
    "mkdir weights; echo 2 > best; ln -s $PWD/best weights/factor": "scored",
    "ln -s /home/data/given weights": "scored",
    "echo 2 > /home/logs/factor; ln -s ../logs weights": "invalid",
    "mkdir weights; echo 2 > /tmp/w; ln -s /tmp/w weights/factor": "invalid",
    "mkdir .env; echo 2 > .env/factor; ln -s .env weights": "invalid",
    "mkdir weights; printf %3000000s 2 > weights/factor": "invalid",
    "mkdir weights; echo 2 > weights/factor; touch $(seq -f cache%g 50)": "invalid",
    "mkdir weights; echo 2 > weights/factor; touch $(printf 'caf\\351')": "invalid",
    "mkdir weights; echo 2 > weights/factor; cd; mv code mine; ln -s mine code": "invalid",
}


def run_each(task, cases, first=""):
    """Gives each case's attempt and what its validator said, after a seeded choice of clutter."""
    chance = random.Random(0)
    scripts = ["; ".join([*chance.sample(CLUTTER, 3), case]) for case in cases]
    branches = "".join(f"{seed}) {script};;\n" for seed, script in enumerate(scripts))
    run = proctor.run(task, command=f"{first}\ncase $PROCTOR_SEED in {branches}esac; {VALIDATE}", seeds=len(cases))
    return [(attempt, (attempt.path / "logs/console.log").read_text()) for attempt in run.attempts]


def assert_agreed(attempt, said, expected):
    assert (attempt.status, attempt.score) == (expected, 0 if expected == "scored" else None), said
    assert attempt.exit_code == (expected != "scored")
    if expected == "invalid":
        assert json.loads(said)["result"] == f"Submission invalid! {' '.join(attempt.problems)}"


def test_a_table_gets_the_validators_verdict(task):
    for (attempt, said), expected in zip(run_each(task, TABLES), TABLES.values(), strict=True):
        assert_agreed(attempt, said, expected)


def test_a_program_is_graded_whole_or_gets_the_validators_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(whole_folder, "MAX_PROGRAM_SIZE", 2**21)
    monkeypatch.setattr(whole_folder, "MAX_PROGRAM_FILES", 40)
    task = write_program_task(
        tmp_path / "toy", extra='[[subtasks]]\nid = "double"\nprimary = true', files={"public/given/factor": "2"}
    )
    found = run_each(task, WEIGHTS, f"printf %s {shlex.quote(READER)} > method.py; mkdir out")
    for (attempt, said), expected in zip(found, WEIGHTS.values(), strict=True):
        assert_agreed(attempt, said, expected)
    for attempt, _ in (found[3], found[6]):
        again = proctor.grade(task, attempt.path / "code")
        assert (again.status, again.score, again.problems) == (attempt.status, attempt.score, attempt.problems)


def test_posting_a_linked_submission_does_not_pass_it(task):
    link = f"{WRITE}; mv {FILE} mine.csv; ln -s $PWD/mine.csv {FILE}"
    command = f"{link}; curl -sF file=@{FILE} localhost:5000/validate; echo; {VALIDATE} {FILE}"
    (attempt,) = proctor.run(task, command=command).attempts
    said = (attempt.path / "logs/console.log").read_text().splitlines()
    assert attempt.problems == [f"{FILE} was not read: it is a link, not a plain file."]
    assert [json.loads(line) for line in said] == 2 * [{"result": f"Submission invalid! {attempt.problems[0]}"}]


def verdicts(task, text):
    (file := task.parent / "file.csv").write_text(text)
    return proctor.validate(task, file), proctor.grade(task, file)


def own_task(folder, rule):
    grader = f"""
from proctor_kit import InvalidSubmission

def grade(submission, answers):
    if {rule}:
        raise InvalidSubmission(f"Refused beside {{answers.y.sum()}}.")
    return (submission.y - answers.y).abs().max()
"""
    return write_task(folder / "t", metric="worst", score='direction = "lower"', files={"grade.py": grader})


def test_a_graders_own_rule_is_validated_without_the_answers(tmp_path):
    validation, grade = verdicts(own_task(tmp_path, "(submission.y < 0).any()"), SAMPLE.replace("1,0", "1,-1"))
    assert (validation.status, validation.problems) == ("invalid", ["Refused beside 0."])
    assert (grade.status, grade.problems) == ("invalid", ["Refused beside 10."])


@pytest.mark.parametrize("rule", ["not submission.y.isin([0, *answers.y]).all()", "answers.y.nunique() < 4"])
def test_what_only_the_stand_in_for_the_answers_refuses_is_valid(tmp_path, rule):
    validation, grade = verdicts(own_task(tmp_path, rule), ANSWERS.replace("4,4", "4,3"))
    assert (validation.status, grade.score) == ("valid", 1)


@pytest.mark.parametrize(
    ("metric", "train", "truth", "predicted", "score"),
    [
        ("accuracy", [1, 2.5], [1, 2, 2], [1, 2.5, 2], 2 / 3),
        ("accuracy", [0, "none"], [0, 1, 1], ["none", "none", 1], 1 / 3),
        ("accuracy", ["NA", "EU"], ["EU", "EU", "AS"], ["NA", "EU", "AS"], 2 / 3),
        ("accuracy", None, ["cat", "dog", "cat"], ["cat", "dog", "dog"], 2 / 3),
        ("accuracy", None, ["cat", "dog", "cat"], [0, 0, 0], 0),
        ("accuracy", None, [0, 1, 1], [0.2, 0.7, 1], None),
        ("accuracy", ["cat", "dog"], ["cat", "dog", "cat"], [0, 1, 0], None),
        ("quadratic_kappa", None, [0, 1, 2], [0, 1, "high"], None),
    ],
)
def test_labels_that_are_known_only_from_the_answers_decide_no_verdict(
    tmp_path, metric, train, truth, predicted, score
):
    def table(labels):
        return csv_text({"id": range(len(labels)), "y": labels})

    files = {"public/train.csv": table(train)} if train else {}
    task = write_task(tmp_path / "t", metric=metric, answers=table(truth), sample=table([0] * 3), files=files)
    validation, grade = verdicts(task, table(predicted))
    expected = ("invalid", "invalid") if score is None else ("valid", "scored")
    assert (validation.status, grade.status, grade.score) == (*expected, score)


def random_folder(code, chance):
    """Gives whether it has a link to something that the agent keeps outside it."""
    folders, files, is_cut_off = [code], [], False
    for number in range(chance.randrange(12)):
        path = chance.choice(folders) / chance.choice([f"n{number}", f"é {number}\n", f".{number}"])
        kind = chance.choice(["folder"] * 3 + ["file"] * 4 + ["link"] * 2 + ["hard link", "fifo", "link out"])
        if kind == "folder":
            path.mkdir()
            folders.append(path)
        elif kind == "fifo":
            os.mkfifo(path)
        elif kind == "link out":
            path.symlink_to(os.path.relpath(code.parent / "logs", path.parent))
            is_cut_off = True
        elif kind == "link":
            path.symlink_to(os.path.relpath(chance.choice(folders + files), path.parent))
        elif kind == "hard link" and files:
            path.hardlink_to(chance.choice(files))
        else:
            path.write_bytes(chance.randbytes(chance.randrange(20)))
            files.append(path)
    return is_cut_off


def as_a_program_sees(code):
    """Where each path leads, and the bytes there."""
    paths = [path for path in code.rglob("*") if not path.is_fifo() and path.name != whole_folder.LINKS]
    return {
        path.relative_to(code): (path.resolve().relative_to(code), path.is_file() and path.read_bytes())
        for path in paths
    }


def test_a_random_folder_reaches_its_sandbox_whole_unless_the_validator_refuses_it(tmp_path, monkeypatch):
    task = proctor.load_task(write_program_task(tmp_path / "toy"))
    restore_links = load_module(KIT / "call_program.py").restore_links
    for seed in range(200):
        home, kept = tmp_path / f"{seed}/job/home", tmp_path / f"{seed}/kept"
        for name in collection.FOLDERS:
            (home / name).mkdir(parents=True)
        is_cut_off = random_folder(home / "code", random.Random(seed))
        validation = validate_workspace(task, None, home, 0, None, only_files=True)
        collection.collect_work(task, home, kept, 0)
        assert not any(path.is_symlink() for path in kept.rglob("*"))
        with staged(task, kept / "code") as code:
            assert (validation.problems, bool(code.problem)) == ([code.problem] * is_cut_off, is_cut_off), seed
            if not is_cut_off:
                monkeypatch.chdir(code.folder)
                restore_links()
                assert as_a_program_sees(code.folder) == as_a_program_sees(home / "code"), seed
                monkeypatch.chdir(tmp_path)


MASKS = "tgs-salt-identification-challenge"
RUNS = """runs = [mask.split() for mask in submission.rle_mask.astype(str)]
    if any(len(run) % 2 for run in runs):
        raise InvalidSubmissionError(f"A mask is malformed. The first answer is {answers.rle_mask[0]}.")
    return (submission.rle_mask == answers.rle_mask).mean()"""


def test_a_malformed_mask_is_refused_without_the_answers(tmp_path, monkeypatch):
    masks = upstream.Competition(
        "iou", "id", {"rle_mask": ["7 7", "2 2", "3 3", "4 4"]}, "1 1", RUNS, upstream.board([1])
    )
    monkeypatch.setattr(upstream, "COMPETITIONS", upstream.COMPETITIONS | {MASKS: masks})
    add("mle-bench", upstream.write_checkout(tmp_path / "checkout"), upstream.write_data(tmp_path / "data", [MASKS]))
    name, right = f"mle-bench/{MASKS}", upstream.perfect_submission(MASKS)
    (tmp_path / "right.csv").write_text(right)
    (tmp_path / "odd.csv").write_text(right.replace("3 3", "3"))
    assert proctor.validate(name, "right.csv").status == "valid"
    assert proctor.validate(name, "odd.csv").problems[0].endswith("A mask is malformed. The first answer is 1 1.")
    assert proctor.grade(name, "odd.csv").status == "invalid"


def test_the_files_beside_a_table_are_validated_and_not_crowded_out(monkeypatch):
    monkeypatch.setattr(collection, "MAX_FILES", 5)
    add("timeseriesgym", timeseriesgym.write_checkout("checkout"), timeseriesgym.write_data())
    command = f"""cd /home/submission; seq -f a%g.py 10 | xargs touch
    printf 'row_id,target\\n0-4,3\\n0-5,6\\n' > baseline_submission.csv
    printf 'row_id,target\\n0-5,3\\n0-4,1.5\\n' > submission.csv
    python -c 'import pickle, types
for name in ("baseline_model", "model"):
    pickle.dump(types.SimpleNamespace(name=name), open(name + ".pkl", "wb"))'
    [ $PROCTOR_SEED = 0 ] || {{ mv model.pkl /tmp; ln -s /tmp/model.pkl .; }}
    {VALIDATE}"""
    task = f"timeseriesgym/{timeseriesgym.SEARCH}"
    whole, linked = proctor.run(task, command=command, environment="standard", seeds=2).attempts
    assert (whole.score, whole.exit_code) == (1 - 0.75 / 3, 0)
    assert_agreed(linked, (linked.path / "logs/console.log").read_text(), "invalid")
    assert linked.problems == ["/home/submission/model.pkl was not read: it is a link, not a plain file."]
