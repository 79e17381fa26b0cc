import os
import subprocess
import sys

PROGRAM = "import jax, jaxgad; jaxgad.enable_compilation_cache(); print(jax.jit(abs)(-2))"


def test_a_damaged_cache_entry_is_replaced_without_a_word(tmp_path):
    def run():
        environment = os.environ | {"JAXGAD_CACHE": str(tmp_path)}
        done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True)
        return done.stdout.strip(), done.stderr

    first = run()
    [entry] = tmp_path.glob("compiled/jit_abs*")
    entry.write_bytes(entry.read_bytes()[:20])
    assert run() == first
    assert entry.stat().st_size > 20
