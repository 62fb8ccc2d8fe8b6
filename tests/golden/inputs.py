"""Small inputs, written into the working folder."""

from pathlib import Path

from support import timeseriesgym, upstream

SMALL = 'cores = 1\nmemory = "1GB"\ndisk = "1GB"\n'
"""Limits for an experiment that fit any machine."""

_RESEARCH = "researchgym/tasks/test/improving-replay-buffers"
_RESEARCH_DESCRIPTION = """Make the robot hop.

| Robot | Walker2d-v2 | Hopper-v2 |
|---|---|---|
| Idle | 5 ± 1 | 10.5 ± 2 |
"""


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


def write_table(name):
    rows = [
        (30 + row * 37 % 101, 1 + row % 5, ("north", "south", "east")[row % 3], row * 53 % 47) for row in range(120)
    ]
    lines = [f"{area},{rooms},{side},{2 * area + 15 * rooms + noise}.5\n" for area, rooms, side, noise in rows]
    write({name: "area,rooms,side,price\n" + "".join(lines)})


def checkout(benchmark):
    """Writes a stand-in for it into a folder of its name, and returns the command that registers that."""
    if benchmark == "researchgym":
        files = {
            "task_description.md": _RESEARCH_DESCRIPTION,
            "idea_hint.txt": "Try springs.\n",
            "blocked_urls.yaml": "urls: [papers.example/abs/1234.56789]\n",
            "grading/grade.py": "print(1)\n",
            "train.py": "STEPS = 1\n",
        }
        write({f"{_RESEARCH}/{name}": text for name, text in files.items()})
    elif benchmark == "mle-bench":
        upstream.write_checkout(benchmark, git=False)
        upstream.write_data("data")
    else:
        timeseriesgym.write_checkout(benchmark)
        timeseriesgym.write_data()
    return f"upstream add {benchmark} {benchmark} --data-dir data"
