"""Tries each GPU that a sandbox was given. It runs there, passed as text, on Python 3.8 or later.

It prints the first thing that is wrong, with its fix, and exits with status 1.
"""

from __future__ import annotations

import ctypes
import importlib
import importlib.metadata
import importlib.util
import os
import re
import sys

_LEAST_DRIVERS = {11: 450, 12: 525, 13: 580}
"""By the major version of CUDA."""
_NO_DEVICE, _UNKNOWN = 100, 999


def needed_cuda() -> int:
    """Returns the oldest major version of CUDA's runtime among the installed packages, or 0."""
    packages = ((each.metadata["Name"] or "", each.version) for each in importlib.metadata.distributions())
    runtimes = [version for name, version in packages if re.match(r"nvidia[-_]cuda[-_]runtime", name)]
    return min((int(version.split(".")[0]) for version in runtimes), default=0)


def driver_problem(needed: int) -> str | None:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        return (
            f"The driver's library cannot be loaded ({error}). Put the folder of libcuda.so.1 on LD_LIBRARY_PATH; "
            "for Docker, install NVIDIA's container toolkit."
        )
    count, version = ctypes.c_int(), ctypes.c_int()
    status = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
    if status or not count.value:
        name = ctypes.c_char_p()
        cuda.cuGetErrorName(status or _NO_DEVICE, ctypes.byref(name))
        fix = "Fix the driver: its kernel module and its libraries must be of one version."
        if status in (0, _NO_DEVICE, _UNKNOWN):
            fix = "Check that you may open /dev/nvidia*. If /dev/nvidia-uvm is missing, run `nvidia-modprobe -u -c 0`."
        return f"cuInit finds no usable device: {(name.value or b'error %d' % status).decode()}. {fix}"
    cuda.cuDriverGetVersion(ctypes.byref(version))
    major, minor = divmod(version.value // 10, 100)
    if major < needed:
        driver = f"driver {_LEAST_DRIVERS[needed]} or later" if needed in _LEAST_DRIVERS else "a newer driver"
        return (
            f"The environment is built for CUDA {needed}, and the driver has only CUDA {major}.{minor}. "
            f"Install {driver}, or choose an --environment or --image that is built for CUDA {major}."
        )
    return None


def torch_problem() -> str | None:
    """A torch that has no kernels for a card still finds it, and fails only when it computes."""
    torch = sys.modules.get("torch")
    if torch and torch.version.cuda:
        try:
            (torch.ones(1, device="cuda") + 1).item()
        except Exception as error:
            said = str(error).strip().partition("\n")[0]
            return (
                f"torch {torch.__version__} cannot compute on it: {said}. Choose an --environment or --image whose "
                "torch supports this card. Blackwell needs torch 2.7 or later, built for CUDA 12.8 or later."
            )
    return None


def main() -> None:
    needed = needed_cuda()
    if importlib.util.find_spec("torch"):
        importlib.import_module("torch")  # once, since it is slow; it does not start CUDA
    # Each in a process of its own, which can use only one MIG instance.
    for uuid in os.environ["CUDA_VISIBLE_DEVICES"].split(","):
        if not os.fork():
            os.environ["CUDA_VISIBLE_DEVICES"] = uuid
            if problem := driver_problem(needed) or torch_problem():
                print(f"{uuid} cannot be used. {problem}", flush=True)
            os._exit(bool(problem))
        if os.wait()[1]:
            sys.exit(1)


if __name__ == "__main__":
    main()
