"""The commands take MJCF."""

from io import StringIO
from pathlib import Path

import numpy as np
import pytest

import mb_dynamics as mb
from support.sweeps import long_test

CASE = Path(__file__).parents[1] / "data/cases/mjcf"


def efforts_in(table):
    return np.genfromtxt(StringIO(table), delimiter=",", names=True)["drive_effort"]


def test_a_model_and_its_export_give_mujocos_efforts(command, tmp_path):
    urdf, motion = tmp_path / "lever.urdf", CASE / "expected.csv"
    assert command("export", CASE / "robot.xml", "--to", "urdf", "-o", urdf).status == 0
    for robot in (CASE / "robot.xml", urdf):
        found = efforts_in(command("torques", robot, motion).out)
        assert found == pytest.approx(efforts_in(motion.read_text()), abs=1e-7)


@pytest.fixture
def lever(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (CASE / "robot.xml").read_text().replace("<motor ", '<motor ctrlrange="-3 3" ')
    speed = '<custom><numeric name="velocity_limit:drive" data="5"/></custom>'
    text = text.replace("</mujoco>", f"{speed}</mujoco>")
    Path("lever.xml").write_text(text.replace('name="drive"', 'name="drive" range="-30 30"'))
    Path("points.csv").write_text("drive\n0\n0.3\n")
    return "lever.xml"


@long_test
@pytest.mark.parametrize(
    "words",
    [
        "check",
        "plan points.csv",
        "simulate --duration 0.1",
        "report",
        "excite --duration 2",
        "export --to sdf",
        "export --to c",
        "export --to ros2_control",
    ],
)
def test_every_command_takes_it(command, lever, words):
    name, *options = words.split()
    outcome = command(name, lever, *options, "-o", "result.html")
    assert outcome.status == 0, outcome.err
    assert Path("result.html").stat().st_size


@long_test
def test_a_fit_is_written_as_urdf(command, lever):
    Path("motion.csv").write_text(command("excite", lever).out)
    Path("heavy.xml").write_text(Path(lever).read_text().replace("2700", "3000"))
    Path("log.csv").write_text(log := command("torques", "heavy.xml", "motion.csv").out)
    outcome = command("identify", lever, "log.csv", "-o", "fitted.urdf")
    assert outcome.status == 0, outcome.err
    assert Path("fitted.urdf").read_text().count("<loop ") == len(mb.load(lever).mechanism.loops)
    fitted = efforts_in(command("torques", "fitted.urdf", "motion.csv").out)
    assert fitted == pytest.approx(efforts_in(log), abs=0.01 * np.abs(fitted).max())
