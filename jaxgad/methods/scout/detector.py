"""Scout as a detector."""

from dataclasses import dataclass
from typing import ClassVar

from jaxgad.data.graph.graph import Graph
from jaxgad.methods.detector import Detector
from jaxgad.methods.pretrained import Pretrained, PretrainedMethod
from jaxgad.methods.scout.config import ScoutConfig
from jaxgad.methods.scout.method import ScoutMethod
from jaxgad.train.options import Params


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Scout(Pretrained):
    """One detector for any number of labels, normal or anomalous. Its scores are log-odds.

    `Scout.pretrained()` has the shipped weights. `fit` freezes the column encoding, the quantiles
    of the profile, the summary of the graph and whatever the labels taught.
    """

    method_class: ClassVar[type[PretrainedMethod]] = ScoutMethod
    method: ScoutMethod

    def __init__(self, config: ScoutConfig | None = None, params: Params | None = None) -> None:
        Detector.__init__(self, ScoutMethod(config or ScoutConfig()), params)

    def for_graph(self, graph: Graph) -> Detector:
        if graph.events is None or self.fitted:
            return self
        from jaxgad.methods.scout.events.detector import EventMethod, EventScout

        return EventScout(EventMethod(self.config.trees_from))

    @property
    def _summary(self) -> str:
        return f"width {self.config.width}"
