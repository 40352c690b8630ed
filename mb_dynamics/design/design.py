"""Reserved; not built yet."""


class Design: ...
