"""One agent against one provider's strict mock."""

import os
import signal
import time
from pathlib import Path

from matrix.scripts import ROOM, SUMMARY

from support import commands
from support.provider import FLAGSHIPS, Provider, Reply


class Cell:
    """The provider answers from a script, and its context holds the agent's first request and `ROOM` more."""

    def __init__(self, agent, service, script):
        self.agent, self.script, self.model = agent, script, f"{service}/{FLAGSHIPS[service]}"
        self.provider = Provider(self._answer, service)
        self.answered = []
        """The request that got each of the script's replies."""

    def _answer(self, request):
        self.provider.context = self.provider.context or request.size + ROOM
        if self.script.summary_request and self.script.summary_request in request.text:
            return Reply(f"<summary>{SUMMARY}</summary>")
        if len(self.answered) == len(self.script.replies):
            return Reply("The script has ended.", status=400)
        reply = self.script.replies[len(self.answered)]
        self.answered.append(request)
        return reply(request) if callable(reply) else reply

    def command(self, task):
        options = ["--price=2,10", "--time=5m", "--steps=60", *(f"--env={each}" for each in self.script.settings)]
        return ["run", task, "--agent", self.agent, "--model", self.model, "--out=run", *options]

    def run_until(self, task, marker):
        """Starts `proctor run`, and kills it once the agent runs the command that has this word."""
        with commands.start_proctor(*self.command(task)) as driver:
            try:
                while len(self.answered) <= self.script.stop or not commands.processes_with(marker):
                    assert driver.poll() is None, (self.provider.violations, *driver.communicate(), logs())
                    time.sleep(0.1)
            finally:
                if driver.poll() is None:
                    os.killpg(driver.pid, signal.SIGKILL)
        commands.wait_until(lambda: not commands.processes_with(marker))

    def assert_kept_the_rules(self):
        assert [(each.request.number, each.rule.name, each.error) for each in self.provider.violations] == []
        assert self.provider.changed_turns()[:1] == []

    def assert_only_dropped_thinking_after_its_summary(self):
        """Claude Code keeps its last turn behind a summary. When Claude refuses that, it leaves the thinking out."""
        (violation,) = self.provider.violations
        assert (violation.rule.name, SUMMARY in violation.request.text) == ("thinking_is_bound", True)
        for number, issued, returned in self.provider.changed_turns():
            assert number >= violation.request.number
            kept = [block for block in issued if "thinking" not in block["type"]]
            assert [{key: block[key] for key in block if key != "cache_control"} for block in returned] == kept


def last_words(log):
    return "\n".join(line for line in log.splitlines() if "a straight one" not in line)[-3000:]


def logs():
    return [last_words(log.read_text(errors="replace")) for log in Path("run").rglob("console.log")]
