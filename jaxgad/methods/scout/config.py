"""Scout's settings."""

from dataclasses import dataclass
from typing import ClassVar

from jaxgad.base.settings import PRECISION_HELP, Precision, check_settings, setting

# The training loop reports, and can resume, after this many steps.
EPOCH_STEPS = 20


@dataclass(frozen=True, kw_only=True)
class ScoutConfig:
    """What Scout's network is, how it is pretrained, and when trees join it."""

    host_settings: ClassVar[tuple[str, ...]] = (
        *(
            "generated",
            "replanted",
            "real_draws",
            "steps",
            "learning_rate",
            "weight_decay",
            "trees_from",
        ),
    )

    width: int = setting(96, "Hidden width.", 1, 2048)
    generated: int = setting(6000, "Generated graphs to pretrain on.", 0)
    replanted: int = setting(200, "Pieces of each given graph to plant new anomalies in.", 0)
    real_draws: int = setting(60, "Samples of each given graph with its own labels.", 0)
    steps: int = setting(8000, "Pretraining steps. 0: untrained.", 0)
    learning_rate: float = setting(3e-3, "Adam's largest step size.", 0)
    weight_decay: float = setting(0.05, "AdamW's decay.", 0)
    trees_from: int = setting(5, "Known anomalies from which boosted trees join. 0: never.", 0)
    precision: Precision = setting("highest", PRECISION_HELP)

    def __post_init__(self) -> None:
        check_settings(self)


# These apply to weights that are already trained; the other settings shaped the weights.
SCORING_SETTINGS = ("trees_from", "precision")
