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

    @property
    def period(self) -> tuple[float, float]:
        """The first and last of the `points`, but for any strays far outside all the others."""
        points = self.points
        low, high = np.quantile(
            points[:: len(points) // 100_000 + 1], [0.01, 0.99], method="nearest"
        )
        near = (points >= low - (high - low)) & (points <= high + (high - low))
        return float(points.min(where=near, initial=low)), float(
            points.max(where=near, initial=high)
        )
