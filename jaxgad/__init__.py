"""Find anomalous nodes in graphs, on JAX.

>>> import jaxgad
>>> result = jaxgad.Scout.pretrained().score(jaxgad.read_graph("demo"))
>>> list(result.to_frame().columns)
['node', 'score', 'rank']
"""

import lazy_loader

__version__ = "0.1.0"

# `__init__.pyi` lists the API. Each name is imported on first use, so `jaxgad --help` is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
