"""The blend as a detector."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from jaxgad.base.errors import InputError
from jaxgad.data.graph.graph import Graph
from jaxgad.methods.arc.detector import ARC
from jaxgad.methods.blend.method import BlendMethod
from jaxgad.methods.detector import Detector
from jaxgad.methods.protocol import Method
from jaxgad.methods.scout.detector import Scout


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Blend(Detector):
    """The default where no anomaly is known: Scout, ARC and each node's own outlyingness.

    Known normals become ARC's context. It cannot learn from a known anomaly; Scout can.

    >>> import jaxgad
    >>> jaxgad.Blend.pretrained().score("demo").metrics.auroc > 0.95
    True
    """

    method_class: ClassVar[type[Method]] = BlendMethod

    def __init__(self, scout: Scout, arc: ARC) -> None:
        params = {"scout": scout._starting_params(), "arc": arc._starting_params()}
        super().__init__(
            BlendMethod(scout.method, arc.method),
            params,
            finetuned_rows=arc.finetuned_rows or scout.finetuned_rows,
        )

    @classmethod
    def pretrained(cls) -> Self:
        """The blend of the shipped Scout and ARC."""
        return cls(Scout.pretrained(), ARC.pretrained())

    def configure(self, **settings: Any) -> Self:
        raise InputError("The blend has no settings. Make one of a configured Scout and ARC.")

    def for_graph(self, graph: Graph) -> Detector:
        return self if graph.events is None or self.fitted else Scout().for_graph(graph)

    @property
    def _summary(self) -> str:
        return "Scout, ARC and outlyingness"
