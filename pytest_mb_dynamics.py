"""The pytest plugin. It loads in every run of pytest, so it lives outside the package, whose
import takes a second."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from mb_dynamics.testing import Simulation


@pytest.fixture
def mb_simulation() -> Iterator[Callable[..., "Simulation"]]:
    """Starts a `mb_dynamics.testing.Simulation` for each call, and ends them with the test."""
    from mb_dynamics.testing import Simulation

    def start(*arguments: Any, **options: Any) -> Simulation:
        simulation = cleanup.enter_context(Simulation(*arguments, **options))
        # pytest shows it if the test fails.
        cleanup.callback(lambda: print(simulation.log))
        return simulation

    with ExitStack() as cleanup:
        yield start
