"""Reserved; not built yet."""


def shortest_duration() -> None:
    raise NotImplementedError
