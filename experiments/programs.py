"""Every compiled program, found by running every method, and traced as an accelerator would be."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from unittest import mock

import flax.linen as nn
import jax
import jraph

import jaxgad
from jaxgad.base.programs import Program, is_traced, signature
from jaxgad.data.features import batches
from jaxgad.methods.registry import default_detector


class Call(NamedTuple):
    """A program with the shapes of its arguments, and the precision that it was called at."""

    name: str
    program: Program[Any]
    arguments: tuple[Any, ...]
    precision: str | None


class GCN(nn.Module):
    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple) -> jax.Array:
        hidden = nn.relu(jaxgad.nn.gcn_propagate(graph, nn.Dense(16)(graph.nodes)))
        return nn.Dense(16)(jaxgad.nn.neighbour_mean(graph, hidden))


def jobs() -> Iterator[str]:
    """Run each job, after yielding its name."""
    graph, other = (jaxgad.read_graph(*jaxgad.payment_tables(n, frauds=20)) for n in (300, 320))
    labels = jaxgad.Budget(train_share=0.5).draw(graph, seed=0).shown
    arc, scout = jaxgad.ARC.pretrained(), jaxgad.Scout.pretrained()
    networks = [
        jaxgad.Supervised(GCN(), epochs=1),
        jaxgad.TGTOD(jaxgad.TGTODConfig(width=8, clusters=2, epochs=1)),
    ]
    yield "score_many"
    scout.score_many([graph, other])
    # As if the graph were large, so that it is prepared on the device too.
    with mock.patch.object(batches, "LARGE_NODES", 1):
        for detector in [
            *map(default_detector, ["blend", "degree", "iforest", "trees"]),
            arc,
            scout,
            *networks,
            *(default_detector(name).configure(epochs=1) for name in ("sgc", "gat", "gt", "tam")),
        ]:
            yield detector.name
            fitted = detector.fit(graph, None if detector.name == "blend" else labels)
            fitted.rescore(graph)
        yield "events"
        schema = jaxgad.Schema(entities=("user", "device"), event="payment")
        events = jaxgad.read_graph(jaxgad.card_payments(1000), schema=schema)
        scout.fit(events, events.labels)
        yield "arc"
        arc.configure(start="degree").attention(graph)
        arc.finetune(graph, epochs=1)
        yield "scout"
        jaxgad.Scout(replace(scout.config, width=8, generated=0, replanted=0, steps=2)).pretrain(
            graph
        )


def recorded_calls() -> list[Call]:
    calls: dict[Hashable, Call] = {}
    run, job = Program.__call__, [""]

    def record(program: Program[Any], *arguments: Any) -> Any:
        if not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(arguments)):
            shapes = jax.tree.map(lambda x: _shape_of(x) if is_traced(x) else x, arguments)
            inner = f" of {arguments[0].__name__}" if hasattr(arguments[0], "__name__") else ""
            name = f"{job[0]}: {program.function.__name__}{inner}"
            precision = jax.config.jax_default_matmul_precision  # type: ignore[attr-defined]
            calls.setdefault(
                (program, signature(arguments)), Call(name, program, shapes, precision)
            )
        return run(program, *arguments)

    with mock.patch.object(Program, "__call__", record):
        for job[0] in jobs():
            pass
    return list(calls.values())


def traced_for_accelerator(calls: list[Call], sharding: Any = None) -> Iterator[tuple[str, Any]]:
    def placed(leaf: Any) -> Any:
        return leaf.update(sharding=sharding) if isinstance(leaf, jax.ShapeDtypeStruct) else leaf

    jax.clear_caches()  # The sizes of blocks depend on the backend.
    try:
        for name, program, arguments, precision in calls:
            with (
                mock.patch("jax.default_backend", lambda: "gpu"),
                jax.default_matmul_precision(precision),
            ):
                yield name, program.trace(*jax.tree.map(placed, arguments))
    finally:
        jax.clear_caches()


def _shape_of(array: Any) -> jax.ShapeDtypeStruct:
    kind = jax.typeof(array)
    return jax.ShapeDtypeStruct(kind.shape, kind.dtype, weak_type=kind.weak_type)
