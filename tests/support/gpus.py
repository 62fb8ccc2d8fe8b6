"""Stand-ins for NVIDIA's nvidia-smi and driver library. No test that uses them has met a real device."""

import os
import subprocess

from support.programs import write_files

_LIBCUDA = """
#include <stdlib.h>
#include <string.h>
int cuInit(unsigned flags) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return flags ? 1 : visible && !strcmp(visible, BROKEN) ? 100 : 0;
}
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }
int cuGetErrorName(int error, const char **name) { *name = error == 100 ? "CUDA_ERROR_NO_DEVICE" : 0; return !*name; }
"""


def pretend_gpus(folder, monkeypatch, xml, listing=""):
    """`xml` is what lies within nvidia-smi's <nvidia_smi_log>, and `listing` what it prints for --list-gpus."""
    report = f"<nvidia_smi_log>{xml}</nvidia_smi_log>"
    script = f"#!/bin/sh\nif [ \"$1\" = --list-gpus ]; then echo '{listing}'; else echo '{report}'; fi"
    (write_files(folder / "bin", {"nvidia-smi": script}) / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def pretend_driver(folder, monkeypatch, *, version=13000, broken="none"):
    """Compiles a libcuda whose cuInit fails for the device `broken`. CUDA 12.4 is version 12040."""
    (folder / "driver").mkdir()
    options = [f"-DVERSION={version}", f'-DBROKEN="{broken}"', "-o", folder / "driver/libcuda.so.1"]
    subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-", *options], input=_LIBCUDA, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder / "driver"))
