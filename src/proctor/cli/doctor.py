"""The command `doctor`."""

from dataclasses import asdict
from typing import Annotated

import typer

from proctor.cli.common import JUDGED_BAD, Json, SandboxName, handling, print_json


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
    as_json: Json = False,
) -> None:
    """Try a whole attempt on this machine, and tell how to fix what does not work."""
    with handling(as_json):
        from proctor.runner.smoke_test import try_machine
        from proctor.sandbox.diagnosis import diagnose
        from proctor.sandbox.registry import choose_sandbox

        chosen = choose_sandbox(sandbox, image=image)
        checks = diagnose(chosen, lambda: try_machine(chosen, environment, image, gpus))
        works = all(check.status != "failed" for check in checks)
        if as_json:
            print_json({"passed": works, "checks": [asdict(check) for check in checks]})
        else:
            for check in checks:
                print(f"{check.status:<8} {check.name:<12} {check.detail}".replace("\n", "\n" + " " * 22))
            print(
                "\nReady. Try: proctor run quick --agent automl" if works else "\nFix what failed, then run this again."
            )
        raise typer.Exit(0 if works else JUDGED_BAD)
