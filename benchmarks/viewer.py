"""Measures the viewer: the longest task on Chromium's main thread while a long transcript is opened, searched and
scrolled; and how soon `view` answers on a run of 10,000 attempts.

Usage: python benchmarks/viewer.py [--calls N] [--repeats N]
Exits with 1 if a task takes longer than the target. The runs are made up. Needs `chromium` on the PATH.
"""

import argparse
import json
import random
import shutil
import statistics
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Browser, Page, expect, sync_playwright
from report import write_runs

from proctor.records.calls import Packer
from proctor.records.event_types import ModelReplyEvent, ModelRequestEvent
from proctor.records.events import EVENTS, EventLog
from proctor.records.folder import read_run
from proctor.records.tokens import Tokens
from proctor.reports.summary import summarise
from proctor.viewer.server import serving
from proctor.viewer.site import write_site
from proctor.viewer.watcher import RunWatcher

TARGET = 200
"""Milliseconds of processor time. Up to this, a page still counts as responsive (the web's INP measure)."""
ATTEMPT = "attempts/000000000000/task-0/0/index.html"
WORDS = ("epoch", "loss", "fold", "feature", "model", "train", "valid", "import", "score", "fit", "rate", "depth")


def write_transcript(attempt: Path, calls: int) -> None:
    """Each call gives three turns: the model's words, its tool call, and a result of 0.2 to 8 KB."""
    chance, packer, messages = random.Random(0), Packer(), [{"role": "user", "content": "Begin."}]
    charge = {"tokens": Tokens(input=30_000, output=300), "cost": 0.06}

    def lines(count: int) -> str:
        return "\n".join(" ".join(chance.choices(WORDS, k=12)) for _ in range(count))

    with EventLog(attempt / EVENTS, "") as events:
        for call in range(1, calls + 1):
            events.add(ModelRequestEvent(call=call, request=packer.pack(call, {"messages": messages[-40:]}), **charge))
            function = {"name": "shell", "arguments": json.dumps({"command": lines(chance.randint(1, 20))})}
            said = {"role": "assistant", "content": lines(3), "tool_calls": [{"id": str(call), "function": function}]}
            events.add(ModelReplyEvent(call=call, steps=1, reply={"choices": [{"message": said}]}, **charge))
            output = f"{lines(chance.randint(3, 110))}\nend of step {call}."
            messages += [said, {"role": "tool", "tool_call_id": str(call), "content": output}]


def longest_task(browser: Browser, page: Page, action: Callable[[], None]) -> tuple[float, float, float]:
    """In milliseconds of processor time and by the clock, from Chromium's own trace; and the seconds of it all."""
    browser.start_tracing(page=page, categories=["toplevel", "__metadata"])
    began = time.perf_counter()
    action()
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    seconds = time.perf_counter() - began
    events = json.loads(browser.stop_tracing())["traceEvents"]
    main = {(each["pid"], each["tid"]) for each in events if each.get("args", {}).get("name") == "CrRendererMain"}
    tasks = [each for each in events if (each["pid"], each.get("tid")) in main and "tdur" in each]
    return max(each["tdur"] for each in tasks) / 1000, max(each["dur"] for each in tasks) / 1000, seconds


def read_through(browser: Browser, address: str, calls: int) -> dict[str, tuple[float, float, float]]:
    page = browser.new_page()
    found = page.locator("#found")

    def open_it() -> None:
        page.goto(address)
        expect(found).to_have_text(f"{3 * calls:,} turns")
        expect(page.locator(".chart svg")).to_have_count(page.locator(".chart").count())

    def search(text: str, matches: str) -> None:
        page.locator("#query").fill("")
        page.locator("#query").press_sequentially(text)
        expect(found).to_contain_text(matches)

    def scroll() -> None:
        search("", "turns")
        for _ in range(20):
            page.evaluate("new Promise(done => { scrollBy(0, document.body.scrollHeight / 20); setTimeout(done, 50) })")

    actions = {
        "Open it, with its chart": open_it,
        "Type a search that one turn matches": lambda: search(f"step {calls - 1}.", "1 of"),
        "Type a search that all match": lambda: search("e", f"{3 * calls:,} of"),
        "Scroll to the end": scroll,
    }
    measured = {name: longest_task(browser, page, action) for name, action in actions.items()}
    page.close()
    return measured


def measure_transcript(folder: Path, calls: int, repeats: int) -> bool:
    write_runs(folder, 1, 1, 1, 1)
    write_transcript(folder / "run-0/attempts/task-0/0", calls)
    run = read_run(folder / "run-0")
    site = write_site([run], summarise([run]), folder / "site").parent
    megabytes = sum(file.stat().st_size for file in site.rglob("turns-*.js")) / 2**20
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium")
        rounds = [read_through(browser, (site / ATTEMPT).as_uri(), calls) for _ in range(repeats)]
        print(f"{calls:,} model calls, {3 * calls:,} turns, {megabytes:.1f} MB, in Chromium {browser.version}\n")
    print("| | Longest task, processor time | By the clock | All of it |\n|---|---|---|---|")
    longest = []
    for name in rounds[0]:
        cpu, clock, seconds = map(statistics.median, zip(*(each[name] for each in rounds), strict=True))
        print(f"| {name} | {cpu:.0f} ms | {clock:.0f} ms | {seconds:.1f} s |", flush=True)
        longest.append(cpu)
    return max(longest) <= TARGET


def measure_server(folder: Path) -> None:
    def timed(name: str, action: Callable[[], object]) -> None:
        began, cpu = time.perf_counter(), time.process_time()
        action()
        cpu, clock = time.process_time() - cpu, time.perf_counter() - began
        print(f"| {name} | {1000 * cpu:,.0f} ms | {1000 * clock:,.0f} ms |")

    write_runs(folder, 1, 1, 100, 100)
    (folder / "run-0/attempts/task-99/99/result.json").rename(folder / "last.json")  # so that it is still going on
    print("\n| 10,000 attempts | Processor time | By the clock |\n|---|---|---|")
    follower = RunWatcher([folder / "run-0"])
    timed("Read the run, at the start", follower.refresh)
    timed("Find that nothing has changed", follower.refresh)
    (folder / "last.json").rename(last := folder / "run-0/attempts/task-99/99/result.json")
    timed("Take in one new result", follower.refresh)
    last.unlink()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with serving([folder / "run-0"]) as url:
        for address in ("index.html", "grid.html", "tasks/task-0/index.html", ATTEMPT, "index.html"):
            timed(
                f"Answer for {address}", lambda address=address: direct.open(url.replace("/?", f"/{address}?")).read()
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        is_met = measure_transcript(Path(scratch, "long"), arguments.calls, arguments.repeats)
        measure_server(Path(scratch, "large"))
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
