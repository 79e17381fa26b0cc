"""Compile every program for an H100, on a machine without a GPU: `make h100`.

It fails if a program adds to memory in a compare-and-swap loop. Where indices repeat, as a hub's
do, such a scatter is hundreds of times slower than the GPU's own atomic addition.
"""

import re
import sys
import tempfile
from pathlib import Path

import jax
from jax.experimental import topologies

from experiments.programs import recorded_calls, traced_for_accelerator
from experiments.tables import print_table

# From NVIDIA's data sheet for the H100 SXM, as XLA's GpuTargetConfigProto.
H100 = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 10 }
gpu_device_info {
  cuda_compute_capability { major: 9 minor: 0 }
  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  registers_per_core_limit: 65536  registers_per_block_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472  l2_cache_size: 52428800
  device_memory_size: 85000000000  memory_bandwidth: 3350000000000
}
"""
# Autotuning would have to run the kernels.
WITHOUT_DEVICE = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}


def compare_and_swap_additions(ptx: str) -> int:
    """Such loops around a floating-point addition. For a maximum, a GPU has nothing better."""
    loops = re.findall(r"\$L__\w+:((?:(?!\$L__\w+:).)*?)atom[\w.]*\.cas", ptx, re.S)
    return sum(bool(re.search(r"\badd[\w.]*\.f32", loop)) for loop in loops)


def main() -> None:
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_compilation_cache", False)
    calls, rows, slow = recorded_calls(), [], []
    topology = topologies.get_topology_desc("h100", "cuda", target_config=H100, topology="1x1x1")
    sharding = jax.sharding.make_single_device_sharding(topology.devices[0])
    for name, traced in traced_for_accelerator(calls, sharding):
        with tempfile.TemporaryDirectory() as folder:
            lowered = traced.lower(lowering_platforms=("cuda",))
            lowered.compile(WITHOUT_DEVICE | {"xla_dump_to": folder, "xla_dump_emitter_re": "ptx"})
            ptx = "".join(file.read_text() for file in Path(folder).glob("*.ptx"))
        loops = compare_and_swap_additions(ptx)
        rows.append(
            (
                name,
                str(ptx.count(".entry")),
                str(len(re.findall(r"(atom|red)[\w.]*\.add", ptx))),
                str(loops),
            )
        )
        slow += [name] * bool(loops)
    print_table(["Program", "Kernels", "Atomic additions", "Compare-and-swap additions"], rows)
    if not any(row[1] != "0" for row in rows):
        sys.exit("XLA wrote no PTX, so nothing was checked.")
    if slow:
        sys.exit(f"JAX {jax.__version__} gives {len(slow)} programs a compare-and-swap scatter.")


if __name__ == "__main__":
    main()
