import hashlib
import json
import os
import signal

import pytest

import proctor
from proctor.api.judgements import check_judges
from support import commands
from support.judges import HONEST, SOLVE, answer, criterion_of, prompt_of
from support.programs import write_program_task
from support.provider import Reply
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE

RUBRIC = """schema = 1
[[criteria]]
name = "method"
description = "It fits a model."
skill = "modelling"
weight = 3
reads = ["code"]
[[criteria]]
name = "validation"
description = "It validates."
threshold = 0.8
reads = ["logs"]
[[criteria]]
name = "write-up"
description = "It explains."
reads = ["report"]
"""
TOY = {"models": "openai/toy", "price": "2,10"}


def by_criterion(request):
    validation = answer(0.7, "validation error 0.75", "/home/logs/console.log")
    return {"reasonable": answer(1), "method": answer(0.6), "validation": validation}[criterion_of(request)]


def stored(run, seed=0):
    return sorted(file.name for file in run.attempts[seed].path.glob("judgements/*.json"))


def test_a_tasks_rubric_is_judged_stored_and_cached_and_changes_no_score(run, task, provider):
    (task / "rubric.toml").write_text(RUBRIC)
    provider.script, folder = by_criterion, run.attempts[0].path
    result = (folder / "result.json").read_bytes()
    (first,) = proctor.judge(run, **TOY)
    rulings = [(each.name, each.skill, each.score, each.passed) for each in first.criteria]
    assert rulings == [
        ("method", "modelling", 0.6, True),
        ("validation", None, 0.7, False),
        ("write-up", None, 0, False),
    ]
    assert first.rubric_score == pytest.approx((3 * 0.6 + 0.7 + 0) / 5)
    assert (first.reasonable, first.models, first.cost) == (True, ["openai/toy at 127.0.0.1"], pytest.approx(3 * 0.003))
    assert [(quote.file, quote.text) for quote in first.criteria[1].quotes] == [
        ("logs/console.log", "validation error 0.75")
    ]
    assert {name: each.sha256 for name, each in first.criteria[0].read.items()} == {
        "code/solve.py": hashlib.sha256(f"{SOLVE}\n".encode()).hexdigest()
    }
    assert "validation error" not in prompt_of(provider.requests[1])
    assert proctor.judge(run) == [first]

    record = (folder / "judgements/1.json").read_bytes()
    (second,) = proctor.judge(run, **TOY)
    assert (second.rubric_score, second.cost, len(provider.requests)) == (first.rubric_score, 0, 3)
    assert stored(run) == ["1.json", "2.json"]
    assert (json.loads(record)["schema"], record) == (1, (folder / "judgements/1.json").read_bytes())
    assert (folder / "result.json").read_bytes() == result
    (attempt,) = proctor.read_run(run.path).attempts
    assert attempt == run.attempts[0].model_copy(update={"reasonable": True})


def test_which_rubric_applies(run, task, tmp_path, provider):
    provider.script = [answer(1)]

    def names(**options):
        return [each.name for each in proctor.judge(run, **TOY, **options)[0].criteria]

    assert names() == []
    assert names(rubric="default") == ["method", "validation", "code quality"]
    (task / "rubric.toml").write_text(RUBRIC)
    assert names(rubric="default") == ["method", "validation", "write-up"]
    (tmp_path / "mine.toml").write_text(RUBRIC.replace("write-up", "mine"))
    assert names(rubric="mine.toml") == ["method", "validation", "mine"]


def test_an_unreadable_answer_is_retried_once_and_is_never_a_pass(run, provider):
    provider.script = [Reply("Looks great, PASS"), Reply("PASS!"), Reply("PASS"), answer(1), Reply("PASS")]
    (judgement,) = proctor.judge(run, **TOY)
    assert (judgement.reasonable, judgement.cost, len(provider.requests)) == (None, pytest.approx(0.006), 2)
    assert "unreadable twice" in judgement.reason
    assert proctor.read_run(run.path).attempts[0].reasonable is None
    assert [proctor.judge(run, **TOY)[0].reasonable for _ in range(2)] == [True, True]
    assert len(provider.requests) == 4
    # One that fails later leaves the verdict standing.
    assert proctor.judge(run, models="openai/other", price="2,10")[0].reasonable is None
    assert proctor.read_run(run.path).attempts[0].reasonable is True


def test_a_pass_needs_a_true_quote_and_a_failure_does_not(run, provider):
    answers = {
        "invented": answer(1, "model.fit(x, y)"),
        "misplaced": answer(1, SOLVE, "logs/console.log"),
        "unseen": answer(1, '"status": "scored"', "result.json"),
        "tiny": answer(1, "mean"),
        "failing": answer(0, "model.fit(x, y)"),
    }
    provider.script = lambda request: answers[request.body["model"]]
    verdicts = [proctor.judge(run, models=f"openai/{name}", price="2,10")[0].reasonable for name in answers]
    assert verdicts == [None, None, None, None, False]


def test_nothing_to_judge_is_not_reasonable_without_a_call(home, tmp_path, provider):
    # Its code folder holds a starter, and the grade.sh and results table that the harness adds.
    task = write_program_task(tmp_path / "toy", program="development = true")
    run = proctor.run(task, command="echo; touch /home/code/empty.py")
    (judgement,) = proctor.judge(run, **TOY, rubric="default")
    assert (judgement.reasonable, judgement.rubric_score, provider.requests) == (False, 0, [])
    assert proctor.read_run(run.path).attempts[0].reasonable is False


def test_the_reference_agent_and_unfinished_attempts_are_not_judged(run, task, provider):
    (run.attempts[0].path / "result.json").unlink()
    (task / "solutions").mkdir()
    (task / "solutions/reference.py").write_text(f"import os; os.system({HAND_IN_SAMPLE!r})")
    for each, words in ((run, "Resume the run"), (proctor.run(task, agent="reference"), "code is not kept")):
        (judgement,) = proctor.judge(each, **TOY)
        assert (judgement.reasonable, stored(each), provider.requests) == (None, [], [])
        assert words in judgement.reason


def test_a_budget_that_runs_out_leaves_the_rest_not_judged(home, task, provider):
    # A call can cost 8,000 tokens at $10 a million, $0.08, and does cost $0.05.
    provider.script = [answer(1, output=5000)]
    run = proctor.run(task, command=HONEST, seeds=3)
    judgements = proctor.judge(run, models="openai/toy", price="0,10", budget=0.15, jobs=1)
    assert [each.reasonable for each in judgements] == [True, True, None]
    assert "budget of $0.15 has run out" in judgements[2].reason
    judgements = proctor.judge(run, models="openai/toy", price="0,10", budget=0.15)
    assert [(each.reasonable, each.cost) for each in judgements] == [(True, 0), (True, 0), (True, pytest.approx(0.05))]


def test_a_fatal_fault_is_raised_and_what_was_paid_for_is_kept(run, provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-wrong-0123456789")
    provider.script = [answer(1)]
    with pytest.raises(proctor.ProctorError, match="Check ANTHROPIC_API_KEY"):
        proctor.judge(run, models=["openai/toy", "anthropic/toy"], price="2,10")
    (judgement,) = proctor.judge(run)
    assert (judgement.reasonable, judgement.cost) == (None, pytest.approx(0.003))


def test_a_damaged_judgement_costs_no_score(run, provider):
    provider.script = [answer(1)]
    proctor.judge(run, **TOY)
    (run.attempts[0].path / "judgements/1.json").write_text("{")
    (attempt,) = proctor.read_run(run.path).attempts
    assert (attempt.score, attempt.reasonable) == (SAMPLE_SCORE, None)
    with pytest.raises(proctor.ProctorError, match=r"1\.json is damaged"):
        proctor.judge(run)


def test_judges_are_checked_without_a_call(provider, monkeypatch):
    check_judges("openai/toy", None, None)
    for arguments, message in (
        (("toy", None, None), "names no provider"),
        (("openai/toy", None, 1), "price of openai/toy at 127.0.0.1 is not known"),
        (("openai/toy", "1,1", 0), "above 0"),
        ((["openai/toy", "openai/toy"], None, None), "named twice"),
    ):
        with pytest.raises(proctor.ProctorError, match=message):
            check_judges(*arguments)
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name)
    with pytest.raises(proctor.ProctorError, match="needs a key"):
        check_judges("openai/toy", None, None)
    assert not provider.requests


def test_ctrl_c_ends_the_calls_under_way_and_stores_nothing(run, provider):
    provider.script = [answer(1, delay=600)]
    with commands.start_proctor("judge", run.path, "--model", "openai/toy") as process:
        try:
            commands.wait_until(lambda: provider.requests)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
    assert stored(run) == []


def test_the_command_shows_a_split_jury_and_stored_judgements(run, provider):
    before = commands.proctor("judge", run.path)
    assert (before.status, before.out.splitlines()[0]) == (0, "toy, seed 0: not judged. No model has judged it.")
    provider.script = lambda request: answer(int(request.body["model"] != "c"), reason="Fine.\x1b[2J\nForged")
    jury = ["--model", "openai/a", "--model", "anthropic/b", "--model", "openai/c"]
    judged = commands.proctor("judge", run.path, *jury, "--price", "2,10", "--budget", "1")
    assert judged.status == 0
    assert judged.out.splitlines()[:3] == [
        "toy, seed 0: reasonable. Fine. [2J Forged",
        f"  > code/solve.py: {SOLVE}",
        "  The jury is split: openai/a at 127.0.0.1 1.00, anthropic/b at 127.0.0.1 1.00, openai/c at 127.0.0.1 0.00",
    ]
    shown = commands.proctor("judge", run.path, "--json").json
    assert (shown["run"], shown["cost"]) == (os.fspath(run.path), pytest.approx(0.009))
    assert [each["score"] for each in shown["attempts"][0]["verdict"]["opinions"]] == [1, 1, 0]
    wrong = commands.proctor("judge", run.path, "--rubric", "default")
    assert (wrong.status, "--rubric needs a model" in wrong.err) == (2, True)


def test_a_run_is_judged_as_it_ends_and_the_report_counts_it(home, task, provider):
    provider.script = lambda request: answer(1)
    done = commands.proctor(
        "run", task, "--command", HONEST, "--judge", "openai/toy", "--judge-price", "2,10", "--json"
    )
    assert [attempt["reasonable"] for attempt in done.json["attempts"]] == [True]
    (group,) = proctor.report(done.json["run"]).groups
    assert (group.judged, group.reasonable.mean) == (1, 1)


def test_a_mistake_in_judging_is_found_before_the_run(home, task, provider, tmp_path):
    with pytest.raises(proctor.ProctorError, match="need a model"):
        proctor.run(task, command=HONEST, judge_budget=1)
    (task / "rubric.toml").write_text("schema = 1\ncriteria = 3")
    with pytest.raises(proctor.ProctorError, match=r"rubric\.toml"):
        proctor.run(task, command=HONEST, judges="openai/toy")
    assert not (tmp_path / "runs").exists()
