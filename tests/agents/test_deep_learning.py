"""The recipe of the deep-learning environment. It is too large to install in the default tests."""

from proctor.core.home import CATALOG
from proctor.sandbox.environments import bundled_data


def pins(name):
    lines = (CATALOG / "environments" / name / "requirements.txt").read_text().splitlines()
    return dict(line.split()[0].split("==") for line in lines)


def test_it_has_the_standard_environment_without_its_data_sets():
    assert pins("standard").items() <= pins("deep-learning").items()
    assert set(bundled_data("standard")) <= set(bundled_data("deep-learning"))


def test_it_has_torch_with_the_libraries_of_one_cuda():
    """Those of two releases have the same file names, and would overwrite each other."""
    names = pins("deep-learning")
    assert "torch" in names
    assert len({name.rpartition("-cu")[2] for name in names if name.rpartition("-cu")[2].isdigit()}) == 1
