"""Reserved; not built yet."""


class Kinematics: ...
