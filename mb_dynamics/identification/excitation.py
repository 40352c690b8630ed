"""Reserved; not built yet."""


def excite() -> None:
    raise NotImplementedError
