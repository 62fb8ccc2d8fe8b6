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
    """What their grader needs of the predictions, so that public data is enough to refuse a file."""

    values: Values | None = None
    """None for numbers if the sample has only numbers, else text."""
    least: float | None = None
    most: float | None = None
    sum_within: float | None = None
    """How far from 1 a row's sum may be."""


class ExtraFiles(Settings):
    """What their grader reads in the submission's folder, beside the table."""

    baseline: InnerPath | None = None
    """A second table, over which the first is to improve."""
    models: list[InnerPath] = []
    """Those that made the two, the baseline's first."""
    code: list[InnerPath] = []
    """Files that it reads as text, and never runs."""
    optional: list[InnerPath] = []
    """More such files, and folders of which it asks only whether they are empty."""

    @property
    def required(self) -> list[str]:
        return [*filter(None, [self.baseline]), *self.models, *self.code]


class Upstream(Settings):
    benchmark: Name
    name: Name
    """Their id."""
    checkout: str
    commit: str | None = None
    modified: bool | None = None
    """Both are None for a checkout that is not under git."""
    code_digest: str
    """Of the modules that its grader and preparer can import."""
    grader: str
    preparer: str = ""
    """Both as `module:function`."""
    data_dir: str
    answers: InnerPath = ""
    sample: InnerPath = ""
    gold: InnerPath | None = None
    """These three lie in `data_dir`. A gold submission is named where the answers are not shaped like one."""
    reads_logs: bool = False
    """Whether `grader` is a script that reads the agent's logs. Such a task has no preparer, answers or sample."""
    withheld_files: list[str] = []
    """Those of their repository that are left out of the starter."""
    cells: CellRules = Field(default_factory=CellRules)
    rows: Literal["by-id", "in-order", "any"] = "by-id"
    """How a table's rows answer to the sample's: one for each id; by position, without ids; any number for each id."""
    file: Name = TABLE_FILE
    """What the agent leaves in /home/submission. Its suffix gives its form."""
    beside: ExtraFiles | None = None
    grader_settings: str | None = None
    """As JSON, for a grader of code or of a folder."""
    grader_environment: Name = ENVIRONMENT
    """Of the sandbox that loads what was submitted."""
    parent: Name | None = None
    """The task from whose data their tools derive this one's."""
    category: str | None = None
    obfuscated: bool = False
    leak: str | None = None
    trust: Trust = "verified"
    no_medals: str | None = None
    """Why, with the next step."""
    obstacle: str | None = None
    """What keeps it from running."""
    cannot_prepare: str | None = None
    """What keeps its preparer from running here. Data prepared with their tools still serves."""

    @property
    def takes_table(self) -> bool:
        return self.file == TABLE_FILE

    @property
    def folder(self) -> Path:
        """Of its data: `raw` and `prepared` lie in it."""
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
        """A few publish theirs only in an archive, and keep the unpacked copy beside the answers."""
        return self.sample_file.is_relative_to(self.public)

    @property
    def provenance(self) -> Provenance:
        return Provenance(**self.model_dump(include=set(Provenance.model_fields)))
