"""Stands in for AIDE's interpreter, which would run each solution with AIDE's own packages."""

# mypy: disable-error-code="import-not-found"

import os
import re
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aide.interpreter import ExecutionResult
from handing_in import SUBMISSION, guarded, hand_in

WORKSPACE = Path("/home/workspace")
PREDICTIONS = WORKSPACE / "working/submission.csv"
# AIDE shows the model only the two ends of an output, and saves its whole journal at every step.
KEPT_BYTES = 20_000


@dataclass
class Runner:
    timeout: float
    file_name: str

    def run(self, code: str, reset_session: bool = True) -> Any:
        """A result that names an error makes AIDE count the solution as buggy."""
        PREDICTIONS.unlink(missing_ok=True)
        start = time.monotonic()
        with guarded():
            status, output = self._execute(code)
        seconds = time.monotonic() - start
        error, remark = None, f"It ran for {seconds:.0f} seconds, of the {self.timeout:.0f} allowed."
        if status is None:
            error, remark = "TimeoutError", f"TimeoutError: it was stopped after {self.timeout:.0f} seconds."
        elif status:
            raised = re.findall(r"^[\w.]*(?:Error|Exception)\b", output, re.MULTILINE)
            error, remark = raised[-1] if raised else "SystemExit", f"It exited with status {status}. {remark}"
        elif problem := _problem():
            error, remark = "InvalidSubmission", f"Its predictions cannot be handed in: {problem}"
        elif not SUBMISSION.exists():
            hand_in(PREDICTIONS, code)  # better than nothing, should no review ever come
        return ExecutionResult([output, f"\n{remark}"], seconds, error)

    def _execute(self, code: str) -> tuple[int | None, str]:
        """The exit status, or None at the timeout, and the output."""
        script = WORKSPACE / self.file_name
        script.write_text(code or "")
        with tempfile.TemporaryFile() as log:
            command = ["python", "-W", "ignore", script.name]
            process = subprocess.Popen(command, cwd=WORKSPACE, stdout=log, stderr=log, start_new_session=True)
            status = None
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(self.timeout)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # with any workers that it left
            process.wait()
            size = log.seek(0, os.SEEK_END)
            output = os.pread(log.fileno(), KEPT_BYTES, 0)
            output += os.pread(log.fileno(), KEPT_BYTES, max(KEPT_BYTES, size - KEPT_BYTES))
        script.unlink(missing_ok=True)
        return status, output.decode(errors="replace")


def _problem() -> str | None:
    done = subprocess.run(["/home/validate_submission.sh", PREDICTIONS], capture_output=True, text=True, check=False)
    return (done.stdout + done.stderr).strip() if done.returncode else None
