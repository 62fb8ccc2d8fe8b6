"""Measures the model gateway beside a direct connection and litellm's proxy, against one scripted provider.

Usage: python benchmarks/gateway.py [--litellm PATH_TO_ITS_COMMAND]
Exits with 1 if Proctor misses a target.
"""

import argparse
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import gateway_client

import proctor

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.provider import KEY, Provider, Reply, Request
from support.tasks import HAND_IN_SAMPLE, write_task

MODEL = "scripted"
CALLS, STREAMS = 300, 200
LOAD = (MODEL, str(CALLS), str(STREAMS))
MILLISECONDS_TARGET, MEGABYTES_TARGET = 2.5, 300
EVENT_PAUSE = 0.2
"""Seconds. A stream must last long enough for all to be open together."""


@dataclass(frozen=True)
class Figures:
    median: float
    p95: float
    """Both in milliseconds."""
    lost: int
    at_once: int
    """The most that the client had open together. Behind a slow proxy, the first end before the last begin."""
    seconds: float
    """For all the streams."""
    megabytes: float | None = None


def echo(request: Request) -> Reply:
    """Each reply carries its request's mark, so that one that reaches the wrong caller counts as lost."""
    mark = request.body.pop("messages")[-1]["content"].split()[0]
    if not request.body.get("stream"):
        return Reply(mark)
    return Reply(mark, [("note", text) for text in gateway_client.streamed_arguments(mark)], pause=EVENT_PAUSE)


def peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    """The kernel's high-water mark of its resident memory; 0 once it has ended."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith("VmHWM")), 0)


def load(url: str, key: str) -> dict[str, float]:
    variables = {**os.environ, "OPENAI_BASE_URL": url, "OPENAI_API_KEY": key}
    return json.loads(subprocess.check_output([sys.executable, gateway_client.__file__, *LOAD], env=variables))


def through_proctor(provider: Provider, work: Path) -> Figures:
    """The client is the agent of a real run. The memory is that of the whole harness, grading included."""
    task = write_task(work / "load", files={"public/client.py": Path(gateway_client.__file__).read_text()})
    agent = f"python /home/data/client.py {' '.join(LOAD)} > /home/logs/figures.json && {HAND_IN_SAMPLE}"
    options = ("--model", f"openai/{MODEL}", "--price", "1,10", "--time", "2m", "--out", work / "run", "--json")
    before, megabytes = len(provider.billed), 0.0
    with (work / "proctor.log").open("w+") as log:
        command = [sys.executable, "-m", "proctor", "run", task, "--command", agent, *options]
        with subprocess.Popen(command, env={**os.environ, **provider.env}, stdout=log, stderr=log) as process:
            while process.poll() is None:
                megabytes = max(megabytes, peak_megabytes(process))
                time.sleep(0.05)
    logs = work / "run/attempts/load/0/logs"
    if process.returncode:
        raise SystemExit(f"The run failed:\n{(work / 'proctor.log').read_text()}")
    (attempt,) = proctor.read_run(work / "run").attempts
    if attempt.ended != "finished":
        raise SystemExit(f"The client ended with '{attempt.ended}':\n{(logs / 'console.log').read_text()}")
    billed = provider.billed[before:]
    recorded = sum(call.reply is not None for call in proctor.read_calls(attempt))
    if (recorded, attempt.tokens.output) != (len(billed), sum(reply.output for reply in billed)):
        raise SystemExit(f"The provider billed {len(billed)} calls; the record has {recorded}, with {attempt.tokens}.")
    return Figures(**json.loads((logs / "figures.json").read_text()), megabytes=megabytes)


def through_litellm(command: Path, provider: Provider, work: Path) -> Figures:
    """With its defaults (one worker, no database, no record), but on loopback and fetching nothing."""
    target = {"model": f"openai/{MODEL}", "api_base": f"{provider.url}/v1", "api_key": KEY}
    config = work / "litellm.yaml"
    config.write_text(json.dumps({"model_list": [{"model_name": MODEL, "litellm_params": target}]}))
    bundled = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
    key = f"sk-{secrets.token_hex(24)}"
    variables = {
        **{f"LITELLM_LOCAL_{name}": "True" for name in bundled},
        "LITELLM_MASTER_KEY": key,
        "LITELLM_MODE": "PRODUCTION",
        "LITELLM_TELEMETRY_DISABLED": "True",
        "HOME": str(work),
        "PATH": os.defpath,
    }
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    words = [command, "--config", config, "--host", "127.0.0.1", "--port", str(port)]
    with (
        (work / "litellm.log").open("w") as log,
        subprocess.Popen(words, env=variables, cwd=work, stdout=log, stderr=log) as process,
    ):
        try:
            wait_until_up(process, work / "litellm.log")
            return Figures(**load(f"http://127.0.0.1:{port}/v1", key), megabytes=peak_megabytes(process))
        finally:
            process.kill()


def wait_until_up(process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + 90
    while "Uvicorn running on" not in log.read_text():
        if process.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"litellm's proxy did not start:\n{log.read_text()[-3000:]}")
        time.sleep(0.2)


def version_of(command: Path) -> str:
    code = "from importlib.metadata import version; print(version('litellm'))"
    with suppress(OSError, subprocess.CalledProcessError):
        return subprocess.check_output([command.with_name("python"), "-c", code], text=True).strip()
    return ""


def missed_targets(figures: Figures, direct: Figures) -> list[str]:
    holds = {
        "latency": figures.median - direct.median <= MILLISECONDS_TARGET,
        "streams": (figures.at_once, figures.lost) == (STREAMS, 0),
        "memory": (figures.megabytes or 0) < MEGABYTES_TARGET,
    }
    return [name for name, held in holds.items() if not held]


def print_table(results: dict[str, Figures]) -> None:
    direct = results["Direct"]
    heads = ("Median", "95th percentile", "Added", "Streams at once", "Lost", "Streams took", "Peak memory")
    print(f"| | {' | '.join(heads)} |\n" + "|---" * (len(heads) + 1) + "|")
    for name, each in results.items():
        added = "" if each is direct else f"{each.median - direct.median:.1f} ms"
        memory = f"{each.megabytes:.0f} MB" if each.megabytes else ""
        calls = f"{each.median:.1f} ms | {each.p95:.1f} ms | {added}"
        streams = f"{each.at_once} | {each.lost} | {each.seconds:.1f} s"
        print(f"| {name} | {calls} | {streams} | {memory} |")
    print(f"| Target | | | {MILLISECONDS_TARGET} ms | {STREAMS} | 0 | | {MEGABYTES_TARGET} MB |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litellm", help="the litellm command, from `pip install 'litellm[proxy]'`")
    peer = parser.parse_args().litellm
    if peer and not shutil.which(peer):
        parser.error(f"{peer} is not a command")
    with Provider(echo) as provider, tempfile.TemporaryDirectory() as work:
        results = {"Direct": Figures(**load(f"{provider.url}/v1", KEY))}
        results["Proctor"] = through_proctor(provider, Path(work))
        if peer:
            command = Path(shutil.which(peer)).absolute()
            results[f"litellm proxy {version_of(command)}"] = through_litellm(command, provider, Path(work))
    print_table(results)
    missed = missed_targets(results["Proctor"], results["Direct"])
    if missed:
        print(f"\nProctor missed its target for: {', '.join(missed)}.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
