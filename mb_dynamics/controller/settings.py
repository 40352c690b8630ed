"""The controller's parameters as compiled code reads them. `supervision.parameters` sets them."""


class Settings:
    """Durations are in nanoseconds."""

    #: Whether a cycle runs for each measurement, at its stamp, instead of once per period.
    on_measurement: bool
    period: int
    lead: int
    feedforward_scale: float
    state_timeout: int
    reference_timeout: int
    reference_smoothing: int
    wrench_timeout: int
    frame_timeout: int
    base_timeout: int
    base_smoothing: int
    goal_timeout: int
    saturation_timeout: int
    min_stop_time: int
    rise_time: int
    effort_share: float
    speed_share: float
    max_reference_jump: float
    start_tolerance: float
    min_singularity_margin: float
    max_contact_force: float
    max_contact_moment: float
    payload_tolerance: float
    exit_with_gravity: bool


class Tuning:
    """The gains and thresholds of one actuator."""

    kp: float
    kd: float
    max_feedback: float
    max_tracking_error: float
    max_position_jump: float
    goal_tolerance: float
    stiction: float
    #: How far it may yield to a contact after a fault, or move undetected by its encoder.
    max_drift: float
