"""The parameter tables in the docs come from the declarations. Run this file to renew them."""

import re
from pathlib import Path

from mb_dynamics.control.parameters import parameter_table
from mb_dynamics.ros.feedforward_parameters import FeedforwardParameters
from mb_dynamics.ros.pick_place_node import PickPlaceParameters
from mb_dynamics.ros.robot_source import RobotParameters
from mb_dynamics.ros.simulator_parameters import SimulatorParameters

PAGE = Path(__file__).parents[2] / "docs" / "nodes.md"


def renewed(text):
    for layout in (
        RobotParameters,
        FeedforwardParameters,
        SimulatorParameters,
        PickPlaceParameters,
    ):
        start, end = f"<!-- {layout.__name__} -->\n", "<!-- end -->"
        (old,) = re.findall(f"{start}.*?{end}", text, re.DOTALL)
        text = text.replace(old, f"{start}\n{parameter_table(layout)}\n\n{end}")
    return text


def test_the_parameter_tables_are_current():
    text = PAGE.read_text(encoding="utf-8")
    assert text == renewed(text), f"run: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(renewed(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
