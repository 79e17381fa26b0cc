"""ARC_zero under a name of its own, so that a sweep can give it the same budget as ARC."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from jaxgad.data.graph.graph import UNKNOWN
from jaxgad.methods.arc.detector import ARC
from jaxgad.methods.arc.method import ARCMethod
from jaxgad.methods.pretrained import PretrainedMethod
from jaxgad.methods.protocol import Fit, Task
from jaxgad.train.options import Params


@dataclass(frozen=True)
class ARCZeroMethod(ARCMethod):
    name: ClassVar[str] = "arc_zero"
    reads_labels: ClassVar[bool] = False

    def fit_many(self, params: Params, tasks: Sequence[Task]) -> list[Fit]:
        blind = [task._replace(labels=np.full_like(task.labels, UNKNOWN)) for task in tasks]
        return super().fit_many(params, blind)


class ARCZero(ARC):
    method_class: ClassVar[type[PretrainedMethod]] = ARCZeroMethod
