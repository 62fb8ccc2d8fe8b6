"""`--sandbox none`: the job runs as the user, with everything that the user can reach."""

import os
import re
import socket
from contextlib import ExitStack

from proctor.sandbox.filesystem import prepare_scratch
from proctor.sandbox.gpus import driver_libraries
from proctor.sandbox.host_process import run_process
from proctor.sandbox.limits import SUPERVISED, Enforcement, Limit
from proctor.sandbox.protocol import Job, Outcome, Sandbox


class Unconfined(Sandbox):
    """Runs jobs directly on the host, and rewrites `/home` paths and ports in their commands, texts and variables."""

    name = "none"
    binds_mounts = False

    def enforcement(self) -> dict[Limit, Enforcement]:
        return dict(SUPERVISED)

    def run(self, job: Job) -> Outcome:
        with ExitStack() as stack:
            listeners = {port: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for port in job.ports}
            prepare_scratch(job.scratch, job.workdir)
            names = {path.name for path in job.home.iterdir()}
            names |= {path.split("/")[2] for path in (*job.mounts, *job.texts)}
            replacements = {f"/home/{name}": str(job.home / name) for name in names}
            replacements |= {f"localhost:{port}": f"localhost:{at.getsockname()[1]}" for port, at in listeners.items()}
            pattern = "|".join(rf"(?<![\w.]){re.escape(place)}(?![\w-])" for place in replacements) or "(?!)"

            def rewrite(text: str) -> str:
                return re.sub(pattern, lambda found: replacements[found[0]], text)

            for path, source in job.mounts.items():
                link = job.home / path.removeprefix("/home/")
                link.parent.mkdir(exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(source)
            for path, text in job.texts.items():
                file = job.home / path.removeprefix("/home/")
                file.unlink(missing_ok=True)
                file.write_text(rewrite(text), encoding="utf-8")
                file.chmod(0o555 if text.startswith("#!") else 0o444)
            path = f"{job.environment.folder / 'bin'}:{os.environ.get('PATH', os.defpath)}"
            driver = driver_libraries(job.gpus)
            variables = {
                **job.all_variables(path, str(job.agent_environment and job.agent_environment.folder)),
                "HOME": str(job.home),
                "TMPDIR": str(job.scratch / "tmp"),
                "PYTHONDONTWRITEBYTECODE": "1",  # nothing here is read-only
                **({"LD_LIBRARY_PATH": str(driver[0].parent)} if driver else {}),
                **{name: rewrite(value) for name, value in job.variables.items()},
            }
            return run_process(
                job,
                [rewrite(word) for word in job.command],
                workdir=job.home / job.workdir.removeprefix("/home").lstrip("/"),
                variables=variables,
                listeners={listeners[port]: accept for port, accept in job.ports.items()},
            )
