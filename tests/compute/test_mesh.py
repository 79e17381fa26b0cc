import os
import subprocess
import sys

PROGRAM = """
import jax, numpy as np
from jaxgad.compute.mesh import spread
inner = lambda rows: spread(lambda same: same + 10 * jax.lax.axis_index("devices"), rows)
print(jax.jit(lambda rows: spread(inner, rows))(np.arange(5)).tolist())
"""


def test_each_device_takes_a_part_once():
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    assert printed.strip() == "[0, 1, 12, 13, 24]"
