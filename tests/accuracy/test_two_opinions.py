"""No right build is blamed for the reference's fault or rounding, and no wrong one is excused."""

from importlib.metadata import version

import numpy as np
import pytest

import fwbench
from builds import PADDLE_2
from fwbench.accuracy import reference
from fwbench.accuracy.onnx_runtime import OnnxRuntimeSession
from onnx_text import SAME_POOL, write_onnx

FAR_SIGMOID = """(float[1,4096] x) => (float[1,4096] y) <float shift = {-13.0}> {
    z = Add(x, shift)  y = Sigmoid(z) }"""
CEIL_POOL = """(float[1,1,6,7] x) => (float[1,1,h,w] y) {
    y = AveragePool<kernel_shape=[1,1], strides=[2,2], ceil_mode=1>(x) }"""


@pytest.fixture
def check(tmp_path):
    def check_graph(graph, opset=17, **options):
        path = write_onnx(tmp_path / "model.onnx", graph, opset)
        (result,) = fwbench.check(path, scripts=tmp_path, **options)
        return result

    return check_graph


@pytest.fixture
def faulty_host(monkeypatch, tmp_path):
    """The host's own ONNX Runtime gives wrong values, as 1.23.2 does for SAME_POOL."""

    class Faulty(OnnxRuntimeSession):
        def run(self, inputs):
            return {name: np.roll(value, 1) for name, value in super().run(inputs).items()}

    monkeypatch.setattr(reference, "OnnxRuntimeSession", Faulty)
    monkeypatch.setattr(
        reference.cache,
        "section",
        lambda name, real=reference.cache.section: tmp_path if name == "references" else real(name),
    )


@pytest.mark.parametrize(
    ("release", "opset", "status"),
    [("1.20.1", 17, "ok"), ("1.20.1", 19, "ok"), ("1.23.2", 17, "ok"), ("1.23.2", 19, "wrong")],
)
def test_a_pooling_that_some_releases_get_wrong(check, release, opset, status):
    result = check(SAME_POOL, opset, target=f"onnxruntime=={release}")
    assert result.status == status, result.message
    assert [fault.operator for fault in result.faults] == ["AveragePool"] * (status == "wrong")


def test_float64_overrules_a_faulty_host(check, faulty_host):
    result = check(SAME_POOL, 19, target="onnxruntime==1.20.1")
    assert (result.status, result.accuracy.reference) == ("ok", "float64 numpy")
    assert any("float64 sides with this build" in note for note in result.notes)
    assert check(SAME_POOL, 19, target="onnxruntime==1.23.2").status == "wrong"


def test_what_no_opinion_settles_is_inconclusive(check, faulty_host):
    graph = "(float[2,2] x) => (float[2,2] y) { y = com.microsoft.Inverse(x) }"
    result = check(graph, backend="onnxruntime")
    assert (result.status, fwbench.exit_code([result])) == ("inconclusive", 4)
    assert "no opinion settles it" in result.message


def test_the_references_rounding_is_not_paddles_fault(check):
    result = check(FAR_SIGMOID, target=PADDLE_2)
    assert result.status == "ok" and result.accuracy.rel_l2 < 1e-5, result.message


def test_a_widened_limit_is_said_and_the_users_own_is_final(check):
    result = check(FAR_SIGMOID, backend="onnxruntime")
    assert result.status == "ok" and any("limit is widened" in note for note in result.notes)
    assert check(FAR_SIGMOID, backend="onnxruntime", tolerance=1e-4).status == "wrong"


def test_a_window_too_many_is_wrong(check):
    assert check(CEIL_POOL, backend="onnxruntime").status == "ok"
    result = check(CEIL_POOL, target="onnxruntime==1.20.1")
    assert result.status == "wrong" and "1x1x4x4, not 1x1x3x4" in result.message


def test_float64_does_not_overrule_where_it_is_not_trusted(check):
    """ONNX's evaluator gives a Loop's second output an axis too many."""
    graph = """(float start) => (float[3] y) <int64 count = {3}, bool always = {1}> {
        last, each = Loop<body =
          step (int64 at, bool go, float sum) => (bool on, float next, float seen) {
            on = Identity(go)  next = Add(sum, start)  seen = Identity(sum) }>(count, always, start)
        y = Neg(each) }"""
    assert check(graph, backend="onnxruntime").status == "ok"


def test_the_reference_may_be_a_build_of_another_name(run, monkeypatch):
    """Such as onnxruntime-gpu, in place of onnxruntime."""
    from onnxruntime import __version__

    monkeypatch.setattr("fwbench.accuracy.onnx_runtime.version", lambda name: version(f"{name}-x"))
    result = run("op.tanh", backend="faulty")
    assert result.status == "ok", result.message
    assert result.accuracy.reference == f"onnxruntime {__version__}"
