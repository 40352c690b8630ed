"""Our nodes as separate processes, on a ROS domain that nothing else shares."""

import ctypes
import os
import random
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import rclpy
import yaml
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

# High enough to be rarely chosen by hand, and low enough for DDS's ports to be free on Linux.
_DOMAINS = range(60, 101)
_SET_PARENT_DEATH_SIGNAL = 1
# In seconds. A node may have to compile, on a machine that is busy.
PATIENCE = 300.0
_EXIT_PATIENCE = 20.0


class NodeProcess:
    def __init__(self, name: str, command: Sequence[str], log: Path) -> None:
        self.name, self._log = name, log
        # Even a parent that is killed outright leaves no node behind.
        end_with_parent = partial(ctypes.CDLL(None).prctl, _SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)
        with log.open("w") as output:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                preexec_fn=end_with_parent,
            )

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def stop(self, number: int = signal.SIGTERM) -> int:
        """End the process, in order if it will, and return its exit status."""
        self.process.send_signal(number)
        try:
            return self.process.wait(_EXIT_PATIENCE)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()


class Session:
    """Made by `private_session`. Its own `node` is for talking to the others."""

    def __init__(self, node: Node, directory: Path, cleanup: ExitStack) -> None:
        self.node = node
        #: The processes whose failure ends a wait.
        self.watched: list[NodeProcess] = []
        self._directory, self._cleanup, self._started = directory, cleanup, 0
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        cleanup.callback(self._executor.shutdown)

    def start(
        self,
        name: str,
        parameters: Mapping[str, object],
        ros_arguments: Sequence[str] = (),
        prefix: Sequence[str] = (),
    ) -> NodeProcess:
        """Start `name`_node, through the command `prefix` if there is one."""
        file = self._directory / f"{self._started}.yaml"
        file.write_text(yaml.safe_dump({"/**": {"ros__parameters": dict(parameters)}}))
        command = [*prefix, sys.executable, "-m", f"mb_dynamics.ros.{name}_node", "--ros-args"]
        return self.run(name, [*command, "--params-file", str(file), *ros_arguments])

    def run(self, name: str, command: Sequence[str]) -> NodeProcess:
        """Start any program on the session's domain, until the session ends."""
        process = NodeProcess(name, command, self._directory / f"{self._started}.log")
        self._started += 1
        self._cleanup.callback(process.stop)
        self.watched.append(process)
        return process

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        """Serve the session's node until `condition` holds."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            for watched in self.watched:
                if watched.process.poll():
                    raise RuntimeError(f"{watched.name}_node failed:\n{watched.log.strip()}")
            if time.monotonic() > deadline:
                logs = "".join(watched.log for watched in self.watched)
                raise TimeoutError(f"waited {PATIENCE:g} s for {what}. The nodes said:\n{logs}")
            self._executor.spin_once(timeout_sec=0.02)

    def call(self, kind: Any, service: str, **request: object) -> Any:
        clients = (client for client in self.node.clients if client.srv_name == service)
        client = next(clients, None) or self.node.create_client(kind, service)
        self.wait_for(client.service_is_ready, f"the service {service}")
        response = client.call_async(kind.Request(**request))
        self.wait_for(response.done, f"an answer from {service}")
        return response.result()


@contextmanager
def private_session() -> Iterator[Session]:
    """Its traffic stays on this machine, and away from any robot there.

    Meanwhile this process's environment says so too, since that is where ROS looks.
    """
    with ExitStack() as cleanup:
        directory = Path(cleanup.enter_context(TemporaryDirectory(prefix="mb_dynamics-")))
        domain = _claim_domain(cleanup)
        cleanup.callback(_replace_environment, dict(os.environ))
        for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
            os.environ.pop(name, None)
        os.environ.update(
            ROS_DOMAIN_ID=str(domain),
            ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
            ROS_LOG_DIR=str(directory),
        )
        if os.environ.get("ROS_DISTRO") == "humble":
            os.environ["ROS_LOCALHOST_ONLY"] = "1"
        context = Context()
        rclpy.init(args=[], context=context, domain_id=domain)
        cleanup.callback(context.try_shutdown)
        node = Node("session", context=context, start_parameter_services=False)
        cleanup.callback(node.destroy_node)
        yield Session(node, directory, cleanup)


def _claim_domain(cleanup: ExitStack) -> int:
    """A socket's abstract name is a lock that no crash can leave behind."""
    lock = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    for domain in random.SystemRandom().sample(_DOMAINS, len(_DOMAINS)):
        if str(domain) != os.environ.get("ROS_DOMAIN_ID"):
            with suppress(OSError):
                lock.bind(f"\0mb_dynamics-domain-{domain}")
                return domain
    raise OSError(f"all of the ROS domains {_DOMAINS[0]} to {_DOMAINS[-1]} are taken")


def _replace_environment(environment: Mapping[str, str]) -> None:
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)
