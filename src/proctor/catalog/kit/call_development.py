"""What grade.sh runs, inside the agent's sandbox."""

import subprocess
import sys
from pathlib import Path

from proctor_program.development import main


def is_refused() -> bool:
    """Whether the harness could not keep the folder whole. If so it says why, since no score here would then hold."""
    validator = Path(__file__).parents[1] / "validate_submission.sh"
    if not validator.is_file():
        return False
    checked = subprocess.run(["sh", validator, "--files"], capture_output=True, text=True, check=False)
    if refused := "Submission invalid!" in checked.stdout:
        print(f"As it stands, this folder would get no score: {checked.stdout}", end="", flush=True)
    return refused


if __name__ == "__main__":
    sys.exit(is_refused() | main())
