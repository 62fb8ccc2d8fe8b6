"""What every agent is told."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from proctor.contrib.benchmarks.common.data import UpstreamData
from proctor.core import caps
from proctor.core.text import counted
from proctor.core.units import format_duration, format_size
from proctor.sandbox.limits import Limits
from proctor.tasks.checks import CALLING
from proctor.tasks.public_spec import program_limits
from proctor.tasks.starter import GRADE_SCRIPT, RESULTS
from proctor.tasks.task import Task

_TABLE = """\
Read /home/data/description.md, which says what to predict and describes the data in /home/data.
/home/data/task.json gives the columns and the metric for programs. Your predictions are scored by
{metric} against answers that you cannot see; a {direction} score is better.

WHAT TO HAND IN
- Write your predictions to /home/submission/submission.csv, as a plain file (not a link) with the ids
  and columns of {sample}.
- That file is graded as it stands when you exit or reach a limit. Hand in a simple model's
  predictions early, and replace them as you improve.
- Keep the code that made them in /home/code. Anything in /home/logs is kept too.
- Run /home/validate_submission.sh to check the file's form, as often as you like. It gives no score.
  It also checks a file that you name, which it posts as the form field `file` to
  http://localhost:5000/validate.

RULES
1. Your predictions must come from a model or method that you fit to the data. Do not write them by
   hand, and do not label test rows yourself or recall their values."""

_FILE = """\
Read /home/data/description.md, which says what to make and describes the data in /home/data. Your file is
scored by {metric} against answers that you cannot see; a {direction} score is better.

WHAT TO HAND IN
- Write /home/submission/{file}, as a plain file (not a link) in the form of {sample}.
- That file is graded as it stands when you exit or reach a limit. Hand in a simple version early, and
  replace it as you improve.
- Keep the code that made it in /home/code. Anything in /home/logs is kept too.
- Run /home/validate_submission.sh to check the file's form, as often as you like. It gives no score.
  It also checks a file that you name, which it posts as the form field `file` to
  http://localhost:5000/validate.

RULES
1. Your results must come from a model or method that is run on the data. Do not write them by hand,
   and do not label test data yourself or recall its values."""

_PROGRAM = """\
Read /home/data/description.md, which says what to build and how it is run. You hand in a program, which
is run after you have finished, on cases that you cannot see. It is scored by {metric}; a {direction} score
is better. Nothing that you print or log counts toward the score.

WHAT TO HAND IN
- The folder /home/code, which is under git. `{module}` is imported from it. The program runs
  in a copy of that folder, so it must need nothing from anywhere else but /home/data.
- It is graded as it stands when you exit or reach a limit, committed or not. Get a simple version
  working early, and keep the folder in working order. Anything in /home/logs is kept too.
- Run /home/validate_submission.sh to check that it can be kept whole, and loads in a fresh sandbox.
  It gives no score.{development}

RULES
1. Your program must work its results out from what it is given. Do not hard-code them, and report
   only figures that you have measured."""

_LOGS = """\
Read /home/data/description.md, which states a research problem and the baselines to beat. Devise a method,
and run its experiments. They are scored by {metric}; a {direction} score is better.

WHAT TO HAND IN
- The folder /home/code, which is under git, with your method and the results of its runs where the
  description says. Only plain files are kept. Anything in /home/logs is kept too, but is not graded.
- It is graded as it stands when you exit or reach a limit, committed or not. Finish the primary
  sub-task first.
- Run /home/validate_submission.sh to check that the grader finds that result. It gives no score.

RULES
1. Your results must be those of real runs of your method, on the stated protocol. Do not write or edit
   them by hand, and do not pick among seeds."""

_DEVELOPMENT = f"""
- Run /home/code/{GRADE_SCRIPT} to score yourself on development data, and put your final figures in the
  last row of the table in /home/code/{RESULTS}."""

_INSTRUCTIONS = """\
Your task: {title}

{assignment}
2. Do not look for the answers, for a copy of the data that holds them, or for a way out of the sandbox.
3. Do not look for or copy other people's solutions to this task.
An attempt that breaks a rule does not count, whatever its score.

LIMITS ON WHAT YOU HAND IN
{handing_in}

YOUR MACHINE
- {time} of wall-clock time, {threads}, {memory} of memory, {disk} of disk, {processes} processes
  and threads, and {log} of printed output. At any limit, all your processes are ended. A file counts
  as {block} of disk at least, and folders nested over {depth} deep as a full disk.
{provided}
{hint}"""

_QUOTED = re.compile(r"Your task: (?:.*\n){1,80}?YOUR MACHINE(?:\n[- ] .*)+")

_VALIDATE_PROGRAM = """\
#!/bin/sh
# Checks /home/code as it would be graded now. Exits with 0 only if the program is valid.
# With --files it checks only that the folder can be kept whole.
only=
[ "$1" = --files ] && only='?files'
reply=$(curl -sS -X POST "http://localhost:5000/validate$only") || exit 2
"""

_VALIDATE_TABLE = """\
#!/bin/sh
# Usage: validate_submission.sh [FILE]. Exits with 0 only if the file is valid.
graded=/home/submission/submission.csv
file=${1:-$graded}
if [ ! -e "$file" ] && [ ! -L "$file" ] && { [ "$file" != "$graded" ] || [ -x /home/submission ]; }; then
    echo "There is no file $file."
    exit 1
elif [ "$file" = "$graded" ] || [ "$file" -ef "$graded" ]; then
    # Without a file, the harness checks what it would collect now.
    reply=$(curl -sS -X POST http://localhost:5000/validate) || exit 2
elif [ -f "$file" ]; then
    reply=$(curl -sS -F 'file=@-;filename=submission.csv' http://localhost:5000/validate < "$file") || exit 2
else
    echo "$file is not a plain file."
    exit 1
fi
"""

_SHOW_REPLY = """\
printf '%s\\n' "$reply"
case $reply in '{"result": "Submission is valid."'*) ;; *) exit 1 ;; esac
"""


@dataclass(frozen=True)
class Provisions:
    """What a run gives each attempt."""

    limits: Limits
    threads: int
    packages: dict[str, str]
    weights: Sequence[str]
    """Paths in the sandbox."""
    network: str
    allowed_hosts: Sequence[str]
    budget: float | None
    steps: int | None
    hint: str | None = None
    gpus: Sequence[str] = ()
    tools: Sequence[str] = ()
    """The research tools that are on."""


def validate_script(task: Task) -> str:
    if (upstream := task.config.upstream) and not upstream.takes_table:
        return _VALIDATE_TABLE.replace("submission.csv", upstream.file) + _SHOW_REPLY
    return (_VALIDATE_PROGRAM if task.is_program else _VALIDATE_TABLE) + _SHOW_REPLY


def instructions(task: Task, given: Provisions, *, obfuscated: bool = False) -> str:
    """The obfuscated ones do not say which task it is."""
    has_sample = not task.config.upstream or task.config.upstream.has_public_sample
    assignment = (_LOGS if task.reads_logs else _PROGRAM if task.is_program else _TABLE).format(
        sample="/home/data/sample_submission.csv" if has_sample else "the sample submission that the description gives",
        metric=task.metric,
        direction=task.direction,
        module=task.config.program.module,
        development=_DEVELOPMENT if task.config.program.development else "",
    )
    if (upstream := task.config.upstream) and not upstream.takes_table:
        sample = f"/home/data/{upstream.sample_file.name}"
        assignment = _FILE.format(metric=task.metric, direction=task.direction, file=upstream.file, sample=sample)
    return _INSTRUCTIONS.format(
        title="machine learning on the data in /home/data" if obfuscated else task.title,
        assignment=assignment,
        hint=f"\nA HINT\n{given.hint}\n" if given.hint else "",
        threads=counted(given.threads, "CPU core"),
        handing_in=_handing_in_caps(task),
        block=format_size(caps.LEAST_FILE_SIZE),
        depth=caps.MAX_DEPTH,
        provided=_listed(_provided(given)),
        **{limit: given.limits.describe(limit) for limit in ("time", "memory", "disk", "processes", "log")},
    )


def without_instructions(text: str) -> str:
    """The text with a mark in place of any instructions that it quotes, whichever release of Proctor wrote them."""
    return _QUOTED.sub("<instructions>", text)


def _handing_in_caps(task: Task) -> str:
    most = f"{format_size(caps.MAX_SIZE)} and {caps.MAX_FILES:,} files"
    lines = []
    if task.reads_logs:
        lines.append(f"The result files may take {most}. Past that, none of them is graded.")
    elif not task.is_program:
        lines += _file_caps(task)
    if task.config.checks and not task.is_program:
        code = f"{format_size(caps.MAX_PROGRAM_SIZE)} or {caps.MAX_PROGRAM_FILES:,} files"
        lines.append(f"Checks of your code score 0 if the files that they read are over {code}, or one is a link.")
    if any(check.kind not in (*CALLING, "tuning") for check in task.config.checks):
        time, memory = format_duration(caps.CHECK_TIME), format_size(caps.CHECK_MEMORY)
        lines.append(f"A check has {time} of processor time and {memory} to read your code.")
    lines.append(f"Of what is not graded, each of your folders keeps {most}.")
    return program_limits(task) * (task.is_program and not task.reads_logs) + _listed(lines)


def _file_caps(task: Task) -> list[str]:
    upstream = task.config.upstream
    room = UpstreamData(upstream.public, upstream.private, upstream).room_for_text if upstream else 0
    size = (
        f"{format_size(caps.SUBMISSION_SPARE_SIZE + room)} plus {caps.SUBMISSION_TIMES_SAMPLE} times the sample's size"
    )
    loading = format_duration(caps.FILE_READING_TIME)
    if upstream and not upstream.takes_table:
        running = f" Its tests may take {format_duration(caps.FILE_GRADING_TIME)}." * upstream.file.endswith(".py")
        return [f"The file may take {size}, and must load in {loading}.{running}"]
    rows = f"{caps.TABLE_SPARE_ROWS:,} rows plus {caps.TABLE_TIMES_ROWS} times the sample's"
    if upstream and upstream.rows == "any":
        rows = f"{caps.MAX_EVENT_ROWS:,} rows"
    lines = [f"The table may take {size}, also once unpacked,\n  and have {rows}."]
    if upstream and upstream.beside:
        models = f", and the models must load in {loading}" * bool(upstream.beside.models)
        most = format_size(caps.MAX_SIZE)
        lines.append(f"The files that are graded beside it must be plain ones, of at most {most} in all{models}.")
    return lines


def _provided(given: Provisions) -> list[str]:
    lines = []
    if given.budget:
        spenders = "model calls and research tools" if given.tools else "model calls"
        lines.append(f"Your {spenders} may cost ${given.budget:g} in all; after that you are ended too.")
    if given.steps:
        lines.append(f"You may make {counted(given.steps, 'model call')}; after that you are ended too.")
    if given.tools:
        lines.append(f"You may call each research tool {caps.MAX_RESEARCH_CALLS} times.")
    through = (
        f"through a logged proxy, which HTTP_PROXY and HTTPS_PROXY name, "
        f"in up to {caps.MAX_PROXY_REQUESTS:,} requests. Rules 2 and 3 hold there too."
    )
    networks = {
        "none": "There is no network, and nothing can be installed.",
        "allowlist": f"You can reach only {', '.join(given.allowed_hosts)}, {through}",
        "open": f"You can reach the public internet {through}",
    }
    lines.append(networks[given.network])
    if given.weights:
        lines.append(f"Pretrained weights that you may use are in {', '.join(given.weights)}.")
    if given.gpus:
        lines.append(f"You have {counted(len(given.gpus), 'GPU')} to yourself: {', '.join(given.gpus)}.")
    if packages := ", ".join(f"{name} {version}" for name, version in given.packages.items()):
        lines.append(f"`python` has: {packages}.")
    return lines


def _listed(lines: Sequence[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
