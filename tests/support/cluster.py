"""A real Ray cluster on loopback. Each node has its own PROCTOR_HOME and processes, and cannot see the tests' files."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from support.commands import wait_until
from support.paths import SHARED_HOME

_LOOPBACK = ",".join(f"127.0.0.{last}" for last in range(1, 20))


class Cluster(ExitStack):
    def __init__(self, hidden):
        super().__init__()
        self.hidden, self.nodes = hidden, []

    def __enter__(self):
        super().__enter__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)))
        # Without this file, Ray's head asks the clouds' metadata services where it is.
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}")
        nowhere = self.enter_context(socket.socket())
        nowhere.bind(("127.0.0.1", 0))
        self._proxy = f"http://127.0.0.1:{nowhere.getsockname()[1]}"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.env = {"RAY_ADDRESS": f"127.0.0.2:{self.port}"}
        self.env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.urandom(32).hex()}
        return self

    def add(self, *options, cores=1, env=None):
        """The first is the head. The driver reaches Ray through that node's socket."""
        node = self.folder / f"node-{len(self.nodes)}"
        (home := node / "home").mkdir(parents=True)
        (home / "environments").symlink_to(SHARED_HOME / "environments")
        role = [f"--address={self.env['RAY_ADDRESS']}"]
        if not self.nodes:
            role = ["--head", f"--port={self.port}", "--include-dashboard=false", f"--temp-dir={self.folder}/r"]
        first_port = 21000 + (self.port + len(self.nodes)) % 100 * 100
        address = f"127.0.0.{2 + len(self.nodes)}"  # for 127.0.0.1, Ray would take the machine's public address
        start = ["start", "--block", "--disable-usage-stats", f"--node-ip-address={address}", f"--num-cpus={cores}"]
        start += ["--object-store-memory=100000000", "--memory=4000000000", "--dashboard-agent-listen-port=0"]
        start += [f"--min-worker-port={first_port}", f"--max-worker-port={first_port + 99}", *role, *options]
        # Killing bubblewrap ends every process of the node at once, as losing a machine does.
        machine = [
            shutil.which("bwrap"),
            "--dev-bind",
            "/",
            "/",
            "--tmpfs",
            self.hidden,
            "--die-with-parent",
            "--chdir",
            "/",
        ]
        machine += ["--unshare-pid", "--proc", "/proc", *["--cap-add", "ALL"] * (os.geteuid() == 0)]
        variables = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        variables |= {"HOME": self.folder, "PROCTOR_HOME": home, "PROCTOR_CGROUPS": "0", "PYTHONUNBUFFERED": "1"}
        variables |= {"http_proxy": self._proxy, "https_proxy": self._proxy, "no_proxy": _LOOPBACK}
        variables |= {"RAY_health_check_period_ms": "500", "RAY_health_check_initial_delay_ms": "500"}
        with (node / "log").open("w") as log:
            process = subprocess.Popen(
                [*machine, sys.executable, "-m", "ray.scripts.scripts", *start],
                env={**variables, **self.env, **(env or {})},
                stdout=log,
                stderr=log,
            )
        self.callback(process.wait)
        self.callback(process.kill)
        process.home = home
        self.nodes.append(process)
        wait_until(lambda: "--block" in (node / "log").read_text() or process.poll() is not None, seconds=180)
        assert process.poll() is None, (node / "log").read_text()
        return process

    def add_autoscaling_head(self, version, **node_types):
        """A head without cores, whose autoscaler starts nodes of these resources with Ray's own fake provider."""
        head_id = "f" * 51 + "0" * 5  # the one that the provider expects
        provider = {
            "type": "external",
            "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        }
        provider |= dict.fromkeys(["use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"], True)
        provider["gcs_address"] = self.env["RAY_ADDRESS"]  # or its nodes would look for a head at Ray's usual port
        small_store = {"object_store_memory": 100_000_000}
        types = {
            name: {"resources": each | small_store, "node_config": {}, "max_workers": 2}
            for name, each in node_types.items()
        }
        types["ray.head.default"] = {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0}
        config = {
            "cluster_name": "test",
            "provider": provider | {"head_node_id": head_id},
            "max_workers": 2,
            "auth": {},
        }
        config |= {"available_node_types": types, "head_node_type": "ray.head.default", "idle_timeout_minutes": 10}
        config |= {"file_mounts": {}, "cluster_synced_files": [], "upscaling_speed": 1.0}
        for kind in ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray"):
            config[f"{kind}_commands"] = []
        (self.folder / "autoscaling.json").write_text(json.dumps(config))
        env = {
            "RAY_enable_autoscaler_v2": str(version - 1),
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
            "RAY_FAKE_CLUSTER": "1",
        }
        env |= {"RAY_CLOUD_INSTANCE_ID": head_id, "RAY_OVERRIDE_NODE_ID_FOR_TESTING": head_id}
        env |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # so that the new nodes listen on loopback alone
        return self.add(f"--autoscaling-config={self.folder}/autoscaling.json", cores=0, env=env)

    def lose(self, node):
        """It stays listed, so that no later node takes its address, and the last listed is again one that runs."""
        node.kill()
        node.wait()
        self.nodes.insert(0, self.nodes.pop(self.nodes.index(node)))
