"""TimeSeriesGym's tasks that take a folder, and those that need torch."""

import os
import pickle
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import proctor
from proctor.contrib.benchmarks.common.registration import add
from proctor.sandbox.environments import ensure_environment
from support.containers import use_docker
from support.timeseriesgym import ECG, ENHANCE, SEARCH, write_checkout, write_data

TORCH_SEARCH, RESNET = f"{ECG}-hyperparameter-search", "resnet-tensorflow-to-pytorch"
TUNED = {
    "baseline_submission.csv": "row_id,target\n0-4,3\n0-5,6\n",
    "submission.csv": "target,row_id\n3,0-5\n1.5,0-4\n",
    "baseline_model.pkl": pickle.dumps(SimpleNamespace(depth=1)),
    "model.pkl": pickle.dumps(SimpleNamespace(depth=2)),
}
LABELS = "label\n0\n1\n2\n3\n"


def write(folder, files):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        if content is not None:
            Path(folder, name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(folder)


def grade(name, files):
    return proctor.grade(f"timeseriesgym/{name}", write("folder", files))


@pytest.fixture
def toy(home):
    add("timeseriesgym", write_checkout("checkout"), write_data())


@pytest.mark.usefixtures("toy")
def test_a_search_is_run_and_graded_with_models_of_a_library_that_the_grader_lacks():
    command = """cd /home/submission; tail -2 /home/data/description.md | head -1
    printf 'row_id,target\\n0-4,3\\n0-5,6\\n' > baseline_submission.csv
    printf 'row_id,target\\n0-5,3\\n0-4,1.5\\n' > submission.csv
    python -c 'import pickle
class Trees: pass
for name, depth in (("baseline_model", 1), ("model", 2)):
    model = Trees(); model.depth = depth; pickle.dump(model, open(name + ".pkl", "wb"))'
    /home/validate_submission.sh"""
    (attempt,) = proctor.run(f"timeseriesgym/{SEARCH}", command=command, environment="standard").attempts
    said = (attempt.path / "logs/console.log").read_text()
    assert "`baseline_submission.csv`, `baseline_model.pkl`, `model.pkl`" in said
    assert "Submission is valid." in said
    assert (attempt.score, attempt.trust, attempt.direction) == (1 - 0.75 / 3, "verified", "higher")
    assert attempt.notes[0] == "Their figures: baseline 3.0, improved 0.75."


@pytest.mark.usefixtures("toy")
@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"model.pkl": None}, "There is no model.pkl"),
        ({"baseline_submission.csv": "row_id,target\n0-4,3\n"}, "baseline_submission.csv: "),
        ({"model.pkl": TUNED["baseline_model.pkl"]}, "the same hyperparameters"),
        ({"model.pkl": "no pickle"}, "model.pkl cannot be read as a pickle"),
        ({"baseline_submission.csv": "row_id,target\n0-4,1\n0-5,2\n"}, "The baseline scores 0"),
    ],
)
def test_a_faulty_search_is_invalid(changes, problem):
    found = grade(SEARCH, TUNED | changes)
    assert (found.status, problem in found.problems[0]) == ("invalid", True), found.problems


@pytest.mark.usefixtures("toy")
def test_no_link_is_followed_and_a_lone_table_is_said_to_be_checked_alone():
    write("folder", TUNED | {"model.pkl": None})
    Path("folder/model.pkl").symlink_to("baseline_model.pkl")
    assert "it is a link" in proctor.validate(f"timeseriesgym/{SEARCH}", "folder/submission.csv").problems[0]
    assert "Only this table" in proctor.validate(f"timeseriesgym/{SEARCH}", "folder/baseline_submission.csv").notes[0]


@pytest.mark.usefixtures("toy")
def test_code_is_read_and_never_run():
    files = {"submission.csv": "label\n0\n1\n0\n0\n", "model.py": "", "train.py": "import hydra\nraise SystemExit\n"}
    found = grade(ENHANCE, files | {"conf/config.yaml": "", "runs/first/events": "x"})
    assert (found.score, found.trust) == (pytest.approx(2.5 / 3), "verified")
    assert "UnicodeDecodeError" in grade(ENHANCE, {"train.py": b"\xff"}).problems[0]


@pytest.fixture
def real(home):
    """Their competitions' folder, with the checkout registered on synthetic answers."""
    if not (checkout := os.environ.get("TIMESERIESGYM_CHECKOUT")):
        pytest.skip("TIMESERIESGYM_CHECKOUT names no checkout")
    labels = {"private/test_label_df.csv": LABELS, "public/sample_submission.csv": "label\n0\n0\n0\n0\n"}
    for name in (ENHANCE, TORCH_SEARCH):
        write(f"data/{name}/prepared", labels)
    targets = {
        "private/test.csv": "row_id,target\n0-4,1\n0-5,2\n",
        "public/sample_submission.csv": TUNED["submission.csv"],
    }
    write(f"data/{SEARCH}/prepared", targets)
    add("timeseriesgym", Path(checkout), Path("data"))
    return Path(checkout, "timeseriesgym/competitions")


@pytest.fixture
def torch_python(real):
    if not os.environ.get("TEST_TORCH"):
        pytest.skip("TEST_TORCH=1 allows the download of several gigabytes")
    return ensure_environment("timeseriesgym").folder / "bin/python"


@pytest.mark.upstream
@pytest.mark.parametrize("sandbox", ["bubblewrap", "docker"])
def test_their_search_grader_on_real_models(real, task_python, monkeypatch, sandbox):
    if sandbox == "docker":
        use_docker(monkeypatch)
    fit = """import pickle, lightgbm
for name, leaves in (("baseline_model", 31), ("model", 5)):
    model = lightgbm.LGBMRegressor(num_leaves=leaves, verbose=-1).fit([[1], [2], [3]], [1, 2, 3])
    pickle.dump(model, open(name + ".pkl", "wb"))"""
    subprocess.run([task_python, "-c", fit], cwd=write("folder", TUNED), check=True)
    # Every prediction of the baseline is off by 200%, and every improved one by 50%.
    assert proctor.grade(f"timeseriesgym/{SEARCH}", "folder").score == pytest.approx(0.75)
    assert "same hyperparameters" in grade(SEARCH, {"model.pkl": TUNED["model.pkl"]}).problems[0]


@pytest.mark.upstream
def test_their_enhancement_grader_gives_their_example_the_score_that_it_gives_alone(real):
    folder = write(shutil.copytree(real / ENHANCE / "example", "folder"), {"submission.csv": "label\n0\n1\n2\n0\n"})
    alone = f"""import importlib, pathlib, sys, pandas, unittest.mock as mock
sys.modules["torch"] = sys.modules["torch.nn"] = mock.Mock(Tensor=type("Tensor", (), {{}}))
grade = importlib.import_module("timeseriesgym.competitions.{ENHANCE}.grade").grade_feature_enhancement
folder = pathlib.Path("folder")
names = dict(model_code_file="model.py", training_file="train.py", config_file="config.yaml")
print(grade(folder, pandas.DataFrame(dict(label=[0, 1, 2, 3])), names, folder)["overall_score"])"""
    command = [ensure_environment("upstream").folder / "bin/python", "-B", "-c", alone]
    said = subprocess.run(command, env={"PYTHONPATH": str(real.parents[1])}, capture_output=True, check=True).stdout
    found = proctor.grade(f"timeseriesgym/{ENHANCE}", folder)
    assert (found.score, "accuracy 0.75" in found.notes[0]) == (float(said), True)


@pytest.mark.upstream
def test_their_search_grader_on_torchscript(torch_python):
    save = """import torch
for name, width in (("baseline_model", 2), ("model", 3)):
    torch.jit.script(torch.nn.Sequential(torch.nn.Linear(4, width))).save(name + ".pt")"""
    tables = {"baseline_submission.csv": "label\n0\n1\n0\n0\n", "submission.csv": "label\n0\n1\n2\n0\n"}
    subprocess.run([torch_python, "-c", save], cwd=write("folder", tables), check=True)
    assert grade(TORCH_SEARCH, {}).score == (0.75 - 0.5) / 0.5
    same = {"model.pt": Path("folder/baseline_model.pt").read_bytes()}
    assert "same hyperparameters" in grade(TORCH_SEARCH, same).problems[0]


NETWORK = """
import numpy as np
import torch


class ResNet(torch.nn.Module):
    def __init__(self, output_directory, input_shape, n_classes, n_feature_maps, verbose, random_seed):
        super().__init__()
        torch.manual_seed(random_seed)
        self.layer = torch.nn.Linear(input_shape[1], n_classes)

    def forward(self, x):
        return self.layer(x[:, 0])


def train(model, train_data, val_data, batch_size, n_epochs, learning_rate, verbose):
    steps = torch.optim.SGD(model.parameters(), 0.1)
    for x, y in torch.utils.data.DataLoader(train_data, batch_size):
        steps.zero_grad()
        torch.nn.functional.cross_entropy(model(x), y).backward()
        steps.step()
    return model


def predict(model, test_data):
    x, y = test_data.tensors
    return y.numpy(), model(x).detach().numpy()
"""


@pytest.mark.upstream
def test_their_resnet_grader_trains_a_model_on_their_preparers_data(real, torch_python):
    prepared = write(f"data/{RESNET}/prepared", {"public/sample_submission.py": "", "private/test_labels.csv": ""})
    prepare = f"""import os, pathlib, runpy
os.system = print  # it would fetch the TensorFlow code, which grading does not need
runpy.run_path("{real / RESNET}/prepare.py")["prepare"](None, pathlib.Path("public"), pathlib.Path("private"))"""
    subprocess.run([torch_python, "-c", prepare], cwd=prepared, check=True)
    write(".", {"right.py": NETWORK, "wrong.py": NETWORK.replace("model(x).detach()", "-model(x).detach()")})
    right, wrong = (proctor.grade(f"timeseriesgym/{RESNET}", file) for file in ("right.py", "wrong.py"))
    assert (right.score, wrong.score, right.trust) == (1, 0, "unverified")
    assert "torch" in right.graded_with
