"""The ARC paper's protocols for its baselines: "pretrain only", and "pretrain and fine-tune"."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from jax import Array
from jaxtyping import Float

from jaxgad.methods.baselines.across_graphs import AcrossGraphs
from jaxgad.methods.baselines.networks import NetworkMethod
from jaxgad.methods.baselines.self_supervised import SelfSupervisedMethod
from jaxgad.methods.pretrained import LabelledGraphs
from jaxgad.methods.protocol import Batch, BatchLabels, Fit, Method, Task
from jaxgad.methods.registry import default_detector
from jaxgad.train.options import Trained, TrainingOptions, Variables

COMPONENTS = 64


@dataclass(frozen=True)
class Transferred(AcrossGraphs):
    """A built-in network, trained on other graphs. It reads no label of the graph that it scores.

    Attributes:
        base, changes: the network's name, and its settings.
        finetunes: train it further on each graph, which only one that needs no labels can.
    """

    scoring_settings: ClassVar[tuple[str, ...]] = ()

    base: str
    changes: tuple[tuple[str, Any], ...] = ()
    finetunes: bool = False

    @classmethod
    def of(cls, method: Method, finetunes: bool) -> Self | None:
        """None for a method that the protocols do not apply to."""
        is_static = isinstance(method, NetworkMethod) and not method.reads_globals
        if not is_static and not isinstance(method, SelfSupervisedMethod):
            return None
        return cls(method.name, tuple(vars(method.settings).items()), finetunes and not is_static)

    @cached_property
    def inner(self) -> Any:
        return default_detector(self.base).method.configure(**dict(self.changes))

    @property
    def settings(self) -> Any:
        return self.inner.settings

    @property
    def components(self) -> int:
        return COMPONENTS

    def configure(self, **changes: Any) -> Self:
        return replace(self, changes=tuple(vars(self.inner.configure(**changes).settings).items()))

    def pretrain(
        self, graphs: LabelledGraphs, seeds: Sequence[int], options: TrainingOptions
    ) -> list[Trained]:
        batch, labels = self.union(graphs)
        fits = self.inner.train(None, [Task(batch, labels, seed) for seed in seeds], options)
        return [Trained(fit.params, fit.history) for fit in fits]

    def fit(self, params: Variables, batch: Batch, labels: BatchLabels, key: Array) -> Variables:
        return self.fit_one(params, batch, labels, key)

    def fit_many(self, params: Variables, tasks: Sequence[Task]) -> list[Fit]:
        if self.inner.supervised:
            return [Fit(params, own) for own in self.apply_many(params, [t.batch for t in tasks])]
        options = self.training_options if self.finetunes else TrainingOptions(epochs=0)
        return [Fit(fit.state, fit.scores) for fit in self.inner.train(params, tasks, options)]

    def apply(self, state: Variables, batch: Batch) -> Float[Array, " nodes"]:
        return self.inner.apply(state, batch)

    def embed(self, state: Variables, batch: Batch) -> Float[Array, "nodes width"]:
        return self.inner.embed(state, batch)
