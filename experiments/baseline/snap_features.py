"""Snap ML's GraphFeaturePreprocessor, in its fastest form: vertex statistics and no patterns.

python snap_features.py EDGES.npy WINDOW_SECONDS
"""

import json
import os
import sys
import time

import numpy as np
from snapml import GraphFeaturePreprocessor

edges, window = np.load(sys.argv[1]), int(sys.argv[2])
patterns = dict.fromkeys(["fan", "degree", "scatter-gather", "temp-cycle", "lc-cycle"], False)
statistics = {"vertex_stats_cols": [4], "vertex_stats_tw": window, "time_window": window}
found = {}
for batch in (128, 2048):  # Within a batch, an event sees later ones.
    preprocessor = GraphFeaturePreprocessor()
    preprocessor.set_params({"num_threads": os.cpu_count(), **patterns, **statistics})
    start = time.perf_counter()
    parts = [preprocessor.transform(edges[at : at + batch]) for at in range(0, len(edges), batch)]
    found[batch] = time.perf_counter() - start
print(json.dumps({"features": min(found.values()), "columns": parts[0].shape[1] - edges.shape[1]}))
