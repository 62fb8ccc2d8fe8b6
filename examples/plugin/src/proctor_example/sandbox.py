"""A sandbox in which Python code that forgets to set a seed still does the same each time."""

from dataclasses import replace

from proctor.plugins import Bubblewrap, Job, Outcome

FOLDER = "/home/.seeded"

# Python imports sitecustomize as it starts. NumPy is slow to import, so it is seeded only once something imports it.
SITECUSTOMIZE = """\
import random
import sys
from importlib.machinery import PathFinder


class SeedNumpy:
    def find_spec(self, name, path, target=None):
        if name != "numpy.random" or not (spec := PathFinder.find_spec(name, path)):
            return None
        execute = spec.loader.exec_module

        def execute_and_seed(module):
            execute(module)
            module.seed(0)

        spec.loader.exec_module = execute_and_seed
        return spec


random.seed(0)
sys.meta_path.insert(0, SeedNumpy())
"""


class Seeded(Bubblewrap):
    """Starts each Python process with the seed 0 for string hashes, `random` and NumPy's global generator."""

    def run(self, job: Job) -> Outcome:
        path = ":".join(filter(None, [FOLDER, job.variables.get("PYTHONPATH")]))
        variables = {"PYTHONHASHSEED": "0", **job.variables, "PYTHONPATH": path}
        texts = {**job.texts, f"{FOLDER}/sitecustomize.py": SITECUSTOMIZE}
        return super().run(replace(job, variables=variables, texts=texts))
