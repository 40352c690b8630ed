"""Reserved; not built yet."""


class TaskSpace: ...
