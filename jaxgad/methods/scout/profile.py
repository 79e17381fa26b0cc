"""A node's profile: statistics that mean the same in any graph, in time linear in the edges."""

from dataclasses import dataclass

import jax
import jraph
import numpy as np

from jaxgad.data.features.amounts import Amounts
from jaxgad.data.features.batches import placed_like, real_rows
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.periods import Period
from jaxgad.methods.scout.circles import Statistics, Ties, circle_statistics
from jaxgad.methods.scout.edge_statistics import edge_statistics
from jaxgad.methods.scout.feature_statistics import (
    AVERAGED,
    Components,
    Space,
    feature_statistics,
    row_sizes,
)
from jaxgad.methods.scout.twins import Hashes, SharedFeatures, equal_counts
from jaxgad.nn.numerics import row_products

# In the order in which the network reads them.
STATISTICS = (
    *("degree", "length", "distance", "whitened distance", "unexplained", "remoteness"),
    *("most extreme column", "twins", "triangles", "clustering", "tightest group", "closest tie"),
    *("squares", "likeness", "likeness spread", "greatest likeness", "likeness of close ties"),
    *("ties to strangers", "whole likeness", "likeness among neighbours"),
    *("spread among neighbours", "gap to neighbours", "cosine to neighbours"),
    *("gap to two steps", "cosine to two steps"),
    *("outward", "repeats", "amount", "net amount", "span", "rush"),
    *(f"neighbours' {name}" for name in AVERAGED),
    *("spread of neighbours' degree", "degree over neighbours'"),
)


@dataclass(frozen=True, eq=False)
class ProfileSettings:
    """What the statistics take from the fitted graph, so that they mean the same in a later one.

    Attributes:
        amount: the one edge column that they describe, if there is any.
        period: the unit of time. Without it, each graph's own period is.
        shared: to count twins by. Without it, they are counted over the whole graph.
        rounding: a share of a squared length that counts as nothing.
    """

    space: Space
    amount: Amounts
    timed: bool
    period: Period | None
    shared: SharedFeatures | None
    ties: Ties
    rounding: float


def profile(
    graph: Graph,
    encoded: jraph.GraphsTuple,
    components: Components,
    hashes: Hashes,
    settings: ProfileSettings,
) -> Statistics:
    """All `STATISTICS`, in order and on the host."""
    space, shared = settings.space, settings.shared
    twins = equal_counts(hashes) if shared is None else shared.twin_counts(graph, hashes)
    found = {
        "degree": np.log1p(graph.degrees, dtype=np.float32),
        "twins": np.log(twins, dtype=np.float32),
    }
    on_host = real_rows(encoded, components)
    directions = on_host / np.sqrt(row_products(on_host, on_host)).clip(1e-3)[:, None]
    found |= circle_statistics(graph, encoded.nodes, directions, settings.ties)
    del directions

    known = {name: found[name] for name in AVERAGED if name in found}
    placed = jax.tree.map(
        lambda rows: placed_like(encoded, rows), (row_sizes(encoded.nodes, space.centre), known)
    )
    of_features = feature_statistics(
        encoded._replace(nodes=components), *placed, space, settings.rounding
    )
    found |= edge_statistics(graph, settings.amount, settings.timed, settings.period)
    found |= real_rows(encoded, of_features)
    return {name: found[name] for name in STATISTICS}
