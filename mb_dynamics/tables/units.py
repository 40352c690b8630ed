"""The units that a column's heading may name."""

import re
from math import pi

_DEGREE = pi / 180
#: The units in which a time without one may be meant, besides seconds, longest first.
SHORT_TIMES = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_FACTORS = {
    "s": {"s": 1.0, "sec": 1.0, "second": 1.0, "min": 60.0, "h": 3600.0, "hour": 3600.0}
    | SHORT_TIMES,
    "m": {"m": 1.0, "meter": 1.0, "metre": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "in": 0.0254},
    "rad": {"rad": 1.0, "radian": 1.0, "mrad": 1e-3, "rev": 2 * pi}
    | dict.fromkeys(("deg", "degree", "°"), _DEGREE),
    "kg": {"kg": 1.0, "g": 1e-3},
    "N": {"n": 1.0, "kn": 1e3},
    "N m": {"nm": 1.0, "knm": 1e3, "mnm": 1e-3, "ncm": 1e-2, "nmm": 1e-3},
}
_PER_TIME = {
    "/s": r"(.*)(?:/s|/sec|_s|s\^?-1)",
    "/s^2": r"(.*)(?:(?:/s|/sec|_s)\^?2|/s/s|s\^?-2)",
}
# Other spellings, in the singular.
_ALIASES = {"msec": "ms", "usec": "us", "nsec": "ns", "minute": "min", "inch": "in", "inche": "in"}
_ALIASES |= {"kilogram": "kg", "gram": "g", "newton": "n"} | {
    prefix + name: letter + symbol
    for prefix, letter in {"centi": "c", "milli": "m", "micro": "u", "nano": "n"}.items()
    for name, symbol in {"second": "s", "meter": "m", "metre": "m"}.items()
}
_TO_ASCII = str.maketrans("µμ²¹⁻º", "uu21-°", " *·⋅.")


def factor(unit: str, si_unit: str) -> float | None:
    """Return the factor from `unit` to `si_unit`, or None if they measure different things."""
    text = unit.replace("**", "^").translate(_TO_ASCII).lower()
    base, slash, time = si_unit.partition("/")
    if (text, si_unit) == ("rpm", "rad/s"):
        return pi / 30
    if slash:
        match = re.fullmatch(_PER_TIME[slash + time], text)
        text = match[1] if match else ""
    singular = text.removesuffix("s") if len(text) > 3 else text
    return _FACTORS[base].get(_ALIASES.get(singular, singular).replace("n-m", "nm"))


def rate_of(si_unit: str, order: int) -> str:
    return si_unit + ("", "/s", "/s^2")[order]
