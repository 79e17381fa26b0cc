"""The edge columns that a model was fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from jaxgad.base.errors import InputError, examples
from jaxgad.data.features.scaling import typical_size
from jaxgad.data.graph.graph import Graph

NOTABLE_RATIO = 3


def edge_amounts(
    graph: Graph, names: Sequence[str] | None = None
) -> dict[str, Float[np.ndarray, " edges"]]:
    """All of them, or those that a model names. A column keeps the role that it had in the fit."""
    amounts = graph.amounts
    found = (
        {} if amounts is None else dict(zip(amounts.names or (), amounts.numbers.T, strict=True))
    )
    if names is None:
        return found
    found |= graph.edge_codes
    if absent := [name for name in names if name not in found]:
        raise InputError(
            f"The model needs amounts in the edge columns {examples(absent)}; the graph lacks them."
        )
    return {name: found[name] for name in names}


@dataclass(frozen=True)
class Amounts:
    """Each column's name, and its median size."""

    names: Sequence[str] = ()
    sizes: Sequence[float] = ()

    @classmethod
    def of(
        cls,
        columns: dict[str, Float[np.ndarray, " edges"]],
        edges: Bool[np.ndarray, " edges"] | slice = slice(None),
    ) -> "Amounts":
        return cls(list(columns), [typical_size(values[edges]) for values in columns.values()])

    def widest(self, graph: Graph, count: int = 1) -> "Amounts":
        """The amounts whose sizes vary most, as money does beside a count or a rate."""

        def spread(name: str) -> float:
            sizes = np.abs(edge_amounts(graph)[name])
            logarithms = np.log(sizes[np.isfinite(sizes) & (sizes > 0)], dtype=np.float64)
            return float(logarithms.std()) if len(logarithms) else 0.0

        if len(self.names) < 2:
            return self
        chosen = np.argsort([-spread(name) for name in self.names], kind="stable")[:count]
        return Amounts([self.names[i] for i in chosen], [self.sizes[i] for i in chosen])

    def describe(self, graph: Graph) -> list[str]:
        """What the edges add, and whether an amount has changed as a new unit would change it."""
        of = f", and statistics of {examples(self.names)}" if self.names else ""
        notes = [f"Added features from the edges: counts in and out{of}."]
        for name, then in zip(self.names, self.sizes, strict=True):
            now = typical_size(edge_amounts(graph, self.names)[name])
            if max(now / then, then / now) > NOTABLE_RATIO:
                notes.append(f"Drift: a typical {name!r} was {then:.4g}, and is now {now:.4g}.")
        return notes
