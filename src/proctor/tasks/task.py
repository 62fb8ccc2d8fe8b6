"""A task, and where each of its parts is stored."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from proctor.core.errors import ProctorError
from proctor.core.files import files_in, hash_file, hash_value
from proctor.core.home import CATALOG
from proctor.core.registry import Plugin
from proctor.core.schemas import read_prose
from proctor.metrics.metric import SHARE, Direction, Scale
from proctor.metrics.registry import METRICS
from proctor.sandbox.limits import Limits
from proctor.tasks.anchor_merging import merged_anchors, merged_subtask_anchors
from proctor.tasks.anchors import ANCHORS, Anchors, MeasuredAnchors, SubtaskAnchors
from proctor.tasks.changes import Obfuscate
from proctor.tasks.config import CHECKS_METRIC, LeaderboardKind, TaskConfig
from proctor.tasks.gaps import Gap
from proctor.tasks.instances import STANDARD, Instance
from proctor.tasks.kinds import TASK_KINDS, TaskKind
from proctor.tasks.leaderboard import Leaderboard, medals_within_noise, read_leaderboard, read_upstream_leaderboard
from proctor.tasks.programs import Subtask, SubtaskConfig
from proctor.tasks.provenance import Provenance, Trust
from proctor.tasks.sources import CATALOG_SOURCE, TASK_SOURCES, TaskSource

TRAIN, TEST, SAMPLE = "train.csv", "test.csv", "sample_submission.csv"
ANSWERS, HISTORY = "answers.csv", "history.csv"
DESCRIPTION, HINT, LEADERBOARD = "description.md", "hint.md", "leaderboard.csv"


@dataclass(frozen=True)
class TaskData:
    """The folders of a task's data. Only `public` may enter an agent's sandbox."""

    public: Path
    private: Path

    @property
    def sample(self) -> Path:
        """The sample submission."""
        return self.public / SAMPLE

    @property
    def answers(self) -> Path:
        """The answers, which validation must not read."""
        return self.private / ANSWERS

    @property
    def history(self) -> Path:
        """A forecast's training table. If the agent's was corrupted on purpose, this is the intact private copy."""
        return self.private / HISTORY if (self.private / HISTORY).is_file() else self.public / TRAIN

    @property
    def room_for_text(self) -> int:
        """The bytes that a submission may take beyond what its sample suggests."""
        return 0

    def with_answers_in(self, folder: Path) -> Self:
        """Returns the same data with `folder` in place of the private side."""
        return replace(self, private=folder)

    def mounts(self, target: str, *, confined: bool) -> dict[str, Path]:
        """Returns the mounts that show the public data at `target`. `confined` says whether mounts can be nested."""
        return {target: self.public}


@dataclass(frozen=True)
class Task:
    """A task, as `load_task` returns it. It is read-only, and its data is prepared separately."""

    folder: Path
    """The folder that holds its task.toml."""
    config: TaskConfig
    """The keys of its task.toml. For a variant, they include those that it inherits."""
    parent: "Task | None" = None
    """The task that it is a variant of, or None."""
    scores_as_parent: bool = False
    """Whether it differs only in form, so that its parent's anchors and leaderboard hold for it."""
    instance: Instance | None = None
    """The fresh instance that this is; None for the standard one."""
    remeasured: MeasuredAnchors | None = None
    """A fresh instance's anchors, once they are measured."""

    def __repr__(self) -> str:
        return f"<Task {self.id} version {self.version}>"

    @property
    def id(self) -> str:
        """Its name, such as `house-prices` or `mle-bench/spaceship-titanic`."""
        return self.config.id

    @property
    def version(self) -> int:
        """The number that its author raises whenever a change makes scores incomparable."""
        return self.config.version

    @property
    def title(self) -> str:
        """One line that names it."""
        return self.config.title

    @property
    def is_upstream(self) -> bool:
        """Whether `proctor upstream add` registered it from another benchmark's checkout."""
        return self.config.upstream is not None

    @property
    def source(self) -> TaskSource:
        """The source that prepares its data. A plain folder is served by the catalogue's."""
        if self.config.upstream:
            return TASK_SOURCES.get(self.config.upstream.benchmark)
        prefix, slash, _ = self.id.partition("/")
        return TASK_SOURCES.get(prefix if slash else CATALOG_SOURCE)

    @property
    def kind(self) -> TaskKind:
        """What an agent hands in, and how that is graded."""
        return TASK_KINDS.get(self.source.kind_name(self))

    @property
    def provenance(self) -> Provenance | None:
        """Where it came from, if it is another benchmark's."""
        return self.source.provenance(self)

    @property
    def graded_file(self) -> str:
        """The path of the submitted file, in a sandbox's home and in an attempt's folder."""
        return f"submission/{self.kind.file_name(self)}"

    @property
    def lineage(self) -> "list[Task]":
        """The task, its parent, and so on up to its root."""
        return [self, *self.parent.lineage] if self.parent else [self]

    @property
    def anchor_task(self) -> "Task":
        """The task on which its anchors are measured: itself, unless it scores as its parent."""
        return next(task for task in self.lineage if not task.scores_as_parent)

    def part(self, name: str) -> Path:
        """Returns the task's file or folder `name`, or else its nearest ancestor's. It may not exist."""
        paths = [task.own_part(name) for task in self.lineage]
        return next((path for path in paths if path.exists()), paths[0])

    def own_part(self, name: str) -> Path:
        """Returns where its own file or folder `name` is, if it has one."""
        return self.folder / name

    @property
    def own_modules(self) -> list[Path]:
        return list(self.folder.glob("*.py"))

    @property
    def modules(self) -> list[Path]:
        return sorted({file.name: file for task in self.lineage[::-1] for file in task.own_modules}.values())

    @property
    def solutions(self) -> Path | None:
        """The folder of its solutions, if any. A variant that changes the data does not inherit its parent's."""
        if (self.folder / "solutions").is_dir():
            return self.folder / "solutions"
        return self.parent.solutions if self.parent and not self.config.changes else None

    @property
    def is_obfuscated(self) -> bool:
        return any(isinstance(change, Obfuscate) for task in self.lineage for change in task.config.changes)

    @property
    def public_id(self) -> str:
        """The id that the agent is told, which does not give away an obfuscated task, a draw, or a variant of one."""
        if upstream := self.config.upstream:
            return "task" if upstream.obfuscated else upstream.name
        is_of_a_draw = self.parent and self.parent.public_id == "task"
        return "task" if self.is_obfuscated or is_of_a_draw else self.id

    @property
    def description(self) -> str:
        """The text of its description.md."""
        return read_prose(self.part(DESCRIPTION))

    def require_authored(self, done: str) -> None:
        """Raises ProctorError unless the authoring tools can work on the task. `done` is a word such as "measured"."""
        if self.is_upstream:
            raise ProctorError(
                f"'{self.id}' is an upstream task, and cannot be {done}: it is used as its benchmark has it. "
                "Name a task of your own; `proctor upstream parity` checks the grading of this one."
            )
        if not self.kind.has_builtin_scoring:
            raise ProctorError(
                f"'{self.id}' is of the kind '{self.config.submission.kind}', and cannot be {done}. "
                "Name a task that takes a table or a program."
            )

    def with_instance(self, instance: Instance | None) -> "Task":
        parent = self.parent and self.parent.with_instance(instance)
        return replace(self, parent=parent, instance=instance, remeasured=None)

    @property
    def instance_name(self) -> str:
        return self.instance.name if self.instance else STANDARD

    @property
    def seed(self) -> int:
        """The seed of its preparation. Variants share their root's, so that they can be compared pair by pair."""
        return self.instance.seed(self.lineage[-1].id) if self.instance else 0

    @property
    def metric(self) -> str:
        """The name of the metric that scores it."""
        return self.config.score.metric

    @property
    def direction(self) -> Direction:
        """Whether a `higher` or a `lower` score is better."""
        if self.metric == CHECKS_METRIC and not self.has_own_grader:
            return "higher"
        return self.config.score.direction or METRICS.get(self.metric).direction

    @property
    def scale(self) -> Scale | None:
        """The scores that its metric can take. None if a grader of its own computes them, under whatever name."""
        if self.has_own_grader or not self.kind.has_builtin_scoring:
            return None
        return SHARE if self.metric == CHECKS_METRIC else METRICS.get(self.metric).scale

    @property
    def grades_folder(self) -> bool:
        """Whether the agent hands in its code folder, and not a file."""
        return self.kind.grades_folder

    @cached_property
    def subtasks(self) -> list[Subtask]:
        """What a program's grade.py scores. If task.toml lists none, there is one."""
        if not (self.grades_folder and (self.has_own_grader or self.config.subtasks)):
            return []

        def filled(given: SubtaskConfig) -> Subtask:
            direction = given.direction or (METRICS.get(given.metric).direction if given.metric else self.direction)
            found = {
                "metric": given.metric or self.metric,
                "direction": direction,
                "scale": self.config.scale_of(given),
            }
            return Subtask(**dict(given) | found)

        return [filled(each) for each in self.config.subtasks or [SubtaskConfig(id="main", primary=True)]]

    @cached_property
    def measured(self) -> MeasuredAnchors:
        if self.anchor_task is not self and not self.remeasured:
            return self.anchor_task.measured
        file = self.folder / ANCHORS
        if self.instance or not file.exists():
            return self.remeasured or MeasuredAnchors()
        return MeasuredAnchors.read(file)

    @cached_property
    def subtask_anchors(self) -> dict[str, SubtaskAnchors]:
        """The anchors of each sub-task, which are empty if it has not been measured."""
        return {each.id: merged_subtask_anchors(self, each) for each in self.subtasks}

    @cached_property
    def anchors(self) -> Anchors:
        """The trivial, baseline and reference scores, the noise, the ceiling and the record, each None if unknown.

        Those in task.toml take precedence over measured ones. A program's are those of its primary sub-task.
        """
        return merged_anchors(self)

    @property
    def gap(self) -> Gap | None:
        """The gap that `gap_closed` measures, if it has one. A program's is that of its primary sub-task."""
        return self.anchors.gap(self.direction, self.config.score.scale, is_subtask=bool(self.subtasks))

    @property
    def hint(self) -> str | None:
        """The withheld idea, which an agent gets only in a run with --hint."""
        file = self.part(HINT)
        return read_prose(file).strip() if file.exists() else None

    @property
    def limits(self) -> Limits:
        """The limits of an attempt, unless a run overrides them."""
        return self.config.limits or Limits()

    @property
    def blocked_urls(self) -> list[str]:
        """The addresses that an agent may not reach: those listed, and its data sources, which hold the answers."""
        return [*self.config.blocked_urls, *(source.url for source in self.config.sources if source.url)]

    @property
    def secret_paths(self) -> list[Path]:
        """The paths that no agent may see, since they hold or reveal its answers. Some may be outside its folder."""
        if self.parent:
            return [self.folder, *self.parent.secret_paths]
        local = [str(Path(source.path).expanduser()) for source in self.config.sources if source.path]
        own = [(self.folder / path).resolve() for path in (".", "private", f"private/{ANSWERS}", *local)]
        return [*own, *self.source.secret_paths(self)]

    @property
    def is_built_in(self) -> bool:
        return self.folder.parent == CATALOG / "tasks"

    @property
    def is_provided(self) -> bool:
        """Whether it comes with Proctor or from a source with a prefix, so that its folder is not the user's."""
        return self.is_built_in or "/" in self.id or self.is_upstream

    @property
    def origin(self) -> str:
        """The name that loads it again: its id if it is provided, else its folder."""
        return self.id if self.is_provided else str(self.folder)

    @property
    def is_ready_made(self) -> bool:
        """Whether its folder holds its data, just as it is used."""
        return not (self.parent or self.instance or self.is_upstream or (self.folder / "prepare.py").exists())

    @property
    def has_own_grader(self) -> bool:
        return self.part("grade.py").exists()

    @property
    def category(self) -> str | None:
        """The group that reports put it in, such as `image classification`."""
        config = self.config
        if config.upstream and config.upstream.category:
            return config.upstream.category
        return " ".join(filter(None, (config.modality, config.problem_type))) or None

    @property
    def leaderboard_kind(self) -> LeaderboardKind | None:
        """The kind of its leaderboard, if it has one. A fresh instance has none, since its test data is new."""
        owner = self.anchor_task
        if self.instance or not (owner.folder / LEADERBOARD).exists():
            return None
        return owner.config.leaderboard.kind if owner.config.leaderboard else "published"

    @cached_property
    def leaderboard(self) -> Leaderboard | None:
        if not self.leaderboard_kind:
            return None
        file = self.anchor_task.folder / LEADERBOARD
        if self.is_upstream:
            return read_upstream_leaderboard(file, self.direction)
        return read_leaderboard(file, self.metric, self.scale, self.direction, self.anchors)

    @property
    def medals_within_noise(self) -> bool | None:
        """Whether two medals' thresholds are closer than a score's noise. None without both."""
        return medals_within_noise(self.leaderboard.standings, self.anchors) if self.leaderboard else None

    @property
    def trust(self) -> Trust:
        """How far its scores can be trusted."""
        provenance = self.provenance
        return provenance.trust if provenance else "verified"

    @property
    def caveats(self) -> list[str]:
        """What a reader of its scores should know. These can hint at the answers, so an agent never sees them."""
        if provenance := self.provenance:
            return provenance.caveats
        return [f"{self.id}: {note}" for note in self.leaderboard.notes] if self.leaderboard else []

    @cached_property
    def digest(self) -> str:
        """The hash of all that defines the task, except ready-made data and solutions."""
        names = ("task.toml", DESCRIPTION, LEADERBOARD, ANCHORS, HINT)
        paths = [self.folder / name for name in names]
        paths += [*self.folder.glob("*.py"), *files_in(self.folder / "starter")]
        hashes = {str(path.relative_to(self.folder)): hash_file(path) for path in paths if path.exists()}
        if self.is_upstream:  # the same task, wherever it is stored and whichever commit it came with
            local = {"checkout", "commit", "modified", "data_dir", "no_medals", "category"}
            keys = self.config.model_dump(exclude_unset=True, exclude={"date": True, "upstream": local})
            hashes["task.toml"] = hash_value(keys)
        return hash_value(hashes | ({"..": self.parent.digest} if self.parent else {}))


def plugins_of(task: Task) -> list[Plugin]:
    """Returns the installed plugins that a task's scores depend on, and so belong in the key of a cached score."""
    found = [TASK_KINDS.plugin(task.source.kind_name(task))]
    found += [METRICS.plugin(each.metric) for each in task.subtasks] + [METRICS.plugin(task.metric)]
    for each in task.lineage:
        prefix, slash, _ = each.id.partition("/")
        if each.config.upstream or slash:
            found.append(TASK_SOURCES.plugin(each.config.upstream.benchmark if each.config.upstream else prefix))
    return sorted(set(filter(None, found)))
