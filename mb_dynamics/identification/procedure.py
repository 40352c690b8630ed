"""Reserved; not built yet."""


def identify() -> None:
    raise NotImplementedError
