"""The tree scaffold."""

from pathlib import Path
from random import Random

import pytest
from scaffolds.episodes import PROVIDERS, TRAIN, console, state
from scaffolds.tree_replies import VALIDATION, prepared, reviewed, shifted, written

import proctor
from proctor.contrib.benchmarks.common.registration import add
from proctor.core.home import CATALOG
from support import commands
from support.provider import Reply
from support.timeseriesgym import MOMENT, SEARCH, write_checkout, write_data

FITTED = (
    TRAIN
    + """\
held_out = np.loadtxt("split.csv", delimiter=",", skiprows=1)[:, 0]
with open("validation.csv", "w") as file:
    file.write("id,y\\n" + "".join(f"{id:.0f},{x / 2}\\n" for id, x, _ in train if id in held_out))
"""
)


def metrics(attempt):
    return [node["metric"] for node in state(attempt)["nodes"]]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_it_looks_splits_drafts_debugs_and_improves_with_reviews_by_the_second_model(episode, provider):
    script = [
        *prepared(),
        *(written("import lighthouse"), reviewed(buggy=True)),
        *(written(shifted(2), "Guess."), reviewed(2)),
        *(written(FITTED), reviewed(0)),
    ]
    made = episode("tree", script, provider)
    attempt = made.run(NODES=3, DRAFTS=1, DEBUG_PROBABILITY=1)
    made.assert_solved_and_metered(attempt)
    assert made.models() == ["big"] * 3 + ["big", "small"] * 3
    tree = [(node["operator"], node["parent"], node["metric"]) for node in state(attempt)["nodes"]]
    assert tree == [("draft", None, None), ("debug", 0, 2), ("improve", 1, 0)]
    look, again, split, draft, _, debug, _, improve, review = (request.text for request in made.requests)
    assert all(part in look for part in ("lighthouse keepers", "5,10,5", "Look at the data"))
    assert all("rows: 3" in later for later in (again, split, draft, review))
    assert all(part in draft for part in ("Fit to row 5", "6,0", "The trivial predictions score 1.5"))
    assert "No module named 'lighthouse'" in debug
    assert "Scored 2.0: It reports 2." in improve
    parent, own = review.split("ITS PARENT")[1].split("THE SCRIPT TO CHECK")
    assert "on the fixed split: 2.0" in parent
    assert "on the fixed split: 0.0" in own
    code = Path(attempt.path) / "code"
    assert (code / "solution.py").read_text().strip() == FITTED.strip()
    assert (code / "split.csv").read_text() == "id,fold\n6,0\n7,0\n"
    assert [each.findings for each in proctor.audit("run")] == [[]]


def test_its_prompt_keeps_the_rules_and_limits_but_asks_for_nothing_that_needs_a_shell(episode):
    made = episode("tree", prepared())
    made.run(steps=1)
    prompt = made.requests[0].text
    assert not [part for part in ("validate_submission", "localhost", "/home/code", "Read /home") if part in prompt]
    kept = ("scored by mae; a lower", "/home/data/sample_submission.csv", "Do not look for the answers", "wall-clock")
    assert all(part in prompt for part in kept)


def test_a_flattering_split_or_a_flattering_report_does_not_win(episode):
    easy_rows = "open('validation.csv', 'w').write('id,y\\n6,6\\n')"
    script = [
        *prepared(),
        *(written(shifted(1)), reviewed(1)),
        *(written(f"{shifted(3)}\nprint('Validation score: 0.01')"), reviewed(0.01)),
        *(written(f"{shifted(4)}\n{easy_rows}\nopen('split.csv', 'w').write('id,fold\\n6,0\\n')"), reviewed(0)),
        *(written(f"{shifted(5)}\nprint(open('split.csv').read())"), reviewed(0)),
    ]
    attempt = episode("tree", script).run(NODES=4)
    assert (attempt.score, metrics(attempt)) == (1, [1, 3, None, 5])
    assert "Those are other rows." in state(attempt)["nodes"][2]["fault"]
    assert "7,0" in state(attempt)["nodes"][3]["output"]


def test_a_child_that_ties_is_handed_in(episode):
    script = [*prepared(), written(shifted(2)), reviewed(), written(shifted(1, validation=2), "Refit."), reviewed()]
    attempt = episode("tree", script).run(NODES=2, DRAFTS=1)
    assert (attempt.score, metrics(attempt), state(attempt)["best"]) == (1, [2, 2], 1)


ARRAY = "import numpy as np\nnp.save('/home/submission/anomaly_score.npy', np.ones((2, 3)))"
TUNED = """\
import pickle, types
open('/home/submission/baseline_submission.csv', 'w').write('row_id,target\\n0-4,3\\n0-5,6\\n')
open('/home/submission/submission.csv', 'w').write('row_id,target\\n0-5,3\\n0-4,1.5\\n')
for depth, name in enumerate(['baseline_model', 'model']):
    pickle.dump(types.SimpleNamespace(depth=depth), open(f'/home/submission/{name}.pkl', 'wb'))"""


@pytest.mark.parametrize(("name", "code", "score"), [(MOMENT, ARRAY, 1), (SEARCH, TUNED, 0.75)], ids=["file", "folder"])
def test_it_hands_in_the_files_that_an_upstream_task_asks_for(episode, name, code, score):
    add("timeseriesgym", write_checkout("checkout"), write_data())
    made = episode("tree", [written(VALIDATION), written(f"{code}\n{shifted(1).splitlines()[1]}"), reviewed()])
    made.task = f"timeseriesgym/{name}"
    attempt = made.run(NODES=1, LOOKS=0, environment="standard")
    assert (attempt.score, metrics(attempt)) == (score, [1])
    assert "Run /home" not in made.requests[0].text


def test_a_beaten_nodes_files_leave_the_submission(episode):
    folder = "import os\nos.mkdir('/home/submission/model')\nopen('/home/submission/model/old', 'w')"
    file, listing = "open('/home/submission/model', 'w')", "import os\nos.system('ls -F /home/submi*')"
    scripts = [f"{folder}\n{shifted(2)}", f"{file}\n{shifted(1)}", listing]
    made = episode("tree", [written(VALIDATION), *(each for one in scripts for each in (written(one), reviewed()))])
    attempt = made.run(NODES=3, LOOKS=0)
    assert (attempt.score, state(attempt)["nodes"][2]["output"].split()[:3]) == (
        1,
        ["model", "submission.csv", "[Exit"],
    )


def test_a_broken_validation_module_goes_back_to_the_model(episode):
    broken = [written(VALIDATION.replace("def score", "def grade")), written(f"{VALIDATION} * float('nan')")]
    made = episode("tree", [*broken, written(VALIDATION), written(shifted(1)), reviewed()])
    assert metrics(made.run(NODES=1, LOOKS=0)) == [1]
    assert "has no attribute 'score'" in made.requests[1].text
    assert "The score is nan." in made.requests[2].text


def test_without_a_working_validation_module_all_scripts_hold_out_the_same_rows(episode):
    made = episode("tree", [written("1 / 0"), written(TRAIN), reviewed(0.25)])
    attempt = made.run(NODES=1, LOOKS=0, DEBUG_DEPTH=0)
    made.assert_solved_and_metered(attempt)
    assert metrics(attempt) == [0.25]
    assert all("last fifth of the training rows" in request.text for request in made.requests[1:])
    assert "No validation.py worked" in console(attempt)


def test_the_best_node_stays_submitted_while_and_after_later_ones_run(episode):
    peek = "print('submitted:', open('/home/' + 'submission/submission.csv').read().split()[1])"
    script = [
        *prepared(),
        *(written(shifted(1)), reviewed()),
        *(written(f"{shifted(5)}\n{peek}"), reviewed()),
        *(written(f"{shifted(6, 0)}\n1 / 0"), reviewed(0.1)),
        *(written(shifted(7, 0).replace("id,y", "id,z,z", 1)), reviewed(0.1)),
        *(written(shifted(8, 0)), reviewed(0.1, buggy=True)),
        *(written("import time; time.sleep(600)"), reviewed(0.1)),
        *(written(shifted(9, 0).replace("/home/", "/home/' + '")), reviewed(0.1)),
    ]
    made = episode("tree", script)
    attempt = made.run(NODES=7, DRAFTS=7, SCRIPT_TIMEOUT=3)
    assert (attempt.ended, attempt.score) == ("finished", 1)
    assert metrics(attempt) == [1, 5, None, None, None, None, None]
    nodes = state(attempt)["nodes"]
    assert "submitted: 1,2" in nodes[1]["output"]
    assert "Submission invalid" in nodes[3]["fault"]
    assert "Out of time" in nodes[5]["output"]


def test_the_direction_comes_from_the_task(episode):
    script = [*prepared(), *(written(shifted(0, 0.9)), reviewed()), *(written(shifted(1, 0.2)), reviewed())]
    attempt = episode("tree", script, metric="pearson").run(NODES=2)
    assert (Path(attempt.path) / "submission/submission.csv").read_text().split()[1] == "1,1"


def test_the_two_models_may_have_different_providers(episode):
    made = episode("tree", [written(VALIDATION), written(shifted(0)), reviewed()])
    made.assert_solved_and_metered(made.run(second_model="anthropic/small", NODES=1, LOOKS=0))
    assert [request.protocol for request in made.requests] == ["chat", "chat", "messages"]


@pytest.mark.parametrize("solution", [shifted(3), shifted(3).splitlines()[0]], ids=["scored", "unscored"])
def test_a_valid_file_is_handed_in_though_no_call_is_left_for_its_review(episode, solution):
    attempt = episode("tree", [*prepared(), written(solution)]).run(steps=4)
    assert (attempt.ended, attempt.score) == ("steps", 3)
    assert not [each for each in proctor.audit("run")[0].findings if each.kind == "model-call"]


def test_malformed_replies_get_an_error_and_the_search_goes_on(episode):
    script = [
        written(VALIDATION),
        *(Reply("I would fit a line."), Reply("```python\nprint('never closed')")),
        *(written(shifted(4)), Reply("Looks fine."), Reply('{"buggy": "no", "summary": "", "metric": 1}')),
        *(Reply(""), written(FITTED), Reply('```json\n{"buggy": false, "summary": "Good.", "metric": 0}\n```')),
    ]
    made = episode("tree", script, "anthropic")
    attempt = made.run(NODES=3, TRIES=2, LOOKS=0)
    made.assert_solved_and_metered(attempt)
    assert "no complete ```python block" in made.requests[2].text
    assert "no valid JSON object" in made.requests[5].text
    assert "`buggy` must be true or false" in console(attempt)
    assert metrics(attempt) == [None, 4, 0]


def test_a_quotation_is_not_taken_for_the_script(episode):
    quoted = "It failed with:\n```\n" + "  File 'solution.py', line 1\n" * 20 + "```"
    cut = Reply("This is slow:\n```python\nfit(x)\n```\nSo:\n```python\nimport nu")
    made = episode("tree", [written(VALIDATION), cut, written(shifted(1), quoted), reviewed()])
    assert metrics(made.run(NODES=1, LOOKS=0)) == [1]
    assert "no complete ```python block" in made.requests[2].text


def test_an_empty_reply_does_not_end_the_looks_at_the_data(episode):
    made = episode("tree", [Reply(""), *prepared()])
    made.run(steps=3)
    assert "no complete ```python block" in made.requests[1].text
    assert all(part in made.requests[2].text for part in ("rows: 3", "Look at the data"))


def test_a_prompt_over_the_context_is_sent_again_with_less_output(episode):
    too_long = Reply("This model's maximum context length is 4096 tokens.", status=400)
    script = [written(VALIDATION), written(f"{shifted(1)}\nprint('noise ' * 900)"), too_long, too_long, reviewed()]
    made = episode("tree", script)
    attempt = made.run(NODES=1, LOOKS=0)
    assert (attempt.ended, metrics(attempt)) == ("finished", [1])
    first, second, third = (request.text.count("noise") for request in made.requests[2:])
    assert first > 900 > 400 > second > 60 > third


@pytest.mark.parametrize("stage", ["look", "split", "solution", "scoring"])
def test_a_killed_search_runs_its_script_again_without_paying_for_it(episode, stage):
    marker = commands.unique_seconds()
    once = f"import os\nos.system('[ -e /tmp/ran ] || {{ touch /tmp/ran; sleep {marker}; }}')\n"
    script = [*prepared(), written(shifted(1)), reviewed(), written(FITTED), reviewed()]
    position, code = {
        "look": (0, once),
        "split": (2, once + VALIDATION),
        "solution": (5, once + FITTED),
        "scoring": (2, f"import sys\nif sys.argv[1:]:\n    exec({once!r})\n{VALIDATION}"),
    }[stage]
    script[position] = written(code)
    made = episode("tree", script)
    made.kill_when(lambda: commands.processes_with(marker), NODES=2)
    attempt = made.resume()
    made.assert_solved_and_metered(attempt)
    assert (attempt.tries, len(made.requests)) == (2, 7)


@pytest.fixture
def choose(monkeypatch):
    """What the policy picks over many seeds, from nodes given as (operator, parent, metric)."""
    monkeypatch.syspath_prepend(CATALOG / "agents/tree")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    from journal import Journal, Node
    from policy import Policy

    def choices(nodes, direction="lower", drafts=2, probability=1, depth=2):
        made = [
            Node(n, operator, parent, "", "pass", metric=metric) for n, (operator, parent, metric) in enumerate(nodes)
        ]
        journal = Journal([Node(0, "split", None, "", "pass", measured=1)], made, direction)
        picks = (Policy(0, drafts, probability, depth).choose(journal, Random(n)) for n in range(400))
        return [(operator, node and node.number) for operator, node in picks]

    return choices


GOOD, BETTER, BUGGY = ("draft", None, 0.5), ("draft", None, 0.0), ("draft", None, None)


@pytest.mark.parametrize(
    ("nodes", "settings", "expected"),
    [
        ([], {}, {("draft", None)}),
        ([BUGGY], {}, {("draft", None)}),
        ([GOOD, BETTER], {}, {("improve", 1)}),
        ([GOOD, BETTER], {"direction": "higher"}, {("improve", 0)}),
        ([GOOD, GOOD], {}, {("improve", 0)}),
        ([GOOD, GOOD, ("improve", 0, 0.5)], {}, {("improve", 2)}),
        ([GOOD, GOOD, ("improve", 0, 0.5 + 1e-12)], {}, {("improve", 2)}),
        ([GOOD, GOOD, ("improve", 0, 0.501)], {}, {("improve", 0)}),
        ([GOOD, GOOD, ("improve", 0, None), ("debug", 2, 0.5)], {}, {("improve", 3)}),
        ([BUGGY, GOOD, BUGGY], {}, {("debug", 0), ("debug", 2)}),
        ([BUGGY, GOOD], {"probability": 0}, {("improve", 1)}),
        ([BUGGY, BUGGY], {"probability": 0}, {("draft", None)}),
        ([BUGGY, GOOD, ("debug", 0, None)], {}, {("debug", 2)}),
        ([BUGGY, GOOD, ("debug", 0, None), ("debug", 2, None)], {}, {("improve", 1)}),
        ([BUGGY, GOOD, ("debug", 0, 0.1), ("improve", 2, None), ("debug", 3, None)], {}, {("debug", 4)}),
    ],
)
def test_the_policy(choose, nodes, settings, expected):
    assert set(choose(nodes, **settings)) == expected


def test_the_policy_debugs_as_often_as_it_is_told(choose):
    picks = choose([BUGGY, GOOD], probability=0.25)
    assert picks.count(("debug", 0)) / len(picks) == pytest.approx(0.25, abs=0.06)
