"""TGTOD's settings."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, get_args

from jaxgad.base.errors import InputError, examples
from jaxgad.base.settings import (
    PRECISION_HELP,
    TRAINING_SETTINGS,
    Precision,
    check_settings,
    setting,
)

Preset = Literal["default", "paper", "elliptic", "dgraph", "figraph"]


@dataclass(frozen=True, kw_only=True)
class TGTODConfig:
    """How TGTOD cuts a graph into patches, what its network is, and how it trains."""

    host_settings: ClassVar[tuple[str, ...]] = (
        *TRAINING_SETTINGS,
        *(
            "slot",
            "clusters",
            "edge_features",
            "cross_edges",
            "sparsity",
            "dropout",
            "balance",
            "averaging",
        ),
    )

    slot: str | float | None = setting(
        None,
        "A duration such as 7d or 12h, or a number in the time column's units. "
        "Default: a round width for the data's span.",
    )
    clusters: int = setting(0, "METIS clusters. 0: by the graph's size, up to 64.", 0, 4096)
    edge_features: bool = setting(True, "Add counts, amounts and gaps, by node and by slot.")
    cross_edges: bool = setting(True, "Let edges between clusters reach the GCN.")
    time_encoding: bool = setting(True, "Tell TFormer how far apart a node's slots are.")
    causal: bool = setting(True, "Keep a slot from attending to later ones.")

    width: int = setting(32, "Hidden width. TFormer's is twice that.", 1, 2048)
    input_mlp: bool = setting(True, "Read node features through a hidden layer 4 times that wide.")
    layers: int = setting(1, "Layers in the GCN and in each transformer.", 1, 16)
    heads: int = setting(1, "Attention heads.", 1, 64)
    alpha: float = setting(0.8, "The GCN's weight against kernel attention.", 0, 1)
    random_features: int = setting(16, "Random features of the kernel attention.", 1, 4096)
    gumbel: bool = setting(False, "Add NodeFormer's Gumbel noise to that attention in training.")
    temperature: float = setting(1.0, "Divides that attention's logits and noise.", 1e-3)
    pooling: Literal["mean", "concat"] = setting(
        "mean", "Over a node's slots. concat fixes the number of slots."
    )
    tformer: bool = setting(True, "Attend across a node's slots.")
    cformer: bool = setting(True, "Attend across clusters.")
    pformer: bool = setting(True, "Attend within a patch.")
    gnn: bool = setting(True, "Convolve over a slot's edges.")

    epochs: int = setting(200, "Most passes over the clusters, one step a cluster.", 0)
    patience: int = setting(20, "Stop after this many epochs without a better validation AUPRC.", 1)
    learning_rate: float = setting(1e-2, "Adam's step size.", 0)
    weight_decay: float = setting(5e-7, "L2 penalty, added to the gradient.", 0)
    sparsity: float = setting(1.0, "Penalty on using an input feature, per training label.", 0)
    dropout: float = setting(0.1, "Share of hidden units dropped in training.", 0, 0.95)
    balance: float = setting(0.5, "Anomalies weigh the class ratio to this power.", 0, 1)
    averaging: float = setting(
        0.98, "Decay, by step, of the average of weights. 0: none.", 0, 0.9999
    )

    precision: Precision = setting("high", PRECISION_HELP)

    def __post_init__(self) -> None:
        check_settings(self)
        if self.slot is not None:  # As text, a timedelta or a NumPy number can be saved too.
            seconds = getattr(self.slot, "total_seconds", None)
            object.__setattr__(self, "slot", f"{seconds()}s" if seconds else str(self.slot))
        if self.width % self.heads:
            raise InputError(f"width {self.width} must be a multiple of heads {self.heads}.")
        if not (self.pformer or self.gnn):
            raise InputError("pformer and gnn are both off, so nothing would read the features.")

    @classmethod
    def preset(cls, name: Preset) -> "TGTODConfig":
        """paper is the paper's model and training; a data set's name adds its Table 6 column."""
        paper = cls(
            edge_features=False,
            cross_edges=False,
            time_encoding=False,
            causal=False,
            input_mlp=False,
            patience=50,
            dropout=0.5,
            balance=1.0,
            averaging=0.0,
            sparsity=0.0,
        )
        presets = {
            "default": cls(),
            "paper": paper,
            "elliptic": replace(paper, slot=1, clusters=64, alpha=0.8, width=32),
            "dgraph": replace(paper, slot=10, clusters=64, alpha=0.8, width=16),
            "figraph": replace(paper, slot=1, clusters=1, alpha=0.9, width=16),
        }
        if name not in presets:
            raise InputError(f"No preset {name!r}; choose from {examples(get_args(Preset))}.")
        return presets[name]
