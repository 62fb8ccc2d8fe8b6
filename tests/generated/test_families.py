"""What every family must do. `-k NAME` chooses one, and `-m slow` tries hundreds of draws and every level."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__

from proctor.authoring.checks.checker import check_task
from proctor.core.files import files_in, remove_tree
from proctor.core.home import CATALOG, PACKAGE
from proctor.generated.family import read_family
from proctor.generated.writer import TRAPS
from proctor.grading.table_grader import grade_table
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.catalog import load_task
from proctor.tasks.preparation import prepare_task

FAMILIES = sorted(file.parent.name for file in CATALOG.glob("families/*/family.toml"))
DIGESTS = Path(__file__).with_name("digests")
PINNED = ["easy/0", "easy/1", "easy/2"]
GIVEAWAYS = r"trap|leak|beware|careful|caution|warning|pitfall|mislead|drift|noisy|label noise|distribution shift|seed"
# Their last bits vary with the processor, the BLAS library or numpy's version. `maths` and `Random` replace them.
VARYING = """
    exp expm1 exp2 log log1p log2 log10 logaddexp power float_power pow cbrt hypot sin cos tan sinh cosh tanh arctan
    arctan2 arcsin arccos atan atan2 erf dot matmul einsum inner tensordot convolve correlate interp polyfit linalg
    fft mean average std var nanmean nanstd corrcoef cov geomspace logspace random argpartition
""".split()  # noqa: SIM905

each_family = pytest.mark.parametrize("family", FAMILIES)


def made(family, draw):
    task = load_task(f"generated/{family}/{draw}")
    return task, prepare_task(task, None)


def size_of(task):
    return sum(file.stat().st_size for file in files_in(task.made()))


def prose_of(task):
    notes = [file.read_text() for file in files_in(task.part("starter")) if file.suffix in (".md", ".txt")]
    return "\n".join([task.title, task.description, *notes])


def assert_valid(family, draws):
    """Returns each draw's traps."""
    giveaways = read_family(CATALOG / "families" / family).giveaways
    named = re.compile(rf"(?i)\b(?:{'|'.join([GIVEAWAYS, *map(re.escape, giveaways)])})")
    traps, descriptions, digests = [], set(), set()
    for draw in draws:
        task, data = made(family, draw)
        assert task.gap, draw
        assert task.gap.ends_at == "ceiling"
        assert not named.search(prose_of(task)), draw
        assert not re.search(r"\[\[\D|\D\]\]", task.description), "an alternative was not chosen"
        assert size_of(task) < 10**6 or not draw.startswith("easy"), draw
        if not task.grades_folder:
            assert grade_table(task, data, data.sample).gap_closed < 1e-9, draw  # anchors keep ten digits
        traps.append(json.loads((task.made() / TRAPS).read_text()))
        descriptions.add(task.description)
        digests.add(data.digest)
        remove_tree(task.made())
    assert len(digests) == len(traps)
    assert len(descriptions) > 0.9 * len(traps)
    return traps


def assert_checked(family, draw, solve=False):
    task = load_task(f"generated/{family}/{draw}")
    assert check_task(task, choose_sandbox(None), solve=solve).problems == [], draw
    remove_tree(task.made())


@each_family
def test_a_few_draws_are_valid_and_one_is_free_of_leaks(family):
    assert_valid(family, [f"easy/{number}" for number in range(3, 7)])
    assert_checked(family, "easy/7")


@each_family
def test_a_name_gives_the_bytes_that_it_gave_before(family):
    """If a released family's draws are meant to change, raise its version. Then run this with UPDATE_GOLDEN=1."""
    draws = [(draw, *made(family, draw)) for draw in PINNED]
    found = "".join(f"{draw} version {task.version} {data.digest}\n" for draw, task, data in draws)
    if os.environ.get("UPDATE_GOLDEN"):
        (DIGESTS / f"{family}.txt").write_text(found)
    assert found == (DIGESTS / f"{family}.txt").read_text()


def varying_operations(file):
    """A line that only computes an anchor may use them, and says so with the comment `# anchors only`."""
    lines = file.read_text().splitlines()
    for node in ast.walk(ast.parse(file.read_text())):
        name = None
        if isinstance(node, ast.Attribute) and node.attr in VARYING:
            owner = ast.unparse(node.value)
            is_ours = owner == "maths" or (node.attr == "random" and owner not in ("np", "numpy"))
            name = None if is_ours else node.attr
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
            name = "@"
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
            is_exact = ast.unparse(node.right) == "2" or ast.unparse(node.left) in ("2", "10", "-1")
            name = None if is_exact else "**"
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("argsort"):
            name = None if "stable" in ast.unparse(node) else "argsort that is not stable"
        elif isinstance(node, ast.Import | ast.ImportFrom):
            modules = [node.module or ""] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
            name = next(
                (each for each in modules if each.split(".")[0] in ("random", "pandas", "scipy", "sklearn")), None
            )
        if name and "# anchors only" not in lines[node.end_lineno - 1]:
            yield f"{file.name}:{node.lineno}: {name}"


@pytest.mark.parametrize("family", [*FAMILIES, "the helpers"])
def test_its_code_uses_nothing_that_varies_between_machines(family):
    files = CATALOG.glob(f"families/{family}/family*.py") if family in FAMILIES else PACKAGE.glob("generated/*.py")
    assert [each for file in files for each in varying_operations(file)] == []


@pytest.mark.slow
@each_family
def test_hundreds_of_draws_are_valid_and_have_each_trap_at_times(family):
    traps = assert_valid(family, [f"easy/{number}" for number in range(200)])
    assert 10 <= traps.count([]) <= 100
    known = read_family(CATALOG / "families" / family).traps
    harder = assert_valid(family, [f"medium/{number}" for number in range(12)])
    assert known
    for name in known:
        assert sum(name in each for each in traps) <= 170, name
        assert any(name in each for each in traps + harder), name


@pytest.mark.slow
@each_family
def test_hundreds_of_draws_are_repeatable_and_free_of_leaks(family):
    for number in range(200):
        assert_checked(family, f"easy/{number}")


@pytest.mark.slow
@each_family
@pytest.mark.parametrize("level", ["easy", "medium", "hard"])
def test_each_level_passes_the_whole_check(family, level, home):
    assert_valid(family, [f"{level}/1", f"{level}/2"])
    assert_checked(family, f"{level}/0", solve=True)


@pytest.mark.slow
@each_family
def test_a_processor_without_simd_makes_the_same_bytes_and_anchors(family, tmp_path):
    names = [f"generated/{family}/{draw}" for draw in [*PINNED, "medium/0"]]
    script = (
        "import sys; from proctor.tasks.catalog import load_tasks\n"
        "from proctor.tasks.preparation import prepare_task\n"
        "for task in load_tasks(sys.argv[1:]): print(prepare_task(task, None).digest, repr(task.measured))\n"
        "assert 'pandas' not in sys.modules"
    )
    other = {
        "NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__),
        "OPENBLAS_CORETYPE": "Nehalem",
        "POLARS_MAX_THREADS": "3",
        "PYTHONHASHSEED": "7",
        "TZ": "Asia/Kathmandu",
        "PROCTOR_HOME": str(tmp_path / "other"),
    }
    found = subprocess.check_output([sys.executable, "-c", script, *names], env=os.environ | other, text=True)
    tasks = map(load_task, names)
    assert found.splitlines() == [f"{prepare_task(task, None).digest} {task.measured!r}" for task in tasks]
