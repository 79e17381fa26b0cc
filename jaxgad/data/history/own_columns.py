"""What an event's own row says: its numbers, its categories and its time of day."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from jaxgad.data.features.categories import fit_levels, numbers_as_categories
from jaxgad.data.graph.columns import Categories
from jaxgad.data.graph.events import TICKS
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.times import DAY, HOUR
from jaxgad.data.history.event_log import logarithm_of
from jaxgad.data.history.feature_groups import FeatureGroup
from jaxgad.data.history.layout import Layout, column_values, lacking_column, varies_freely

MOST_LEVELS = 32


@dataclass(frozen=True, eq=False)
class OwnColumns:
    """The numeric columns that a model reads, and the commonest levels of each category."""

    numbers: Sequence[str]
    levels: Mapping[str, Sequence[str]]

    @classmethod
    def of(cls, graph: Graph, rows: Int[np.ndarray, " chosen"]) -> "OwnColumns":
        """By these rows, in order of time. An entity with few values is a category too."""
        assert graph.events is not None
        ticks, levels = graph.events.ticks[rows], {}
        few = [
            e.name for e in graph.events.entities if len(np.unique(e.codes[rows])) <= MOST_LEVELS
        ]
        for name in (*graph.columns.categories, *few):
            column = _categories(graph, name, rows)
            met = np.unique(column.codes, return_index=True, return_inverse=True)
            if varies_freely(met[1][met[2]].astype(float), ticks) and (kept := fit_levels(column)):
                levels[name] = kept[:MOST_LEVELS]
        names = graph.columns.names or ()
        return cls(
            [n for n in names if varies_freely(column_values(graph, n)[rows], ticks)], levels
        )

    def groups(
        self, graph: Graph, rows: Int[np.ndarray, " chosen"], layout: Layout
    ) -> Iterator[FeatureGroup]:
        assert graph.events is not None
        for name in self.numbers:
            values = logarithm_of(column_values(graph, name)[rows])
            yield FeatureGroup("column", [values], other=name)
        for name, levels in self.levels.items():
            column = _categories(graph, name, rows)
            indicators = column.recoded(levels) == np.arange(len(levels))[:, None]
            yield FeatureGroup(
                "category", list(indicators), other=name, facts={"level": column.texts}
            )
        if layout.is_timed:
            blanks = [each.codes[rows] < 0 for each in layout.entity_columns(graph)]
            for place, is_blank in enumerate(blanks):
                yield FeatureGroup("column", [is_blank], entity=place)
        if layout.in_seconds:
            hours = graph.events.ticks[rows] % (DAY * TICKS) // (HOUR * TICKS)
            yield FeatureGroup("clock", [hours], facts={"hour": hours})


def _categories(graph: Graph, name: str, rows: Int[np.ndarray, " chosen"]) -> Categories:
    assert graph.events is not None
    if name in graph.columns.categories:
        return graph.columns.categories[name].take(rows)
    if name in (graph.columns.names or ()):
        return numbers_as_categories(column_values(graph, name)[rows])
    for each in graph.events.entities:
        if each.name == name:
            return Categories(each.codes[rows], each.ids.astype(str).astype(object))
    raise lacking_column(name)
