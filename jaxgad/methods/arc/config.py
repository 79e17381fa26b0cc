"""ARC's settings."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from jaxgad.base.settings import (
    PRECISION_HELP,
    TRAINING_SETTINGS,
    Precision,
    check_settings,
    setting,
)


@dataclass(frozen=True, kw_only=True)
class ARCConfig:
    """How ARC prepares a graph, what its network is, how it trains and how it picks a context."""

    host_settings: ClassVar[tuple[str, ...]] = (
        *TRAINING_SETTINGS,
        *(
            "scaling",
            "edge_features",
            "stored_edges",
            "alignment",
            "margin",
            "max_pairs",
            "context_size",
            "max_context",
        ),
    )

    scaling: Literal["robust", "rows", "none"] = setting(
        "robust", "robust: each column by its median and spread. rows: each row to sum 1."
    )
    self_loops: bool = setting(True, "Count a node among its own neighbours.")
    stored_edges: bool = setting(False, "Keep the file's own edge weights and self loops.")
    edge_features: Literal["auto", "always", "never"] = setting(
        "auto",
        "Add each node's flows in and out. auto: if edges have amounts or times, "
        "or nodes have no features.",
    )
    alignment: Literal["smoothness", "random", "authors"] = setting(
        "smoothness",
        "random: a random projection in place of sorted principal components. "
        "authors: scikit-learn's, as in their code.",
    )

    aligned: int = setting(64, "Features after alignment.", 1, 1024)
    hops: int = setting(2, "Propagation steps.", 1, 16)
    layers: int = setting(2, "Linear layers in the shared MLP.", 1, 16)
    width: int = setting(128, "Width of those layers.", 1, 8192)
    encoder: Literal["residual", "gcn"] = setting(
        "residual", "gcn: a plain GCN in place of the ego-neighbour residuals."
    )
    head: Literal["context", "classifier"] = setting(
        "context", "classifier: logistic regression in place of attention to normal nodes."
    )

    epochs: int = setting(40, "Passes over the graphs, one step a graph. 0: untrained.", 0)
    learning_rate: float = setting(2e-4, "Adam's step size. Wider networks want less.", 0)
    weight_decay: float = setting(5e-5, "L2 penalty, added to the gradient.", 0)
    margin: float = setting(0.0, "The cosine below which an anomaly costs nothing.", -1, 1)
    max_pairs: int = setting(2048, "Most anomalies in a step; as many normals join them.", 1)

    context_size: int = setting(30, "Context nodes in training and in ARC_zero.", 1, 1024)
    max_context: int = setting(256, "Most known normals used; of more, a seeded sample.", 1, 4096)
    rounds: int = setting(3, "ARC_zero's rounds. 1: no iteration.", 1, 100)
    average_rounds: bool = setting(True, "Average ARC_zero's rounds, or keep only the last.")
    start: Literal["features", "embeddings", "degree", "random"] = setting(
        "features", "ARC_zero's first context: cluster centres, nodes of mean degree, or any."
    )
    trim: float = setting(0.1, "Share of outlying nodes left out of that clustering.", 0, 0.5)

    precision: Precision = setting("high", PRECISION_HELP)

    def __post_init__(self) -> None:
        check_settings(self)

    @classmethod
    def authors(cls) -> "ARCConfig":
        """The settings of the authors' code. For some graphs it also scales rows or drops loops."""
        return cls(
            scaling="none",
            stored_edges=True,
            edge_features="never",
            alignment="authors",
            layers=3,
            width=1024,
            learning_rate=1e-5,
            context_size=10,
        )


# These apply to weights that are already trained; the other settings shaped the weights.
SCORING_SETTINGS = (
    "scaling",
    "self_loops",
    "stored_edges",
    "edge_features",
    "context_size",
    "max_context",
    "rounds",
    "average_rounds",
    "start",
    "trim",
    "precision",
)
