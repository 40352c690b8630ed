"""Tells a waiting user that a compilation is going on, and how far it is."""

import logging
from time import monotonic

_logger = logging.getLogger("mb_dynamics")

_SECONDS_BETWEEN_LINES = 4.0
_SECONDS_BETWEEN_COMPILATIONS = 10.0


class _Reporter:
    """Short compilations stay silent; long ones log a line every few seconds."""

    def __init__(self) -> None:
        self._began = self._last_step = self._last_line = -float("inf")

    def __call__(self, step: str) -> None:
        now = monotonic()
        if now - self._last_step > _SECONDS_BETWEEN_COMPILATIONS:
            self._began = self._last_line = now
        self._last_step = now
        if now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            # A warning is what Python shows when logging is not configured.
            _logger.warning("compiling, once only (%.0f s): %s", now - self._began, step)


report_compiling = _Reporter()
