"""The options of a run, each declared once.

The flags of `run` and `shell`, an experiment's keys, and a condition's place in the plan, in pooling and in `verify`
all follow from the declaration. To add an option, declare it here, name it in the signature of `proctor.run`, and read
it with `plan.option(NAME)` where it is used.
"""

# ruff: noqa: RUF009 (`_option` returns a dataclass field)

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from typing import Any, Literal, Self

from proctor.core.errors import ProctorError

MODEL_FORM = "PROVIDER/NAME, such as openai/NAME or anthropic/NAME"
REASONING_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class Option:
    """The declaration of one option."""

    role: Literal["condition", "scheduling", "secret"]
    """A condition can change a score, so it is stored in the plan and keeps runs apart. Scheduling says only how much
    is run, where and how fast. A secret is a condition whose value is never stored."""
    metavar: str | None
    help: str
    default: Any = None
    flags: tuple[str, ...] = ()
    """Its spellings on the command line, unless its name gives the only one."""
    needs: tuple[str, ...] = ()
    """It is refused unless one of these options is given too."""
    least: int | None = None
    kind: Literal["help", "means"] = "means"
    """For a new condition: `help` if it tells or shows the agent more, and `means` if it changes what it can use."""


def _option(*arguments: Any, **keywords: Any) -> Any:
    """Makes a field of RunConfig from the arguments of `Option`."""
    option = Option(*arguments, **keywords)
    if option.default == {}:
        return field(default_factory=dict, metadata={"option": option}, repr=False)  # a variable may be a credential
    return field(default=option.default, metadata={"option": option}, repr=option.role != "secret")


_MODEL, _SPENDING = ("model",), ("model", "tools")


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """What a user can ask of a run. A limit that is None is the task's own."""

    seeds: int = _option("scheduling", "N", "Attempts at each task.", 1, flags=("--seeds", "--n-seeds"), least=1)
    first_seed: int = _option("scheduling", "N", "The seed to count from.", 0, least=0)
    jobs: int | None = _option(
        "scheduling",
        "N",
        "Attempts to run at once; by default one, or with --cores as many as fit.",
        flags=("--jobs", "--n-workers"),
        least=1,
    )
    executor: str = _option("scheduling", "NAME", "Where attempts run: local, ray (a cluster), or a plugin's.", "local")
    shard: str | None = _option("scheduling", "I/N", "Run only the Ith of N parts, for `merge`.")
    out: str | os.PathLike[str] | None = _option("scheduling", "RUN", "The run folder; by default a new one in ./runs.")

    time: str | float | None = _option("condition", "90s", "Time limit of each attempt.")
    cores: int | None = _option("condition", "N", "Cores that each attempt has to itself.", least=1)
    memory: str | int | None = _option("condition", "4GB", "Memory limit of each attempt.")
    disk: str | int | None = _option("condition", "10GB", "Disk limit of each attempt.")
    processes: int | None = _option("condition", "N", "Limit on each attempt's processes and threads.")
    log_size: str | int | None = _option("condition", "64MB", "Limit on each attempt's printed output.")

    env: Mapping[str, str] = _option("condition", "NAME=VALUE", "An agent's variable, stored in the plan.", {})
    secrets: Sequence[str] = _option(
        "secret", "NAME", "Pass this variable to the agent, and mask it in all that is stored.", (), flags=("--secret",)
    )
    hint: bool = _option("condition", None, "Tell the agent a research task's withheld idea.", False)
    instance: str | None = _option("secret", "SECRET", "Use the fresh instance that this secret makes of each task.")

    model: str | None = _option("condition", "P/NAME", f"The agent's model: {MODEL_FORM}.")
    second_model: str | None = _option("condition", "P/NAME", "Another model that the agent may call.", needs=_MODEL)
    extra_models: Mapping[str, str] = _option(
        "condition",
        "ALIAS=P/NAME",
        "A model for requests that name the alias. Can be repeated.",
        {},
        flags=("--extra-model",),
        needs=_MODEL,
    )
    reasoning_effort: str | None = _option(
        "condition", "LEVEL", f"How hard the model thinks: {', '.join(REASONING_EFFORTS)}.", needs=_MODEL
    )
    budget: float | None = _option("condition", "USD", "Dollar limit of each attempt.", needs=_SPENDING)
    run_budget: float | None = _option("scheduling", "USD", "Dollar limit of the whole run.", needs=_SPENDING)
    steps: int | None = _option("condition", "N", "Limit on each attempt's model calls.", needs=_MODEL, least=1)
    price: str | Sequence[float] | None = _option(
        "condition", "IN,OUT", "The model's price, in dollars per million tokens.", needs=_MODEL
    )
    second_price: str | Sequence[float] | None = _option(
        "condition", "IN,OUT", "The second model's price, in dollars per million tokens.", needs=("second_model",)
    )
    extra_prices: Mapping[str, str | Sequence[float]] = _option(
        "condition",
        "ALIAS=IN,OUT",
        "An extra model's price, in dollars per million tokens.",
        {},
        flags=("--extra-price",),
        needs=("extra_models",),
    )
    translate: bool = _option("condition", None, "Translate other APIs to the provider's.", False, needs=_MODEL)
    otel: bool = _option("scheduling", None, "Send each model call as an OpenTelemetry span.", False, needs=_MODEL)

    network: str = _option("condition", "MODE", "What an attempt can reach: none, allowlist or open.", "none")
    allow: Sequence[str] = _option("condition", "HOST", "A host that an attempt may reach.", ())
    tools: Sequence[str] = _option("condition", "NAME", "A research tool: web_search or papers.", (), flags=("--tool",))
    cutoff: str | date | None = _option("condition", "DATE", "The latest date that research tools show.")
    weights: Sequence[str] = _option("condition", "MODEL", "Pretrained weights: a folder or a Hugging Face id.", ())

    sandbox: str | None = _option(
        "condition", "NAME", "bubblewrap, docker, a plugin's, or none to run without isolation."
    )
    base_image: str | None = _option("condition", "IMAGE", "The Docker image to build environments on.")
    image: str | None = _option("condition", "IMAGE", "A Docker image to run in as it is.")
    environment: str | None = _option("condition", "NAME", "An environment in place of the tasks' own.")
    gpus: int = _option("condition", "N", "NVIDIA GPUs that each attempt has to itself.", 0, least=0)

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """Makes a config from the options among a function's arguments. One that is None keeps its default."""
        given = {name: arguments[name] for name in OPTIONS if arguments.get(name) is not None}
        for name, value in given.items():
            if OPTIONS[name].default == () and isinstance(value, str):  # it would be read letter by letter
                given[name] = [value]
        return cls(**given)

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            value = getattr(self, name)
            if value is None:
                continue
            if option.least is not None and value < option.least:
                raise ProctorError(f"{flag(name)} must be at least {option.least}, not {value}.")
            if option.metavar == "USD":
                check_dollars(name, value)
            if value and option.needs and not any(getattr(self, needed) for needed in option.needs):
                form = f"ALIAS={MODEL_FORM}" if option.needs == ("extra_models",) else MODEL_FORM
                raise ProctorError(f"{flag(name)} needs a model. Add {flag(option.needs[0])} {form}.")
        if self.reasoning_effort not in (None, *REASONING_EFFORTS):
            raise ProctorError(
                f"{self.reasoning_effort!r} is not a level of --reasoning-effort. "
                f"Write one of: {', '.join(REASONING_EFFORTS)}."
            )
        for name in ("extra_models", "extra_prices"):
            if not isinstance(getattr(self, name), Mapping):
                raise ProctorError(f"{name} is a mapping whose keys are aliases, such as {{'critic': ...}}.")
        if self.image and self.environment:
            raise ProctorError("--image takes the place of an environment. Leave out one of --image and --environment.")

    def given(self) -> dict[str, Any]:
        """Returns the options whose values are not the default."""
        return {name: value for name, value in vars(self).items() if value not in (OPTIONS[name].default, [])}

    @property
    def limits(self) -> dict[str, object]:
        """The limits that the user has set, by their names in task.toml."""
        given = {name: getattr(self, name) for name in ("time", "cores", "memory", "disk", "processes")}
        given["log"] = self.log_size
        return {name: value for name, value in given.items() if value is not None}


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(RunConfig)}

_NOT_INTERACTIVE = ("seeds", "first_seed", "jobs", "executor", "shard", "hint", "model", "tools", "cutoff")
INTERACTIVE_OPTIONS = [name for name, option in OPTIONS.items() if not option.needs and name not in _NOT_INTERACTIVE]
"""The options of `Gym` and `shell`, which make one attempt at a time, with no model and no research tools."""


def flag(name: str) -> str:
    """Returns the option's usual spelling on the command line."""
    return (OPTIONS[name].flags or ["--" + name.replace("_", "-")])[0]


def check_dollars(name: str, dollars: float) -> None:
    if not 0 < dollars < math.inf:
        raise ProctorError(f"{flag(name)} must be a number of dollars above 0, not {dollars}.")
