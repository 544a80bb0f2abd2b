import subprocess
import sys

import pytest

import fwbench
from tensorrt_cases import check_resnet50_with_1_2_and_4_callers, require_ok

pytestmark = pytest.mark.gpu
CHECKED = "checked: 4 callers at once get one caller's outputs"
KEEPS_THE_CARD_BUSY = """
import torch
square, on_host = torch.ones(8192, 8192, device="cuda"), torch.ones(2**26).pin_memory()
print(flush=True)
while True:
    on_host.to("cuda", non_blocking=True), square @ square
    torch.cuda.synchronize()
"""


def test_resnet50_in_fp16_on_tensorrt_with_1_2_and_4_callers(request):
    target = request.config.getoption("--trt-target")
    results = check_resnet50_with_1_2_and_4_callers(backend="tensorrt", target=target)
    assert {each.case.device for each in results} == {"cuda:0"}
    assert all("p99" in each.metrics for each in results)


def test_the_highest_rate_on_tensorrt(request):
    target = request.config.getoption("--trt-target")
    case = {"backend": "tensorrt", "precision": "fp16", "concurrency": 2}
    (result,) = fwbench.run("resnet50", target=target, rate="max", require="p99<=50ms", **case)
    assert require_ok(result).case.rate == result.rate_search.highest_met
    assert result.metrics["p99"] <= 0.05


def test_callers_share_a_session_of_onnx_runtime(run, request):
    case = {"backend": "onnxruntime", "device": "cuda", "concurrency": 4}
    target = request.config.getoption("--ort-gpu-target")
    assert CHECKED in require_ok(run("resnet18", target=target, **case)).notes
    refused = run("mlp", target=target, provider_options="enable_cuda_graph=1", **case)
    assert refused.status == "unsupported" and "one caller at a time" in refused.message


def test_callers_of_onnx_runtime_do_not_outrun_their_inputs_on_a_busy_card(run, request):
    pytest.importorskip("torch")
    case = {"backend": "onnxruntime", "device": "cuda", "concurrency": 4}
    target = request.config.getoption("--ort-gpu-target")
    with subprocess.Popen(
        [sys.executable, "-c", KEEPS_THE_CARD_BUSY], stdout=subprocess.PIPE
    ) as other:
        try:
            assert other.stdout.readline()
            results = [run("resnet18", target=target, **case) for _ in range(3)]
        finally:
            other.kill()
    assert all(CHECKED in require_ok(each).notes for each in results)


def test_cloned_predictors_of_paddle(run, request):
    target = request.config.getoption("--paddle-gpu-target") or pytest.skip("no GPU Paddle named")
    result = run("matmul-chain", backend="paddle", target=target, mode="predictor", concurrency=4)
    assert require_ok(result).case.device == "cuda:0"
    assert CHECKED in result.notes
