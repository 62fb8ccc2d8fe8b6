"""Compiles native/ into one library in lib/ for each shape of lattice. Needs AVX-512 with VNNI and BF16."""

import subprocess

from tasks import ROOT, TASKS, Task

FLAGS = [
    "-O3",
    "-std=c++20",
    "-march=native",
    "-mprefer-vector-width=512",
    "-ffinite-math-only",
    "-fno-math-errno",
    "-fno-signed-zeros",
    "-Wno-vla-cxx-extension",
    "-fno-exceptions",
    "-nostdlib++",
    "-shared",
    "-fPIC",
    "-s",
]


def build(task: Task) -> None:
    shape = {"SEGMENTS": task.segments, "MATCH": task.match, "SKIP": task.skip, "BAND": task.band}
    defines = [f"-D{name}={value}" for name, value in shape.items()]
    task.library.parent.mkdir(exist_ok=True)
    partial = task.library.with_suffix(".partial")
    subprocess.run(["cc", *FLAGS, *defines, *sorted((ROOT / "native").glob("*.cpp")), "-o", partial], check=True)
    partial.replace(task.library)


if __name__ == "__main__":
    for each in TASKS.values():
        build(each)
