"""How a node is tied to confirmed cases: directly, or through a counterparty that they share."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool

from jaxgad.data.graph.graph import Graph
from jaxgad.triage.node_edges import RowEdges
from jaxgad.triage.reason import Reason
from jaxgad.triage.surroundings import Suspicion, Undo
from jaxgad.triage.wording import counted, listing


class CaseCauses:
    def __init__(self, graph: Graph, is_case: Bool[np.ndarray, " nodes"]) -> None:
        self.graph, self.is_case = graph, is_case
        self.case_counts = graph.neighbours @ is_case.astype(np.int32)

    def suspicions(self, node: int, own: RowEdges) -> Iterator[Suspicion]:
        others = np.setdiff1d(own.others, node)
        if len(cases := others[self.is_case[others]]):
            text = f"linked to {counted(len(cases), 'confirmed case')}"
            yield self._suspect("case", text, cases, own.with_any(cases))
        counts = np.where(self.is_case[others], 0, self.case_counts[others] - self.is_case[node])
        if counts.any():
            # Sharing a device with one other node says more than sharing a shop with thousands.
            shared = others[np.argmax(counts / self.graph.degrees[others])]
            theirs = self.graph.neighbours[[shared]].indices
            cases = theirs[self.is_case[theirs] & (theirs != node)]
            text = (
                f"shares {self._name(shared)}, which has {len(theirs):,} counterparties, with "
                f"{counted(len(cases), 'confirmed case')}"
            )
            yield self._suspect("shared", text, cases, own.with_any(np.array([shared])), shared)

    def _name(self, node: int) -> str:
        [name] = self.graph.node_names([node], with_kinds=True)
        return listing([name]) if self.graph.kinds else f"the counterparty {listing([name])}"

    def _suspect(
        self, trial: str, text: str, cases: np.ndarray, edges: RowEdges, shared: int | None = None
    ) -> Suspicion:
        reason = Reason(
            kind="case",
            text=f"{text} ({listing(self.graph.node_names(cases))})",
            value=len(cases),
            cases=tuple(self.graph.nodes[cases].tolist()),
            counterparties=tuple(self.graph.nodes[cases if shared is None else [shared]].tolist()),
        )
        return Suspicion(trial, reason, Undo(dropped=edges.edges))
