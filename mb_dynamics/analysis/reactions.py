"""Reserved; not built yet."""


class Reactions: ...
