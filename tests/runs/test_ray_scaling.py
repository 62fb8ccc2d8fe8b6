"""`--executor ray` on a cluster that scales from zero, with Ray's real autoscaler."""

import json
from pathlib import Path

import pytest

from proctor.runs.events import read_events
from support import commands
from support.cluster import Cluster
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(home, tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster


def run(cluster, task, *options, command=HAND_IN_SAMPLE):
    arguments = ("run", task, "--command", command, "--executor", "ray", "--out", "run", "--json", *options)
    return commands.proctor(*arguments, env=cluster.env | {"PROCTOR_PATIENCE": "90"})


@pytest.mark.parametrize("version", [2, 1])
def test_a_cluster_without_nodes_is_asked_for_one_and_waited_for(cluster, task, version):
    cluster.add_autoscaling_head(version, small={"CPU": 1})
    done = run(cluster, task)
    assert "Waiting for the cluster to start a node with a core" in done.err
    assert [each["score"] for each in done.json["attempts"]] == [SAMPLE_SCORE]


def test_nodes_of_the_size_asked_for_are_added_until_the_jobs_fit(cluster, task):
    cluster.add_autoscaling_head(2, small={"CPU": 1}, large={"CPU": 2})
    options = ("--cores", 2, "--jobs", 2, "--seeds", 2, "--memory", "500MB")
    attempts = run(cluster, task, *options, command=f"{HAND_IN_SAMPLE}; sleep 30").json["attempts"]
    starts = [next(iter(read_events(Path(each["path"], "events.jsonl")))) for each in attempts]
    assert len({each["node"] for each in starts}) == 2
    assert json.loads(Path("run/plan.json").read_text())["needs"]["toy"]["cores"] == 2
