"""The options of `proctor task new`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, get_args

from proctor.core.errors import ProctorError, did_you_mean
from proctor.metrics.metric import ProblemType
from proctor.metrics.registry import METRICS
from proctor.tables.dates import ORDERS
from proctor.tables.numbers import MARKS
from proctor.tables.saved.options import ReadOptions, find_column

_CHOICES = {
    "problem_type": (*get_args(ProblemType), "classification"),
    "split": ("random", "stratified", "grouped", "time"),
    "decimal": MARKS,
    "date_order": ORDERS,
    "last_row": ("keep", "drop"),
    "totals": ("keep", "drop"),
}


@dataclass(frozen=True, kw_only=True)
class NewTaskRequest(ReadOptions):
    """The options for a new task. Each field is the flag of that name; what is left out is inferred."""

    file: Path
    out: Path | None = None
    id: str | None = None
    title: str | None = None
    target: tuple[str, ...] = ()
    problem_type: str | None = None
    metric: str | None = None
    positive: str | None = None
    split: str | None = None
    group: str | None = None
    time: str | None = None
    series: str | None = None
    horizon: int | None = None
    season: int | None = None
    test_share: float | None = None
    keep: tuple[str, ...] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        metrics = METRICS.names() if self.metric else ()
        for name, known in {**_CHOICES, "metric": metrics}.items():
            value = getattr(self, name)
            if value is not None and value not in known:
                raise ProctorError(
                    f"--{name.replace('_', '-')}: '{value}' is unknown.{did_you_mean(value, known)} "
                    f"Choose from {', '.join(known)}."
                )
        if not 0 < self.share < 1:
            raise ProctorError("--test-share must be between 0 and 1, as 0.2 does.")
        if self.group and (self.time or self.split not in (None, "grouped")):
            raise ProctorError("--group makes a grouped split. Leave out --time and --split, or else --group.")
        if self.time and self.split not in (None, "time"):
            raise ProctorError("--time makes a split by time. Leave out --split, or else --time.")
        is_other = self.group or self.split not in (None, "time") or self.problem_type not in (None, "forecasting")
        if self.asks_for_forecast and is_other:
            raise ProctorError(
                "--series, --horizon, --season and mase are for forecasting, which is split by time. "
                "Leave out --group, --split and --problem-type, or else those."
            )

    @property
    def share(self) -> float:
        return 0.2 if self.test_share is None else self.test_share

    @property
    def asks_for_forecast(self) -> bool:
        only_forecasts = self.metric and METRICS.get(self.metric).problem_types == ("forecasting",)
        is_named = self.problem_type == "forecasting" or only_forecasts
        return bool(is_named or self.series or self.horizon or self.season)

    @property
    def roles(self) -> tuple[str, ...]:
        """The columns named by --target, --group, --time and --series."""
        return (*self.target, *filter(None, (self.group, self.time, self.series)))

    @property
    def named_columns(self) -> tuple[str, ...]:
        return (*super().named_columns, *self.roles, *self.keep)

    def spelled_as(self, columns: list[str]) -> Self:
        """Return a copy in which each column is spelled as the table spells it."""

        def found(name: str, flag: str) -> str:
            if name in self.drop:
                raise ProctorError(f"'{name}' is given to both {flag} and --drop. Leave one out.")
            return find_column(name, columns, flag)

        spelled = replace(
            self,
            target=tuple(found(name, "--target") for name in self.target),
            keep=tuple(found(name, "--keep") for name in self.keep),
            group=self.group and found(self.group, "--group"),
            time=self.time and found(self.time, "--time"),
            series=self.series and found(self.series, "--series"),
        )
        if twice := [name for name in spelled.roles if spelled.roles.count(name) > 1]:
            raise ProctorError(f"'{twice[0]}' is named twice. Give each column one role.")
        return spelled
