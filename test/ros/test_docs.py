"""The parameter tables in the docs come from the declarations. Run this file to renew them."""

import re
from pathlib import Path

from mb_dynamics.controller.supervision.parameters import ControllerParameters
from mb_dynamics.core.parameters import parameter_table
from mb_dynamics.ros.feedforward.parameters import FeedforwardParameters
from mb_dynamics.ros.pick_place_node import PickPlaceParameters
from mb_dynamics.ros.simulator.parameters import SimulatorParameters
from mb_dynamics.ros.startup.parameters import RobotParameters

DOCS = Path(__file__).parents[2] / "docs"
PAGES = {
    DOCS / "nodes.md": (
        RobotParameters,
        ControllerParameters,
        FeedforwardParameters,
        PickPlaceParameters,
    ),
    DOCS / "simulator-node.md": (SimulatorParameters,),
}


def renewed(page):
    text = page.read_text(encoding="utf-8")
    for layout in PAGES[page]:
        start, end = f"<!-- {layout.__name__} -->\n", "<!-- end -->"
        (old,) = re.findall(f"{start}.*?{end}", text, re.DOTALL)
        text = text.replace(old, f"{start}\n{parameter_table(layout)}\n\n{end}")
    return text


def test_the_parameter_tables_are_current():
    for page in PAGES:
        assert page.read_text(encoding="utf-8") == renewed(page), f"run: python {__file__}"


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(renewed(page), encoding="utf-8")
