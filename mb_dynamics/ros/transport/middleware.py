"""Keep Fast DDS off shared memory, which now and then stalls a whole process for 333 ms.

Before it first uses a peer's port it waits for a sign of life, which an idle peer gives three
times a second. Meanwhile it holds locks that every other topic needs.
"""

import ctypes
import os
from contextlib import suppress
from pathlib import Path

_TRANSPORTS = "FASTDDS_BUILTIN_TRANSPORTS"
_PROFILE, _PROFILE_UNTIL_JAZZY = "FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"


def udp_only() -> dict[str, str]:
    """The environment variables to add before ROS starts; none if the user has chosen already."""
    if any(os.environ.get(name) for name in (_TRANSPORTS, _PROFILE, _PROFILE_UNTIL_JAZZY)):
        return {}
    # Where ROS is kept to this machine it ignores the first, and only the profile helps.
    profile = Path(__file__).parents[1] / "fastdds.xml"
    return {_TRANSPORTS: "UDPv4", _profile_variable(): str(profile)}


def _profile_variable() -> str:
    """It was renamed along with the library, and the old name now draws a warning."""
    with suppress(OSError):
        ctypes.CDLL("libfastrtps.so")
        return _PROFILE_UNTIL_JAZZY
    return _PROFILE
