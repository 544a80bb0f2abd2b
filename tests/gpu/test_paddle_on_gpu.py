from functools import partial

import pytest

pytestmark = pytest.mark.gpu


@pytest.fixture
def paddle(run, request):
    target = request.config.getoption("--paddle-gpu-target") or pytest.skip("no GPU Paddle named")
    return partial(run, backend="paddle", target=target)


@pytest.mark.parametrize("precision", ["fp32", "tf32", "fp16"])
def test_matrix_products_have_a_gated_time(paddle, precision):
    result = paddle("matmul-chain", size="full", precision=precision, iterations=20)
    assert result.status == "ok", result.message
    assert (result.case.device, result.device_time.method) == ("cuda:0", "gated CUDA events")
    assert 0.5 < result.kernel_time.busy.median / result.device_time.median < 1.2
    assert (result.accuracy.rel_l2 < 1e-5) == (precision == "fp32")
    assert result.environment["build"]["cuda"]


@pytest.mark.parametrize(("model", "train"), [("resnet50", False), ("bert", True)])
def test_a_build_is_right_or_is_refused_with_the_cause(paddle, model, train):
    result = paddle(model, train=train)
    if result.status != "ok":
        assert (result.status, result.latency) == ("unsupported", None), result.message
        assert "holds no code" in result.message
