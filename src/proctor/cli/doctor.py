"""The command `doctor`."""

import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli.common import JUDGED_BAD, Json, SandboxName, handling, print_json
from proctor.core.errors import ProctorError

if TYPE_CHECKING:
    from proctor.sandbox.protocol import Diagnostic


def doctor(
    sandbox: SandboxName = None,
    gpus: Annotated[
        int, typer.Option("--gpus", metavar="N", min=0, help="Also try the GPUs, for attempts that have N each.")
    ] = 0,
    environment: Annotated[
        str | None,
        typer.Option("--environment", metavar="NAME", help="Try this environment, and build it if need be."),
    ] = None,
    image: Annotated[str | None, typer.Option("--image", metavar="IMAGE", help="Try this Docker image.")] = None,
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="PROVIDER/NAME", help="Check this model with one tiny exchange instead."),
    ] = None,
    agent: Annotated[
        str | None, typer.Option("--agent", metavar="NAME", help="Check the model as this agent would call it.")
    ] = None,
    reasoning_effort: Annotated[
        str | None, typer.Option("--reasoning-effort", metavar="LEVEL", help="Check the model at this effort.")
    ] = None,
    translate: Annotated[
        bool, typer.Option("--translate", help="Check the model as `run --translate` calls it.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Try a whole attempt on this machine, or a model, and tell how to fix what does not work."""
    with handling(as_json):
        if model is None:
            if agent or reasoning_effort or translate:
                raise ProctorError(
                    "--agent, --reasoning-effort and --translate need a model. Add --model PROVIDER/NAME."
                )
            checks = _of_machine(sandbox, environment, image, gpus)
            ready = "Ready. Try: proctor run quick --agent automl"
        else:
            if sandbox or environment or image or gpus:
                raise ProctorError("--model checks only a model. Check the machine with a second `proctor doctor`.")
            checks = _of_model(model, agent, reasoning_effort, translate)
            ready = _next_step(checks, model, agent, reasoning_effort, translate)
        works = all(check.status != "failed" for check in checks)
        if as_json:
            print_json({"passed": works, "checks": [asdict(check) for check in checks]})
        else:
            for check in checks:
                print(f"{check.status:<8} {check.name:<12} {check.detail}".replace("\n", "\n" + " " * 22))
            print(f"\n{ready}" if works else "\nFix what failed, then run this again.")
        raise typer.Exit(0 if works else JUDGED_BAD)


def _next_step(checks: list["Diagnostic"], model: str, agent: str | None, effort: str | None, translate: bool) -> str:
    """Suggests how to use a model that has passed its checks."""
    found = {check.name: check.status for check in checks}
    if "conversation" in found:
        return f"Ready. Add to a run: --extra-model {shlex.quote(f'extra={model}')}"
    verdict = "Ready"
    if not agent and found.get("tools") != "ok":
        verdict, agent = "Ready, but not shown to call tools, which tree does not need", "tree"
    flags = ["--agent", agent or "react", "--model", model, *["--translate"] * translate]
    flags += ["--reasoning-effort", effort] if effort else []
    flags += ["--network", "open"] if "network" in found else []
    return f"{verdict}. Try: proctor run quick {shlex.join(flags)} --steps 20"


def _of_machine(sandbox: str | None, environment: str | None, image: str | None, gpus: int) -> list["Diagnostic"]:
    from proctor.runner.smoke_test import try_machine
    from proctor.sandbox.diagnosis import diagnose
    from proctor.sandbox.registry import choose_sandbox

    chosen = choose_sandbox(sandbox, image=image)
    return diagnose(chosen, lambda: try_machine(chosen, environment, image, gpus))


def _of_model(model: str, agent: str | None, effort: str | None, translate: bool) -> list["Diagnostic"]:
    from proctor.agents.agent import load_agent
    from proctor.core.config import RunConfig
    from proctor.runner.model_diagnosis import diagnose_model

    if not model.strip():
        raise ProctorError("--model is empty. Write PROVIDER/NAME.")
    # The network mode is a run's choice, so a model that searches the web is not refused for it here.
    options = RunConfig(model=model, reasoning_effort=effort, translate=translate, network="open")
    return diagnose_model(load_agent(agent) if agent else None, options)
