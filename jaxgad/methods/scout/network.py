"""Scout's network, as pure Flax modules.

`Prior` judges a profile in the context of its graph. `Adapter` then lets labels speak: it
decides from them how much each column matters, and fits a kernel logistic regression around the
prior. That fit is part of the forward pass, so pretraining tunes it too.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxgad.nn.numerics import AnyArray, squared_distances

Logits = Float[Array, " nodes"]

# What a node of the support is. Background nodes are a random sample without labels.
PADDING, BACKGROUND, KNOWN_NORMAL, KNOWN_ANOMALY = range(4)
# What a column is. Group 0 is padding.
PRIOR, PROFILE, OWN, NEIGHBOURS = range(1, 5)
GROUPS, NEWTON_STEPS = 5, 5
# Pretraining shows at most this many labels of a class, so larger counts are read as this one.
MOST_SHOWN = 32


class NodeInputs(NamedTuple):
    """Nodes as the network reads them: a profile, and standardised features and their means."""

    profiles: Float[Array, "nodes 2*statistics"]
    features: Float[Array, "nodes columns"]


class Support(NamedTuple):
    """The nodes that stand for a graph and its labels.

    Attributes:
        nodes: first the background, then the labelled nodes.
        roles: what each of them is.
        groups: what each column of their features is.
        distribution: the medians and spreads that the profiles are relative to.
    """

    nodes: NodeInputs
    roles: Int[Array, " nodes"]
    groups: Int[Array, " columns"]
    distribution: Float[Array, " 2*statistics"]


class Adaptation(NamedTuple):
    """A kernel regression: trust × prior + slopes · x + Σ coefficient × kernel."""

    trust: Float[Array, ""]
    offset: Float[Array, ""]
    slopes: Float[Array, " columns"]
    scales: Float[Array, " columns"]
    points: Float[Array, "support columns"]
    coefficients: Float[Array, " support"]


class MLP(nn.Module):
    width: int
    outputs: int

    @nn.compact
    def __call__(self, inputs: Float[Array, "*rows inputs"]) -> Float[Array, "*rows outputs"]:
        hidden = nn.relu(nn.Dense(self.width)(inputs))
        hidden = nn.relu(nn.Dense(self.width)(hidden))
        return nn.Dense(self.outputs, kernel_init=nn.initializers.normal(0.01))(hidden)


class Prior(nn.Module):
    """The log-odds that a node is anomalous, before any label."""

    width: int

    def setup(self) -> None:
        width = self.width
        self.read, self.mix, self.out = nn.Dense(width), nn.Dense(width), nn.Dense(1)
        self.refine, self.summarise = nn.Dense(width), MLP(width, 2 * width)

    def context(
        self,
        profiles: Float[Array, "nodes inputs"],
        sampled: Bool[AnyArray, " nodes"],
        distribution: Float[AnyArray, " inputs"],
    ) -> Float[Array, "2 width"]:
        """A gain and a shift for each hidden unit, from what the graph's nodes are like."""
        summary = jnp.concatenate([sampled @ self.embed(profiles) / sampled.sum(), distribution])
        return self.summarise(summary).reshape(2, -1)

    def __call__(self, profiles: Float[Array, "nodes inputs"], context: AnyArray) -> Logits:
        return self.opinions(profiles, context).mean(0)

    def opinions(
        self, profiles: Float[Array, "nodes inputs"], context: AnyArray
    ) -> Float[Array, "2 nodes"]:
        """Without the context and with it, which helps most on graphs like those of pretraining."""
        hidden = self.embed(profiles)
        both = jnp.stack([hidden, hidden * (1 + context[0]) + context[1]])
        return self.out(nn.relu(self.refine(both)))[..., 0] - 3

    def embed(self, profiles: Float[Array, "nodes inputs"]) -> Float[Array, "nodes width"]:
        return nn.relu(self.mix(nn.relu(self.read(profiles))))


def columns_of(nodes: NodeInputs, prior: Logits) -> Float[Array, "nodes columns"]:
    """What labels are related to: the prior, the profile's ranks and the features."""
    ranks = nodes.profiles[:, : nodes.profiles.shape[1] // 2]
    return jnp.concatenate([(prior[:, None] + 4) / 2, ranks, nodes.features], axis=1)


def similarity(a: Float[Array, "a columns"], b: Float[Array, "b columns"]) -> Float[Array, "a b"]:
    """A kernel with heavy tails, so that a far node is still nearer to some than to others."""
    return 1 / (1 + jnp.maximum(squared_distances(a, b), 0))


def adapted(adaptation: Adaptation, nodes: NodeInputs, prior: Logits) -> Logits:
    trust, offset, slopes, scales, points, coefficients = adaptation
    columns = columns_of(nodes, prior)
    local = similarity(columns * scales, points) @ coefficients
    return trust * (prior + 3) + offset + columns @ slopes + local


class Adapter(nn.Module):
    """It treats all columns of a group alike, so it serves any number of them."""

    @nn.compact
    def __call__(self, support: Support, prior: Logits) -> Adaptation:
        columns, roles = columns_of(support.nodes, prior), support.roles
        ranks = columns.shape[1] - len(support.groups) - 1
        groups = jnp.concatenate([jnp.array([PRIOR] + [PROFILE] * ranks), support.groups])
        member = nn.one_hot(groups, GROUPS)
        sizes = jnp.maximum(member.sum(0), 1)
        present = nn.one_hot(roles, 4).sum(0)
        counts = jnp.log1p(jnp.minimum(present[KNOWN_NORMAL:], MOST_SHOWN)) / 2

        evidence = _column_evidence(columns, roles)
        by_group = member.T @ jnp.abs(evidence) / sizes[:, None]
        described = [evidence, member @ by_group, member, jnp.log(sizes)[groups, None] / 3]
        described.append(jnp.broadcast_to(counts, (len(groups), 2)))
        relevance = nn.softplus(MLP(32, 2, name="relevance")(jnp.concatenate(described, 1)) * 2)
        linear, local = relevance.T * (groups > 0) / sizes[groups]

        overall = jnp.concatenate([evidence[0], by_group[PROFILE:].ravel(), counts])
        trust, amplitude, *weights = nn.softplus(MLP(32, 5, name="balance")(overall) * 2 + 0.5)
        weights[0] *= 12.8 / jnp.maximum(present[BACKGROUND], 64)
        scales = jnp.sqrt(local / 3 + 1e-9)
        points = columns * scales
        gram = (columns * linear) @ columns.T + 4 * amplitude * similarity(points, points) + 4
        alphas = _kernel_logistic(
            gram,
            trust * (prior + 3) - 2,
            roles == KNOWN_ANOMALY,
            jnp.stack([jnp.zeros(()), *weights])[roles],
        )
        slopes, offset = linear * (alphas @ columns), 4 * alphas.sum() - 2
        return Adaptation(trust, offset, slopes, scales, points, 4 * amplitude * alphas)


def _column_evidence(
    columns: Float[Array, "support columns"], roles: Int[Array, " support"]
) -> Float[Array, "columns 5"]:
    """How the known anomalies differ from the other nodes in each column."""

    def moments(chosen: Array) -> tuple[Array, Array]:
        count = jnp.maximum(chosen.sum(), 1)
        mean = chosen @ columns / count
        return mean, chosen @ jnp.square(columns - mean) / count

    anomalies = (roles == KNOWN_ANOMALY).sum()
    theirs, their_variance = moments(roles == KNOWN_ANOMALY)
    usual, variance = moments((roles == BACKGROUND) | (roles == KNOWN_NORMAL))
    shift = (theirs - usual) * jax.lax.rsqrt(variance + 0.05) * (anomalies > 0)
    # Only the prior's direction means anything. Other columns could as well be negated.
    shift = jnp.where(jnp.arange(len(shift)) == 0, shift, jnp.abs(shift))
    shrunk = (anomalies * their_variance + 2 * variance) / (anomalies + 2)
    spread = jnp.log((shrunk + 0.05) / (variance + 0.05))
    certainty = jnp.sqrt(jnp.minimum(anomalies, MOST_SHOWN))
    found = [shift, spread, shift * certainty / 2, spread * certainty / 2, variance]
    return jnp.arcsinh(jnp.stack(found, axis=1))


def _kernel_logistic(
    gram: Float[Array, "support support"], start: Logits, labels: Array, weights: Array
) -> Float[Array, " support"]:
    """The coefficients of the most probable logits, start + gram @ coefficients.

    Each step solves a quadratic bound on the loss (Jaakkola and Jordan), which cannot overshoot.
    """

    def step(alphas: Array, _: None) -> tuple[Array, None]:
        reach = jnp.abs(start + gram @ alphas) + 1e-2
        curvature = jnp.tanh(reach / 2) / (2 * reach)
        root = jnp.sqrt(weights * curvature + 1e-12)
        system = jnp.eye(len(gram)) + root[:, None] * gram * root
        targets = (labels - 0.5) / curvature - start
        return root * jax.scipy.linalg.solve(system, root * targets, assume_a="pos"), None

    return jax.lax.scan(step, jnp.zeros(len(gram)), length=NEWTON_STEPS)[0]


class ScoutNetwork(nn.Module):
    width: int

    def setup(self) -> None:
        self.prior, self.adapter = Prior(self.width), Adapter()

    def __call__(self, support: Support, queries: NodeInputs) -> Float[Array, "3 nodes"]:
        """The queries' logits: the prior's two opinions, and then after the support's labels."""
        sampled = support.roles == BACKGROUND
        context = self.prior.context(support.nodes.profiles, sampled, support.distribution)
        opinions = self.prior.opinions(queries.profiles, context)
        # Labels must not bend the prior, which also serves where there are none.
        theirs, own = jax.lax.stop_gradient(
            (self.prior(support.nodes.profiles, context), opinions.mean(0))
        )
        return jnp.vstack([opinions, adapted(self.adapter(support, theirs), queries, own)])
