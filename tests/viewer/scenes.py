"""One set of real runs with something for every part of the pages, and hostile text wherever an agent can put it."""

import json
import shlex
from pathlib import Path
from unittest.mock import patch

import proctor
from proctor.records.folder import find_runs, read_run
from proctor.reports.summary import summarise
from proctor.viewer.site import write_site
from support.judges import SOLVE, answer
from support.programs import EXACT, write_program_task
from support.provider import Provider, Reply
from support.tasks import HAND_IN_SAMPLE, hand_in, write_task

HOSTILE = (
    "</script></pre></title>\"'><script>window.hacked=1</script><img src=x onerror='window.hacked=1'>"
    "{{ 7*191 }}<b id=injected>"
)
HOSTILE_NAME = "<img src=x onerror=window.hacked=1>.html"
SECRET = "the_secret_recipe"
LEADERBOARD = "score\n" + "".join(f"{0.2 * place:.1f}\n" for place in range(1, 21))
"""Of 20 entries, so gold needs 0.4, silver 0.8 and bronze 1.6."""

_ANCHORS = "[anchors]\ntrivial = 2.5\nreference = 0.5\n"
_MODEL = {"model": "openai/scripted", "price": "2,10", "steps": 20}


def off_by(error):
    return "id,y\\n" + "".join(f"{row},{row + error}\\n" for row in range(1, 5))


def make_runs(folder):
    """In `folder`/runs: `good` errs by 0.5, `poor` by 2 with seed 0 and hands in nothing with seed 1."""
    files = {"solutions/reference.py": f"import os\nprint({SECRET!r})\nos.system({hand_in(off_by(0.5))!r})\n"}
    files["solutions/reference.py"] += f"open('/home/code/copy.py', 'w').write({SECRET!r})\n"
    board = {**files, "leaderboard.csv": LEADERBOARD}
    tasks = [
        write_task(folder / "tasks/tides", files=board, extra=_ANCHORS),
        write_task(folder / "tasks/winds", files=files, extra=_ANCHORS),
    ]
    runs = folder / "runs"
    proctor.run(tasks, command=hand_in(off_by(0.5)), seeds=2, jobs=2, out=runs / "good")
    labelled = {"DATA": str(folder / "elsewhere"), "NOTE": HOSTILE}  # these set it apart, so its label has them
    poor = f'[ "$PROCTOR_SEED" = 0 ] && {hand_in(off_by(2))}'
    proctor.run(tasks, command=poor, seeds=2, jobs=2, out=runs / "poor", env=labelled)
    proctor.run(tasks, agent="reference", jobs=2, out=runs / "reference")
    _hostile(tasks[0], runs / "hostile")
    _tree(tasks[0], runs / "tree")
    method = f"printf %s {shlex.quote(EXACT)} > method.py; rm baselines/zero.py; echo '# Notes' > notes.md"
    proctor.run(write_program_task(folder / "tasks/factors"), command=f"cd /home/code; {method}", out=runs / "program")
    return runs


def _hostile(task, out):
    quoted = shlex.quote(HOSTILE)
    commands = [
        f"echo {quoted} | tee /home/logs/page.html {shlex.quote('/home/code/' + HOSTILE_NAME)}; {HAND_IN_SAMPLE}",
        f"printf 'import os\\n{SOLVE}\\n' > /home/code/solve.py; seq 1 60; sleep 0.6",
        "find / -name 'answers.csv' 2>/dev/null -maxdepth 1",
        hand_in(off_by(1)),
    ]
    script = [Reply(f"Step {at}. {HOSTILE}", [("shell", {"command": each})]) for at, each in enumerate(commands, 1)]
    script += [Reply(calls=[(HOSTILE, {HOSTILE: 1})]), Reply(calls=[("end", {"summary": "A lighthouse."})])]
    with Provider(script) as provider, patch.dict("os.environ", provider.env):
        proctor.run(task, agent="react", out=out, **_MODEL)
    with Provider([answer(1, reason=HOSTILE)]) as provider, patch.dict("os.environ", provider.env):
        proctor.judge(out, models="openai/scripted", price="1,1")
    proctor.audit(out)


def _tree(task, out):
    def node(code, plan, metric):
        review = json.dumps({"buggy": metric is None, "summary": HOSTILE, "metric": metric})
        return [Reply(f"{plan}\n```python\n{code}\n```\n"), Reply(review)]

    script = [Reply("```python\nno_validation\n```\n")] * 2 + node("import lighthouse", HOSTILE, None)
    for plan, error in (("Fix the import.", 2), ("Shift it less.", 1)):
        script += node(f"open('/home/submission/submission.csv', 'w').write('{off_by(error)}')", plan, error)
    with Provider(script) as provider, patch.dict("os.environ", provider.env):
        env = {"NODES": "3", "LOOKS": "0", "DRAFTS": "1", "DEBUG_PROBABILITY": "1", "DEBUG_DEPTH": "1"}
        proctor.run(task, agent="tree", out=out, env=env, **_MODEL)


def write_site_of(paths, folder, **options):
    found = [read_run(path) for path in find_runs(paths)]
    return write_site(found, summarise(found), folder, **options).parent


def text_of(site):
    """Of every file but the shared scripts and styles."""
    return "".join(file.read_text() for file in site.rglob("*.*") if file.is_file() and file.parent.name != "assets")


def plan_id(run):
    return json.loads((Path(run) / "plan.json").read_text())["id"]


def attempt_address(run, task="tides", seed=0):
    return f"attempts/{plan_id(run)}/{task}/{seed}/index.html"


def group_address(run):
    return f"groups/{plan_id(run)}-verified.html"
