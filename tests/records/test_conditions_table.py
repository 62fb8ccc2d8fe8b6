"""What `merge` and `verify` take from the table of conditions."""

import pytest

import proctor
from proctor.records.conditions import condition_departures
from proctor.records.merge import merged_plan
from proctor.records.shards import Shard
from support.made_up import write_run


def plan_of(path, **changes):
    return proctor.read_run(write_run(path, {"a": [1, 2]}, **changes)).plan


@pytest.mark.parametrize(
    ("changes", "flag"),
    [
        ({"each": {"limits": {"time": 61}}}, "--time"),
        ({"each": {"limits": {"log": "1MB"}}}, "--log-size"),
        ({"each": {"hinted": True}}, "--hint"),
        ({"needs": {"a": {"cores": 8, "memory": 1}}}, "--cores"),
    ],
)
def test_shards_that_differ_in_a_condition_are_refused_with_its_flag(tmp_path, changes, flag):
    plans = plan_of(tmp_path / "one"), plan_of(tmp_path / "other", **changes)
    shards = [plans[0].model_copy(update={"shard": Shard(number=n, count=2, tasks=["a"])}) for n in (1, 2)]
    assert merged_plan(shards, ["1", "2"]).merged == ["1", "2"]
    shards[1] = shards[1].model_copy(update={"tasks": plans[1].tasks, "needs": plans[1].needs})
    with pytest.raises(proctor.ProctorError, match=f"the same {flag}"):
        merged_plan(shards, ["1", "2"])


@pytest.mark.parametrize(("sandbox", "words"), [("docker", None), ("none", "no sandbox"), ("vm", "'vm', which is not")])
def test_only_a_built_in_sandbox_that_isolates_is_standard(tmp_path, sandbox, words):
    message = dict(condition_departures(plan_of(tmp_path / "run", sandbox=sandbox))).get("sandbox")
    assert words in message if words else message is None
