"""Running an environment's build script. It runs the packages' code, so it gets a sandbox."""

from proctor.core.errors import InfrastructureError
from proctor.core.files import open_to_others, read_tail
from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.core.text import last_lines
from proctor.core.untrusted import copy_plain_files
from proctor.sandbox.environments import BUILD_SCRIPT, BUILT, Environment
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Job
from proctor.sandbox.registry import choose_sandbox

_LIMITS = Limits(processes=4096)


def run_build_script(environment: Environment) -> None:
    """Runs the script of an environment that is made for the host's Python, and adds what it wrote."""
    sandbox = choose_sandbox()
    if sandbox.runs_images:
        sandbox = choose_sandbox("bubblewrap")
    sandbox.check()
    with scratch() as work, activity(f"Building the '{environment.name}' environment"):
        job = Job(
            command=["python", f"/home/{BUILD_SCRIPT}", f"/home/{BUILT}"],
            scratch=work / "job",
            log=work / "log",
            environment=environment,
            limits=_LIMITS,
            texts={f"/home/{BUILD_SCRIPT}": (environment.folder / BUILD_SCRIPT).read_text(encoding="utf-8")},
        )
        (job.home / BUILT).mkdir(parents=True)
        outcome = sandbox.run(job)
        if outcome.exit_code != 0 or outcome.limit:
            raise InfrastructureError(
                f"The {BUILD_SCRIPT} of the '{environment.name}' environment {outcome.describe(_LIMITS)}. "
                f"Its last output:\n{last_lines(read_tail(job.log))}"
            )
        copy_plain_files(job.home / BUILT, environment.folder / BUILT)
    open_to_others(environment.folder / BUILT)
