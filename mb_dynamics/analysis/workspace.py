"""Reserved; not built yet."""


class Workspace: ...
