"""The tutorial, from top to bottom. It must print what the page says that it does."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import yaml

from mb_dynamics.cli.main import main
from support.sweeps import long_test

TOP = Path(__file__).parents[2]
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (TOP / "docs" / "tutorial.md").read_text(), re.DOTALL)


@long_test
def test_the_tutorial(mb_simulation, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, printed = {}, ""
    for language, text in BLOCKS:
        if language == "python":
            exec(text, names)
            printed = capsys.readouterr().out
        elif language == "text":
            assert printed == text
        elif language == "yaml":
            Path("five_bar.yaml").write_text(text)
        elif text.startswith("ros2 launch"):
            run_in_lockstep(mb_simulation, *shlex.split(text)[3:])
        else:
            for program, *arguments in map(shlex.split, text.splitlines()):
                assert program == "mb-dynamics"
                assert not main(arguments)
                assert "warning" not in "".join(capsys.readouterr())
    assert "right_motor" in Path("five_bar.html").read_text()


def run_in_lockstep(simulate, launch_file, *arguments):
    """What the launch file would start, apart from RViz, and without the wall clock."""
    given = dict(argument.split(":=") for argument in arguments)
    declared = re.findall(r'^    \("(\w+)",', (TOP / "launch" / launch_file).read_text(), re.M)
    assert set(given) <= set(declared)
    settings = yaml.safe_load(Path(given["params_file"]).read_text())
    controller, cycle = (
        settings[f"/**/{n}"]["ros__parameters"] for n in ("feedforward", "pick_place")
    )
    del controller["trigger"]
    simulation = simulate(given["robot"], controller)
    options = ["-p", f"robot:={given['robot']}", "--params-file", given["params_file"]]
    sender = [sys.executable, "-m", "mb_dynamics.ros.pick_place_node"]
    simulation.start_sender([*sender, "--ros-args", *options, "-p", "use_sim_time:=true"])
    recording = simulation.run(cycle["approach_time"] + cycle["cycle_time"])
    travel = np.ptp(recording.coordinates[-round(1000 * cycle["cycle_time"]) :], axis=0)
    np.testing.assert_allclose(travel, (cycle["width"], cycle["height"]), atol=1e-3)
