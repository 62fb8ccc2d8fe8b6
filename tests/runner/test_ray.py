"""`--executor ray`, on a real cluster of two nodes."""

import hashlib
import json
import os
import signal
import stat
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest
from uv import find_uv_bin

import proctor
from proctor.contrib.benchmarks.common.registration import add
from proctor.contrib.ray import transfer
from proctor.contrib.ray.spec import saved_image
from proctor.records.usage import read_usage, unsettled_by
from proctor.sandbox.docker.images import inspect
from support import commands
from support.cluster import Cluster
from support.containers import BASE_IMAGE, docker, use_docker
from support.events import read_events
from support.gpus import pretend_gpus
from support.provider import KEY, Provider, Reply
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE, write_task
from support.upstream import PIZZA, write_checkout, write_data

REQUEST = json.dumps({"max_tokens": 100, "messages": [{"role": "user", "content": "x" * 1000}]})
CALL = f"curl -s localhost:5801/v1/chat/completions -d '{REQUEST}'"
"""It costs $0.003."""
MODEL = ("--model", "openai/toy", "--price", "2,10")
SECOND_CARD = """
import psutil, socket, types
cards = psutil.net_if_addrs()
psutil.net_if_addrs = lambda: {**cards, "second": [types.SimpleNamespace(family=socket.AF_INET, address="192.0.2.7")]}
"""
WATCH_ADDRESSES = """
import ray, time
from proctor.contrib.ray.nodes import Nodes
ray.init(address="auto")
nodes, deadline = Nodes(), time.monotonic() + 120
print("192.0.2.7" in map(str, nodes.addresses(wait=60)), flush=True)
while "192.0.2.7" not in map(str, nodes.addresses()) and time.monotonic() < deadline:
    time.sleep(0.1)
print("192.0.2.7" in map(str, nodes.addresses()))
"""


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory, environment):
    with Cluster(tmp_path_factory.getbasetemp()) as cluster:
        cluster.add()
        yield cluster


@pytest.fixture
def cluster(running_cluster, home, monkeypatch):
    if sum(node.poll() is None for node in running_cluster.nodes) < 2:
        running_cluster.add()
    for name, value in running_cluster.env.items():
        monkeypatch.setenv(name, value)
    return running_cluster


@pytest.fixture
def provider(monkeypatch):
    with Provider([Reply(delay=0.05)]) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


def on_ray(*arguments):
    return ("run", *arguments, "--executor", "ray", "--out", "run", "--json")


def events(folder, kind):
    return [event for event in read_events(Path(folder, "events.jsonl")) if event["event"] == kind]


def printed(seed, text):
    log = Path(f"run/attempts/toy/{seed}/logs/console.log")
    return log.exists() and text in log.read_text()


def test_nodes_receive_what_they_lack_and_send_the_results_back(cluster, tmp_path, provider):
    large = os.urandom(5_000_000).hex()
    own = "def grade(submission, answers):\n    return 7.0\n"
    write_task(tmp_path / "toy", files={"public/large.txt": large})
    write_task(tmp_path / "own", metric="mine", score='direction = "lower"', files={"grade.py": own})
    (tmp_path / "net").mkdir()
    (tmp_path / "net/layer").write_text("weights")
    look = "cat /home/weights/net/layer; wc -c < /home/data/large.txt; cp /home/data/large.txt /bin/true .; env > env"
    command = f"{look}; {CALL} > /dev/null; {HAND_IN_SAMPLE}; sleep 2"
    done = commands.proctor(*on_ray("toy", "own", "--command", command, "--seeds", 2, "--weights", "net", *MODEL))
    attempts = done.json["attempts"]
    assert [(each["score"], each["cost"]) for each in attempts] == [(SAMPLE_SCORE, 0.003)] * 2 + [(7, 0.003)] * 2
    assert len({events(each["path"], "started")[0]["node"] for each in attempts}) == 2
    first = Path(attempts[0]["path"])
    assert commands.console_log(attempts[0]) == "weights10000000\n"
    assert ((first / "code/large.txt").read_text(), os.access(first / "code/true", os.X_OK)) == (large, True)
    assert KEY not in (first / "code/env").read_text()
    assert not [file for file in cluster.folder.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]
    assert sum(len(list(node.home.glob("received/*/public/large.txt"))) for node in cluster.nodes) in (1, 2)
    assert proctor.verify("run").verdict == "verified"


def test_a_node_calls_an_extra_model_on_its_own_server(cluster, task, provider, monkeypatch):
    with Provider([Reply()]) as other:
        monkeypatch.setenv("PROCTOR_MODEL_CRITIC_BASE_URL", f"{other.url}/v1")
        monkeypatch.setenv("PROCTOR_MODEL_CRITIC_API_KEY", KEY)
        command = CALL + "; " + CALL.replace('"max_tokens"', '"model": "critic", "max_tokens"')
        extra = ("--extra-model", "critic=openai/small", "--extra-price", "critic=1,0")
        (attempt,) = commands.proctor(*on_ray("toy", "--command", command, *MODEL, *extra)).json["attempts"]
    assert [[each.body["model"] for each in server.requests] for server in (provider, other)] == [["toy"], ["small"]]
    assert attempt["cost"] == pytest.approx(0.004)


def test_a_secret_reaches_the_agent_and_no_disk_and_uv_run_uploads_nothing(cluster, task):
    secret = f"value-{os.urandom(12).hex()}"
    Path(".env").write_text(f"MY_SECRET={secret}")
    Path("pyproject.toml").write_text('[project]\nname = "mine"\nversion = "1"\n')
    command = f"echo $MY_SECRET; printf %s $MY_SECRET | sha256sum; {HAND_IN_SAMPLE}"
    uv_run = [find_uv_bin(), "run", "--offline", "--no-project", "--python", sys.executable, "--env-file", ".env"]
    (attempt,) = commands.proctor(*on_ray(task, "--command", command, "--secret", "MY_SECRET"), prefix=uv_run).json[
        "attempts"
    ]
    assert hashlib.sha256(secret.encode()).hexdigest() in commands.console_log(attempt)
    files = [file for folder in (cluster.folder, Path("run")) for file in folder.rglob("*") if file.is_file()]
    assert not [file for file in files if secret.encode() in file.read_bytes() or "_ray_pkg_" in str(file)]


@pytest.mark.slow
def test_all_nodes_together_ask_semantic_scholar_once_a_second(cluster, task):
    times = []

    class Scholar(BaseHTTPRequestHandler):
        def do_GET(self):
            times.append(time.monotonic())
            self.wfile.write(b'HTTP/1.0 200 OK\r\n\r\n{"total": 0}')

    command = """for each in 1 2 3 4 5 6; do curl -s localhost:5801/tools/paper_search -d '{"query": "x"}'; done"""
    with ThreadingHTTPServer(("127.0.0.1", 0), Scholar) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        scholar = {"SEMANTIC_SCHOLAR_BASE_URL": f"http://127.0.0.1:{server.server_port}"}
        commands.proctor(*on_ray(task, "--command", command, "--seeds", 2, "--tool", "papers"), env=scholar)
        server.shutdown()
    assert (len(times), times[-1] - times[0] > 11) == (12, True)


@pytest.mark.slow
def test_one_budget_holds_across_nodes(cluster, task, provider):
    command = f"for each in 1 2 3 4; do (while :; do {CALL}; done) & done; wait"
    done = commands.proctor(*on_ray(task, "--command", command, "--seeds", 3, "--run-budget", 0.3, *MODEL))
    assert [(each["ended"], each["done"]) for each in done.json["attempts"]] == [("infrastructure", False)] * 3
    assert sum(each["cost"] for each in done.json["attempts"]) == pytest.approx(0.003 * len(provider.requests))
    assert len(provider.requests) == 100


def test_no_port_of_ray_can_be_reached_even_if_the_host_is_allowed(cluster, task):
    direct = f"curl -s --noproxy '*' 127.0.0.2:{cluster.port}; echo $?"
    proxied = f"curl -s --noproxy '' -o /dev/null -w '%{{http_code}}\\n' 127.0.0.2:{cluster.port}"
    command = f"{direct}; {proxied}; ls {cluster.folder} 2> /dev/null; grep SigBlk /proc/self/status"
    done = commands.proctor(*on_ray(task, "--command", command, "--network", "allowlist", "--allow", "127.0.0.2"))
    (attempt,) = done.json["attempts"]
    assert commands.console_log(attempt).split() == ["7", "403", "SigBlk:", "0" * 16]
    assert [event["reason"] for event in events(attempt["path"], "network_refused")] == ["cluster"]


@pytest.mark.slow
def test_every_address_of_a_node_that_joins_later_becomes_known(cluster):
    (site := cluster.folder / "site").mkdir()
    (site / "sitecustomize.py").write_text(SECOND_CARD)
    with subprocess.Popen([sys.executable, "-c", WATCH_ADDRESSES], stdout=subprocess.PIPE, text=True) as driver:
        assert driver.stdout.readline() == "False\n"
        late = cluster.add(env={"PYTHONPATH": site})
        try:
            assert driver.stdout.readline() == "True\n"
        finally:
            cluster.lose(late)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_driver_leaves_nothing_running_and_an_agent_resumes_where_it_was(cluster, task, tmp_path, stop):
    seconds = commands.unique_seconds()
    (tmp_path / "agent").mkdir()
    config = f"command = 'touch mine; echo ready; sleep {seconds}'\nresume = 'ls mine && {HAND_IN_SAMPLE}'"
    (tmp_path / "agent/agent.toml").write_text(f"schema = 1\nname = 'a'\n{config}")
    driver = commands.start_proctor(*on_ray(task, "--agent", "./agent"))
    commands.wait_until(lambda: printed(0, "ready"), seconds=120)
    driver.send_signal(stop)
    driver.communicate()
    assert driver.returncode == (130 if stop == signal.SIGTERM else -stop)
    commands.wait_until(lambda: not commands.processes_with(seconds))
    (attempt,) = commands.proctor("resume", "run", "--json").json["attempts"]
    assert (attempt["score"], attempt["tries"]) == (SAMPLE_SCORE, 2)
    assert proctor.verify("run").verdict == "verified"


@pytest.mark.parametrize(
    "lost", ["node", *(pytest.param(each, marks=pytest.mark.slow) for each in ("worker", "tree", "sandbox"))]
)
def test_a_lost_try_runs_again_on_record_and_its_neighbour_is_unharmed(cluster, task, provider, lost):
    node, released = cluster.nodes[-1], []
    provider.script = lambda request: Reply("go" if released else "wait")
    command = f"{HAND_IN_SAMPLE}; sleep 1; {CALL}; echo ready; until {CALL} | grep -q '\"go\"'; do sleep 1; done"
    driver = commands.start_proctor(*on_ray(task, "--command", command, "--seeds", 2, *MODEL))
    commands.wait_until(lambda: printed(0, "ready") and printed(1, "ready"), seconds=120)
    inside = psutil.Process(node.pid).children(recursive=True)
    worker = next(each for each in inside if each.name().startswith("ray::Proctor"))
    if lost in ("node", "worker"):
        (node if lost == "node" else worker).kill()
    else:  # as `ray stop` or a scheduler does; the worker's own signal may come late
        for each in [worker] * (lost == "tree") + worker.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                each.terminate()
    released.append(True)
    out, err = driver.communicate(timeout=240)
    assert driver.returncode == 0, err
    unharmed, again = sorted(json.loads(out)["attempts"], key=lambda each: each["tries"])
    assert [(each["tries"], each["score"]) for each in (unharmed, again)] == [(1, SAMPLE_SCORE), (2, SAMPLE_SCORE)]
    first = Path(again["path"], "tries/1")
    if lost in ("node", "worker"):
        (fault,) = events(first, "fault")
        assert (fault["ended"], fault["node"]) == ("infrastructure", events(first, "started")[0]["node"])
        assert any("met a fault of the machine" in each.message for each in proctor.verify("run").departures)
    assert "ready" in (first / "logs/console.log").read_text()
    assert again["cost"] >= 0.009  # its first try's call too
    assert proctor.verify("run").verdict == "verified"


@pytest.mark.slow
def test_a_node_without_a_sandbox_is_named_and_left_out(cluster, task):
    broken = cluster.add(env={"PATH": "/nowhere"})
    try:
        done = commands.proctor(*on_ray(task, "--command", HAND_IN_SAMPLE, "--seeds", 3))
    finally:
        cluster.lose(broken)
    assert "is left out. The sandbox needs bubblewrap" in done.err
    assert [(each["tries"], each["score"]) for each in done.json["attempts"]] == [(1, SAMPLE_SCORE)] * 3


@pytest.mark.slow
def test_a_node_whose_gpu_does_not_work_runs_no_agent(cluster, task):
    with pytest.MonkeyPatch.context() as patch:  # only the node has it
        pretend_gpus(cluster.folder, patch, "<gpu><uuid>GPU-0</uuid><product_name>A100</product_name></gpu>")
        broken = cluster.add("--num-gpus=1")
    try:
        done = commands.proctor(*on_ray(task, "--command", HAND_IN_SAMPLE, "--gpus", 1))
    finally:
        cluster.lose(broken)
    (attempt,) = done.json["attempts"]
    assert (done.status, attempt["ended"], events(attempt["path"], "started")) == (3, "infrastructure", [])
    assert "A trial attempt failed" in attempt["detail"]


@pytest.mark.slow
def test_a_variant_and_a_program_are_graded_on_a_node_as_they_are_here(cluster, catalog_home):
    tasks = [
        "research-retrieval-shift",
        next(each["id"] for each in commands.proctor("tasks", "--json").json if each["parent"]),
    ]
    there = commands.proctor(*on_ray(*tasks, "--agent", "reference", "--memory", "2GB")).json["attempts"]
    here = proctor.run(tasks, agent="reference", cores=1).attempts
    assert [(each["status"], each["score"]) for each in there] == [("scored", each.score) for each in here]


@pytest.mark.slow
def test_an_upstream_task_needs_no_set_up_on_a_node(cluster, tmp_path):
    add("mle-bench", write_checkout(tmp_path / "checkout"), write_data(tmp_path / "data"))
    done = commands.proctor(*on_ray(f"mle-bench/{PIZZA}", "--command", f"ls /home/data; {HAND_IN_SAMPLE}"))
    (attempt,) = done.json["attempts"]
    assert (attempt["score"], "train.csv" in commands.console_log(attempt)) == (0.5, True)


@pytest.mark.slow
def test_a_node_without_the_users_image_is_sent_it(cluster, task, monkeypatch):
    use_docker(monkeypatch)
    image = docker("build", "--quiet", "-", text=f"FROM {BASE_IMAGE}\nENV MARK={os.urandom(4).hex()}").strip()
    saved_image(inspect(image).digest)  # the nodes share one engine, so it is lost while the driver still has its copy
    driver = commands.start_proctor(*on_ray(task, "--command", f"echo $MARK; {HAND_IN_SAMPLE}", "--image", image))
    commands.wait_until(Path("run/plan.json").exists, seconds=120)
    docker("rmi", image)
    (attempt,) = json.loads(driver.communicate(timeout=400)[0])["attempts"]
    docker("rmi", image)
    assert (attempt["score"], len(commands.console_log(attempt))) == (SAMPLE_SCORE, 9)


@pytest.mark.parametrize(
    ("options", "cause"), [(["--sandbox", "none"], "every node"), (["--gpus", 1], "No node of the cluster has a GPU")]
)
def test_what_cannot_work_on_the_cluster_is_refused(cluster, task, options, cause):
    done = commands.proctor(*on_ray(task, "--command", "true", *options), env={"PROCTOR_PATIENCE": "1"})
    assert (done.status, cause in done.err, Path("run").exists()) == (2, True, False)
    assert ("Waiting for the cluster to start a node with a GPU" in done.err) == ("--gpus" in options)


def test_a_bundle_arrives_as_it_was_sent(tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "PIECE_SIZE", 3000)
    (source := tmp_path / "source/empty").mkdir(parents=True)
    for name, size in {"none": 0, "exact": 3000, "long": 10_000}.items():
        source.with_name(name).write_bytes(os.urandom(size))
    source.with_name("long").chmod(0o751)
    source.with_name("link").symlink_to("/etc/hostname")
    (tmp_path / "alias").symlink_to("source")
    transfer.unpack(transfer.in_pieces({"in/side": tmp_path / "alias"}), tmp_path / "target")

    def state(folder):
        return {
            path.name: path.readlink() if path.is_symlink() else (info.st_mode, info.st_mtime_ns, content)
            for path in folder.iterdir()
            for info in [path.lstat()]
            for content in [stat.S_ISREG(info.st_mode) and path.read_bytes()]
        }

    assert state(tmp_path / "target/in/side") == state(tmp_path / "source")


def test_a_file_made_executable_is_another_bundle(tmp_path):
    (script := tmp_path / "start.sh").touch()
    before = transfer.fingerprint({"start.sh": script})
    script.chmod(0o755)
    assert transfer.fingerprint({"start.sh": script}) != before


def test_a_loss_that_is_recorded_a_day_later_costs_its_money_and_no_time(tmp_path):
    lines = [
        {"event": "started", "time": "2026-01-01T00:00:00Z"},
        {"event": "heartbeat", "time": "2026-01-01T00:00:15Z"},
        {"event": "fault", "time": "2026-01-02T00:00:00Z", "ended": "infrastructure", "unsettled": 0.25},
    ]
    (tmp_path / "events.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert (read_usage(tmp_path).seconds, unsettled_by(tmp_path)) == (15, 0.25)


@pytest.mark.slow
def test_generated_tasks_are_drawn_alike_on_a_node(cluster):
    names = ("generated/fraud/easy/0", "generated/silent-bugs/easy/0")
    assert commands.proctor(*on_ray(*names, "--agent", "reference", "--instance", "a secret")).status == 0
    assert [attempt.gap_closed > 0.7 for attempt in proctor.read_run("run").attempts] == [True, True]
    # No run keeps the code of a reference program, so only the table is graded again.
    assert proctor.verify("run", instance="a secret").verdict == "intact"
