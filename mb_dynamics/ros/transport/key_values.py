"""The key-value pairs of a DiagnosticStatus, in which both nodes report."""

from collections.abc import Mapping
from typing import Any

from diagnostic_msgs.msg import KeyValue

from mb_dynamics.trajectory.spline import SECOND

# In seconds of wall time.
DIAGNOSTICS_PERIOD = 1.0
WARNING_LASTS = 5.0


def pairs_of(values: Mapping[str, object]) -> list[Any]:
    return [KeyValue(key=key, value=str(value)) for key, value in values.items()]


def values_of(status: Any) -> dict[str, str]:
    return {pair.key: pair.value for pair in status.values}


def frame_and_name(frame_id: str) -> tuple[str, str]:
    """A request may carry its sender's name for it after its frame, as in `base#pick-7`."""
    frame, _, name = frame_id.partition("#")
    return frame, name


def seconds(stamp: int) -> str:
    return f"{stamp // SECOND}.{stamp % SECOND:09d}"
