"""TGTOD in eager PyTorch, one patch at a time: the speed baseline. Prints seconds as JSON.

    python torch_tgtod.py FOLDER --slot 1 --width 32     # Elliptic's settings
    python torch_tgtod.py FOLDER --slot 10 --width 16    # DGraph's settings

`--sample K` times K clusters and scales up to an epoch. An epoch is one optimiser step per
cluster, and yields a score for every node.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pymetis
import torch
from common import DEVICE, now, read, undirected
from torch import Tensor, nn


def block(inputs: int, width: int, norm: type[nn.Module]) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), norm(width), nn.ReLU(), nn.Dropout(0.5))


class PatchEncoder(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.global_in = block(inputs, width, nn.LayerNorm)
        self.qkv = nn.Linear(width, 3 * width)
        self.global_out = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), nn.Dropout(0.5))
        self.local_in = block(inputs, width, nn.BatchNorm1d)
        self.local_out = block(width, width, nn.BatchNorm1d)
        self.out = nn.Linear(width, width)

    def forward(self, features: Tensor, edges: Tensor) -> Tensor:
        hidden = self.global_in(features)
        queries, keys, values = self.qkv(hidden).chunk(3, dim=1)
        queries, keys = queries.sigmoid(), keys.sigmoid()
        attended = queries @ (keys.T @ values) / (queries @ keys.sum(0))[:, None]
        attended = self.global_out(hidden + attended)

        hidden, (src, dst) = self.local_in(features), edges
        scale = hidden.new_zeros(len(hidden)).index_add(0, dst, hidden.new_ones(len(dst))).rsqrt()
        messages = hidden[src] * (scale[src] * scale[dst])[:, None]
        convolved = hidden + self.local_out(torch.zeros_like(hidden).index_add(0, dst, messages))
        return self.out(0.8 * convolved + 0.2 * attended)


class SelfAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.dropout = nn.Dropout(0.1)

    def forward(self, tokens: Tensor) -> Tensor:
        queries, keys, values = self.qkv(tokens).chunk(3, dim=-1)
        weights = (queries / keys.shape[-1] ** 0.5 @ keys.mT).softmax(-1)
        return tokens + self.out(self.dropout(weights) @ values)


class Tgtod(nn.Module):
    def __init__(self, inputs: int, width: int, slots: int, clusters: int) -> None:
        super().__init__()
        self.patch, self.across_clusters = PatchEncoder(inputs, width), SelfAttention(width)
        self.merge, self.head = nn.Linear(2 * width, width), nn.Linear(width, 1)
        self.across_time = nn.Sequential(nn.LayerNorm(width), SelfAttention(width))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Dropout(0.1),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, width),
        )
        self.register_buffer("table", torch.zeros(slots, clusters, width))

    def forward(self, features: Tensor, snapshots: list[Tensor], cluster: int) -> Tensor:
        nodes = torch.stack([self.patch(features, edges) for edges in snapshots])
        self.table[:, cluster] = nodes.mean(1).detach()
        context = self.across_clusters(self.table)[:, [cluster]].expand_as(nodes)
        nodes = nodes + self.merge(torch.cat([nodes, context], dim=-1)).relu()
        nodes = self.across_time(nodes.transpose(0, 1))
        return self.head((nodes + self.feed_forward(nodes)).mean(1))[:, 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path)
    for name, default in [("slot", 1), ("width", 32), ("clusters", 64), ("sample", 64)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()

    graph = read(args.graph)
    start = now()
    adjacency = undirected(graph)
    arrays = (array.astype(np.int64) for array in (adjacency.indptr, adjacency.indices))
    part = np.asarray(pymetis.part_graph(args.clusters, pymetis.CSRAdjacency(*arrays)).vertex_part)
    partitioned = now()
    edges = np.stack([np.r_[graph.src, graph.dst], np.r_[graph.dst, graph.src]])
    slot = np.tile((graph.times - graph.times.min()) // args.slot, 2)
    slots = int(slot.max()) + 1
    model = Tgtod(graph.features.shape[1], args.width, slots, args.clusters).to(DEVICE)
    optimiser = torch.optim.Adam(model.parameters(), 1e-2)

    seconds = []
    for cluster in [0, *range(min(args.sample, args.clusters))]:  # The first step warms up.
        ids, inside = np.flatnonzero(part == cluster), (part[edges] == cluster).all(0)
        local = torch.as_tensor(np.searchsorted(ids, edges[:, inside]))
        local_slot = torch.as_tensor(slot[inside])
        tensors = [torch.as_tensor(a[ids]) for a in (graph.features, graph.labels, graph.train)]
        began = now()
        features, labels, train = (tensor.to(DEVICE) for tensor in tensors)
        logits = model(
            features, [local[:, local_slot == s].to(DEVICE) for s in range(slots)], cluster
        )
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(
            logits[train], labels[train].float()
        ).backward()
        optimiser.step()
        logits.detach().cpu()
        seconds.append(now() - began)
    epoch = float(np.mean(seconds[1:])) * args.clusters
    print(json.dumps({"partition": partitioned - start, "epoch": epoch}))


if __name__ == "__main__":
    main()
