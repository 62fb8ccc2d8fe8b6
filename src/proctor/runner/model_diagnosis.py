"""The lines of `proctor doctor --model`: the check that comes before a run, made alone."""

import re
from collections.abc import Iterator
from dataclasses import replace

from proctor.agents.agent import Agent, command_agent
from proctor.core.config import RunConfig
from proctor.core.errors import ProctorError
from proctor.core.units import total_cost
from proctor.gateway.llm.model_names import why_it_searches
from proctor.gateway.llm.run_models import RunModels
from proctor.records.routing import TRANSLATABLE
from proctor.runner.model_check import Finding, ModelChecker
from proctor.runner.planner import model_access
from proctor.sandbox.protocol import Diagnostic

_REASONS_ONLY_IF_ASKED = re.compile(r"gpt-5\.(1(?!-codex)|[2-4])(?!\d|-pro|-chat)")


def diagnose_model(agent: Agent | None, options: RunConfig) -> list[Diagnostic]:
    """Checks `options.model` for an agent, or else for one that speaks whichever API suits the model."""
    is_for_anyone = agent is None
    if agent is None:
        anyone = command_agent("true")
        agent = replace(anyone, config=anyone.config.model_copy(update={"protocols": list(TRANSLATABLE)}))
    checker = ModelChecker()
    try:
        access = model_access(agent, options)
        assert access
        access, (finding,) = checker.examine(access, agent.config.calls_tools)
        knows_price = RunModels(access).knows_prices
    except ProctorError as error:
        return [Diagnostic("model", "failed", str(error))]
    if finding.is_only_extra and is_for_anyone:
        finding.problem = None
    lines = list(_findings(finding, options))
    if not finding.problem:
        flag = "--extra-price ALIAS=" if finding.is_only_extra else "--price "
        unknown = f"not known, so dollars are not counted. A dollar budget needs {flag}IN,OUT."
        lines.append(Diagnostic("price", "ok", "known") if knows_price else Diagnostic("price", "warning", unknown))
    records = checker.take_records()
    cost, tokens = total_cost(each.cost for each in records), sum(r.tokens.input + r.tokens.output for r in records)
    dollars = "" if cost is None else f", ${cost:.6f}"
    return [*lines, Diagnostic("cost", "ok", f"this check took {tokens:,} tokens{dollars}")] if tokens else lines


def _findings(finding: Finding, options: RunConfig) -> Iterator[Diagnostic]:
    model, exchange = finding.model, finding.exchange
    whose = "the provider's own" if model.is_official else "not a host of the provider's"
    yield Diagnostic("server", "ok", f"{model.server}, {whose}")
    if finding.problem:
        yield Diagnostic("model", "failed", finding.problem)
        return
    if exchange.replies:
        yield Diagnostic("model", "ok", f"{model.id} answers in the {exchange.api} API")
    if finding.is_only_extra:
        yield Diagnostic("conversation", "warning", "it holds none, so it can only be an extra model")
        return
    only = "; it takes tools only in responses" if model.needs_responses else ""
    yield Diagnostic("apis", "ok", f"{model.provider} offers {', '.join(model.apis)}{only}")
    if finding.way != "direct":
        sent = f"the agent's {exchange.api} requests are {finding.way} to {model.main_api}, and a run is marked so"
        yield Diagnostic("bridge" if finding.way == "bridged" else "translation", "ok", sent)
    if exchange.has_tool and not exchange.failure:
        if exchange.called_tool:
            yield Diagnostic("tools", "ok", "it called a tool, and took its own turn back with the result")
        elif not finding.warnings:
            yield Diagnostic("tools", "warning", "it made no valid tool call when asked for one")
    if options.reasoning_effort and not exchange.failure:
        yield Diagnostic("reasoning", "ok", f"it takes the effort '{options.reasoning_effort}'")
    elif not options.reasoning_effort and _reasons_only_if_asked(finding):
        yield Diagnostic("reasoning", "warning", "it does not reason unless given an effort. Add --reasoning-effort.")
    if why := why_it_searches(model.id):
        yield Diagnostic("network", "warning", f"{why}, so a run needs --network open")
    for warning in finding.warnings:
        yield Diagnostic("model", "warning", warning)


def _reasons_only_if_asked(finding: Finding) -> bool:
    """Goes by the effort that a reply of the responses API states, or else by the model's name."""
    for reply in finding.exchange.replies:
        if isinstance(reasoning := reply.get("reasoning"), dict) and reasoning.get("effort"):
            return bool(reasoning["effort"] == "none")
    return bool(_REASONS_ONLY_IF_ASKED.search(finding.model.name))
