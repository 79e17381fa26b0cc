"""What can be checked of GPUs and TPUs without one."""

import gc

import pytest

from experiments.programs import recorded_calls, traced_for_accelerator
from jaxgad.base.programs import Program

pytestmark = pytest.mark.slow


def test_every_program_lowers_for_cuda_and_tpu_without_calling_the_host():
    calls = recorded_calls()
    programs = {each for each in gc.get_objects() if issubclass(type(each), Program)}
    assert [each.__name__ for each in programs - {call.program for call in calls}] == []
    for name, traced in traced_for_accelerator(calls):
        for platform in ("cuda", "tpu"):
            text = traced.lower(lowering_platforms=(platform,)).as_text()
            assert "callback" not in text and "xf64>" not in text, name
