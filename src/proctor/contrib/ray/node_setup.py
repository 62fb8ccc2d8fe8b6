"""Making a node ready for an order: it asks for the parcels that it lacks, and builds the environments."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from proctor.contrib.benchmarks.common.benchmark import find_benchmark
from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.contrib.ray.connection import DriverConnection
from proctor.contrib.ray.spec import IMAGE, AttemptSpec, Parcel, place_of
from proctor.contrib.ray.transfer import Piece, unpack
from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.core.files import hash_file, hash_folder
from proctor.core.home import RECEIVED, proctor_home
from proctor.core.scratch import scratch
from proctor.gateway.run_models import RunModels
from proctor.grading.programs.skills import check_environments
from proctor.records.folder import AGENT
from proctor.runner.context import ReadyTask, RunResources
from proctor.runner.setup import build_images, install_agent, start_telemetry
from proctor.sandbox.environments import ensure_environment, find_environment
from proctor.sandbox.gpus import GpuPool
from proctor.sandbox.protocol import Sandbox
from proctor.sandbox.wrapper import wrap_sandbox
from proctor.tasks.preparation import PreparedData, prepare_task
from proctor.tasks.task import Task


def pieces_of(key: str, link: DriverConnection) -> Iterator[Piece]:
    """The next is on its way while one is written."""
    coming = link.ask("fetch", key)
    while piece := coming.result():
        coming = link.ask("fetch", key)
        yield piece


@dataclass(frozen=True)
class Receiver:
    order: AttemptSpec
    link: DriverConnection
    sandbox: Sandbox

    def equip(self, run: Path) -> RunResources:
        """Also puts the agent's files into `run`. Raises ProctorError for whatever is not as planned."""
        order, plan, sandbox = self.order, self.order.plan, self.sandbox
        os.environ["PROCTOR_CATALOGS"] = str(self._receive(order.recipes))
        shutil.copytree(self._receive(order.agent) / AGENT, run / AGENT)
        _require(hash_folder(run / AGENT) == plan.agent.digest, "The agent's files")
        task, data = self._with_data(self._relocated(order.task, order.definitions))
        _require(task.digest == order.planned.digest, f"The definition of '{task.id}'")
        _require(data.digest == order.planned.data_digest, f"The data of '{task.id}'")
        name = order.planned.environment
        environment = find_environment(name) if order.image else ensure_environment(name, sandbox.python())
        _require(environment.digest == plan.environments[name].digest, f"The environment '{name}'")
        for other in check_environments(task):
            sandbox.image(ensure_environment(other, sandbox.python()))
        if order.image:
            self._load_image(order.image)
        resources = RunResources(
            sandbox=wrap_sandbox(sandbox, lambda job: replace(job, hidden=[*job.hidden, *order.hidden])),
            tasks={task.id: ReadyTask(order.planned, task, data, environment)},
            agent_environment=install_agent(plan.agent.name, run / AGENT, plan.agent.install, sandbox),
            weights={name: self._receive(parcel) / "files" for name, parcel in order.weights.items()},
            models=RunModels(plan.models) if plan.models else None,
            telemetry=start_telemetry(plan.otel),
            gpus=GpuPool(plan.gpus, 1),
            image=order.image,
            secrets=order.secrets,
        )
        build_images(resources)
        return resources

    def _receive(self, parcel: Parcel) -> Path:
        if parcel.mark and (mark := proctor_home() / parcel.mark[0]).is_file() and hash_file(mark) == parcel.mark[1]:
            return mark.parent
        (root := proctor_home() / RECEIVED).mkdir(mode=0o700, exist_ok=True)  # it holds answers
        return cached(root / parcel.key, lambda partial: unpack(pieces_of(parcel.key, self.link), partial))

    def _relocated(self, task: Task, parcels: list[Parcel]) -> Task:
        parent = task.parent and self._relocated(task.parent, parcels[1:])
        return replace(task, folder=self._receive(parcels[0]) / place_of(task), parent=parent)

    def _with_data(self, task: Task) -> tuple[Task, PreparedData]:
        if not task.config.upstream:
            folder = self._receive(self.order.data)
            return task, PreparedData(folder / "public", folder / "private", self.order.planned.data_digest)
        # Terabytes on a shared disk are used where they lie.
        if find_benchmark(task.config.upstream.benchmark).has_data(task):
            data = prepare_task(task, self.sandbox)
            if data.digest == self.order.planned.data_digest:
                return task, data
        upstream = upstream_of(task).model_copy(update={"data_dir": str(self._receive(self.order.data))})
        task = replace(task, config=task.config.model_copy(update={"upstream": upstream}))
        return task, prepare_task(task, self.sandbox)

    def _load_image(self, digest: str) -> None:
        from proctor.sandbox.docker.images import is_local_image, load

        if not is_local_image(digest):
            with scratch() as folder:
                unpack(pieces_of(IMAGE, self.link), folder)
                load(folder / IMAGE)
        _require(is_local_image(digest), "The image")


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise ProctorError(f"{what} on this node and the plan's are not the same. Run `proctor clean` there.")
