"""Reserved; not built yet."""

import argparse

from mb_dynamics.robot import Robot


def add_arguments(parser: argparse.ArgumentParser) -> None: ...


def run(robot: Robot, arguments: argparse.Namespace) -> None:
    raise NotImplementedError
