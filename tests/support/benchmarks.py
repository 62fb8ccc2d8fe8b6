"""Registers a tiny checkout of each benchmark, in the working folder."""

from pathlib import Path

from proctor.contrib.benchmarks.common.registration import add
from support import timeseriesgym, upstream
from support.programs import write_files

_RESEARCH_TASK = {
    "task_description.md": "Make the robot hop.\n",
    "blocked_urls.yaml": "urls: [papers.example/abs/1234.56789]\n",
    "grading/grade.py": "",
}


def register_benchmarks():
    upstream.write_checkout(Path("mle"), git=False)
    add("mle-bench", Path("mle"), Path("mle-data"))
    add("timeseriesgym", timeseriesgym.write_checkout("gym"), timeseriesgym.write_data())
    write_files(Path("research/tasks/test/improving-replay-buffers"), _RESEARCH_TASK)
    add("researchgym", Path("research"), Path("research-data"))
