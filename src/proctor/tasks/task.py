"""A task, read from its folder."""

import stat
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from proctor.base.errors import ProctorError
from proctor.base.files import files_in, hash_file, hash_value
from proctor.base.home import CATALOG
from proctor.base.untrusted import walk
from proctor.metrics.registry import METRICS, Direction
from proctor.sandbox.limits import Limits
from proctor.tasks.config import Anchors, LeaderboardKind, TaskConfig, built_in_metric_mistake
from proctor.tasks.leaderboard import Leaderboard, read_leaderboard

SAMPLE = "sample_submission.csv"
ANSWERS = "answers.csv"


@dataclass(frozen=True)
class TaskData:
    """Where a task's data lies. Only `public` may enter an agent's sandbox."""

    public: Path
    private: Path

    @property
    def sample(self) -> Path:
        return self.public / SAMPLE

    @property
    def answers(self) -> Path:
        return self.private / ANSWERS


@dataclass(frozen=True)
class Task:
    """A task. `config` holds the keys of its task.toml."""

    folder: Path
    config: TaskConfig

    def __repr__(self) -> str:
        return f"<Task {self.id} version {self.version}>"

    @property
    def id(self) -> str:
        return self.config.id

    @property
    def version(self) -> int:
        return self.config.version

    @property
    def title(self) -> str:
        return self.config.title

    @property
    def description(self) -> str:
        return (self.folder / "description.md").read_text(encoding="utf-8", errors="replace")

    @property
    def metric(self) -> str:
        return self.config.score.metric

    @property
    def direction(self) -> Direction:
        return self.config.score.direction or METRICS[self.metric].direction

    @property
    def anchors(self) -> Anchors:
        return self.config.anchors or Anchors()

    @property
    def limits(self) -> Limits:
        return self.config.limits or Limits()

    @property
    def blocked_urls(self) -> list[str]:
        """Those that it lists, and those of its sources, which hold the answers."""
        return [*self.config.blocked_urls, *(source.url for source in self.config.sources if source.url)]

    @property
    def secret_paths(self) -> list[Path]:
        """Where its answers lie on this machine, which may be outside its folder."""
        local = [str(Path(source.path).expanduser()) for source in self.config.sources if source.path]
        return [(self.folder / path).resolve() for path in (".", "private", f"private/{ANSWERS}", *local)]

    @property
    def origin(self) -> str:
        """What finds it again: its id if it is built in, else its folder."""
        return self.id if self.folder.parent == CATALOG / "tasks" else str(self.folder)

    @property
    def is_ready_made(self) -> bool:
        return not (self.folder / "prepare.py").exists()

    @property
    def has_own_grader(self) -> bool:
        return (self.folder / "grade.py").exists()

    @property
    def leaderboard_kind(self) -> LeaderboardKind | None:
        if not (self.folder / "leaderboard.csv").exists():
            return None
        return self.config.leaderboard.kind if self.config.leaderboard else "published"

    @cached_property
    def leaderboard(self) -> Leaderboard | None:
        return read_leaderboard(self.folder / "leaderboard.csv", self.direction) if self.leaderboard_kind else None

    @cached_property
    def digest(self) -> str:
        """Of all that defines the task, except ready-made data and solutions."""
        names = ("task.toml", "description.md", "leaderboard.csv")
        paths = [
            *(self.folder / name for name in names),
            *self.folder.glob("*.py"),
            *files_in(self.folder / "starter"),
        ]
        return hash_value({str(path.relative_to(self.folder)): hash_file(path) for path in paths if path.exists()})


def read_task(folder: Path) -> Task:
    """Reads a task folder, and checks all that can be checked without its data."""
    file = folder / "task.toml"
    if not file.is_file():
        raise ProctorError(f"{folder} is not a task: it has no task.toml. `proctor tasks` lists the built-in ones.")
    task = Task(folder.resolve(), TaskConfig.read(file))
    if task.has_own_grader:
        known = task.config.score.direction or task.metric in METRICS
        mistake = None if known else 'score.direction: a metric of your own needs "higher" or "lower"'
    else:
        mistake = built_in_metric_mistake(task.config)
    if mistake:
        raise ProctorError(f"{file} has a mistake. Mend it and try again:\n  {mistake}")
    needed = {"description.md": "It tells the agent what to do"}
    if task.is_ready_made:
        needed |= dict.fromkeys((f"public/{SAMPLE}", f"private/{ANSWERS}"), "A task without a prepare.py needs it")
    if task.config.leaderboard:
        needed["leaderboard.csv"] = "task.toml has a [leaderboard] section"
    for name, reason in needed.items():
        if not (folder / name).is_file():
            raise ProctorError(f"{folder / name} is missing. {reason}: add the file.")
    for entry in walk(folder / "starter", skip=lambda path: path.rpartition("/")[2] == ".git"):
        if stat.S_ISLNK(entry.info.st_mode):
            raise ProctorError(f"{folder / 'starter' / entry.path} is a link. Replace it with a copy.")
    _ = task.leaderboard  # a broken one must not wait to be found until an attempt has been paid for
    return task
