"""From a host graph to Scout's batch, by rules that are fitted once. Its nodes are the profiles."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jraph
import numpy as np
from jaxtyping import Float, Int

from jaxgad.data.features.batches import (
    as_graphs_tuple,
    padded,
    padded_count,
    placed_like,
    projected,
)
from jaxgad.data.features.nodes import NodeEncoding
from jaxgad.data.graph.columns import Matrix, to_dense
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.hashes import hash_features
from jaxgad.data.graph.padding import bucket, pad_rows
from jaxgad.data.graph.periods import Period
from jaxgad.methods.scout.feature_statistics import Components, fit_space
from jaxgad.methods.scout.profile import ProfileSettings, profile
from jaxgad.methods.scout.quantiles import Quantiles, profiles_of
from jaxgad.methods.scout.twins import Hashes, SharedFeatures
from jaxgad.nn.numerics import AnyArray

# Up to this many columns meet the labels as they are. Of more, the leading components do.
PLAIN_COLUMNS, COLUMN_STEP = 200, 16


@dataclass(frozen=True, eq=False)
class Preprocessing:
    encoding: NodeEncoding
    settings: ProfileSettings
    quantiles: Quantiles


class ScoutGlobals(NamedTuple):
    """What a batch holds beside its profiles.

    Attributes:
        outlyingness: the logarithm of how far each node's own features lie from the others'.
        columns: the features that labels are related to. Only `column_count` are not padding.
        distribution: the medians and spreads that the profiles are relative to.
    """

    id_order: Int[AnyArray, " nodes"]
    outlyingness: Float[AnyArray, " nodes"]
    columns: Float[AnyArray, "nodes columns"] | None
    column_count: Int[AnyArray, ""]
    distribution: Float[AnyArray, " 2*statistics"]


class EncodedGraph(NamedTuple):
    """A graph's encoded columns as the nodes of a tuple, and a hash of each node's."""

    graph: Graph
    encoding: NodeEncoding
    encoded: jraph.GraphsTuple
    hashes: Hashes

    @classmethod
    def of(
        cls, graph: Graph, encoding: NodeEncoding, features: Matrix | None = None
    ) -> "EncodedGraph":
        features = encoding(graph) if features is None else features
        return cls(graph, encoding, as_graphs_tuple(graph, features), hash_features(features))


def fit_preprocessing(source: EncodedGraph) -> tuple[Preprocessing, jraph.GraphsTuple]:
    graph, (space, components) = source.graph, fit_space(source.encoded)
    settings = ProfileSettings(
        space=space,
        amount=source.encoding.amounts.widest(graph),
        timed=graph.edge_times is not None,
        period=Period.of(graph.without_loops().edge_times),
        shared=SharedFeatures.of(source.hashes),
        ties="hash",
        rounding=1e-5,
    )
    return preprocess(source, settings, components=components)


def preprocess(
    source: EncodedGraph,
    settings: ProfileSettings,
    quantiles: Quantiles | None = None,
    components: Components | None = None,
) -> tuple[Preprocessing, jraph.GraphsTuple]:
    """Without `quantiles`, it takes this graph's own."""
    graph, encoding, encoded, hashes = source
    if settings.timed:
        graph.check_timed("This model")
    if components is None:
        components = projected(encoded, settings.space.projection).nodes
    found = profile(graph, encoded, components, hashes, settings)
    quantiles = quantiles or Quantiles.of(list(found.values()))
    profiles = profiles_of([placed_like(encoded, values) for values in found.values()], quantiles)
    # The distance to the nearest landmarks, within the leading components and outside them.
    outlyingness = np.logaddexp(2 * found["remoteness"], 2 * found["unexplained"]) / 2
    is_wide = encoded.nodes.shape[1] > PLAIN_COLUMNS
    columns = components if is_wide else placed_like(encoded, to_dense(encoded.nodes))

    batch, count = padded(encoded._replace(nodes=profiles)), columns.shape[1]
    if not isinstance(columns, jax.Array):  # Small graphs of similar widths share programs.
        spare = (0, bucket(count, COLUMN_STEP) - count)
        columns = pad_rows(np.pad(columns, ((0, 0), spare)), padded_count(batch))
    own = ScoutGlobals(
        id_order=batch.globals.id_order,
        outlyingness=pad_rows(outlyingness, padded_count(batch)),
        columns=columns,
        column_count=np.array(count, np.int32),
        distribution=quantiles.distribution,
    )
    return Preprocessing(encoding, settings, quantiles), batch._replace(globals=own)
