"""Reserved; not built yet."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None: ...


def run(arguments: argparse.Namespace) -> None:
    raise NotImplementedError
