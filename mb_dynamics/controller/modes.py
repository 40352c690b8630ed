"""The controller's state machine: its modes, its events and the table of transitions."""

from enum import IntEnum, auto

import numpy as np

from mb_dynamics.core.jit import inner

#: The traits of a mode: it sends commands; it keeps the brakes open; it is bringing the robot to
#: rest; a fault is latched.
COMMANDS, ENABLES, STOPS, AT_FAULT = 1, 2, 4, 8


class Mode(IntEnum):
    """The modes are numbered from 0. Each declares the state that users see, and its traits."""

    state: str
    traits: int

    def __new__(cls, state: str, traits: int) -> "Mode":
        mode = int.__new__(cls, len(cls.__members__))
        mode._value_, mode.state, mode.traits = int(mode), state, traits
        return mode

    INACTIVE = "inactive", 0
    #: Active, but without measurements. A motion only advances the reference.
    WAITING = "waiting", 0
    #: The drives have no power, and the reference follows the measurement.
    UNPOWERED = "unpowered", COMMANDS | ENABLES
    HOLDING = "holding", COMMANDS | ENABLES
    MOVING = "moving", COMMANDS | ENABLES
    STREAMING = "streaming", COMMANDS | ENABLES
    BRAKING = "braking", COMMANDS | ENABLES | STOPS
    DEACTIVATING = "braking", COMMANDS | ENABLES | STOPS
    #: The controlled stop, with valid feedback: stop on the path, yield to any contact, and hold.
    FAULT_BRAKING = "fault", AT_FAULT | COMMANDS | ENABLES | STOPS
    FAULT_YIELDING = "fault", AT_FAULT | COMMANDS | ENABLES
    FAULT_HOLDING = "fault", AT_FAULT | COMMANDS | ENABLES
    #: Stop on the path, with the model's prediction in place of each failed measurement.
    FAULT_MODEL_STOP = "fault", AT_FAULT | COMMANDS | ENABLES | STOPS
    #: Close the brakes at once. In case there are none, also decelerate from the measured state.
    FAULT_EMERGENCY_STOP = "fault", AT_FAULT | COMMANDS | STOPS
    FAULT_RELEASED = "fault", AT_FAULT


class Event(IntEnum):
    ACTIVATE = 0
    DEACTIVATE = auto()
    #: Stop commanding, without waiting for the robot to stop.
    RELEASE = auto()
    RESET = auto()
    TRAJECTORY = auto()
    STREAM = auto()
    STOP = auto()
    #: The robot is measured, and the drives have power.
    READY = auto()
    #: As READY, and the robot is on the trajectory in progress.
    READY_ON_PATH = auto()
    NO_POWER = auto()
    #: The mode's motion, stop or yielding is complete.
    DONE = auto()
    CANNOT_FOLLOW = auto()
    BAD_FEEDBACK = auto()
    LOSS_OF_CONTROL = auto()


_IN_MOTION = (Mode.MOVING, Mode.STREAMING, Mode.BRAKING)
_IN_SERVICE = (Mode.HOLDING, *_IN_MOTION)
_HELD_FAULTS = (Mode.FAULT_BRAKING, Mode.FAULT_YIELDING, Mode.FAULT_HOLDING)
_UNDER_FEEDBACK = (*_IN_SERVICE, Mode.DEACTIVATING, *_HELD_FAULTS)
#: The stops after which the controller releases the robot.
RELEASING_STOPS = (Mode.FAULT_MODEL_STOP, Mode.FAULT_EMERGENCY_STOP)
_NOT_DRIVING = (Mode.WAITING, Mode.UNPOWERED)

#: Each row is an event, the modes that accept it, and the next mode. Other modes refuse it.
TRANSITIONS: tuple[tuple[Event, tuple[Mode, ...], Mode], ...] = (
    (Event.ACTIVATE, (Mode.INACTIVE,), Mode.WAITING),
    (Event.DEACTIVATE, (*_IN_SERVICE, *_HELD_FAULTS), Mode.DEACTIVATING),
    (Event.DEACTIVATE, (*_NOT_DRIVING, Mode.FAULT_RELEASED), Mode.INACTIVE),
    (Event.RELEASE, tuple(Mode), Mode.INACTIVE),
    (Event.RESET, (Mode.FAULT_YIELDING, Mode.FAULT_HOLDING), Mode.HOLDING),
    (Event.RESET, (Mode.FAULT_RELEASED,), Mode.WAITING),
    (Event.TRAJECTORY, _IN_SERVICE, Mode.MOVING),
    (Event.TRAJECTORY, (Mode.WAITING,), Mode.WAITING),
    (Event.STREAM, (Mode.HOLDING, Mode.MOVING, Mode.STREAMING), Mode.STREAMING),
    (Event.STREAM, (Mode.WAITING,), Mode.WAITING),
    (Event.STOP, _IN_MOTION, Mode.BRAKING),
    (Event.STOP, (Mode.WAITING,), Mode.WAITING),
    (Event.READY, _NOT_DRIVING, Mode.BRAKING),
    (Event.READY_ON_PATH, (Mode.WAITING,), Mode.MOVING),
    (Event.NO_POWER, (Mode.WAITING, *_IN_SERVICE), Mode.UNPOWERED),
    (Event.NO_POWER, (Mode.DEACTIVATING,), Mode.INACTIVE),
    (Event.NO_POWER, (*_HELD_FAULTS, *RELEASING_STOPS), Mode.FAULT_RELEASED),
    (Event.DONE, (Mode.MOVING, Mode.BRAKING), Mode.HOLDING),
    (Event.DONE, (Mode.DEACTIVATING,), Mode.INACTIVE),
    (Event.DONE, (Mode.FAULT_BRAKING,), Mode.FAULT_YIELDING),
    (Event.DONE, (Mode.FAULT_YIELDING,), Mode.FAULT_HOLDING),
    (Event.DONE, RELEASING_STOPS, Mode.FAULT_RELEASED),
    (Event.CANNOT_FOLLOW, _IN_MOTION, Mode.FAULT_BRAKING),
    (Event.CANNOT_FOLLOW, (Mode.HOLDING,), Mode.FAULT_HOLDING),
    (Event.CANNOT_FOLLOW, (Mode.FAULT_HOLDING,), Mode.FAULT_EMERGENCY_STOP),
    (Event.BAD_FEEDBACK, _UNDER_FEEDBACK, Mode.FAULT_MODEL_STOP),
    (Event.BAD_FEEDBACK, _NOT_DRIVING, Mode.FAULT_RELEASED),
    (Event.LOSS_OF_CONTROL, (*_UNDER_FEEDBACK, Mode.FAULT_MODEL_STOP), Mode.FAULT_EMERGENCY_STOP),
    (Event.LOSS_OF_CONTROL, _NOT_DRIVING, Mode.FAULT_RELEASED),
)

REFUSED = -1

_TRAITS = np.array([mode.traits for mode in Mode])
_NEXT = np.full((len(Event), len(Mode)), REFUSED)
for _event, _sources, _target in TRANSITIONS:
    _NEXT[_event, list(_sources)] = _target


@inner
def next_mode(mode: int, event: int) -> int:
    return int(_NEXT[event, mode])


@inner
def has_trait(mode: int, trait: int) -> bool:
    return bool(_TRAITS[mode] & trait)
