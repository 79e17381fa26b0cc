"""ARC in eager PyTorch, equation by equation: the speed baseline. Prints seconds as JSON.

python torch_arc.py score GRAPH
python torch_arc.py train GRAPH... [--epochs 40]
"""

import argparse
import json
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import torch
from common import DEVICE, Arrays, now, read, undirected
from sklearn.decomposition import PCA
from torch import Tensor, nn

ALIGNED, HOPS, SHOTS = 64, 2, 10


def align(features: np.ndarray, adjacency: sp.csr_array) -> Tensor:
    if features.shape[1] < ALIGNED:
        lift = np.random.default_rng(0).standard_normal((features.shape[1], 256), np.float32)
        features = features @ lift / 16
    projected = torch.as_tensor(PCA(ALIGNED, random_state=0).fit_transform(features))
    unit = projected / (projected.amax(0) - projected.amin(0))
    src, dst = (torch.as_tensor(end, dtype=torch.long) for end in adjacency.nonzero())
    roughness = torch.stack([(column[src] - column[dst]).square().mean() for column in unit.T])
    return projected[:, roughness.argsort()]


def prepare(graph: Arrays) -> list[Tensor]:
    adjacency = undirected(graph)
    hops = [align(graph.features, adjacency).to(DEVICE)]
    looped = adjacency + sp.eye_array(adjacency.shape[0], dtype=np.float32)
    scale = sp.diags_array(looped.sum(1) ** -0.5)
    normalised = (scale @ looped @ scale).tocoo()
    operator = torch.sparse_coo_tensor(
        np.stack(normalised.coords), normalised.data, normalised.shape, check_invariants=False
    ).to(DEVICE)
    for _ in range(HOPS):
        hops.append(operator @ hops[-1])
    return hops


class Arc(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(
            nn.Linear(ALIGNED, width),
            nn.ELU(),
            nn.Linear(width, width),
            nn.ELU(),
            nn.Linear(width, width),
        )
        self.query, self.key = (nn.Linear(HOPS * width, HOPS * width) for _ in range(2))

    def embed(self, hops: list[Tensor]) -> Tensor:
        ego, *smoothed = map(self.mlp, hops)
        return torch.cat([hop - ego for hop in smoothed], dim=1)

    def rebuild(self, queries: Tensor, context: Tensor) -> Tensor:
        logits = self.query(queries) @ self.key(context).T / context.shape[1] ** 0.5
        return logits.softmax(1) @ context


def train_step(model: Arc, hops: list[Tensor], labels: np.ndarray) -> Tensor:
    anomalies = np.flatnonzero(labels == 1)
    normals = np.random.permutation(np.flatnonzero(labels == 0))[: len(anomalies) + SHOTS]
    embeddings = model.embed(hops)
    queries = embeddings[np.r_[anomalies, normals[SHOTS:]]]
    cosine = torch.cosine_similarity(queries, model.rebuild(queries, embeddings[normals[:SHOTS]]))
    return cosine[: len(anomalies)].relu().mean() + (1 - cosine[len(anomalies) :]).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["score", "train"])
    parser.add_argument("graphs", type=Path, nargs="+")
    parser.add_argument("--width", type=int, default=1024)
    parser.add_argument("--epochs", type=int, default=40)
    args = parser.parse_args()

    model = Arc(args.width).to(DEVICE)
    start = now()
    graphs = [read(path) for path in args.graphs]
    loaded = now()
    prepared = [prepare(graph) for graph in graphs]
    ready = now()
    if args.job == "score":
        with torch.no_grad():
            for embeddings in map(model.embed, prepared):
                (embeddings - model.rebuild(embeddings, embeddings[:SHOTS])).norm(dim=1).cpu()
    else:
        optimiser = torch.optim.Adam(model.parameters(), 1e-5, weight_decay=5e-5)
        for _ in range(args.epochs):
            for hops, graph in zip(prepared, graphs, strict=True):
                optimiser.zero_grad()
                train_step(model, hops, graph.labels).backward()
                optimiser.step()
    print(json.dumps({"read": loaded - start, "prepare": ready - loaded, args.job: now() - ready}))


if __name__ == "__main__":
    main()
