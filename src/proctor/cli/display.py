"""Progress on standard error: live on a terminal, plain lines in a log."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.cli.common import shown_path, tell
from proctor.core.progress import Listener, Update
from proctor.core.text import counted, printable
from proctor.core.units import format_duration, format_size

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


class Display(Listener):
    """Draws activities and finished attempts as they are announced."""

    def __init__(self) -> None:
        self.run: Path | None = None
        """The run that is being driven, once it has a plan."""
        self._is_live = sys.stderr.isatty()
        self._progress: Progress | None = None
        self._overall: TaskID | None = None
        self._ended = self._total = 0
        self._lock = threading.RLock()

    @contextmanager
    def activity(self, label: str) -> Iterator[Update]:
        if not self._is_live:
            if not self.run:  # an attempt gets its one line when it ends
                self._say(f"{label}...")
            yield lambda done, total: None
            return
        with self._lock:
            progress = self._live()
            row = progress.add_task(label, total=None, amount="")

        def update(done: int, total: int) -> None:
            progress.update(row, completed=done, total=total or None, amount=format_size(done))

        try:
            yield update
        finally:
            with self._lock:
                progress.remove_task(row)
                if not progress.tasks:
                    self.close()

    def hear(self, news: object) -> None:
        from proctor.cli.formatters import describe_attempt
        from proctor.records.model_checks import ModelCheck
        from proctor.records.result import Attempt
        from proctor.runner.driver import RunStarted

        with self._lock:
            if isinstance(news, RunStarted):
                self.run, self._total = news.run, sum(1 for _ in news.plan.attempts())
                self._ended = self._total - news.pending
                pending = counted(news.pending, "attempt")
                self._say(f"Running {news.plan.agent.name}: {pending} into {shown_path(news.run)}")
                for warning in news.warnings:
                    self._say(f"Warning: {warning}")
                if self._is_live:
                    self._overall = self._live().add_task("Attempts", total=self._total, amount="")
            elif isinstance(news, ModelCheck) and news.cost:
                self._say(f"Checked {news.model} in the {news.api} API, for ${news.cost:.6f}")
            elif isinstance(news, Attempt):
                self._ended += 1
                took = f" in {format_duration(news.seconds)}" if news.done else ""
                count = f"[{self._ended}/{self._total}]"
                self._say(f"{count} {news.task}, seed {news.seed}{took}: {describe_attempt(news)}")
            if self._progress and self._overall is not None:
                self._progress.update(self._overall, completed=self._ended, amount=f"{self._ended}/{self._total}")
                if self._ended == self._total:
                    self.close()

    def _live(self) -> "Progress":
        if not self._progress:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

            self._progress = Progress(
                SpinnerColumn(),
                TextColumn("{task.description}", markup=False),
                BarColumn(20),
                TextColumn("{task.fields[amount]}"),
                TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._progress.start()
        return self._progress

    def close(self) -> None:
        if self._progress:
            self._progress.stop()
        self._progress = self._overall = None

    def _say(self, line: str) -> None:
        if self._progress:
            self._progress.console.print(printable(line), markup=False, highlight=False, emoji=False)
        else:
            tell(line)
