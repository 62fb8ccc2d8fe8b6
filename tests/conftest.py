import functools
import os
import re
import shutil
import signal

import pytest
from hypothesis import HealthCheck, settings

from proctor.core import registry
from proctor.sandbox.environments import ensure_environment
from support.distributions import write_distribution
from support.fast import is_fast_file
from support.paths import SHARED_HOME
from support.tasks import write_task

pytest.register_assert_rewrite("scaffolds.episodes")
settings.register_profile(
    "proctor",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("proctor")
# Without bytecode, every `proctor` that a test starts would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell starts a background job with Ctrl-C ignored, and the tests that press it would wait in vain.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # which `nohup` ignores in the same way

# No test may use a developer's keys or cloud account, or ask a cloud's metadata service for credentials.
_OF_PROVIDERS = re.compile(
    r"(OPENAI|ANTHROPIC|GEMINI|GOOGLE|GCLOUD|GCE|CLOUD_ML|CLOUDSDK|AZURE|BEDROCK|AWS|VERTEX|OPENROUTER|DEEPSEEK|GROQ"
    r"|MISTRAL|TOGETHER|VLLM|OLLAMA|PROCTOR_MODEL)_"
)
for _name in list(filter(_OF_PROVIDERS.match, os.environ)):
    del os.environ[_name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    BOTO_CONFIG=os.devnull,
    NO_GCE_CHECK="true",
    CLOUDSDK_CONFIG=os.devnull,
)


def pytest_configure(config):
    config.addinivalue_line("markers", "fast: needs no system package or download; run by `make test-fast`")


def pytest_ignore_collect(collection_path, config):
    """Importing the other test modules would take a fifth of `make test-fast`'s time."""
    if config.option.markexpr == "fast" and collection_path.match("test_*.py") and not is_fast_file(collection_path):
        return True
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        needs_more = {mark.name for mark in item.iter_markers()} & {"slow", "presets", "local_model", "upstream"}
        if is_fast_file(item.path) and "environment" not in item.fixturenames and not needs_more:
            item.add_marker("fast")


@pytest.fixture(scope="session")
def only_a_shell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    (folder / "sh").symlink_to(shutil.which("sh"))
    return folder


@pytest.fixture(autouse=True)
def no_system_programs_in_fast_tests(request, monkeypatch, only_a_shell):
    """A fast test that comes to need bubblewrap, Docker or git fails on every machine, and not only on a bare one."""
    if request.node.get_closest_marker("fast"):
        monkeypatch.setenv("PATH", str(only_a_shell))


@pytest.fixture(scope="session")
def environment():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROCTOR_HOME", str(SHARED_HOME))
        return ensure_environment("standard")


@pytest.fixture(scope="session")
def task_python(environment):
    return environment.folder / "bin" / "python"


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    """Each test has a PROCTOR_HOME and a working folder of its own."""
    monkeypatch.setenv("PROCTOR_HOME", str(tmp_path / "proctor-home"))
    for name in (
        "PROCTOR_SANDBOX",
        "PROCTOR_CGROUPS",
        "PROCTOR_DEBUG",
        "PROCTOR_BASE_IMAGE",
        "PROCTOR_INSTANCE",
        "PROCTOR_CATALOGS",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PROCTOR_KAGGLE_ENDPOINT", "none")  # a test must never use a developer's own account
    monkeypatch.chdir(tmp_path)
    return tmp_path / "proctor-home"


@pytest.fixture
def home(empty_home, environment):
    """The test's own home, with the environment already built."""
    empty_home.mkdir()
    (empty_home / "environments").symlink_to(environment.folder.parent)
    return empty_home


@pytest.fixture
def catalog_home(monkeypatch, environment):
    """A home that keeps the built-in tasks' downloads and data between tests."""
    monkeypatch.setenv("PROCTOR_HOME", str(SHARED_HOME))
    return SHARED_HOME


@pytest.fixture
def task(tmp_path):
    """A ready-made regression task whose answers are 1, 2, 3, 4 and whose sample is all 0."""
    return write_task(tmp_path / "toy", extra="[anchors]\ntrivial = 1.0\n")


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    """Installs a package for this test and the commands that it starts. Takes what `write_distribution` takes."""
    site = tmp_path_factory.mktemp("site")
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    yield functools.partial(write_distribution, site)
    registry._installed.cache_clear()
    registry._load.cache_clear()
