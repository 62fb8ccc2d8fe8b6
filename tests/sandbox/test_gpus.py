"""--gpus, on a stand-in for nvidia-smi. No test here has met a real device."""

from pathlib import Path

import pytest

import proctor
from proctor.sandbox.docker.sandbox import confinement
from proctor.sandbox.gpus import Gpu, GpuPool, device_files, find_gpus
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Job
from support.containers import use_docker
from support.gpus import pretend_driver, pretend_gpus

ENTRY = "<gpu><product_name>Toy {0}</product_name><uuid>GPU-{0}{0}</uuid><minor_number>{1}</minor_number></gpu>"
LISTING = "".join(ENTRY.format(*each) for each in ("a2", "b0", "c1", "d3"))


def test_attempts_at_once_have_devices_of_their_own(task, home, tmp_path, monkeypatch):
    pretend_gpus(tmp_path, monkeypatch, LISTING)
    pretend_driver(tmp_path, monkeypatch)
    look = "echo $CUDA_VISIBLE_DEVICES; grep -c '2 GPUs to yourself' /home/instructions.txt; sleep 2"
    run = proctor.run(task, command=look, gpus=2, seeds=2, jobs=2)
    logs = sorted((attempt.path / "logs/console.log").read_text() for attempt in run.attempts)
    assert logs == ["GPU-aa,GPU-bb\n1\n", "GPU-cc,GPU-dd\n1\n"]
    assert (run.plan.gpus, run.plan.hardware.gpus) == (2, ["Toy a", "Toy b", "Toy c", "Toy d"])


def test_a_scheduler_may_hide_some(tmp_path, monkeypatch):
    pretend_gpus(tmp_path, monkeypatch, LISTING)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,GPU-c")
    assert [(gpu.uuid, str(gpu.device)) for gpu in find_gpus()] == [
        ("GPU-aa", "/dev/nvidia2"),
        ("GPU-cc", "/dev/nvidia1"),
    ]


@pytest.mark.parametrize(
    ("listing", "said"), [("", "no NVIDIA GPU was found"), (LISTING, "need 6, and this machine has 4")]
)
@pytest.mark.parametrize("sandbox", ["bubblewrap", "docker"])
def test_too_few_is_a_clear_error(task, tmp_path, monkeypatch, listing, said, sandbox):
    if sandbox == "docker":
        use_docker(monkeypatch)
    pretend_gpus(tmp_path, monkeypatch, listing)
    with pytest.raises(proctor.ProctorError, match=said):
        proctor.run(task, command="true", gpus=2, seeds=3, jobs=3, sandbox=sandbox)


def test_docker_is_asked_for_just_those_devices(tmp_path, environment, monkeypatch):
    use_docker(monkeypatch)
    gpus = [Gpu(uuid, "Toy", Path("/dev/nvidia0")) for uuid in ("GPU-aa", "GPU-bb")]
    job = Job(["true"], tmp_path, tmp_path / "log", environment, Limits(), gpus=gpus)
    assert '--gpus="device=GPU-aa,GPU-bb"' in confinement(job, 1000)


MIG_PART = (
    "<mig_device><index>{}</index><gpu_instance_id>{}</gpu_instance_id>"
    "<compute_instance_id>0</compute_instance_id></mig_device>"
)
MIG_XML = ENTRY.format("a", 2).replace(
    "</gpu>",
    "<mig_mode><current_mig>Enabled</current_mig></mig_mode>"
    f"<mig_devices>{MIG_PART.format(0, 1)}{MIG_PART.format(1, 5)}</mig_devices></gpu>",
) + ENTRY.format("b", 0)
MIG_LISTING = """GPU 0: Toy a (UUID: GPU-aa)
  MIG 3g.20gb     Device  0: (UUID: MIG-11)
  MIG 1g.5gb      Device  1: (UUID: MIG-55)
GPU 1: Toy b (UUID: GPU-bb)"""


def test_a_divided_card_lends_its_instances_with_their_own_device_files(tmp_path, monkeypatch):
    pretend_gpus(tmp_path, monkeypatch, MIG_XML, MIG_LISTING)
    rights = "config 1\ngpu0/gi5/access 48\ngpu2/gi1/access 282\ngpu2/gi5/access 318\ngpu2/gi5/ci0/access 319\n"
    (tmp_path / "mig-minors").write_text(rights)
    monkeypatch.setattr("proctor.sandbox.gpus._MIG_MINORS", tmp_path / "mig-minors")
    assert [gpu.name for gpu in find_gpus()] == ["Toy a MIG 3g.20gb", "Toy a MIG 1g.5gb", "Toy b"]
    with pytest.raises(proctor.ProctorError, match="only one MIG instance"):
        GpuPool(2, 1)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-55")
    assert device_files(find_gpus())[:4] == [
        "/dev/nvidia2",
        "/dev/nvidia-caps/nvidia-cap318",
        "/dev/nvidia-caps/nvidia-cap319",
        "/dev/nvidiactl",
    ]
