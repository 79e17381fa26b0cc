"""Card payments as one event table, like that which a fraud team keeps."""

from typing import TYPE_CHECKING

import numpy as np

from jaxgad.data.graph.times import DAY

if TYPE_CHECKING:
    import pandas as pd

PAYMENTS_PER_USER, USERS_PER_MERCHANT, USERS_PER_THIEF = 12, 10, 100
FRAUD_SHARE, PAYMENTS_PER_THEFT = 0.02, 4
CHANNELS = np.array(["shop", "web", "app"])


def card_payments(payments: int = 20_000, *, days: int = 30, seed: int = 0) -> "pd.DataFrame":
    """Labelled payments in order of time, each with a user, a card, a merchant and often a device.

    A thief makes a few quick payments with a stolen card, often from a device that he used before.
    """
    import pandas as pd

    rng, users = np.random.default_rng(seed), max(payments // PAYMENTS_PER_USER, 1)
    user, seconds = rng.integers(users, size=payments), rng.random(payments) * days * DAY
    thefts = int(FRAUD_SHARE * payments / PAYMENTS_PER_THEFT)
    stolen = np.arange(thefts * PAYMENTS_PER_THEFT)
    first, is_fraud = stolen - stolen % PAYMENTS_PER_THEFT, np.arange(payments) < len(stolen)
    user[stolen] = user[first]
    seconds[stolen] = seconds[first] + rng.exponential(DAY / 4, len(stolen))
    device = user + users * (rng.random(payments) < 0.1)
    device[stolen] = 2 * users + rng.integers(users // USERS_PER_THIEF + 1, size=payments)[first]
    habits = rng.normal(3.5, 0.7, users)
    table = pd.DataFrame(
        {
            "time": np.datetime64("2024-01-01") + (seconds % (days * DAY)).astype("timedelta64[s]"),
            "user": user,
            "card": 2 * user + (rng.random(payments) < 0.2),
            "device": pd.Series(device, dtype="Int64").mask(rng.random(payments) < 0.3),
            "merchant": (rng.random(payments) ** 2 * (users // USERS_PER_MERCHANT + 1)).astype(int),
            "channel": CHANNELS[np.maximum(rng.integers(3, size=payments), is_fraud)],
            "amount": rng.lognormal(habits[user] + 0.7 * is_fraud, 0.5).round(2),
            "label": is_fraud.astype(int),
        }
    ).sort_values("time", ignore_index=True)
    return table.reset_index(names="payment")
