import os
import subprocess
import sys

PROGRAM = """
import jax, numpy as np
from jaxgad.base.devices import AXIS, chosen_devices, spread
inner = lambda rows: spread(lambda same: same + 10 * jax.lax.axis_index(AXIS), rows)
with chosen_devices():
    print(jax.jit(lambda rows: spread(inner, rows))(np.arange(5)).tolist())
"""


def test_each_device_takes_a_part_once():
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    assert printed.strip() == "[0, 1, 12, 13, 24]"


CHOSEN = """
import jax, numpy as np, jaxgad
from jaxgad.base.programs import Program

used, call, devices = set(), Program.__call__, jax.devices()
def watched(*arguments):
    outputs = call(*arguments)
    leaves = [leaf for leaf in jax.tree.leaves(outputs) if not isinstance(leaf, jax.core.Tracer)]
    used.update(device.id for leaf in leaves for device in leaf.devices())
    return outputs
Program.__call__ = watched

def check(context, expected):
    used.clear()
    with context:
        result = jaxgad.ARC.pretrained().score("demo")
        apply, state, batch = result.detector.functional("demo")
        pure = jax.jit(apply)(state, batch)
    assert used == expected == {device.id for device in pure.devices()}, (used, pure.devices())
    np.testing.assert_allclose(np.asarray(pure)[:2000], result.scores, atol=1e-4)
    return result.scores

one = check(jax.default_device(devices[2]), {2})
two = check(jax.set_mesh(jax.make_mesh((2, 1), ("data", "model"), devices=devices[1:])), {1, 2})
np.testing.assert_allclose(one, two, atol=1e-4)
"""


def test_the_callers_device_or_mesh_is_the_one_used():
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    subprocess.run([sys.executable, "-c", CHOSEN], env=environment, check=True)
