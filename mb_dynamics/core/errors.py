"""The errors that mb_dynamics raises about a mechanism."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_NAMES_SHOWN = 12
# Matching takes time that grows with the square of the length.
_LONGEST_NAME_MATCHED = 200


class MechanismError(Exception):
    """The base of every error about a mechanism or its motion."""


class DescriptionError(MechanismError):
    """The description cannot be read, or its mechanism cannot do what was asked."""


class UnreachableError(MechanismError):
    """The loops cannot close at a set-point, or on the way to it."""


class SingularityError(MechanismError):
    """The pose is singular, so that no finite efforts give the motion."""


class DescriptionWarning(UserWarning):
    """Something in the description may make the efforts wrong."""


def listing(names: Iterable[str]) -> str:
    """Join names for a message, and cut a long list short."""
    every = list(names)
    hidden = len(every) - _MOST_NAMES_SHOWN
    shown = ", ".join(every[:_MOST_NAMES_SHOWN]) or "none"
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and offer the valid names."""
    choices = list(valid)
    nearest = get_close_matches(name, choices, n=1) if len(name) <= _LONGEST_NAME_MATCHED else []
    hint = f" (did you mean '{nearest[0]}'?)" if nearest else ""
    return f"unknown {kind} '{name}'{hint}; choose from: {listing(choices)}"


def located(cause: Exception, **place: int) -> Exception:
    """Return the error with its place in the message and as attributes, and the bare `reason`."""
    where = ", ".join(f"{name} {index}" for name, index in place.items())
    error = type(cause)(f"{where}: {cause}")
    vars(error).update(place, reason=str(cause))
    return error
