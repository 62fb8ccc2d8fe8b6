"""For the task that a test module names as TASK."""

import pytest

import proctor
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.preparation import prepare_task
from support.programs import load_module


@pytest.fixture
def folder(request):
    return proctor.load_task(request.module.TASK).folder


@pytest.fixture
def data(request, catalog_home):
    return prepare_task(proctor.load_task(request.module.TASK), choose_sandbox())


@pytest.fixture
def load(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder / "starter")
    return lambda name: load_module(folder / name)
