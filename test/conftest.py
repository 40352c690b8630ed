# `make test` loads no plugin by itself.
from pytest_mb_dynamics import mb_simulation  # noqa: F401
