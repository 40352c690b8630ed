"""How a node's process starts and ends. It raises each signal itself, so none has to be timed."""

import runpy
import signal
import sys
from pathlib import Path

import pytest
import rclpy
from rclpy.node import Node

from mb_dynamics.ros.startup import process
from mb_dynamics.ros.startup.environment import private_domain
from mb_dynamics.ros.startup.parameters import Parameters, RobotParameters

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture(autouse=True)
def _handlers_kept():
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handlers = {number: signal.getsignal(number) for number in numbers}

    def unhandled(*_):
        pytest.fail("the signal found no handler")

    signal.signal(signal.SIGINT, unhandled)
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run a node in this process, with hooks for its stages. Returns the status and the stages."""
    monkeypatch.setattr(process.gc, "freeze", lambda: None)

    def run(*arguments, **hooks):
        stages = []

        def reach(stage, *given):
            stages.append(stage)
            hooks.get(stage, lambda *_: None)(*given)

        class Staged(Node):
            def __init__(self):
                super().__init__("staged")
                reach("make", self)

            def prepare(self):
                reach("prepare")

            def run(self, executor, stopping):
                reach("run", stopping)

            def destroy_node(self):
                reach("destroy")
                super().destroy_node()

        monkeypatch.setattr(sys, "argv", ["staged", "--ros-args", *arguments])
        status = process.run_node("staged", Staged)
        assert not rclpy.ok()
        return status, stages

    with private_domain(tmp_path):
        yield run


def ctrl_c(*_):
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("stage", ["make", "prepare", "run"])
def test_ctrl_c_is_no_failure_however_often_it_comes(run, stage):
    status, stages = run(**{stage: ctrl_c, "destroy": ctrl_c})
    assert (status, stages[-2:]) == (0, [stage, "destroy"])
    # No handler of Python's lasts through the interpreter's exit.
    assert signal.getsignal(signal.SIGINT) is signal.SIG_IGN


def test_ctrl_c_while_ros_starts(run, monkeypatch):
    init = rclpy.init
    monkeypatch.setattr(rclpy, "init", lambda **options: (init(**options), ctrl_c()))
    assert run() == (0, ["make", "destroy"])


@pytest.mark.parametrize("disguise", [None, RuntimeError, ImportError, SystemError])
def test_an_interruption_may_be_swallowed_or_come_back_as_another_error(run, disguise):
    swallowed = []

    def prepare():
        for _ in range(2):
            try:
                ctrl_c()
            except KeyboardInterrupt as interruption:
                swallowed.append(interruption)
        if disguise:
            raise disguise

    assert run(prepare=prepare) == (0, ["make", "prepare", "destroy"])
    assert len(swallowed) == 2


def test_a_failure_to_stop_in_order_is_still_a_failure(run):
    def fail(stopping):
        ctrl_c()
        raise RuntimeError("the loop has died")

    assert run(run=fail)[0] == 1


def test_a_signal_ends_every_wait(run):
    def wait(stopping):
        assert not stopping.wait(0)
        ctrl_c()
        assert [stopping.is_set(), stopping.wait(), stopping.wait()] == [True] * 3

    assert run(run=wait)[0] == 0


@pytest.mark.parametrize("name", ["feedforward", "simulator", "pick_place"])
def test_ctrl_c_during_a_scripts_imports(name, monkeypatch):
    class Interrupted:
        __getattr__ = ctrl_c

    monkeypatch.setitem(sys.modules, f"mb_dynamics.ros.{name}_node", Interrupted())
    monkeypatch.setattr("os._exit", sys.exit)
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_path(str(SCRIPTS / f"{name}_node"))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("actuators:=x,y,z", {"actuators": ("x", "y", "z")}),
        ("actuators:=[x, y, 'on', 1, null]", {"actuators": ("x", "y", "on", "1", "null")}),
        ("actuators:=[y,n]", {"actuators": ("y", "n")}),
        ("staged:actuators:=010", {"actuators": ("010",)}),
        ("robot:=1e3", {"robot": "1e3"}),
        ("robot:='on'", {"robot": "on"}),
        ("robot:=y\n...\n", {"robot": "y"}),
        ("robot:=[v2]/bras à: #1.urdf", {"robot": "[v2]/bras à: #1.urdf"}),
        ("robot_description:=<a b='c: d'>\n</a>", {"robot_description": "<a b='c: d'>\n</a>"}),
    ],
)
def test_text_on_the_command_line_stays_text(run, rule, expected):
    def check(node):
        assert Parameters(node, RobotParameters).values == RobotParameters(**expected)
        assert node.get_parameter("use_sim_time").value is True

    assert run("-p", rule, "-p", "use_sim_time:=y", make=check)[0] == 0


def test_unquoted_names_in_a_file_are_explained(run, tmp_path, capfd):
    file = tmp_path / "names.yaml"
    file.write_text("/**:\n  ros__parameters:\n    actuators: [x, y, z]\n")
    assert run("--params-file", str(file)) == (1, [])
    said = capfd.readouterr().err
    assert 'write names as ["x", "y", "z"]' in said
    assert "names.yaml" in said
