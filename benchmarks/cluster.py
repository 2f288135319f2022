"""A real Ray cluster of two nodes on loopback, for the tests and the speed benchmark.

Each node has one CPU and one logical GPU. Nothing in it reaches beyond this machine:

- Ray finds its own address by way of a public name server, even when given 127.0.0.1, unless it is told
  that clusters are off.
- Its API server starts even with no dashboard, probes cloud metadata addresses, and reports that usage
  statistics are disabled. So that server is never started.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

LOOPBACK = "127.0.0.1"
QUIET = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "disabled",
}


@dataclass
class TwoNodes:
    variables: dict[str, str]  # for a driver, before it imports Ray
    client: str  # ray://…
    process: subprocess.Popen[str]
    unseen: Path | None

    def replace_second_node(self) -> None:
        """Kill it outright, and start another."""
        print(file=self.process.stdin, flush=True)
        self.process.stdout.readline()


@contextmanager
def two_nodes(unseen: Path | None = None) -> Iterator[TwoNodes]:
    """The nodes see an empty folder in place of `unseen`, which needs Linux's user namespaces."""
    command = [sys.executable, __file__]
    if unseen:
        hide = 'mount -t tmpfs none "$0" && exec "$@"'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", hide, str(unseen), *command]
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as scratch:
        variables = QUIET | {"RAY_TMPDIR": scratch}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=os.environ | variables, cwd=scratch, **pipes) as process:
            address, client = json.loads(process.stdout.readline())
            yield TwoNodes(variables | {"RAY_ADDRESS": address}, client, process, unseen)


def main() -> None:
    """Runs until its standard input closes."""
    assert QUIET.items() <= os.environ.items()
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    sys.path.pop(0)  # this folder
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    assert callable(Node.start_api_server)
    Node.start_api_server = lambda *_, **__: None
    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    node = {"node_ip_address": LOOPBACK, "num_cpus": 1, "num_gpus": 1, "include_log_monitor": False}
    settings = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500, "worker_niceness": 0}
    cluster = Cluster(enable_token_auth=False)
    cluster.add_node(
        **node, include_dashboard=False, no_monitor=True, ray_client_server_port=port, _system_config=settings
    )
    second = cluster.add_node(**node)
    print(json.dumps([cluster.address, f"ray://{LOOPBACK}:{port}"]), file=answers)
    for _ in sys.stdin:
        cluster.remove_node(second, allow_graceful=False)
        second = cluster.add_node(**node)
        print(file=answers)
    cluster.shutdown()


if __name__ == "__main__":
    main()
