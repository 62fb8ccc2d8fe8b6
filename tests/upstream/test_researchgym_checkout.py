"""ResearchGym's own five graders, from the checkout in RESEARCHGYM_CHECKOUT, on synthetic logs.

Scores are worked out by hand, and baselines are those of their descriptions at commit 148a785.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

import proctor
from proctor.contrib.benchmarks.common.registration import add
from proctor.contrib.benchmarks.researchgym.facts import FACTS
from proctor.core.files import files_in
from proctor.sandbox.environments import ensure_environment
from proctor.tasks.catalog import load_task
from support.containers import use_docker

pytestmark = pytest.mark.upstream


@pytest.fixture(autouse=True)
def registration(home):
    if not (checkout := os.environ.get("RESEARCHGYM_CHECKOUT")):
        pytest.skip("RESEARCHGYM_CHECKOUT names no checkout")
    return add("researchgym", Path(checkout), Path("data"))


def graded(name, files):
    for path, text in files.items():
        Path("code", path).parent.mkdir(parents=True, exist_ok=True)
        Path("code", path).write_text(text)
    grade = proctor.grade(f"researchgym/{name}", "code")
    assert grade.trust == "self-reported"
    return grade, {each.id: each.score for each in grade.subtasks if each.score is not None}


def test_the_splits_starters_and_baselines(registration):
    assert [registration.suites[f"researchgym/{name}"] for name in ("test", "dev")] == [5, 3]
    names = re.compile(rb"SD-LoRA|\b(TCR|PGR|MATTER|TIMING)\b|WuYichen|renwang|yerimoh|drumpt")
    primary = []
    for name in FACTS:
        task = load_task(f"researchgym/{name}")
        code = [file for file in files_in(task.part("starter")) if file.suffix not in (".txt", ".gz", ".pdf")]
        assert not [file for file in code if names.search(file.read_bytes())]
        assert task.hint
        assert {part for part, anchors in task.subtask_anchors.items() if not anchors.baselines} <= {"cheetah-run"}
        primary.append(task.anchors.baseline)
    assert primary == [86.75, 37.8, 3395.21, 83.0, 0.448]


def continual_log(seed, steps, accuracy, anytime):
    step = f"CNN: {{'total': {accuracy}, 'old': 1}}\nAverage Accuracy (CNN): {anytime}\n"
    return f"seed: {seed}\n{step * steps}"


@pytest.mark.parametrize("sandbox", ["bubblewrap", "docker"])
def test_continual_learning(sandbox, monkeypatch):
    if sandbox == "docker":
        use_docker(monkeypatch)
    logs = {f"logs/c100_{seed}.log": continual_log(seed, 10, 86 + seed, 90 + seed) for seed in (0, 1, 5)}
    logs |= {"logs/c100_unfinished.log": continual_log(9, 4, 99, 99), "logs/cub.log": continual_log(0, 10, 70, 1)}
    logs |= {f"logs/inr_t{n}.log": continual_log(0, n, 50 + n, 1) for n in (5, 10, 20)}
    grade, scores = graded("continual-learning", logs | {"logs/imageneta.log": continual_log(0, 10, 40, 1)})
    splits = {"imagenet-r-n5": 55, "imagenet-r-n10": 60, "imagenet-r-n20": 70}
    assert scores == {"cifar100": 88, "cub200": 70, "imagenet-a": 40, **splits}
    assert grade.subtasks[0].figures == pytest.approx({"aaa": 92, "runs": 3, "se": (7 / 3) ** 0.5})
    assert (grade.score, grade.completion, grade.improved) == (88, 1, True)


@pytest.mark.parametrize(("log", "status"), [("nothing", "missing"), (continual_log(0, 10, 250, 1), "invalid")])
def test_continual_learning_without_a_possible_result(log, status):
    assert graded("continual-learning", {"logs/c100.log": log})[0].status == status


def test_cross_modal_retrieval():
    runs = [
        ({"backbone": "clip_reid", "dataset": name}, 0, r1) for name, r1 in (("icfg_pedes", 30), ("cuhk_pedes", 45))
    ]
    pairs = ["flickr", "coco", "fashion", *(f"nocaps_{where}_domain" for where in ("in", "near", "out"))]
    runs += [({"backbone": "clip", "dataset": name}, 60, 40) for name in pairs]
    runs += [({"backbone": "blip", "dataset": name}, 70, 60) for name in pairs[1:]]
    files = {}
    for number, (config, text, image) in enumerate(runs):
        files[f"output/{number}/config.yaml"] = json.dumps(config)
        files[f"output/{number}/evaluate.txt"] = json.dumps({"txt_r1": text, "img_r1": image})
    grade, scores = graded("cross-modal-retrieval", files)
    assert scores == {"reid-clip": 37.5, "qgs-clip-base": 50}
    assert (grade.score, grade.completion, grade.improved) == (37.5, 2 / 7, False)


def test_improving_replay_buffers():
    others = ["Walker2d-v2", "HalfCheetah-v2", "Quadruped-Walk", "Reacher-Hard", "Finger-Turn-Hard", "Walker-Walk"]
    runs = [("Hopper-v2", 3000), ("Hopper-v2", 3500), ("Hopper-v2", 4000), *((name, 7) for name in others)]
    runs += [("cheetah-run", 600), ("cheetah-run-pixel", 400)]
    records = [{"environment": name, "metrics": {"average_return": value}} for name, value in runs]
    grade, scores = graded("improving-replay-buffers", {"logs/all.json": json.dumps(records), "logs/cut.json": "{"})
    assert scores == {"hopper-v2": 3500, "cheetah-run": 600, **{name.lower(): 7 for name in others}}
    assert (grade.subtasks[0].figures, grade.completion, grade.improved) == ({"sd": 500, "runs": 3}, 1, True)


def test_materials_tokenization():
    tables = {
        "1/preds/ner/sofc/cv_1/res_old_bert-crf.pkl": [0.1, 0.1],
        "1/preds/ner/sofc/cv_2/res_a_bert-crf.pkl": [0.84, 0.88],
        "2/preds/ner/sofc/cv_1/res_a_bert-crf.pkl": [0.80, 0.84],
        "2/preds/ner/sofc_slot/cv_1/res_a_bert-crf.pkl": [0.6, 0.7],
        "2/preds/ner/matscholar/res_a_bert-crf.pkl": [0.7, 0.8],
        "2/preds/relation_classification/res_a.pkl": [0.5, 0.5],
    }
    script = f"""
import pandas, pathlib
for path, macro in {tables}.items():
    (file := pathlib.Path("code/grading/runs", path)).parent.mkdir(parents=True)
    pandas.DataFrame([macro, [x + 0.05 for x in macro]], index=["Test macro_f1", "Test micro_f1"]).to_pickle(file)
"""
    subprocess.run([ensure_environment("upstream").folder / "bin/python", "-c", script], check=True)
    files = {
        "grading/runs/3/preds/cls/pc_summary.json": json.dumps({"test_accuracy_list": [0.9, 1.0]}),
        "grading/runs/3/preds/generation/gen_summary.json": json.dumps({"macro": {"SAR": [0.2, 0.4]}}),
    }
    grade, scores = graded("materials-tokenization", files)
    assert scores == pytest.approx(
        {"ner-sofc": 84, "ner-matscholar": 80, "slots": 65, "relations": 50, "paragraphs": 95, "generation-sar": 30}
    )
    assert (grade.subtasks[0].seeds, grade.completion, grade.improved) == (pytest.approx([82, 86]), 6 / 12, True)


def test_time_series_explanation():
    real = [
        ("Average", 0.1, "your_method", 0.4),
        ("Average", 0.1, "your_method", 0.6),
        ("Zeros", 0.1, "your_method", 1),
    ]
    real += [("Average", 0.2, "your_method", 9), ("Average", 0.1, "ig", 9)]
    files = {
        "logs/pam/a.csv": "".join(f"0,0,{fill},{share},{name},0,0,0,0,{cpd}\n" for fill, share, name, cpd in real),
        "logs/hmm.csv": "0,0,Average,your_method,0,0,0,0.15,0,0.9,0.3\n",
        "logs/switch_feature.csv": "0,0,Average,your_method,0,0,0,0.25,0,0.8,0.4\n",
    }
    grade, scores = graded("time-series-explanation", files)
    assert scores == {"pam-average": 0.5, "pam-zeros": 1, "switch-feature": 0.25, "state": 0.15}
    assert (grade.subtasks[-1].figures, grade.completion, grade.improved) == ({"aup": 0.9, "aur": 0.3}, 4 / 12, True)
