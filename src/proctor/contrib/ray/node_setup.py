"""Preparing a node for an attempt: it fetches the bundles of files that it lacks, and builds the environments."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from proctor.contrib.benchmarks.common.benchmark import find_benchmark
from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.contrib.ray.connection import DriverConnection
from proctor.contrib.ray.spec import IMAGE, AttemptSpec, Bundle, path_in_bundle
from proctor.contrib.ray.transfer import Piece, unpack
from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.core.files import hash_file, hash_folder
from proctor.core.home import RECEIVED, proctor_home
from proctor.core.scratch import scratch
from proctor.gateway.llm.run_models import RunModels
from proctor.grading.programs.skills import grading_environments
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
    """Fetches a bundle from the driver. The next piece is on its way while one is written."""
    coming = link.ask("fetch", key)
    while piece := coming.result():
        coming = link.ask("fetch", key)
        yield piece


@dataclass(frozen=True)
class NodeSetup:
    spec: AttemptSpec
    link: DriverConnection
    sandbox: Sandbox

    def prepare(self, run: Path) -> RunResources:
        """Returns the run's resources, and copies the agent into `run`. Raises if any differs from the plan."""
        spec, plan, sandbox = self.spec, self.spec.plan, self.sandbox
        os.environ["PROCTOR_CATALOGS"] = str(self._receive(spec.environments))
        shutil.copytree(self._receive(spec.agent) / AGENT, run / AGENT)
        _require(hash_folder(run / AGENT) == plan.agent.digest, "The agent's files")
        task, data = self._with_data(self._relocated(spec.task, spec.definitions))
        _require(task.digest == spec.planned.digest, f"The definition of '{task.id}'")
        _require(data.digest == spec.planned.data_digest, f"The data of '{task.id}'")
        name = spec.planned.environment
        environment = find_environment(name) if spec.image else ensure_environment(name, sandbox.python())
        _require(environment.digest == plan.environments[name].digest, f"The environment '{name}'")
        for other in grading_environments(task):
            sandbox.image(ensure_environment(other, sandbox.python()))
        if spec.image:
            self._load_image(spec.image)
        resources = RunResources(
            sandbox=wrap_sandbox(sandbox, lambda job: replace(job, hidden=[*job.hidden, *spec.hidden])),
            tasks={task.id: ReadyTask(spec.planned, task, data, environment)},
            agent_environment=install_agent(plan.agent.name, run / AGENT, plan.agent.install, sandbox),
            weights={name: self._receive(bundle) / "files" for name, bundle in spec.weights.items()},
            models=RunModels(plan.models) if plan.models else None,
            telemetry=start_telemetry(plan.otel),
            gpus=GpuPool(plan.gpus, 1),
            image=spec.image,
            secrets=spec.secrets,
        )
        build_images(resources)
        return resources

    def _receive(self, bundle: Bundle) -> Path:
        if bundle.mark and (mark := proctor_home() / bundle.mark[0]).is_file() and hash_file(mark) == bundle.mark[1]:
            return mark.parent
        (root := proctor_home() / RECEIVED).mkdir(mode=0o700, exist_ok=True)  # it holds answers
        return cached(root / bundle.key, lambda partial: unpack(pieces_of(bundle.key, self.link), partial))

    def _relocated(self, task: Task, bundles: list[Bundle]) -> Task:
        parent = task.parent and self._relocated(task.parent, bundles[1:])
        return replace(task, folder=self._receive(bundles[0]) / path_in_bundle(task), parent=parent)

    def _with_data(self, task: Task) -> tuple[Task, PreparedData]:
        if not task.config.upstream:
            folder = self._receive(self.spec.data)
            return task, PreparedData(folder / "public", folder / "private", self.spec.planned.data_digest)
        # Terabytes on a shared disk are used where they are.
        if find_benchmark(task.config.upstream.benchmark).has_data(task):
            data = prepare_task(task, self.sandbox)
            if data.digest == self.spec.planned.data_digest:
                return task, data
        upstream = upstream_of(task).model_copy(update={"data_dir": str(self._receive(self.spec.data))})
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
