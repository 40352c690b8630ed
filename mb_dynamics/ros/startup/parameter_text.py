"""Parameters as YAML that ROS reads back unchanged.

ROS guesses the type of each unquoted word: `y` and `on` are booleans, `1e3` and `nan` numbers.
PyYAML guesses differently, so the quotes that it chooses by itself are not enough.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path

import yaml


class _Quoting(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style='"')

    def ignore_aliases(self, data: object) -> bool:
        """ROS refuses YAML aliases."""
        return True


_Quoting.add_representer(str, _Quoting.represent_text)


def write_parameters(file: Path, nodes: str, parameters: Mapping[str, object]) -> str:
    """Write a parameter file for the nodes that match `nodes`, and return its path."""
    file.write_text(_quoted({nodes: {"ros__parameters": dict(parameters)}}))
    return str(file)


def quote_text_arguments(arguments: Sequence[str], names: Collection[str]) -> list[str]:
    """Return the command line, with quotes around the text that `-p` gives to one of `names`."""
    kept = list(arguments)
    for index, flag in enumerate(arguments[:-1]):
        rule = re.fullmatch(r"((?:\w+:)?(\w+):=)(.*)", arguments[index + 1], re.DOTALL)
        if flag in ("-p", "--param") and rule and rule[2] in names:
            kept[index + 1] = rule[1] + _quoted(_text_in(rule[3]))
    return kept


def _text_in(value: str) -> object:
    """Parse a quoted string or a list of strings, and return anything else unchanged."""
    with suppress(yaml.YAMLError):
        parsed = yaml.load(value, yaml.BaseLoader)
        if isinstance(parsed, list) and all(isinstance(item, str) for item in parsed):
            return parsed
        # Launch passes a word as a whole YAML document, with its end marker.
        if isinstance(parsed, str) and (value.startswith(("'", '"', "!")) or "\n" in value):
            return parsed
    return value


def _quoted(value: object) -> str:
    return yaml.dump(value, Dumper=_Quoting, default_flow_style=True, width=inf).strip()
