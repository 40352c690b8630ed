"""The controller's modes, what it does in each, and the table of transitions between them."""

from enum import IntEnum, auto

import numpy as np

from mb_dynamics.core.jit import inner


class Mode(IntEnum):
    INACTIVE = 0
    #: Active, but nothing is measured. A motion runs as a reference alone.
    WAITING = auto()
    #: The drives have no power, and the reference follows the measurement.
    UNPOWERED = auto()
    HOLDING = auto()
    MOVING = auto()
    STREAMING = auto()
    BRAKING = auto()
    DEACTIVATING = auto()
    #: A fault that leaves feedback sound: stop on the path, give way to any contact, and hold.
    FAULT_BRAKING = auto()
    FAULT_YIELDING = auto()
    FAULT_HOLDING = auto()
    #: Stop on the path, with the model in the place of each measurement that has failed.
    FAULT_MODEL_STOP = auto()
    #: Close the brakes at once. In case there are none, stop from the measured state too.
    FAULT_EMERGENCY_STOP = auto()
    FAULT_RELEASED = auto()


class Event(IntEnum):
    ACTIVATE = 0
    DEACTIVATE = auto()
    #: Let go without waiting for a stop.
    RELEASE = auto()
    RESET = auto()
    TRAJECTORY = auto()
    STREAM = auto()
    STOP = auto()
    #: The robot is measured, and the drives have power.
    READY = auto()
    #: The same, and it is on the trajectory that is under way.
    READY_ON_PATH = auto()
    NO_POWER = auto()
    #: What the mode set out to do is complete.
    DONE = auto()
    CANNOT_FOLLOW = auto()
    BAD_FEEDBACK = auto()
    LOSS_OF_CONTROL = auto()


#: What holds in a mode: it sends commands; it keeps the brakes open; it is bringing the robot to
#: rest; a fault is latched.
COMMANDS, ENABLES, STOPS, AT_FAULT = 1, 2, 4, 8

#: The state that users see, and the traits.
_MODES = {
    Mode.INACTIVE: ("inactive", 0),
    Mode.WAITING: ("waiting", 0),
    Mode.UNPOWERED: ("unpowered", COMMANDS | ENABLES),
    Mode.HOLDING: ("holding", COMMANDS | ENABLES),
    Mode.MOVING: ("moving", COMMANDS | ENABLES),
    Mode.STREAMING: ("streaming", COMMANDS | ENABLES),
    Mode.BRAKING: ("braking", COMMANDS | ENABLES | STOPS),
    Mode.DEACTIVATING: ("braking", COMMANDS | ENABLES | STOPS),
    Mode.FAULT_BRAKING: ("fault", AT_FAULT | COMMANDS | ENABLES | STOPS),
    Mode.FAULT_YIELDING: ("fault", AT_FAULT | COMMANDS | ENABLES),
    Mode.FAULT_HOLDING: ("fault", AT_FAULT | COMMANDS | ENABLES),
    Mode.FAULT_MODEL_STOP: ("fault", AT_FAULT | COMMANDS | ENABLES | STOPS),
    Mode.FAULT_EMERGENCY_STOP: ("fault", AT_FAULT | COMMANDS | STOPS),
    Mode.FAULT_RELEASED: ("fault", AT_FAULT),
}

_IN_MOTION = (Mode.MOVING, Mode.STREAMING, Mode.BRAKING)
_IN_SERVICE = (Mode.HOLDING, *_IN_MOTION)
_SOUND_FAULTS = (Mode.FAULT_BRAKING, Mode.FAULT_YIELDING, Mode.FAULT_HOLDING)
_UNDER_FEEDBACK = (*_IN_SERVICE, Mode.DEACTIVATING, *_SOUND_FAULTS)
#: The stops after which the controller lets go.
LAST_STOPS = (Mode.FAULT_MODEL_STOP, Mode.FAULT_EMERGENCY_STOP)
_NOT_DRIVING = (Mode.WAITING, Mode.UNPOWERED)

#: The event, the modes in which it counts, and the mode that it leads to. Elsewhere it is refused.
TRANSITIONS: tuple[tuple[Event, tuple[Mode, ...], Mode], ...] = (
    (Event.ACTIVATE, (Mode.INACTIVE,), Mode.WAITING),
    (Event.DEACTIVATE, (*_IN_SERVICE, *_SOUND_FAULTS), Mode.DEACTIVATING),
    (Event.DEACTIVATE, (*_NOT_DRIVING, Mode.FAULT_RELEASED), Mode.INACTIVE),
    (Event.RELEASE, tuple(Mode), Mode.INACTIVE),
    (Event.RESET, (Mode.FAULT_YIELDING, Mode.FAULT_HOLDING), Mode.HOLDING),
    (Event.RESET, (Mode.FAULT_RELEASED,), Mode.WAITING),
    (Event.TRAJECTORY, (Mode.HOLDING, Mode.MOVING, Mode.BRAKING), Mode.MOVING),
    (Event.TRAJECTORY, (Mode.WAITING,), Mode.WAITING),
    (Event.STREAM, (Mode.HOLDING, Mode.MOVING, Mode.STREAMING), Mode.STREAMING),
    (Event.STREAM, (Mode.WAITING,), Mode.WAITING),
    (Event.STOP, _IN_MOTION, Mode.BRAKING),
    (Event.STOP, (Mode.WAITING,), Mode.WAITING),
    (Event.READY, _NOT_DRIVING, Mode.BRAKING),
    (Event.READY_ON_PATH, (Mode.WAITING,), Mode.MOVING),
    (Event.NO_POWER, (Mode.WAITING, *_IN_SERVICE), Mode.UNPOWERED),
    (Event.NO_POWER, (Mode.DEACTIVATING,), Mode.INACTIVE),
    (Event.NO_POWER, (*_SOUND_FAULTS, *LAST_STOPS), Mode.FAULT_RELEASED),
    (Event.DONE, (Mode.MOVING, Mode.BRAKING), Mode.HOLDING),
    (Event.DONE, (Mode.DEACTIVATING,), Mode.INACTIVE),
    (Event.DONE, (Mode.FAULT_BRAKING,), Mode.FAULT_YIELDING),
    (Event.DONE, (Mode.FAULT_YIELDING,), Mode.FAULT_HOLDING),
    (Event.DONE, LAST_STOPS, Mode.FAULT_RELEASED),
    (Event.CANNOT_FOLLOW, _IN_MOTION, Mode.FAULT_BRAKING),
    (Event.CANNOT_FOLLOW, (Mode.HOLDING,), Mode.FAULT_HOLDING),
    (Event.CANNOT_FOLLOW, (Mode.FAULT_HOLDING,), Mode.FAULT_EMERGENCY_STOP),
    (Event.BAD_FEEDBACK, _UNDER_FEEDBACK, Mode.FAULT_MODEL_STOP),
    (Event.BAD_FEEDBACK, _NOT_DRIVING, Mode.FAULT_RELEASED),
    (Event.LOSS_OF_CONTROL, (*_UNDER_FEEDBACK, Mode.FAULT_MODEL_STOP), Mode.FAULT_EMERGENCY_STOP),
    (Event.LOSS_OF_CONTROL, _NOT_DRIVING, Mode.FAULT_RELEASED),
)

REFUSED = -1

_TRAITS = np.array([_MODES[mode][1] for mode in Mode])
_NEXT = np.full((len(Event), len(Mode)), REFUSED)
for _event, _sources, _target in TRANSITIONS:
    _NEXT[_event, list(_sources)] = _target


@inner
def next_mode(mode: int, event: int) -> int:
    return int(_NEXT[event, mode])


@inner
def has_trait(mode: int, trait: int) -> bool:
    return bool(_TRAITS[mode] & trait)


def state_name(mode: int) -> str:
    return _MODES[Mode(mode)][0]
