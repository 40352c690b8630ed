import json
from contextlib import redirect_stderr
from io import StringIO

import numpy as np
import pytest
from lxml import html

from mb_dynamics.cli.main import main


class Page:
    def __init__(self, path):
        self.path, self.root = path, html.fromstring(path.read_text(encoding="utf-8"))

    def text(self, name):
        return " ".join(self.root.get_element_by_id(name).itertext())

    @property
    def cautions(self):
        return " ".join(each.text for each in self.root.find_class("caution"))

    def table(self, caption):
        """By the first cell of each row, its other cells."""
        (table,) = self.root.xpath("//table[starts-with(caption, $text)]", text=caption)
        return {row[0].text: [cell.text for cell in row[1:]] for row in table.find("tbody")}

    def numbers(self, caption, row):
        cells = self.table(caption)[row]
        words = (cell.removeprefix("* ").split()[0].replace("−", "-") for cell in cells)
        return [np.inf if word == "none" else float(word) for word in words]

    def chart(self, title):
        (figure,) = self.root.xpath("//figure[figcaption = $title]", title=title)
        return json.loads(figure.get("data-chart"))

    def curve(self, title, name):
        (series,) = (each for each in self.chart(title)["series"] if each["name"] == name)
        return np.array(series["t"]), np.array(series["y"], dtype=float)


@pytest.fixture(scope="session")
def run():
    def run(*arguments):
        with redirect_stderr(StringIO()) as messages:
            try:
                status = main([str(argument) for argument in arguments])
            except SystemExit as stop:
                status = stop.code
        return status, messages.getvalue()

    return run


@pytest.fixture(scope="session")
def report(run, tmp_path_factory):
    def write(*arguments):
        path = tmp_path_factory.mktemp("report") / "report.html"
        status, messages = run("report", *arguments, "-o", path)
        assert status == 0, messages
        return Page(path)

    return write


@pytest.fixture(scope="session")
def delta_page(report):
    return report("delta")


@pytest.fixture(scope="session")
def geared_arm(tmp_path_factory):
    """2 kg at 0.5 m from a level hinge, which lifts it as it turns; behind a 1:10 gearbox."""
    path = tmp_path_factory.mktemp("robot") / "arm.urdf"
    path.write_text("""
        <robot name="arm">
          <link name="base"/>
          <link name="arm"><inertial>
            <origin xyz="0.5 0 0"/><mass value="2"/>
            <inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/>
          </inertial></link>
          <joint name="hinge" type="revolute">
            <parent link="base"/><child link="arm"/><axis xyz="0 -1 0"/>
            <limit lower="-2" upper="2" effort="20" velocity="10"/>
          </joint>
          <mb_dynamics><actuator joint="hinge" gear_ratio="10" rotor_inertia="0.001"/></mb_dynamics>
        </robot>""")
    return path


@pytest.fixture
def csv(tmp_path):
    def write(name="motion.csv", **columns):
        rows = np.column_stack(np.broadcast_arrays(*columns.values()))
        np.savetxt(tmp_path / name, rows, delimiter=",", header=",".join(columns), comments="")
        return tmp_path / name

    return write
