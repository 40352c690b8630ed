"""The numbers that tune the controller. The node's parameters of the same names explain them."""


class Settings:
    """Durations are in nanoseconds."""

    #: One cycle for each measurement, at its stamp, instead of one each period.
    on_measurement: bool
    period: int
    lead: int
    feedforward_scale: float
    state_timeout: int
    reference_timeout: int
    reference_smoothing: int
    wrench_timeout: int
    min_stop_time: int
    max_tracking_error: float
    max_reference_jump: float
    start_tolerance: float
    min_singularity_margin: float
    exit_with_gravity: bool
