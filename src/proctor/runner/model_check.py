"""Checking a run's models before any attempt: what to try with each, and what a failure says to change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.progress import activity, announce
from proctor.core.text import first_few, quoted
from proctor.gateway.faults import ProviderFailure, account_fault, server_words
from proctor.gateway.llm.dialect import other_api
from proctor.gateway.llm.exchange import Exchange, run_exchange
from proctor.gateway.llm.models import endpoint_of, listed_models, provider_advice, provider_check
from proctor.gateway.llm.run_models import RunModels
from proctor.gateway.types import Endpoint
from proctor.records.access import ChosenModel, ModelAccess
from proctor.records.model_checks import ModelCheck
from proctor.records.routing import Way, agent_api, way_of, with_models
from proctor.records.tokens import Api

_WITHOUT_TOOLS: tuple[Api, ...] = ("embeddings", "completions")
_OF_THE_ACCOUNT = ("key", "expired", "credit", "model")
_LOOPBACK = re.compile(r"localhost|127\.[\d.]+|::1|0\.0\.0\.0")


@dataclass
class Finding:
    """What the check found out about one model."""

    model: ChosenModel
    """As the server's answers corrected it."""
    exchange: Exchange
    way: Way
    problem: str | None = None
    """Why the run cannot work, and what to change."""
    warnings: list[str] = field(default_factory=list)
    is_only_extra: bool = False
    """Whether its problem is that it holds no conversation. `exchange` is then the one that it answered."""


@dataclass(frozen=True)
class _Trial:
    """One way to ask one of a run's models."""

    access: ModelAccess
    index: int
    api: Api
    with_tool: bool

    @classmethod
    def of(cls, access: ModelAccess, index: int, *, with_tool: bool) -> "_Trial":
        api = agent_api(access, access.all[index])
        return cls(access, index, api, with_tool and api not in _WITHOUT_TOOLS)

    @property
    def model(self) -> ChosenModel:
        return self.access.all[self.index]

    @property
    def way(self) -> Way:
        return way_of(self.access, self.model, self.api) or "direct"

    @property
    def sent_api(self) -> Api:
        """The API in which the server gets the requests."""
        return self.api if self.way == "direct" else self.model.main_api

    @property
    def effort(self) -> str | None:
        return self.access.reasoning_effort if self.index == 0 else None

    def changed(self, **changes: bool) -> "_Trial":
        """Returns the trial for the model with other properties."""
        models = self.access.all
        models[self.index] = self.model.model_copy(update=changes)
        return _Trial.of(with_models(self.access, models), self.index, with_tool=self.with_tool)

    def plain(self, api: Api | None = None) -> "_Trial":
        return _Trial(self.access, self.index, api or self.api, with_tool=False)


class ModelChecker:
    """Checks the models of one run, or of an experiment's runs. It pays for no exchange twice."""

    def __init__(self) -> None:
        self._exchanges: dict[object, Exchange] = {}
        self._unrecorded: list[ModelCheck] = []

    def require(
        self, access: ModelAccess, calls_tools: bool | None, *, executor: str, is_planned: bool = False
    ) -> tuple[ModelAccess, list[str]]:
        """Like `examine`, but returns the warnings, and raises ProctorError if a model cannot work."""
        access, findings = self.examine(access, calls_tools, executor=executor, is_planned=is_planned)
        if problems := list(dict.fromkeys(each.problem for each in findings if each.problem)):
            cost = sum(check.cost or 0 for check in self._unrecorded)
            raise ProctorError("\n".join(problems) + (f" The checks cost ${cost:.6f}." if cost else ""))
        return access, list(dict.fromkeys(warning for each in findings for warning in each.warnings))

    def examine(
        self, access: ModelAccess, calls_tools: bool | None, *, executor: str = "local", is_planned: bool = False
    ) -> tuple[ModelAccess, list[Finding]]:
        """Checks each model, and returns `access` as the servers corrected it, unless it `is_planned` already."""
        findings = []
        for index, model in enumerate(access.all):
            with activity(f"Checking {model}"):
                trial = _Trial.of(access, index, with_tool=calls_tools is not False)
                corrected = self._corrected(trial)
                if corrected is trial or not is_planned:
                    trial, access = corrected, corrected.access
                finding = self._judge(trial, needs_tools=bool(calls_tools) and index == 0)
            if finding.problem and corrected is not trial and not self._run(corrected).failure:
                finding.problem += " A new run would use another API, which works; this run's plan cannot change."
            if finding.problem and executor != "local" and _may_differ_on_nodes(model, finding.exchange):
                finding.warnings.append(f"{model} fails from here, but may work on the nodes. {finding.problem}")
                finding.problem = None
            findings.append(finding)
        return access, findings

    def take_records(self) -> list[ModelCheck]:
        """Returns the exchanges that no run has recorded yet. An experiment's go to the first run that it drives."""
        taken, self._unrecorded = self._unrecorded, []
        return taken

    def _corrected(self, trial: _Trial) -> _Trial:
        """Returns the trial to go by. It is another one if the server shows that the model's name has misled."""
        failure, model = self._run(trial).failure, trial.model
        if not failure or not (failure.is_refusal or failure.is_unknown_path):
            return trial
        wanted = other_api(model, trial.sent_api, failure)
        if wanted and (wanted == "responses") != model.needs_responses:
            other = trial.changed(needs_responses=not model.needs_responses)
            again = self._run(other).failure
            if not (again and again.is_unknown_path):
                return other
        is_extra = trial.index >= len(trial.access.all) - len(trial.access.extra_models)
        if failure.cause not in ("key", "expired", "credit") and "embeddings" in model.apis:
            # Only an extra model can be one for embeddings, unless its name has said so.
            other = trial.changed(embeds_only=not model.embeds_only)
            if (is_extra or model.embeds_only) and self._run(trial.plain()).failure and not self._run(other).failure:
                return other
        return trial

    def _judge(self, trial: _Trial, *, needs_tools: bool) -> Finding:
        model, exchange = trial.model, self._run(trial)
        finding, failure = Finding(model, exchange, trial.way), exchange.failure
        if failure:
            self._explain(trial, failure, finding, needs_tools=needs_tools)
        elif exchange.refusal:
            finding.warnings.append(f"{model} refused even the check ({quoted(exchange.refusal, 300)}).")
        elif trial.with_tool and not exchange.called_tool and needs_tools:
            finding.warnings.append(
                f"{model} answered, but made no valid tool call when asked for one. The agent needs tools, and "
                "may do poorly."
            )
        if not finding.problem:
            try:
                finding.warnings += provider_check(model)
            except ProctorError as error:
                finding.problem = str(error)
        return finding

    def _explain(self, trial: _Trial, failure: ProviderFailure, finding: Finding, *, needs_tools: bool) -> None:
        """Finds the cause of a failure, if need be by leaving out one part of the request at a time."""
        endpoint = endpoint_of(trial.model)
        said = server_words(endpoint, failure)
        if failure.is_unreachable or (failure.status == 200 and "html" in failure.headers.get("content-type", "")):
            finding.problem = _wrong_address(endpoint, failure)
        elif failure.cause in _OF_THE_ACCOUNT and failure.is_refusal:
            finding.problem = _fault(endpoint, trial.sent_api, failure)
        elif not _is_lasting(failure):
            finding.warnings.append(f"{trial.model} could not be checked, as it is busy or slow ({failure}).")
        elif failure.cause == "too_long" or re.search(r"max_\w*tokens", failure.message):
            finding.warnings.append(f"{trial.model} has no room for a reply of 2,000 tokens ({said}).")
        elif re.search(r"\bstream(ing)?\b", failure.words, re.I):
            finding.warnings.append(f"{trial.model} could not be checked, as it takes only streams ({said}).")
        elif trial.effort and not self._run(_without_effort(trial)).failure:
            finding.problem = (
                f"{endpoint} does not take the reasoning effort '{trial.effort}' ({said}). "
                "Give another --reasoning-effort, or leave it out."
            )
        elif trial.with_tool and self._may_work(trial.plain()):
            what = "refuses its own tool call when that comes back" if finding.exchange.replies else "takes no tools"
            if needs_tools:
                finding.problem = (
                    f"{endpoint} {what} ({said}), and the agent needs them. Turn tool calling on at the server, or "
                    "choose another model, or an agent that uses no tools, such as tree."
                )
            else:
                finding.warnings.append(f"{endpoint} {what} ({said}). An agent that offers it tools will fail.")
        elif other := next(filter(self._may_work, _other_uses(trial)), None):
            finding.exchange, finding.way = self._run(other), other.way
            finding.warnings.append(f"{endpoint} refuses the {trial.api} API ({said}). It may take {other.api}.")
        elif other := self._without_conversation(trial):
            finding.exchange, finding.way, finding.is_only_extra = self._run(other), other.way, True
            finding.problem = (
                f"{endpoint} answers in the {other.api} API, but holds no conversation ({said}). Choose another "
                f"--model. The agent can have this one too, with --extra-model ALIAS={endpoint}."
            )
        else:
            finding.problem = _fault(endpoint, trial.sent_api, failure)

    def _without_conversation(self, trial: _Trial) -> _Trial | None:
        """Returns the trial that a model answers, if it only embeds or only completes text."""
        trial, apis = _without_effort(trial), trial.model.apis
        others = [trial.plain(api) for api in _WITHOUT_TOOLS if api in apis]
        if not others or self._may_work(trial.plain(apis[0])):
            return None
        return next((other for other in others if not self._run(other).failure), None)

    def _may_work(self, trial: _Trial) -> bool:
        failure = self._run(trial).failure
        return not (failure and _is_lasting(failure))

    def _run(self, trial: _Trial) -> Exchange:
        key = trial.model, trial.api, trial.way, trial.effort, trial.with_tool
        if key not in self._exchanges:
            models = RunModels(trial.access)
            exchange = run_exchange(models, models.routes[trial.index], trial.api, with_tool=trial.with_tool)
            self._exchanges[key] = exchange
            record = ModelCheck(
                model=str(trial.model),
                created=datetime.now(UTC),
                api=trial.api,
                way=trial.way,
                passed=not exchange.failure,
                tokens=exchange.tokens,
                cost=exchange.cost,
            )
            self._unrecorded.append(record)
            announce(record)
        return self._exchanges[key]


def _without_effort(trial: _Trial) -> _Trial:
    access = trial.access.model_copy(update={"reasoning_effort": None})
    return _Trial(access, trial.index, trial.api, trial.with_tool)


def _other_uses(trial: _Trial) -> Sequence[_Trial]:
    """Returns the model's other APIs, if the agent may use any: it names none, or this is not its main model."""
    if trial.access.protocols and trial.index == 0:
        return []
    return [trial.plain(api) for api in trial.model.apis if api != trial.api]


def _is_lasting(failure: ProviderFailure) -> bool:
    """Returns whether a failure shows more than a busy or slow server."""
    names_tools = failure.status == 500 and re.search(r"\btools?\b", failure.message)  # llama.cpp without --jinja
    return bool(failure.is_refusal or failure.is_unknown_path or failure.is_daily_limit or names_tools)


def _may_differ_on_nodes(model: ChosenModel, exchange: Exchange) -> bool:
    """Returns whether a cluster's nodes may reach a server that the driver cannot, or another one by that name."""
    return bool(_LOOPBACK.fullmatch(model.server) or (exchange.failure and exchange.failure.is_unreachable))


def _wrong_address(endpoint: Endpoint, failure: ProviderFailure) -> str:
    if failure.is_unreachable:
        cause = failure.message.partition("(")[2].rpartition(")")[0]
        return f"Nothing answers for {endpoint} ({cause}). Start the server, or check {endpoint.url_variable}."
    return f"The server for {endpoint} sent a web page, not a model's reply. Check {endpoint.url_variable}."


def _fault(endpoint: Endpoint, api: Api, failure: ProviderFailure) -> str:
    """Words a fault. Where the model may be unknown, it adds what the server's list of models shows."""
    fault = f"{account_fault(endpoint, api, failure)} {provider_advice(endpoint, failure)}".rstrip()
    names = listed_models(endpoint) if failure.cause == "model" or failure.is_unknown_path else []
    if not names or endpoint.name in names:
        return fault
    return fault + (
        did_you_mean(endpoint.name, names) or f" The server lists {first_few([quoted(name, 80) for name in names])}."
    )
