from cli.conftest import command  # noqa: F401
