"""A month of accounts and payments, as tables like those a fraud team keeps."""

from typing import TYPE_CHECKING

import numpy as np

from jaxgad.data.synthetic.communities import community_graph

if TYPE_CHECKING:
    import pandas as pd

COUNTRIES = np.array(["DE", "FR", "GB", "US"])
FRAUD_PAYMENTS = 6


def payment_tables(
    accounts: int = 2000, *, frauds: int = 40, month: int = 1, seed: int = 0
) -> tuple["pd.DataFrame", "pd.DataFrame"]:
    """The edge table and the labelled node table. Months differ only by chance.

    A fraudulent account is young, and sends a burst of large payments to strangers.
    """
    import pandas as pd

    rng = np.random.default_rng([seed, month])
    base = community_graph(accounts, features=3, seed=int(rng.integers(2**31)))
    culprits = rng.choice(accounts, frauds, replace=False)
    is_fraud = np.isin(base.nodes, culprits)
    start, day = (
        np.datetime64("2024-01") + np.timedelta64(month - 1, "M"),
        np.timedelta64(86400, "s"),
    )
    ids = np.char.mod("acct-%05d", base.nodes)
    nodes = {
        "node": ids,
        "balance": np.exp(7 + base.features[:, 0].astype(float)).round(2),
        "logins": rng.poisson(np.exp(2 + 0.5 * base.features[:, 1])),
        "country": COUNTRIES[np.digitize(base.features[:, 2], [-1, 0, 1])],
        "opened": start - rng.integers(1, np.where(is_fraud, 300, 2000)) * day,
        "verified": rng.random(accounts) < np.where(is_fraud, 0.4, 0.8),
        "label": is_fraud.astype(int),
    }
    usual, extra = base.num_edges, frauds * FRAUD_PAYMENTS
    bursts = rng.uniform(0, 27, frauds).repeat(FRAUD_PAYMENTS) + rng.random(extra)
    edges = {
        "src": ids[np.r_[base.src, culprits.repeat(FRAUD_PAYMENTS)]],
        "dst": ids[np.r_[base.dst, rng.integers(accounts, size=extra)]],
        "time": start + np.r_[rng.uniform(0, 28, usual), bursts] * day,
        "amount": np.r_[rng.lognormal(4, 0.8, usual), rng.lognormal(6.5, 0.5, extra)].round(2),
    }
    return pd.DataFrame(edges).sort_values("time", ignore_index=True), pd.DataFrame(nodes)
