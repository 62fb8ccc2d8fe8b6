"""What an environment.toml can add to its packages, and the frontier environment, which uses all of it."""

import pytest

import proctor
from proctor.core.errors import ProctorError
from proctor.core.home import CATALOG
from proctor.sandbox.environments import bundled_data, ensure_environment, find_environment
from support.containers import use_docker
from support.programs import write_files, write_program_task
from support.tasks import write_task

RECIPE = {
    "requirements.txt": "",
    "environment.toml": """
        schema = 1
        note = "`greet` greets."
        speed_matters = true
        [commands]
        greet = 'cat "$ENVIRONMENT"/built/greeting'
    """,
    "build.py": """
        import os, pathlib, sys
        pathlib.Path(sys.argv[1], "greeting").write_text(f"hello {os.environ.get('OF_THE_HOST')}\\n")
    """,
}

C = r"""
#include <math.h>
#include <pthread.h>
#if defined __x86_64__
#include <immintrin.h>
static double twice(double x) { return _mm_cvtsd_f64(_mm_add_pd(_mm_set1_pd(x), _mm_set1_pd(x))); }
#else
static double twice(double x) { return x + x; }
#endif
static void *work(void *x) { *(double *)x = twice(exp(log(*(double *)x))); return 0; }
double f(double x) { pthread_t t; pthread_create(&t, 0, work, &x); pthread_join(t, 0); return x; }
int main(void) { volatile __int128 large = 9; return round(f(3)) != 6 || large / 4 != 2; }
"""
CXX = """
#include <stdexcept>
#include <thread>
#include <vector>
extern "C" double f(double x) {
    std::vector<double> v{x};
    std::thread([&] { v[0] *= 3; }).join();
    try { return v.at(1); } catch (std::out_of_range &) { return v[0]; }
}
"""
COMPILED = f"""
import ctypes, pathlib, subprocess, tempfile

def compiled(compiler):
    folder = pathlib.Path(tempfile.mkdtemp())
    source = folder / ("f.cpp" if "++" in compiler else "f.c")
    source.write_text({CXX!r} if "++" in compiler else {C!r})
    subprocess.run([compiler, "-O3", "-march=native", "-shared", source, "-o", folder / "f.so"], check=True)
    f = ctypes.CDLL(str(folder / "f.so")).f
    f.restype, f.argtypes = ctypes.c_double, [ctypes.c_double]
    return f
"""
PREPARE = f"""{COMPILED}
def prepare(raw, public, private, seed):
    (public / "note.txt").write_text("x")
    for name, compiler in (("double", "cc"), ("triple", "c++")):
        f = compiled(compiler)
        (private / f"{{name}}.csv").write_text(f"1,{{f(1)}}\\n3,{{f(3)}}\\n")
"""
GRADE = f"""{COMPILED}
import numpy as np

def grade(trial):
    x, y = np.loadtxt(trial.data / f"{{trial.subtask}}.csv", delimiter=",", unpack=True)
    assert np.allclose(y, x * (2 if trial.subtask == "double" else 3)) and round(compiled("cc")(4)) == 8
    with trial.start() as program:
        return {{"mae": abs(program.call("predict", trial.subtask, x) - y).mean()}}
"""
METHOD = f"""{COMPILED}
import jax, numpy, optax

def predict(name, x):
    slope = jax.jit(jax.grad(lambda w: optax.l2_loss(w, 0.0)))(1.0)
    return numpy.array(list(map(compiled("gcc" if name == "double" else "g++"), x))) * float(slope)
"""


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    folder = write_files(tmp_path / "catalog/environments/mine", RECIPE)
    monkeypatch.setenv("PROCTOR_CATALOGS", str(tmp_path / "catalog"))
    return folder


@pytest.mark.usefixtures("recipe")
@pytest.mark.parametrize("sandbox", ["bubblewrap", pytest.param("docker", marks=pytest.mark.slow)])
def test_an_agent_gets_the_commands_the_note_and_what_a_sandboxed_script_built(task, monkeypatch, sandbox):
    if sandbox == "docker":
        use_docker(monkeypatch)
    monkeypatch.setenv("OF_THE_HOST", "leaked")
    with proctor.Gym(task, environment="mine") as gym:
        assert "\n- `greet` greets.\n" in gym.reset()
        assert gym.step("echo again > 'a b'; greet 'a b'").output == "hello None\nagain\n"
    assert proctor.read_run(gym.runs[0]).plan.environments["mine"].speed_matters


def test_a_build_script_is_part_of_the_digest_and_its_failure_leaves_nothing(recipe):
    before = find_environment("mine").digest
    (recipe / "build.py").write_text("raise SystemExit('no such luck')")
    assert find_environment("mine").digest != before
    with pytest.raises(
        ProctorError, match=r"(?s)build.py of the 'mine' environment exited with status 1.*no such luck"
    ):
        ensure_environment("mine")
    assert not find_environment("mine").folder.exists()


def test_a_command_cannot_be_named_by_a_path(recipe):
    (recipe / "environment.toml").write_text('schema = 1\n[commands]\n"../python" = "true"')
    with pytest.raises(ProctorError, match=r"commands\.\.\./python"):
        ensure_environment("mine")


def test_frontier_has_the_standard_pins_without_their_data_sets():
    standard, frontier = (
        set((CATALOG / "environments" / name / "requirements.txt").read_text().splitlines())
        for name in ("standard", "frontier")
    )
    assert standard < frontier
    assert set(bundled_data("standard")) <= set(bundled_data("frontier"))


@pytest.mark.slow
@pytest.mark.usefixtures("catalog_home")
@pytest.mark.parametrize("sandbox", ["bubblewrap", "docker"])
def test_every_part_of_a_task_can_compile_and_a_small_program_can_use_jax(tmp_path, monkeypatch, sandbox):
    if sandbox == "docker":
        use_docker(monkeypatch)
    data = dict.fromkeys(
        f"{folder}/{name}.csv" for folder in ("private", "public/dev") for name in ("double", "triple")
    )
    files = {**data, "prepare.py": PREPARE + f"# {sandbox}", "grade.py": GRADE}
    program = 'seeds = 1\ndevelopment = false\nmemory = "512MB"'
    task = write_program_task(tmp_path / "compiles", program=program, files=files)
    (task / "task.toml").write_text('environment = "frontier"\n' + (task / "task.toml").read_text())
    with proctor.Gym(task) as gym:
        assert "`cc` and `c++`" in gym.reset()
        gym.step(f"cat > method.py <<'END'\n{METHOD}\nEND\ncat > /tmp/f.c <<'END'\n{C}\nEND")
        assert gym.step("gcc /tmp/f.c -o /tmp/f -lm && /tmp/f && gcc -dumpversion").output.startswith("22.")
        attempt = gym.finish()
    assert [(each.problem, each.score) for each in attempt.subtasks] == [("", pytest.approx(0, abs=1e-9))] * 2


@pytest.mark.slow
@pytest.mark.usefixtures("catalog_home")
def test_automl_runs_in_frontier(tmp_path):
    rows = [(number, number % 10) for number in range(300)]
    files = {
        "public/train.csv": "id,x,y\n" + "".join(f"{row},{x},{3 * x}\n" for row, x in rows[4:]),
        "public/test.csv": "id,x\n" + "".join(f"{row},{x}\n" for row, x in rows[:4]),
    }
    answers, sample = ("id,y\n" + "".join(f"{row},{by * x}\n" for row, x in rows[:4]) for by in (3, 0))
    task = write_task(tmp_path / "line", answers=answers, sample=sample, files=files)
    (attempt,) = proctor.run(task, agent="automl", environment="frontier").attempts
    assert attempt.score < 0.5
