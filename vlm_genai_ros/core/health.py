"""How well a part is doing, as the diagnostics say it."""

import enum
from collections.abc import Mapping


class Level(enum.IntEnum):
    """The levels of REP 107."""

    OK = 0
    WARN = 1
    ERROR = 2


# A status of the diagnostics: the end of its name, its level with its message, and its values.
Status = tuple[str, tuple[Level, str], Mapping[str, object]]
