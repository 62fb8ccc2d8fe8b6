"""`--executor ray` on a cluster that scales from zero, with Ray's real autoscaler."""

import json
from pathlib import Path

import pytest

from support import commands
from support.cluster import Cluster
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(home, tmp_path, monkeypatch):
    with Cluster(tmp_path) as cluster:
        for name, value in cluster.env.items():
            monkeypatch.setenv(name, value)
        yield cluster


def start(task, command, *options):
    return commands.start_proctor("run", task, "--command", command, "--executor", "ray", "--out", "run", *options)


@pytest.mark.parametrize("version", [2, 1])
def test_a_cluster_without_nodes_is_asked_for_one_and_waited_for(cluster, task, version):
    cluster.add_autoscaling_head(version, small={"CPU": 1})
    out, err = start(task, HAND_IN_SAMPLE, "--json").communicate(timeout=600)
    assert "Waiting for the cluster to start a node with a core" in err
    assert [each["score"] for each in json.loads(out)["attempts"]] == [SAMPLE_SCORE]


def test_nodes_of_the_size_asked_for_are_added_until_the_jobs_fit(cluster, task):
    cluster.add_autoscaling_head(2, small={"CPU": 1}, large={"CPU": 2})
    options = ("--cores", 2, "--jobs", 2, "--seeds", 2, "--memory", "500MB")
    with start(task, "echo ready; sleep 600", *options) as driver:
        try:  # each attempt fills a large node, so two at once take two
            logs = [Path(f"run/attempts/toy/{seed}/logs/console.log") for seed in (0, 1)]
            commands.wait_until(lambda: all(log.exists() and log.read_text() for log in logs), seconds=300)
        finally:
            driver.terminate()
            driver.communicate()
    assert json.loads(Path("run/plan.json").read_text())["needs"]["toy"]["cores"] == 2
