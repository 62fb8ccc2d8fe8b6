"""The readers, metrics and exact algorithms behind the frontier tasks on molecules and on sensor recordings."""

import importlib
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import ShortTimeFFT, get_window
from scipy.spatial.transform import Rotation

from proctor.core.home import CATALOG
from proctor.sandbox.environments import ensure_environment
from proctor.sandbox.registry import choose_sandbox
from support.programs import load_module

CANDIDATES = Path(__file__).parents[2] / "benchmarks/frontier/candidates"


@pytest.fixture(autouse=True)
def kit(monkeypatch):
    monkeypatch.syspath_prepend(CATALOG / "kit")
    return lambda name: importlib.import_module(f"proctor_kit.{name}")


def part(task, file):
    (found,) = (each for folder in (CATALOG / "tasks", CANDIDATES) for each in folder.glob(f"frontier-{task}/{file}"))
    return load_module(found)


def cell(numbers):
    return " ".join(map(str, np.ravel(numbers)))


def test_private_numbers_depend_on_the_sources_and_on_the_seed(kit, tmp_path):
    def draw(content, seed):
        (tmp_path / "data").write_text(content)
        return kit("private_random").private_generator(tmp_path, seed).random()

    assert draw("a", 0) == draw("a", 0)
    assert len({draw("a", 0), draw("b", 0), draw("a", 1), np.random.default_rng(0).random()}) == 4


def test_a_structure_with_two_names_is_read_once(kit, tmp_path):
    molecules = kit("molecules")
    same = dict.fromkeys(molecules._NAMES, 1.0) | {"Elements": "['H','F']", "XYZ_Ang": "[[0.,0,0],[0,0,9e-1]]"}
    same |= {"Stoichiometry": "[1,0,0,0,1]", "Mulliken_pop": "[0.4,-0.4]", "Harmonic_Freq_cmi": "[4000.]"}
    changes = [
        [{"SMILES": "first"}, {"SMILES": "another shape", "RotB_GHz": 1.1, "InternalEnergy_0K_au": 1.00001}],
        [{"SMILES": "another energy", "InternalEnergy_0K_au": 1.01}, {"SMILES": "other atoms", "Stoichiometry": "[2]"}],
        [{"SMILES": "repeat", "RotA_GHz": 1.0001, "InternalEnergy_0K_au": 1.00002}],
    ]
    for number, rows in enumerate(changes, start=1):
        pd.DataFrame([same | row for row in rows]).to_csv(tmp_path / f"qm9_part{number}.csv")
    table = molecules.read_molecules(tmp_path)
    assert set(table["smiles"]) == {"first", "another shape", "another energy", "other atoms"}
    assert table["elements"][0] == "H F"
    assert molecules.as_cells(table["positions"], 1)[0] == "0.0 0.0 0.0 0.0 0.0 0.9"


@pytest.mark.parametrize("text", ["1 2.5 -3", " 1\t2.5  -3e0 ", "[1, 2.5, -3]", "[[ 1.   2.5]\n [-3. ]]", "(1,2.5,-3)"])
def test_a_list_of_numbers_is_read_as_python_and_numpy_print_it(kit, text):
    assert kit("number_lists").read_numbers(text, count=3, row=7).tolist() == [1, 2.5, -3]


@pytest.mark.parametrize(
    ("text", "cause"), [("", "holds 0"), ("1,5 2 3", "holds 4"), ("1 ... 3", "only numbers"), ("1 nan 3", "NaN")]
)
def test_a_faulty_list_of_numbers_names_its_row_and_the_cause(kit, text, cause):
    with pytest.raises(kit("errors").InvalidSubmission, match=f"id 7 .*{cause}"):
        kit("number_lists").read_numbers(text, count=3, row=7)


def test_frequencies_are_paired_in_order_and_molecules_count_equally():
    submission = pd.DataFrame({"id": [1, 2], "frequencies": ["310 100 220", "5"]})
    answers = submission.assign(frequencies=["100 200 300", "7"])
    assert part("molecule-spectrum", "grade.py").grade(submission, answers) == (10 + 2) / 2


@pytest.mark.parametrize("seed", range(5))
def test_the_deviation_of_structures_agrees_with_scipy_also_for_a_mirror_image(seed):
    rng, deviation = np.random.default_rng(seed), part("molecule-geometry", "grade.py").deviation
    truth = rng.normal(size=(9, 3))
    turned = part("molecule-geometry", "prepare.py").turned(truth, rng)
    assert deviation(1, cell(turned + 5), cell(truth)) == pytest.approx(0, abs=1e-12)
    for guess in (turned + rng.normal(0, 0.1, truth.shape), -truth):
        expected = Rotation.align_vectors(truth - truth.mean(axis=0), guess - guess.mean(axis=0))[1] / 3
        assert deviation(1, cell(guess), cell(truth)) == pytest.approx(expected)


def test_windows_stay_within_a_recording_and_are_never_nearly_constant(kit):
    sensors = kit("sensors")
    values, lengths = sensors.join_groups([[np.arange(21.0), np.ones(40)], [np.arange(19.0), np.arange(20.0)]])
    starts = sensors.draw_starts(values, lengths, 20, 3, np.random.default_rng(0))
    assert sorted(starts) == [0, 1, 80]
    assert sensors.standard_windows(values, starts, 2).tolist() == [[-1, 1]] * 3


def test_spectrograms_agree_with_scipy():
    segment = np.random.default_rng(0).normal(size=128)
    expected = np.abs(ShortTimeFFT(get_window("hann", 32), 16, fs=1).stft(np.tile(segment, 2), p0=1, p1=9)).T
    assert part("spectrogram-inversion", "grade.py").spectrograms(segment[None], 32, 16)[0] == pytest.approx(expected)


@pytest.mark.slow
def test_elastic_distances_agree_with_aeon(catalog_home, monkeypatch):
    environment = ensure_environment("frontier", choose_sandbox().python())
    monkeypatch.setenv("PATH", str(environment.folder / "bin"), prepend=os.pathsep)
    exact = part("elastic-distances", "starter/elastic.py").exact
    steps = np.arange(40.0)
    series = np.array([2 * np.sin(steps**1.3 / 5), np.cos(steps / 3) + steps % 3 / 2])
    rows = np.arange(35) % 2  # more than one vector's worth
    from_aeon = {"dtw": 5.981929, "erp": 29.965435, "msm": 44.756824, "twe": 68.128991}  # 1.7.0; the root of its DTW
    for kind, expected in from_aeon.items():
        assert exact(kind, series, series, rows, 0 * rows) == pytest.approx(expected * rows, rel=1e-5)
