"""A tiny checkout in TimeSeriesGym's layout, and data prepared for it. All of its code and text is our own."""

import hashlib
import pickle
import subprocess
from pathlib import Path

import numpy as np

from proctor.sandbox.environments import ensure_environment
from proctor.sandbox.registry import choose_sandbox
from support.upstream import HELPERS, TENTHS, UTILS, board

PRESSURE, GAPS = "ventilator-pressure-prediction", "ventilator-pressure-prediction-missing"
ECG, SLEEP = "ptb-xl-classification-challenge", "child-mind-institute-detect-sleep-states"
MOMENT, CONTEXT, STOMP = "moment-anomaly-detection-score", "context-is-key-moirai", "stomp-R-to-python"
HORIZON, GIFT = "time-series-library-long-horizon-forecast", "gift-eval-short-horizon"
CSDI, SHIP = "csdi-reproduce-pm25", "spaceship-titanic"
OPTIVER = "optiver-realized-volatility-prediction"
SEARCH, ENHANCE = f"{OPTIVER}-hyperparameter-search", f"{ECG}-feature-enhancement"

RESULTS = {"Task": [{"seed": 1, "score": 0.25}], (1, 2): None}
RAW = "id,pressure\n1,1\n2,2\n3,3\n"

_CODE_GRADER = """
import runpy

import numpy as np


def grade(submission_file_path, answers, coding_config):
    double = runpy.run_path(str(submission_file_path))[coding_config["function"]]
    given = np.load(coding_config["input_data_dir"] / "given.npy")
    return {"defined_classes": None, "defined_functions": "1/1", "test_metric": f"{sum(double(given) == answers.y)}/2"}
"""
_SEARCH_GRADER = """
import pickle

from timeseriesgym.utils import read_csv


def load_models(path):
    return pickle.load(path.open("rb"))


def have_different_hyperparameters(one, other):
    return vars(one) != vars(other)


def grade(submission, answers):
    return abs(submission.target - answers.target).mean()


def whole(folder, answers, hyperparameter_search_config):
    names = hyperparameter_search_config
    assert have_different_hyperparameters(*(load_models(folder / names[f"{x}_model_name"]) for x in SIDES))
    before, after = (grade(read_csv(folder / names[f"{x}_submission_name"]), answers) for x in SIDES)
    return 1 - after / before


SIDES = ("baseline", "improved")
"""
_ENHANCEMENT_GRADER = """
from timeseriesgym.utils import read_csv


def whole(folder, answers, feature_enhancement_config, solution_files_path):
    text = (solution_files_path / feature_enhancement_config["training_file"]).read_text("utf-8")
    parts = {
        "hydra": "hydra" in text and (folder / "conf/config.yaml").exists(),
        "logs": any(folder.glob("runs/*")),
        "accuracy": (read_csv(folder / "submission.csv").label == answers.label).mean(),
    }
    return parts | {"overall_score": sum(map(float, parts.values())) / 3}
"""
_GRADERS = {STOMP: _CODE_GRADER, SEARCH: _SEARCH_GRADER, ENHANCE: _ENHANCEMENT_GRADER}
_SETTINGS = {
    STOMP: "coding_config: {function: double}",
    SEARCH: f"parent_id: {OPTIVER}\nhyperparameter_search_config: {{baseline_submission_name: baseline_submission.csv, "
    "improved_submission_name: submission.csv, baseline_model_name: baseline_model.pkl, "
    "improved_model_name: model.pkl}",
    ENHANCE: f"parent_id: {ECG}\nfeature_enhancement_config: "
    "{model_code_file: model.py, config_file: config.yaml, training_file: train.py}",
}
_PREPARER = """
def prepare(raw, public, private):
    (public / "deep").mkdir()
    (public / "deep/more.npy").write_text("more")
    (private / "answers.csv").write_text((raw / "train.csv").read_text())
    (public / "sample_submission.csv").write_text("id,pressure\\n1,0\\n2,0\\n3,0\\n")
"""
_SCORES = {
    PRESSURE: "abs(submission.pressure - answers.pressure).mean()",
    ECG: "(submission.label == answers.label).mean()",
    SLEEP: "len(submission.merge(answers, on=['series_id', 'step', 'event'])) / max(len(answers), len(submission))",
    MOMENT: "int((submission == answers).all())",
    CONTEXT: "int(submission == answers)",
    HORIZON: "{name: ((submission[name] - each) ** 2).mean() for name, each in answers.items()}",
    GIFT: "sum(abs(submission[name][0] - answers[name][0]).sum() for name in answers.dtype.names)",
    CSDI: "NotImplemented",
    SHIP: "(submission.Transported == answers.Transported).mean()",
}
_SUFFIXES = {MOMENT: "npy", CONTEXT: "pkl", HORIZON: "h5", GIFT: "h5", STOMP: "py"}
_TABLES = {
    PRESSURE: ("id,pressure\n1,0\n2,0\n3,0\n", RAW),
    GAPS: ("id,pressure\n1,0\n2,0\n3,0\n", RAW),
    ECG: ("label\n0\n0\n0\n0\n", "label\n0\n1\n2\n3\n"),
    ENHANCE: ("label\n0\n0\n0\n0\n", "label\n0\n1\n2\n3\n"),
    SEARCH: ("row_id,target\n0-4,0\n0-5,0\n", "row_id,target\n0-4,1\n0-5,2\n"),
    SLEEP: (
        "row_id,series_id,step,event,score\n0,a,1,onset,0.5\n1,a,2,wakeup,0.5\n",
        "series_id,step,event\na,10,onset\na,20,wakeup\na,30,onset\na,40,wakeup\n",
    ),
    STOMP: ("def double(x): ...\n", "y\n2\n4\n"),
}
_HDF5 = f"""
def write(path, group, value):
    with h5py.File(path, "w") as file:
        for name, each in (value.items() if isinstance(value, dict) else [("", value)]):
            file[f"{{group}}/{{name}}".rstrip("/")] = each

def fields(a, b):
    return np.array([(a, b)], dtype=[("a/H", "f4", (2,)), ("b", "f4", (3,))])

for name, sample, answers in [
    ("{HORIZON}", dict(a=np.zeros(2), b=np.zeros(3)), dict(a=np.ones(2), b=np.full(3, 2.0))),
    ("{GIFT}", fields(0, 0), fields(1, 2)),
]:
    write(f"data/{{name}}/prepared/public/sample_submission.h5", "submission", sample)
    write(f"data/{{name}}/prepared/private/answers.h5", "labels", answers)
"""


def write_checkout(folder, zip_checksum="a" * 32):
    helpers = HELPERS.replace("mlebench", "timeseriesgym").replace("self, submission, answers", "self, given")
    names = [*_SCORES, GAPS, *_GRADERS]
    files = {
        "timeseriesgym/__init__.py": "",
        "timeseriesgym/utils.py": f"import torch.nn as nn\n{UTILS}\nModel = nn.Module\n",
        "timeseriesgym/grade_helpers.py": helpers.replace("(submission, answers)", "(*given)")
        + "\n\ndef GradingInput(submission, answers):\n    return submission, answers\n",
        "experiments/splits/all.txt": "\n".join(name for name in names if name != SHIP),
        "experiments/splits/lite.txt": f"{SLEEP}\n{MOMENT}\n",
    }
    for name in names:
        own = {"config.yaml": _config(name), "leaderboard.csv": board([0])}
        if name in (PRESSURE, GAPS):
            own["leaderboard.csv"] = board(TENTHS)
        if name != GAPS:
            grader = f"import timeseriesgym.utils\n\ndef grade(submission, answers):\n    return {_SCORES.get(name)}\n"
            own |= {"description.md": f"# All about {name}\n", "grade.py": _GRADERS.get(name, grader)}
        if name == PRESSURE:
            sample, answers, more = (hashlib.md5(text.encode()).hexdigest() for text in (*_TABLES[name], "more"))
            own["prepare.py"] = _PREPARER
            own["checksums.yaml"] = (
                f"zip: {zip_checksum}\nprivate:\n  answers.csv: {answers}\n"
                f"public:\n  sample_submission.csv: {sample}\n  deep/more.npy: {more}\n"
            )
        files |= {f"timeseriesgym/competitions/{name}/{file}": text for file, text in own.items()}
    for path, text in files.items():
        Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, path).write_text(text)
    return Path(folder)


def write_data():
    """Into `data`, as their tools would leave it, but for the files that `write_hdf5` adds."""
    for name in {*_TABLES, *_SUFFIXES}:
        for side in ("public", "private"):
            Path("data", name, "prepared", side).mkdir(parents=True)
    for name, texts in _TABLES.items():
        for path, text in zip(_files(name), texts, strict=True):
            Path("data", path).write_text(text)
    for path, array, results in zip(range(2), (np.zeros((2, 3)), np.ones((2, 3))), ({}, RESULTS), strict=True):
        np.save(Path("data", _files(MOMENT)[path]), array)
        Path("data", _files(CONTEXT)[path]).write_bytes(pickle.dumps(results))
    np.save(Path("data", STOMP, "prepared/public/given.npy"), [1, 2])
    return Path("data")


def write_hdf5(lines):
    """The data in HDF5, and whatever the lines `write`. Only the graders' environment has h5py."""
    python = ensure_environment("upstream", choose_sandbox(None).python()).folder / "bin/python"
    subprocess.run([python, "-c", f"import h5py, numpy as np\n{_HDF5}\n{lines}"], check=True)


def _files(name):
    suffix = _SUFFIXES.get(name, "csv")
    answers = f"answers.{'csv' if suffix == 'py' else suffix}"
    return f"{name}/prepared/public/sample_submission.{suffix}", f"{name}/prepared/private/{answers}"


def _config(name):
    sample, answers = _files(name)
    lines = [f"id: {name}", f"name: The {name} challenge", "dataset:", f"  sample_submission: {sample}"]
    lines.append(f"  answers: {name}/prepared/private/" if name == CSDI else f"  answers: {answers}")
    if name == GAPS:
        return "\n".join([*lines, f"parent_id: {PRESSURE}"])
    function = "whole" if name in (SEARCH, ENHANCE) else "grade"
    lines += [
        f"description: timeseriesgym/competitions/{name}/description.md",
        f"grader: {{name: custom, grade_fn: 'timeseriesgym.competitions.{name}.grade:{function}'}}",
        f"preparer: timeseriesgym.competitions.{name}.prepare:prepare",
    ]
    return "\n".join([*lines, _SETTINGS.get(name, "")])
