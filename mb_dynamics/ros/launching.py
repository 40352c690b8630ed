"""What the launch files share."""

from pathlib import Path


def robot_parameter(robot: str) -> dict[str, object]:
    """A path is made absolute, since a node may run in another folder."""
    path = Path(robot).expanduser()
    return {"robot": str(path.resolve()) if path.is_file() else robot} if robot else {}


def parameter_files(params_file: str) -> list[str]:
    """Refuse a file that is missing: launch_ros would start the node without gains or limits."""
    path = Path(params_file).expanduser()
    if params_file and not path.is_file():
        raise FileNotFoundError(f"params_file '{params_file}' does not exist")
    return [str(path.resolve())] if params_file else []


def is_true(name: str, value: str) -> bool:
    if value.lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"{name} must be true or false, not '{value}'")
    return value.lower() in ("true", "1")
