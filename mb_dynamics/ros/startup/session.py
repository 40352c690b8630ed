"""Runs our nodes as separate processes, on a private ROS domain."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import rclpy
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.context import Context
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import ReliabilityPolicy

from mb_dynamics.ros.startup.environment import private_domain
from mb_dynamics.ros.startup.parameter_text import write_parameters

_SET_PARENT_DEATH_SIGNAL = 1
# In seconds. A node may have to compile, on a machine that is busy.
WAIT_TIMEOUT = 300.0
_EXIT_TIMEOUT = 20.0


def spawn(
    command: Sequence[str], log: Path, environment: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    """Start a process in its own group. It gets SIGTERM if its parent ends, even by SIGKILL."""
    end_with_parent = partial(ctypes.CDLL(None).prctl, _SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)
    with log.open("w") as output:
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=environment,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )


class NodeProcess:
    def __init__(
        self, name: str, command: Sequence[str], log: Path, environment: Mapping[str, str]
    ) -> None:
        self.name, self._log, self._saved_log = name, log, ""
        #: Whether even an orderly exit is a failure.
        self.is_needed = False
        self.process = spawn(command, log, environment)

    @property
    def log(self) -> str:
        """Everything that the process has printed. It stays available after the session."""
        with suppress(FileNotFoundError):
            self._saved_log = self._log.read_text(errors="replace")
        return self._saved_log

    def require_no_failure(self) -> None:
        status = self.process.poll()
        if status or (status == 0 and self.is_needed):
            raise RuntimeError(f"{self.name} ended with status {status}:\n{self.log.strip()}")

    def stop(self, number: int = signal.SIGTERM) -> int:
        """Signal the process, kill it if it does not exit, and return its exit status."""
        self._signal(number)
        try:
            return self.process.wait(_EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            self._signal(signal.SIGKILL)
            return self.process.wait()

    def _signal(self, number: int) -> None:
        """Signal the whole group, since a shell or `ros2 run` would leave its child behind."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, number)


class Session:
    """A set of processes, and a `node` to talk to them. `private_session` makes one."""

    def __init__(
        self, node: Node, directory: Path, variables: Mapping[str, str], cleanup: ExitStack
    ) -> None:
        self.node = node
        #: The processes whose failure ends a wait.
        self.watched: list[NodeProcess] = []
        self._directory, self._cleanup, self._started = directory, cleanup, 0
        self._variables = variables
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        cleanup.callback(self._executor.shutdown)

    @property
    def log(self) -> str:
        return "".join(watched.log for watched in self.watched)

    def start(
        self,
        name: str,
        parameters: Mapping[str, object],
        ros_arguments: Sequence[str] = (),
        prefix: Sequence[str] = (),
    ) -> NodeProcess:
        """Start `name`_node, through the command `prefix` if there is one."""
        command = node_command(name, parameters, self._directory / f"{self._started}.yaml")
        return self.run(f"{name}_node", [*prefix, *command, *ros_arguments])

    def run(self, name: str, command: Sequence[str]) -> NodeProcess:
        """Start any program on the session's domain, until the session ends."""
        log = self._directory / f"{self._started}.log"
        # A session that was opened since has put its own domain in this process's environment.
        process = NodeProcess(name, command, log, {**os.environ, **self._variables})
        self._started += 1
        self._cleanup.callback(lambda: process.log)  # This saves it before its file is deleted.
        self._cleanup.callback(process.stop)
        self.watched.append(process)
        return process

    def wait_for(
        self, condition: Callable[[], object], what: str, timeout: float = WAIT_TIMEOUT
    ) -> None:
        """Serve the session's node until `condition` holds."""
        deadline = time.monotonic() + timeout
        while not condition():
            for watched in self.watched:
                watched.require_no_failure()
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited {timeout:g} s for {what}. The nodes said:\n{self.log}")
            self._executor.spin_once(timeout_sec=0.02)

    def is_reliable(self, topic: str) -> bool:
        """Return whether no subscriber to the topic is best effort."""
        ends = self.node.get_subscriptions_info_by_topic(topic)
        return all(end.qos_profile.reliability != ReliabilityPolicy.BEST_EFFORT for end in ends)

    def wait_until_received(self, publisher: Any) -> None:
        """Wait until each reliable subscriber has acknowledged all that was published."""
        self.wait_for(
            lambda: publisher.wait_for_all_acked(Duration(seconds=0.02)),
            f"the subscribers to {publisher.topic_name} to acknowledge",
        )

    def request(self, kind: Any, service: str, **request: object) -> Any:
        """Send a request, and return the future of its response."""
        clients = (client for client in self.node.clients if client.srv_name == service)
        client = next(clients, None) or self.node.create_client(kind, service)
        self.wait_for(client.service_is_ready, f"the service {service}")
        return client.call_async(kind.Request(**request))

    def call(self, kind: Any, service: str, **request: object) -> Any:
        response = self.request(kind, service, **request)
        self.wait_for(response.done, f"an answer from {service}")
        return response.result()

    def set_parameters(self, node: str, **values: object) -> Any:
        """Set a node's parameters atomically, and return the SetParametersResult."""
        changes = [
            Parameter(name, value=value).to_parameter_msg() for name, value in values.items()
        ]
        service = f"{node}/set_parameters_atomically"
        return self.call(SetParametersAtomically, service, parameters=changes).result


def node_command(name: str, parameters: Mapping[str, object], file: Path) -> list[str]:
    """Write the parameters to `file`, and return the command that starts `name`_node with them."""
    # ROS accepts neither numpy's types nor a list that mixes integers and floats.
    plain = {
        key: os.fspath(value) if isinstance(value, os.PathLike) else np.asarray(value).tolist()
        for key, value in parameters.items()
    }
    write_parameters(file, "/**", plain)
    module = f"mb_dynamics.ros.{name}_node"
    return [sys.executable, "-m", module, "--ros-args", "--params-file", str(file)]


@contextmanager
def private_session() -> Iterator[Session]:
    """Yield a session whose traffic stays on this machine, and away from any robot on it."""
    with ExitStack() as cleanup:
        directory = Path(cleanup.enter_context(TemporaryDirectory(prefix="mb_dynamics-")))
        variables = cleanup.enter_context(private_domain(directory))
        context = Context()
        rclpy.init(args=[], context=context, domain_id=int(variables["ROS_DOMAIN_ID"]))
        cleanup.callback(context.try_shutdown)
        node = Node("session", context=context, start_parameter_services=False)
        cleanup.callback(node.destroy_node)
        try:
            yield Session(node, directory, variables, cleanup)
        finally:
            # Otherwise a feedforward node would wait for us to acknowledge its last command.
            for subscription in list(node.subscriptions):
                node.destroy_subscription(subscription)
