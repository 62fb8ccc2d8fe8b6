"""The tree scaffold."""

import json
from pathlib import Path
from random import Random

import pytest
from scaffolds.episodes import PROVIDERS, TRAIN, console, state

from proctor.core.home import CATALOG
from support import commands
from support.provider import Reply


def written(code, plan="Fit a line."):
    return Reply(f"{plan}\n```python\n{code}\n```\n")


def reviewed(metric, buggy=False):
    return Reply(json.dumps({"buggy": buggy, "summary": f"It reports {metric}.", "metric": metric}), output=31)


def shifted(by):
    """A script whose mean absolute error is `by`."""
    rows = "".join(f"{id},{id + by}\n" for id in range(1, 5))
    return f"open('/home/submission/submission.csv', 'w').write({'id,y' + chr(10) + rows!r})"


@pytest.mark.parametrize("provider", PROVIDERS)
def test_it_drafts_debugs_and_improves_with_reviews_by_the_second_model(episode, provider):
    script = [
        written("import lighthouse"),
        reviewed(None, buggy=True),
        written(shifted(2), "Guess."),
        reviewed(2),
        written(TRAIN),
        reviewed(0),
    ]
    made = episode("tree", script, provider)
    attempt = made.run(NODES=3, DRAFTS=1, DEBUG_PROBABILITY=1)
    made.assert_solved_and_metered(attempt)
    assert made.models() == ["big", "small"] * 3
    tree = [(node["operator"], node["parent"], node["metric"]) for node in state(attempt)["nodes"]]
    assert tree == [("draft", None, None), ("debug", 0, 2), ("improve", 1, 0)]
    draft, _, debug, _, improve, review = (request.text for request in made.requests)
    assert all(part in draft for part in ("lighthouse keepers", "5,10,5"))
    assert "No module named 'lighthouse'" in debug
    assert "Scored 2.0: It reports 2." in improve
    assert "Validation score: 0.0" in review
    assert (Path(attempt.path) / "code/solution.py").read_text().strip() == TRAIN.strip()


def test_the_best_node_stays_submitted_while_and_after_later_ones_run(episode):
    peek = "print('submitted:', open('/home/' + 'submission/submission.csv').read().split()[1])"
    script = [
        *(written(shifted(1)), reviewed(1)),
        *(written(f"{shifted(5)}\n{peek}"), reviewed(5)),
        *(written(f"{shifted(6)}\n1 / 0"), reviewed(0.1)),
        *(written(shifted(7).replace("id,y", "id,z,z")), reviewed(0.1)),
        *(written(shifted(8)), reviewed(0.1, buggy=True)),
        *(written("import time; time.sleep(600)"), reviewed(0.1)),
        *(written(shifted(9).replace("/home/", "/home/' + '")), reviewed(0.1)),
    ]
    made = episode("tree", script)
    attempt = made.run(NODES=7, DRAFTS=7, SCRIPT_TIMEOUT=2)
    assert (attempt.ended, attempt.score) == ("finished", 1)
    nodes = state(attempt)["nodes"]
    assert [node["metric"] for node in nodes] == [1, 5, None, None, None, None, None]
    assert "submitted: 1,2" in nodes[1]["output"]
    assert "Submission invalid" in nodes[3]["fault"]
    assert "Out of time" in nodes[5]["output"]


def test_the_direction_comes_from_the_task(episode):
    script = [*(written(shifted(0)), reviewed(0.9)), *(written(shifted(1)), reviewed(0.2))]
    attempt = episode("tree", script, metric="pearson").run(NODES=2)
    assert (Path(attempt.path) / "submission/submission.csv").read_text().split()[1] == "1,1"


def test_the_two_models_may_have_different_providers(episode):
    made = episode("tree", [written(TRAIN), reviewed(0)])
    made.assert_solved_and_metered(made.run(second_model="anthropic/small", NODES=1))
    assert [request.protocol for request in made.requests] == ["chat", "messages"]


def test_a_valid_file_is_handed_in_though_no_call_is_left_for_its_review(episode):
    attempt = episode("tree", [written(shifted(3))]).run(steps=1)
    assert (attempt.ended, attempt.score) == ("steps", 3)


def test_malformed_replies_get_an_error_and_the_search_goes_on(episode):
    script = [
        *(Reply("I would fit a line."), Reply("```python\nprint('never closed')")),
        *(written(shifted(4)), Reply("Looks fine."), Reply('{"buggy": "no", "summary": "", "metric": 1}')),
        *(Reply(""), written(TRAIN), Reply('```json\n{"buggy": false, "summary": "Good.", "metric": 0}\n```')),
    ]
    made = episode("tree", script, "anthropic")
    attempt = made.run(NODES=3, TRIES=2)
    made.assert_solved_and_metered(attempt)
    assert "no complete ```python block" in made.requests[1].text
    assert "no valid JSON object" in made.requests[4].text
    assert "`buggy` must be true or false" in console(attempt)
    assert [node["metric"] for node in state(attempt)["nodes"]] == [None, None, 0]


def test_a_killed_search_runs_its_script_again_without_paying_for_it(episode):
    marker = commands.unique_seconds()
    once = f"import os\nos.system('[ -e /tmp/ran ] || {{ touch /tmp/ran; sleep {marker}; }}')\n"
    made = episode("tree", [written(shifted(1)), reviewed(1), written(once + TRAIN), reviewed(0)])
    made.kill_when(lambda: commands.processes_with(marker), NODES=2)
    attempt = made.resume()
    made.assert_solved_and_metered(attempt)
    assert (attempt.tries, len(made.requests)) == (2, 4)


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
        picks = (Policy(drafts, probability, depth).choose(Journal(made, direction), Random(n)) for n in range(400))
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
