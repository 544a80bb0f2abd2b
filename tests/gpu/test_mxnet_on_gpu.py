from functools import partial

import pytest

pytestmark = pytest.mark.gpu


@pytest.fixture
def mxnet(run, request):
    target = request.config.getoption("--mxnet-gpu-target")
    if target is None:
        pytest.skip("pass --mxnet-gpu-target")
    return partial(run, backend="mxnet", target=target)


@pytest.mark.parametrize("precision", ["fp32", "tf32", "fp16"])
def test_cublas_runs_on_any_card_and_the_gpu_is_the_default(mxnet, precision):
    result = mxnet("matmul-chain", precision=precision)
    assert result.status == "ok", result.message
    assert (result.case.device, result.precision_in_effect) == ("cuda:0", precision)
    assert "host gaps" in result.device_time.method
    assert result.kernel_time.launches >= 16, (result.notes, result.warnings)
    assert result.environment["build"]["cuda"]
    assert result.environment["build"]["cudnn"]


def test_a_network_runs_or_is_refused_for_the_card(mxnet):
    result = mxnet("resnet18", cudnn_autotune="off")
    if result.status != "ok":
        assert result.status == "unsupported"
        assert "holds no code for" in result.message
        assert result.latency is None
