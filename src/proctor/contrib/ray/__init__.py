"""Running attempts on the nodes of a Ray cluster. Only `executor` and `nodes` import Ray itself."""

from importlib.util import find_spec

from proctor.core.errors import ProctorError
from proctor.runner.executor import Executor
from proctor.sandbox.protocol import Sandbox


def open_executor(sandbox: Sandbox, cores: int, gpus: int) -> Executor:
    if not find_spec("ray"):
        raise ProctorError("--executor ray needs an extra. Run `pip install 'ml-proctor[ray]'` on every node.")
    from proctor.contrib.ray.executor import RayExecutor

    return RayExecutor(sandbox, cores, gpus)
