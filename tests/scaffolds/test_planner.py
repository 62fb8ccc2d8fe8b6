"""The planner scaffold."""

import json

import pytest
from scaffolds.episodes import PROVIDERS, TRAIN

from support import commands
from support.provider import Reply


def step(action, plan="Fit a line.", **arguments):
    fields = f"Reflection: None.\nPlan: {plan}\nFact Check: Nothing is new.\nThought: To see the loss."
    return Reply(f"{fields}\nAction: {action}\nAction Input: {json.dumps(arguments)}", output=55)


WRITE, RUN, FINISH = (
    step("write_file", path="train.py", content=TRAIN),
    step("run_script", path="train.py"),
    step("finish"),
)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_it_trains_a_model_one_action_at_a_time(episode, provider):
    script = [
        step("list_files", "The oldest plan.", path="/home/data"),
        step("read_file", path="/home/data/train.csv", first_line=2, lines=1),
        step("write_file", path="train.py", content=TRAIN.replace("polyfit", "polyfat")),
        step("edit_file", path="train.py", old="polyfat", new="polyfit"),
        RUN,
        step("validate"),
        FINISH,
    ]
    made = episode("planner", script, provider)
    made.assert_solved_and_metered(made.run())
    assert made.models() == ["big"] * len(script)
    texts = [request.text for request in made.requests]
    assert all("lighthouse keepers" in text for text in texts)
    assert "runs validate_submission.sh for you" in texts[0]
    assert ["The oldest plan." in text for text in texts] == [False, True, True, True, False, False, False]
    assert "test.csv" in texts[1]
    assert r"Observation:\n5,10,5\n" in texts[2]
    assert "Validation score: 0.0" in texts[5]
    assert "The submission is valid." in texts[6]


def test_a_long_observation_is_summarised_in_blocks_by_the_second_model(episode):
    chatty = step("write_file", path="train.py", content=f"{TRAIN}print('a' * 600, 'b' * 600)")
    script = [chatty, RUN, Reply("First half. " * 30), Reply("Second half. " * 30), Reply("The gist."), FINISH]
    made = episode("planner", script, "anthropic")
    made.assert_solved_and_metered(made.run(SUMMARISE_OVER=500, SUMMARY_BLOCK=1000))
    assert made.models() == ["big", "big", "small", "small", "small", "big"]
    first, second, merge, after = (request.text for request in made.requests[2:])
    assert all(part in first for part in ("To see the loss.", "Part 1 of 2", "a" * 600))
    assert "b" * 200 in second
    assert "a" * 10 not in second
    assert all(part in merge for part in ("First half.", "Second half."))
    assert r"The gist.\n[Exit code 0" in after
    assert "a" * 10 not in after


def test_a_failed_scripts_error_is_shown_exactly_beside_its_summary(episode):
    failing = step("write_file", path="train.py", content="print('a' * 1500)\n{}['miss' + 'ing']")
    made = episode("planner", [failing, RUN, Reply("It printed letters."), FINISH])
    made.run(SUMMARISE_OVER=1000, SCRIPT_TIMEOUT=77)
    assert all(part in made.requests[3].text for part in ("It printed letters.", "KeyError: 'missing'"))
    assert "killed after 77 seconds" in made.requests[0].text


def test_malformed_replies_get_an_error_and_the_episode_goes_on(episode):
    dressed = RUN.text.replace("Plan:", "**Plan:**").replace("Action: run_script", "## Action: `run_script`")
    script = [
        Reply("Action: finish"),
        Reply(WRITE.text[:-10]),
        Reply(f"{WRITE.text}\nAction: finish\nAction Input: {{}}"),
        step("train_model"),
        FINISH,
        WRITE,
        Reply(f"{dressed}\nObservation: imagined"),
        FINISH,
    ]
    made = episode("planner", script)
    made.assert_solved_and_metered(made.run())
    errors = [
        "'Reflection:' is missing",
        "not a JSON object",
        "more than one action",
        "no tool 'train_model'",
        "Not finished",
    ]
    for error, request in zip(errors, made.requests[1:], strict=False):
        assert error in request.text
    assert "imagined" not in made.requests[-1].text


def test_a_killed_attempt_takes_its_action_again_without_paying_for_it(episode):
    marker = commands.unique_seconds()
    once = f"import os\nos.system('[ -e ran ] || {{ touch ran; sleep {marker}; }}')\n"
    made = episode(
        "planner", [step("write_file", "The first plan.", path="train.py", content=once + TRAIN), RUN, FINISH]
    )
    made.kill_when(lambda: commands.processes_with(marker))
    attempt = made.resume()
    made.assert_solved_and_metered(attempt)
    assert (attempt.tries, len(made.requests)) == (2, 3)
    assert "The first plan." in made.requests[2].text
