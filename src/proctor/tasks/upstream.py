"""The [upstream] section of a task.toml that `proctor upstream add` wrote.

It is a stored format that feeds the task's digest. The source that `benchmark` names acts on it.
"""

from pathlib import Path
from typing import Literal

from pydantic import Field

from proctor.core.schemas import Settings
from proctor.tasks.names import InnerPath, Name
from proctor.tasks.provenance import TABLE_FILE, Provenance, Trust

ENVIRONMENT = "upstream"
"""The environment in which a benchmark's graders and preparers run."""


Values = Literal["number", "integer", "boolean", "label", "text"]
"""What a prediction is. A label is any text that pandas does not read as missing; text may be empty too."""


class CellRules(Settings):
    """What the benchmark's grader requires of predictions, so that public data is enough to refuse a file."""

    values: Values | None = None
    """None for numbers if the sample has only numbers, else text."""
    least: float | None = None
    most: float | None = None
    sum_within: float | None = None
    """How far from 1 a row's sum may be."""


class ExtraFiles(Settings):
    """What the benchmark's grader reads in the submission's folder, beside the table."""

    baseline: InnerPath | None = None
    """A second table, over which the first is to improve."""
    models: list[InnerPath] = []
    """The models that made the two tables, the baseline's first."""
    code: list[InnerPath] = []
    """Files that it reads as text, and never runs."""
    optional: list[InnerPath] = []
    """Further such files, and folders that it only tests for being empty."""

    @property
    def required(self) -> list[str]:
        return [*filter(None, [self.baseline]), *self.models, *self.code]


class Upstream(Settings):
    benchmark: Name
    name: Name
    """The task's id in its benchmark."""
    checkout: str
    commit: str | None = None
    modified: bool | None = None
    """Whether the checkout had changes. Like `commit`, it is None for a checkout that is not under git."""
    code_digest: str
    """The hash of the modules that its grader and preparer can import."""
    grader: str
    preparer: str = ""
    """Like `grader`, a reference of the form `module:function`."""
    data_dir: str
    answers: InnerPath = ""
    sample: InnerPath = ""
    gold: InnerPath | None = None
    """A perfect submission, if the answers are not one. Like `answers` and `sample`, a path in `data_dir`."""
    reads_logs: bool = False
    """Whether `grader` is a script that reads the agent's logs. Such a task has no preparer, answers or sample."""
    withheld_files: list[str] = []
    """The files of the benchmark's repository that are left out of the starter."""
    cells: CellRules = Field(default_factory=CellRules)
    rows: Literal["by-id", "in-order", "any"] = "by-id"
    """How a table's rows match the sample's: one for each id, by position without ids, or any number for each id."""
    file: Name = TABLE_FILE
    """What the agent leaves in /home/submission. Its suffix gives its form."""
    beside: ExtraFiles | None = None
    grader_settings: str | None = None
    """The settings of a grader of code or of a folder, as JSON."""
    grader_environment: Name = ENVIRONMENT
    """The environment of the sandbox that loads the submission."""
    parent: Name | None = None
    """The task from whose data the benchmark derives this one's."""
    category: str | None = None
    obfuscated: bool = False
    leak: str | None = None
    trust: Trust = "verified"
    no_medals: str | None = None
    """Why the task gives no medals, and what to do about it."""
    obstacle: str | None = None
    """Why the task cannot be run."""
    cannot_prepare: str | None = None
    """Why its preparer cannot run here. Data prepared with the benchmark's own tools still works."""

    @property
    def takes_table(self) -> bool:
        return self.file == TABLE_FILE

    @property
    def folder(self) -> Path:
        """The folder of its data, which holds `raw` and `prepared`."""
        return Path(self.data_dir, self.name)

    @property
    def public(self) -> Path:
        return self.folder / "prepared" / "public"

    @property
    def private(self) -> Path:
        return self.folder / "prepared" / "private"

    @property
    def answers_file(self) -> Path:
        return Path(self.data_dir, self.answers)

    @property
    def sample_file(self) -> Path:
        return Path(self.data_dir, self.sample)

    @property
    def has_public_sample(self) -> bool:
        """Whether the sample is in the public data. A few tasks unpack theirs only beside the answers."""
        return self.sample_file.is_relative_to(self.public)

    @property
    def provenance(self) -> Provenance:
        return Provenance(**self.model_dump(include=set(Provenance.model_fields)))
