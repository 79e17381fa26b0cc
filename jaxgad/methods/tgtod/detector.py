"""TGTOD as a detector."""

from dataclasses import dataclass
from typing import Any, ClassVar

import flax.linen as nn

from jaxgad.methods.detector import Detector
from jaxgad.methods.protocol import Method
from jaxgad.methods.tgtod.config import TGTODConfig
from jaxgad.methods.tgtod.method import TGTODMethod
from jaxgad.nn.user_modules import check_module
from jaxgad.train.options import Callback, Folder, TrainingOptions


@dataclass(frozen=True, eq=False, repr=False, init=False)
class TGTOD(Detector):
    """A supervised detector for graphs whose edges have times. Its scores are log-odds.

    `fit` trains on the labels given, or else on the graph's own. If the node table has a time
    column, each (node, time) row gets a score that depends on nothing later.

    Args:
        snapshots, optimizer, callback: as in `jaxgad.train.TrainingOptions`.
        gnn, pformer, cformer, tformer: Flax modules in place of the paper's. The layers of those
            names in `jaxgad.nn` tell what each is given.
    """

    method_class: ClassVar[type[Method]] = TGTODMethod

    def __init__(
        self,
        config: TGTODConfig | None = None,
        snapshots: Folder | None = None,
        *,
        optimizer: Any = None,
        callback: Callback | None = None,
        gnn: nn.Module | None = None,
        pformer: nn.Module | None = None,
        cformer: nn.Module | None = None,
        tformer: nn.Module | None = None,
    ) -> None:
        parts = {"gnn": gnn, "pformer": pformer, "cformer": cformer, "tformer": tformer}
        for name, module in parts.items():
            if module is not None:
                check_module(module, name)
        training = TrainingOptions(optimizer=optimizer, callback=callback, snapshots=snapshots)
        super().__init__(TGTODMethod(config or TGTODConfig(), **parts, training=training))

    @property
    def _summary(self) -> str:
        if self.frozen is None:
            return f"width {self.config.width}"
        setting = "non-stationary" if self.frozen.partition else "stationary"
        return f"width {self.config.width}, slots of {self.frozen.slots}, {setting}"
