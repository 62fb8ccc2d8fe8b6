"""Holds one attempt at a task, for a model that is given nothing but a small client.

It prepares the task, prints the client's path, and waits. The clock starts with the client's first call. It exits once
the attempt is finished or out of time, and graded. Then give OUT to curve.py.
"""

import argparse
import json
import shutil
import socketserver
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from states import MINUTES, Copier

import proctor
from proctor.core.errors import ProctorError
from proctor.core.scratch import scratch
from proctor.core.units import parse_duration
from proctor.records.folder import read_plan
from proctor.records.layout import CODE
from proctor.sandbox.environments import ensure_environment
from proctor.sandbox.protocol import Job
from proctor.sandbox.registry import choose_sandbox
from proctor.sandbox.wrapper import wrap_sandbox
from proctor.tasks.catalog import load_task

_OVER = "The attempt is over."
_TIMED_OUT = 124
_PATIENCE = 0.2
_LOOKS = 180
"""How often in its time limit an attempt with --until is looked at."""


class Episode:
    """A Gym's one attempt. One thread calls `answer`, while another is in `wait`."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options, self._task = options, load_task(options.task)
        self._limit = parse_duration(options.time)
        sandbox = choose_sandbox(options.sandbox)
        sandbox.check()
        proctor.prepare(self._task, sandbox=options.sandbox, instance=options.instance)
        sandbox.image(ensure_environment(options.environment or self._task.config.environment, sandbox.python()))
        self._gym = proctor.Gym(
            self._task,
            out=options.out / "run",
            sandbox=wrap_sandbox(sandbox, self._note_home),  # type: ignore[arg-type]
            **{name: getattr(options, name) for name in ("time", "cores", "memory", "instance", "environment")},
        )
        self._over = threading.Event()
        self._copying: threading.Thread | None = None
        self._instructions, self._deadline, self._commands = "", float("inf"), 0

    def answer(self, request: dict[str, str]) -> tuple[str, int]:
        """Returns the text and the exit status for the client. Neither ever tells a score."""
        if self._over.is_set():
            return _OVER, 1
        if not self._copying:
            self._begin()
        if request["action"] == "instructions":
            return f"{self._instructions}\n[{self._time_left()}]", 0
        if request["action"] == "finish":
            self._over.set()
            return "The attempt is finished.", 0
        seen = self._gym.step(request["command"], timeout=request["timeout"])
        output = seen.output.removesuffix("\n") + "\n" if seen.output else ""
        self._commands += 1
        if seen.done or self._commands == self._options.commands or self._over.is_set():
            self._over.set()
            return f"{output}[{_OVER}]", 1
        if seen.exit_code is None:
            return f"{output}[ended at its timeout; {self._time_left()}]", _TIMED_OUT
        return f"{output}[exit status {seen.exit_code}; {self._time_left()}]", seen.exit_code

    def wait(self) -> proctor.Attempt:
        """Returns the graded attempt, once the client has finished it or its time is up."""
        while not self._over.wait(_PATIENCE):
            if time.monotonic() > self._deadline + 1:  # so that the record says that the limit ended it
                self._over.set()
        if self._copying:
            self._copying.join()
        return self._gym.finish()

    def _begin(self) -> None:
        self._instructions = self._gym.reset(self._options.seed)
        began, out = time.monotonic(), self._options.out
        self._deadline = began + self._limit
        (planned,) = read_plan(max((out / "run").iterdir())).tasks
        copier = Copier(self._task, planned.graded_file, self._home, out, self._options.minutes)
        self._copying = threading.Thread(target=copier.run, args=(began, self._over), daemon=True)
        self._copying.start()
        if self._options.until is not None:
            graded = CODE if self._task.grades_folder else planned.graded_file
            threading.Thread(target=self._end_when_solved, args=(copier, graded), daemon=True).start()

    def _end_when_solved(self, copier: Copier, graded: str) -> None:
        options, seen = self._options, copier.listing()
        while not self._over.wait(self._limit / _LOOKS):
            before, seen = seen, copier.listing()
            with scratch() as work:
                if seen != before:
                    copier.copy_to(work)
                if (work / graded).exists():
                    grade = proctor.grade(self._task, work / graded, sandbox=options.sandbox, instance=options.instance)
                    if (grade.gap_closed or 0) >= options.until:
                        self._over.set()

    def _note_home(self, job: Job) -> Job:
        if "/home/instructions.txt" in job.texts:  # the agent's job, and not a validator's
            self._home = job.home
        return job

    def _time_left(self) -> str:
        minutes, seconds = divmod(max(0, int(self._deadline - time.monotonic())), 60)
        return f"{minutes}m {seconds}s left"


class Server(socketserver.UnixStreamServer):
    """Answers one client at a time. The others wait for their turn."""

    request_queue_size = 64

    def __init__(self, path: Path, episode: Episode) -> None:
        super().__init__(str(path), Handler)
        self.episode = episode
        self.undelivered: list[str] = []
        """Replies whose client had gone, as when a model's own tool gives up on a long command."""


class Handler(socketserver.StreamRequestHandler):
    server: Server
    timeout = 10  # for reading and writing, so that a stopped client holds up no other

    def handle(self) -> None:
        try:
            text, status = self.server.episode.answer(json.loads(self.rfile.readline()))
        except (ProctorError, ValueError, KeyError, TimeoutError) as error:
            text, status = str(error), 2
        earlier = [f"[An earlier call ended after its client had gone:]\n{each}" for each in self.server.undelivered]
        self.server.undelivered.append(text)
        with suppress(OSError):
            self.wfile.write(json.dumps({"text": "\n".join([*earlier, text]), "status": status}).encode() + b"\n")
            self.server.undelivered.clear()


def serve(options: argparse.Namespace) -> None:
    if options.out.exists() and any(options.out.iterdir()):
        raise ProctorError(f"{options.out} is not empty. Give each attempt a folder of its own.")
    episode = Episode(options)
    # Apart from OUT, whose path would lead to the score; and short, as a socket's path must be.
    folder = Path(tempfile.mkdtemp(prefix="attempt-"))
    client = Path(shutil.copyfile(Path(__file__).with_name("client.py"), folder / "attempt"))
    client.chmod(0o755)
    with Server(folder / "socket", episode) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(client, flush=True)
        try:
            attempt = episode.wait()
        finally:
            (folder / "socket").unlink()  # the client stays, to say that the attempt is over
        server.shutdown()  # which waits for the last reply
    print(f"Ended as '{attempt.ended}' after {attempt.seconds:.0f} s, and is '{attempt.status}'.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", help="a task's id or folder")
    parser.add_argument("out", type=lambda path: Path(path).resolve(), help="a new folder for the attempt's records")
    parser.add_argument("--time", default="45m")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, nargs="+", default=MINUTES, help="when the submission is copied")
    parser.add_argument("--until", type=float, metavar="SHARE", help="end the attempt once it has this gap_closed")
    parser.add_argument("--commands", type=int, metavar="N", help="end the attempt after so many commands")
    for name in ("memory", "instance", "environment", "sandbox"):
        parser.add_argument(f"--{name}", help="as for `proctor run`")
    try:
        serve(parser.parse_args())
    except ProctorError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
