"""It needs no network, and torch and transformers only in `--torch-gpu-target`."""

import time

import pytest

import fwbench
from fwbench.report.summary import shown_interval

pytestmark = pytest.mark.gpu
LLAMA = """
from transformers import LlamaConfig, LlamaForCausalLM

def build():
    config = LlamaConfig(
        vocab_size=8192, hidden_size=512, intermediate_size=1536, num_hidden_layers=8,
        num_attention_heads=8, num_key_value_heads=4, use_cache=False,
    )
    return LlamaForCausalLM(config)
"""


@pytest.mark.parametrize("run_number", [1, 2, 3])
def test_a_llama_of_eight_layers_is_the_same_as_itself(request, tmp_path, run_number):
    (tmp_path / "llama.py").write_text(LLAMA)
    target = request.config.getoption("--torch-gpu-target")
    case = {"backend": "torch", "device": "cuda", "precision": "bf16"}
    started = time.monotonic()
    (found,) = fwbench.compare(
        target, target, model=f"{tmp_path}/llama.py:build", inputs={"input_ids": "1x128"}, **case
    )
    seconds, replicates = time.monotonic() - started, len(found.set_ratios)
    print(f"{seconds:.0f} s, {replicates} replicates, {shown_interval(found.interval)}")
    assert found.verdict == "same", found.message
    assert found.head.precision_in_effect == "bf16" and found.head.accuracy.passed
