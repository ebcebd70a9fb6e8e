"""Starts a Ray cluster of two nodes on this machine, which keeps to loopback, and looks into its processes.

| Left to itself, Ray would                                            | Here                               |
|----------------------------------------------------------------------|------------------------------------|
| Find its address with a UDP socket to 8.8.8.8, and listen on that    | It is told that there is one host  |
| Report its usage                                                     | That is off                        |
| Ask three clouds' metadata servers and report that usage is off,     | That process is not started        |
| from the dashboard's process, even with include_dashboard=False      |                                    |
| Ask Google's metadata server about any TPU that it finds             | It is told that there is none      |
| Have each replica of Serve listen on every address                   | A hook in each worker changes that |
| Write a token to the home folder, and its address to /tmp/ray        | Both are the test's own            |
"""

import contextlib
import ipaddress
import os
import secrets
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import psutil
import ray
from ray._common import tls_utils
from ray._private import ray_constants
from ray.cluster_utils import Cluster

STORE_BYTES = 75 << 20  # The least that Ray allows.


def listen_on_loopback():
    add_port = tls_utils.add_port_to_grpc_server
    tls_utils.add_port_to_grpc_server = lambda server, at: add_port(server, at.replace("[::]", "127.0.0.1"))


def eventually(condition):
    """Gives its first true value."""
    deadline = time.monotonic() + 300
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return value


def each(processes, read):
    """By process, what is read of those that are still alive."""
    results = {}
    for process in processes:
        with contextlib.suppress(psutil.Error, FileNotFoundError, ProcessLookupError):
            results[process] = read(process)
    return results


@dataclass
class Node:
    node_id: str
    raylet: psutil.Process
    folder: Path  # Its TMPDIR, which the other node does not know.

    def copies(self):
        return sorted(self.folder.glob("wootz-ray-*/*"))

    def mappers(self):
        """The processes that map a copy, each with that file's inode."""

        def inodes(process):
            lines = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
            return {int(line.split()[4]) for line in lines if f"{self.folder}/wootz-ray-" in line}

        found = each(self.raylet.children(recursive=True), inodes)
        return {process: inodes for process, inodes in found.items() if inodes}


def open_addresses():
    """Those beyond loopback that this process listens on, or that its children use at all."""
    children = each(psutil.Process().children(recursive=True), psutil.Process.net_connections)
    sockets = [one for one in psutil.Process().net_connections() if one.status == psutil.CONN_LISTEN]
    sockets += [one for found in children.values() for one in found]
    assert sum(one.status == psutil.CONN_LISTEN for one in sockets) > 4
    hosts = {end.ip.removeprefix("::ffff:") for one in sockets for end in (one.laddr, one.raddr) if end}
    return {host for host in hosts if not ipaddress.ip_address(host).is_loopback}


@contextlib.contextmanager
def two_nodes(*cpus):
    """Gives the nodes. This process is a driver on the first."""
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ray")))  # Short, for its sockets.
        variables = {
            ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_TMPDIR": str(root),
            "RAY_memory_monitor_refresh_ms": "0",  # Other tests' memory is no reason to kill a worker.
            "RAY_enable_metrics_collection": "0",
        }
        stack.enter_context(mock.patch.dict(os.environ, variables))
        stack.enter_context(mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        stack.enter_context(mock.patch("ray._private.node.Node.start_api_server"))
        # Each node's agent then opens no port, and takes seconds less.
        stack.enter_context(mock.patch("ray._private.utils.get_dashboard_dependency_error", ImportError))
        cluster = Cluster()
        stack.callback(cluster.shutdown)
        nodes = [_add_node(cluster, root / name, count) for name, count in zip("ab", cpus, strict=True)]
        os.environ["RAY_ADDRESS"] = cluster.address
        ray.init(log_to_driver=False)
        stack.callback(ray.shutdown)
        assert ray.get_runtime_context().get_node_id() == nodes[0].node_id
        yield nodes


def _add_node(cluster, folder, cpus):
    folder.mkdir()
    search = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = {
        "TMPDIR": str(folder),
        "PYTHONPATH": os.pathsep.join(search),
        ray_constants.WORKER_PROCESS_SETUP_HOOK_ENV_VAR: "ray_cluster.listen_on_loopback",
    }
    with mock.patch.dict(os.environ, variables):
        node = cluster.add_node(
            node_ip_address="127.0.0.1",
            num_cpus=cpus,
            resources={"TPU": 0},
            object_store_memory=STORE_BYTES,
            no_monitor=True,
            include_log_monitor=False,
        )
    return Node(node.node_id, psutil.Process(node.all_processes["raylet"][0].process.pid), folder)
