"""From a host graph to Scout's batch, by rules that are fitted once. Its nodes are the profiles."""

from collections.abc import Sequence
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
    sample_nodes,
)
from jaxgad.data.features.nodes import NodeEncoding
from jaxgad.data.graph.columns import Matrix, to_dense
from jaxgad.data.graph.graph import UNKNOWN, Graph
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
    """`kind_quantiles` are those within each of the encoding's kinds."""

    encoding: NodeEncoding
    settings: ProfileSettings
    quantiles: Quantiles
    kind_quantiles: Sequence[Quantiles] = ()


class ScoutGlobals(NamedTuple):
    """What a batch holds beside its profiles.

    Attributes:
        outlyingness: the logarithm of how far each node's own features lie from the others'.
        columns: the features that labels are related to. Only `column_count` are not padding.
        distribution: the medians and spreads that the profiles are relative to.
        kinds: each node's position among the encoding's kinds, or else -1.
    """

    id_order: Int[AnyArray, " nodes"]
    outlyingness: Float[AnyArray, " nodes"]
    columns: Float[AnyArray, "nodes columns"] | None
    column_count: Int[AnyArray, ""]
    distribution: Float[AnyArray, " 2*statistics"]
    kinds: Int[AnyArray, " nodes"]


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
    frozen: Preprocessing | None = None,
    components: Components | None = None,
) -> tuple[Preprocessing, jraph.GraphsTuple]:
    """Without `frozen`, it takes this graph's own quantiles."""
    graph, encoding, encoded, hashes = source
    if settings.timed:
        graph.check_timed("This model")
    if components is None:
        components = projected(encoded, settings.space.projection).nodes
    found = profile(graph, encoded, components, hashes, settings)
    statistics, by_kind = list(found.values()), encoding.table.rows_by_kind(graph.kinds)
    own_statistics = [[values[rows] for values in statistics] for rows in by_kind]
    if frozen is None:
        quantiles = Quantiles.of(statistics)
        kind_quantiles = [Quantiles.of(own) if len(own[0]) else quantiles for own in own_statistics]
        frozen = Preprocessing(encoding, settings, quantiles, kind_quantiles)
    if by_kind:
        profiles = profiles_of(statistics, frozen.quantiles)
        for rows, own, quantiles in zip(
            by_kind, own_statistics, frozen.kind_quantiles, strict=True
        ):
            profiles[rows] = profiles_of(own, quantiles)
        profiles = placed_like(encoded, profiles)
    else:
        profiles = profiles_of(
            [placed_like(encoded, each) for each in statistics], frozen.quantiles
        )
    # The distance to the nearest landmarks, within the leading components and outside them.
    outlyingness = np.logaddexp(2 * found["remoteness"], 2 * found["unexplained"]) / 2
    is_wide = encoded.nodes.shape[1] > PLAIN_COLUMNS
    columns = components if is_wide else placed_like(encoded, to_dense(encoded.nodes))

    batch, count = padded(encoded._replace(nodes=profiles)), columns.shape[1]
    if not isinstance(columns, jax.Array):  # Small graphs of similar widths share programs.
        spare = (0, bucket(count, COLUMN_STEP) - count)
        columns = pad_rows(np.pad(columns, ((0, 0), spare)), padded_count(batch))
    kinds = graph.kinds.recoded(encoding.table.kinds) if graph.kinds else np.zeros(0, np.int32)
    scout_globals = ScoutGlobals(
        id_order=batch.globals.id_order,
        outlyingness=pad_rows(outlyingness, padded_count(batch)),
        columns=columns,
        column_count=np.array(count, np.int32),
        distribution=frozen.quantiles.distribution,
        kinds=pad_rows(kinds, padded_count(batch), -1),
    )
    return frozen, batch._replace(globals=scout_globals)


def sample_unlabelled(
    batch: jraph.GraphsTuple, labels: np.ndarray, count: int, rng: np.random.Generator
) -> Int[np.ndarray, " chosen"]:
    """Of the kinds that have labels, since only those are like the labelled nodes."""
    kinds, is_open = np.asarray(batch.globals.kinds), labels == UNKNOWN
    return sample_nodes(batch, count, rng, is_open & np.isin(kinds, np.unique(kinds[~is_open])))
