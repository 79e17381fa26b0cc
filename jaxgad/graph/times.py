"""Time columns. They stay on the host, where epoch seconds keep their precision."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Shaped

TICKS_PER_SECOND = {"days": 1 / 86400, "s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


@dataclass(frozen=True, eq=False)
class Times:
    """A time column.

    Attributes:
        values: numbers as they were given, or UTC datetimes in microseconds.
        ticks_per_second: how many of the column's units make a second (1 for datetimes), or None
            where the numbers are steps of no known length.
    """

    values: Shaped[np.ndarray, " rows"]
    ticks_per_second: float | None = None

    @property
    def points(self) -> Float[np.ndarray, " rows"]:
        """Seconds where the unit is known, whatever the spelling; otherwise the steps."""
        if self.values.dtype.kind == "M":
            return (self.values - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        return self.values.astype(np.float64) / (self.ticks_per_second or 1.0)
