"""The pure core: operations on graphs, layers, losses and metrics.

All of it works under `jit`, `vmap` and `grad`, on a `jraph.GraphsTuple` that `prepare` or a
detector has made. The graph may be padded and batched with jraph's own functions.

>>> import jraph, numpy as np, jaxgad
>>> ends, counts = np.array([[0, 1], [1, 2]]), np.array([[3], [2]])
>>> path = jraph.GraphsTuple(np.array([[1.0], [2.0], [6.0]]), None, *ends, None, *counts)
>>> graph = jaxgad.nn.prepare(path)
>>> jaxgad.nn.neighbour_mean(graph, graph.nodes).ravel().tolist()
[2.0, 3.5, 2.0]
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
