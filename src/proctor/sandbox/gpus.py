"""Finding this machine's NVIDIA GPUs, and reserving each for one attempt at a time."""

import os
import re
import shutil
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.core.errors import ProctorError
from proctor.core.text import counted, last_lines

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_SHARED_DEVICES = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")
_MIG_MINORS = Path("/proc/driver/nvidia-caps/mig-minors")
_MIG_LINE = re.compile(r"MIG\s+(\S+)\s+Device\s+(\d+):\s+\(UUID:\s+(MIG-[^)]+)\)")

DRIVER = "/opt/nvidia"
"""Where a bubblewrap sandbox has the driver's libraries, if they are not among the system's."""


@dataclass(frozen=True)
class Gpu:
    uuid: str
    name: str
    device: Path
    access_devices: tuple[Path, ...] = ()
    """For a MIG instance, the further device files that give access to its part of the card."""

    @property
    def is_mig(self) -> bool:
        return self.uuid.startswith("MIG-")


def find_gpus() -> list[Gpu]:
    """Returns the GPUs that CUDA_VISIBLE_DEVICES allows. A card in MIG mode counts as its instances."""
    if not shutil.which("nvidia-smi"):
        return []
    from xml.etree import ElementTree

    cards: list[tuple[str, list[Gpu]]] = []
    for index, entry in enumerate(ElementTree.fromstring(_nvidia_smi("--query", "--xml-format")).iter("gpu")):
        minor = entry.findtext("minor_number", "")
        device = Path(f"/dev/nvidia{minor if minor.isdigit() else index}")
        card = Gpu(entry.findtext("uuid", ""), entry.findtext("product_name", ""), device)
        is_divided = entry.findtext("mig_mode/current_mig") == "Enabled"
        cards.append((card.uuid, _mig_instances(card, entry) if is_divided else [card]))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = tuple(re.findall(r"[^,\s]+", visible or ""))
    return [
        gpu
        for index, (uuid, gpus) in enumerate(cards)
        for gpu in gpus
        if visible is None or str(index) in names or uuid.startswith(names) or gpu.uuid.startswith(names)
    ]


def _nvidia_smi(*arguments: str) -> str:
    done = subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ProctorError(f"nvidia-smi failed, so no GPU can be used. Fix the driver:\n{last_lines(done.stdout, 2)}")
    return done.stdout


def _mig_instances(card: Gpu, entry: "Element") -> list[Gpu]:
    """Returns a card's MIG instances, with UUIDs from nvidia-smi's list and device ids from its XML."""
    listing = _nvidia_smi("--list-gpus").partition(f"(UUID: {card.uuid})")[2].partition("\nGPU ")[0]
    minors = dict(line.split() for line in _MIG_MINORS.read_text().splitlines()) if _MIG_MINORS.exists() else {}
    parts = {part.findtext("index"): part for part in entry.iter("mig_device")}
    instances = []
    for profile, index, uuid in _MIG_LINE.findall(listing):
        outer = f"gpu{card.device.name.removeprefix('nvidia')}/gi{parts[index].findtext('gpu_instance_id')}"
        rights = (f"{outer}/access", f"{outer}/ci{parts[index].findtext('compute_instance_id')}/access")
        files = tuple(Path(f"/dev/nvidia-caps/nvidia-cap{minors[right]}") for right in rights if right in minors)
        instances.append(Gpu(uuid, f"{card.name} MIG {profile}", card.device, files))
    return instances


def device_files(gpus: Sequence[Gpu]) -> list[str]:
    own = dict.fromkeys(str(file) for gpu in gpus for file in (gpu.device, *gpu.access_devices))
    return [*own, *_SHARED_DEVICES] if gpus else []


def driver_libraries(gpus: Sequence[Gpu]) -> list[Path]:
    """Returns the driver's libraries if the host finds them by LD_LIBRARY_PATH, as on many clusters."""
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":") if gpus else []
    for folder in (Path(each).resolve() for each in folders if each):
        if (folder / "libcuda.so.1").exists():
            return [file for name in ("libcuda.so*", "libnvidia-*.so*") for file in folder.glob(name) if file.exists()]
    return []


class GpuPool:
    """Gives each running attempt GPUs that no other attempt has."""

    def __init__(self, each: int, jobs: int) -> None:
        """Raises ProctorError unless `jobs` attempts at once can have `each` of their own."""
        self.all = find_gpus() if each else []
        self._each, self._free, self._lock = each, list(self.all), threading.Lock()
        if each and not self.all:
            raise ProctorError(
                "--gpus was given, but no NVIDIA GPU was found: `nvidia-smi` is missing or lists none, or "
                "CUDA_VISIBLE_DEVICES hides them. Leave out --gpus, or use a machine that has one."
            )
        if each > 1 and any(gpu.is_mig for gpu in self.all):
            raise ProctorError(
                "CUDA lets a program use only one MIG instance. Give --gpus 1, or name only whole cards in "
                "CUDA_VISIBLE_DEVICES."
            )
        if each * jobs > len(self.all):
            raise ProctorError(
                f"{counted(jobs, 'attempt')} at once with {counted(each, 'GPU')} each need {each * jobs}, and this "
                f"machine has {len(self.all)}. Lower --jobs or --gpus."
            )

    @contextmanager
    def reserve(self) -> Iterator[list[Gpu]]:
        with self._lock:
            taken, self._free = self._free[: self._each], self._free[self._each :]
        try:
            yield taken
        finally:
            with self._lock:
                self._free += taken
