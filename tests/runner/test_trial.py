"""The trial attempt that `doctor` and each run's start make. The GPU, its driver and torch are stand-ins."""

import pytest

from proctor import ProctorError
from proctor.runner.smoke_test import try_attempt
from proctor.sandbox.environments import empty_environment, site_packages
from proctor.sandbox.gpus import find_gpus
from proctor.sandbox.registry import choose_sandbox
from support.commands import proctor
from support.gpus import pretend_driver, pretend_gpus
from support.programs import write_files

CARDS = "".join(f"<gpu><product_name>Toy</product_name><uuid>GPU-{name}</uuid></gpu>" for name in "ab")
CUDA_13 = {"nvidia_cuda_runtime-13.2.86.dist-info/METADATA": "Name: nvidia-cuda-runtime\nVersion: 13.2.86\n"}
OLD_TORCH = """
    __version__ = "2.6.0"
    class version: cuda = "12.4"
    def ones(size, device): raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
"""


@pytest.fixture
def sandbox():
    return choose_sandbox("bubblewrap")


@pytest.fixture
def empty(sandbox):
    return empty_environment(sandbox.python())


def test_an_environment_that_cannot_run_is_refused(sandbox, empty):
    (empty.folder / "bin/python").unlink()
    (write_files(empty.folder, {"bin/python": "#!/bin/sh\necho no libpython >&2; exit 127"}) / "bin/python").chmod(
        0o755
    )
    with pytest.raises(ProctorError, match=r"(?s)status 127.*clean --all.*no libpython"):
        try_attempt(sandbox, empty)


@pytest.mark.parametrize(
    ("driver", "packages", "said"),
    [
        (None, {}, "GPU-a cannot be used. The driver's library cannot be loaded"),
        ({"broken": "GPU-b"}, {}, "GPU-b cannot be used. cuInit finds no usable device: CUDA_ERROR_NO_DEVICE"),
        ({"version": 12040}, CUDA_13, "built for CUDA 13, and the driver has only CUDA 12.4. Install driver 580"),
        ({}, {"torch.py": OLD_TORCH}, "torch 2.6.0 cannot compute on it: CUDA error: no kernel image.*Blackwell"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_refused(sandbox, empty, tmp_path, monkeypatch, driver, packages, said):
    pretend_gpus(tmp_path, monkeypatch, CARDS)
    if driver is not None:
        pretend_driver(tmp_path, monkeypatch, **driver)
    write_files(site_packages(empty.folder), packages)
    with pytest.raises(ProctorError, match=said):
        try_attempt(sandbox, empty, gpus=find_gpus())


@pytest.mark.parametrize("name", ["bubblewrap", "none"])
@pytest.mark.parametrize(("broken", "status", "said"), [("none", 0, "CUDA starts on 2 GPUs"), ("GPU-a", 1, "cuInit")])
def test_doctor_starts_cuda_in_the_chosen_sandbox(tmp_path, monkeypatch, name, broken, status, said):
    pretend_gpus(tmp_path, monkeypatch, CARDS)
    pretend_driver(tmp_path, monkeypatch, broken=broken)
    done = proctor("doctor", "--sandbox", name, "--gpus", 1)
    assert (done.status, said in done.out, "Ready" in done.out) == (status, True, not status)
