import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import onnx
import psutil
import pytest
from packaging.requirements import Requirement

import fwbench
from fwbench import testing
from fwbench.worker import ONNX, BadInput, Job, Native, Unsupported
from fwbench_onnxruntime.backend import OnnxRuntime
from fwbench_onnxruntime.runner.configuration import Configuration
from fwbench_onnxruntime.runner.execution import BoundExecution, StagedExecution
from fwbench_onnxruntime.runner.generation import SessionGenerator
from fwbench_onnxruntime.runner.options import CPU, CUDA
from fwbench_onnxruntime.runner.placement import Placement
from fwbench_onnxruntime.runner.profile import Call
from fwbench_onnxruntime.runner.runner import SessionRunner
from workloads import errors_over

OLDEST = "onnxruntime==1.16.3"
IMAGE = {"x": np.random.RandomState(0).randn(2, 3, 4, 4).astype("float32")}
ON_AN_IMAGE = "(float[2, 3, 4, 4] x) => (float[2, 3, 4, 4] y)"


class TestConformance(testing.BackendConformance):
    backend = "onnxruntime"


@pytest.fixture
def ort(run):
    return partial(run, backend="onnxruntime", device="cpu")


@pytest.fixture
def write(tmp_path):
    """An ONNX file from a graph in ONNX's text form, as the host hands it to a runner."""

    def write_file(graph, inputs, opset=17, ir_version=8, stored="fp32"):
        opsets = f'["": {opset}, "ai.onnx.ml": 2, "com.microsoft": 1]'
        text = f"<ir_version: {ir_version}, opset_import: {opsets}> main {graph}"
        path = str(tmp_path / "model.onnx")
        onnx.save(onnx.parser.parse_model(text), path)
        shapes = {name: value.shape for name, value in inputs.items()}
        return Native(ONNX, path, shapes, inputs, {"stored_precision": stored, "files": [path]})

    return write_file


@pytest.fixture
def runner(tmp_path):
    """In this process, which holds ONNX Runtime for the reference anyway."""

    def make(precision="fp32", threads=1, **settings):
        settings = {"provider": "default", "optimization": "all", **settings}
        job = Job("cpu", precision, settings, tmp_path, tmp_path, print, threads=threads)
        return SessionRunner(job, {})

    return make


def outputs_of(runner, model):
    runner.load_native(model)
    runner.step()
    runner.wait()
    return runner.outputs()


class Given(fwbench.Model):
    name = "given"
    settings = (fwbench.SIZE,)

    def __init__(self, native):
        self.native = native

    def build(self, case):
        return self.native

    @fwbench.hookimpl
    def fwbench_models(self):
        return [self]


@pytest.mark.parametrize("target", [".", OLDEST])
def test_every_portable_model_is_right(target):
    assert errors_over(1e-4, target, "onnxruntime") == {}


@pytest.mark.parametrize("release", ["1.16.3", "1.20.1"])
def test_a_release_implies_the_backend_and_runs_without_the_onnx_package(run, release):
    result = run("mlp", target=f"onnxruntime=={release}")
    assert result.status == "ok", result.message
    assert (result.case.backend, result.case.device) == ("onnxruntime", "cpu")
    assert result.environment["build"]["version"] == release
    assert result.environment["variables"]["ORT_DISABLE_TELEMETRY"] == "1"
    assert any("opset 19" in each for each in result.notes) == (release == "1.16.3")
    look = "import importlib.util as u; assert not u.find_spec('onnx')"
    subprocess.run([result.environment["interpreter"], "-c", look], check=True)


@pytest.mark.parametrize(
    ("requirement", "python", "needs"),
    [
        ("onnxruntime==1.16.*", ">=3.8,<3.12", ("numpy<2",)),
        ("onnxruntime<1.19", ">=3.8,<3.13", ("numpy<2",)),
        ("onnxruntime==1.32.0", ">=3.11", ("numpy",)),
        ("onnxruntime-gpu==1.20.1", ">=3.10,<3.14", ("numpy", "onnx")),
        ("onnxruntime_gpu", ">=3.10", ("numpy", "onnx", "onnxruntime-gpu[cuda,cudnn]")),
    ],
)
def test_recipes(requirement, python, needs):
    assert OnnxRuntime().recipe([Requirement(requirement)]) == fwbench.Recipe(python, needs)


def test_an_older_release_is_refused_before_it_is_installed(run):
    result = run(target="onnxruntime==1.15.1")
    assert result.status == "unsupported"
    assert "needs 1.16 or newer" in result.message


def test_a_file_runs_in_a_worker(ort, write):
    model = write("(float[2, 3, 4, 4] x) => (int64[4, N] y) { y = NonZero(x) }", IMAGE)
    result = ort("given", plugins=[Given(model)], target=OLDEST)
    assert result.status == "ok", result.message
    assert result.latency.median > 0


def test_inputs_keep_their_types(runner, write):
    inputs = {
        "count": np.array(3, np.int64),
        "flag": np.array([True, False]),
        "half": np.array([0.5], np.float16),
        "wide": np.array([1 + 1e-12]),
        "none": np.zeros((0, 2), np.float32),
        "word": np.array(["größe"]),
    }
    graph = """
    (int64 count, bool[2] flag, float16[1] half, double[1] wide, float[0, 2] none, string[1] word)
    => (int64 a, bool[2] b, float16[1] c, double[1] d, float[0, 2] e, string[1] f) {
        a = Identity(count)  b = Identity(flag)  c = Identity(half)
        d = Identity(wide)  e = Identity(none)  f = Identity(word)
    }"""
    outputs = outputs_of(runner(), write(graph, inputs))
    for found, given in zip(outputs.values(), inputs.values(), strict=True):
        np.testing.assert_array_equal(found, given, strict=True)


def test_a_sequence_is_numbered_and_maps_and_absent_optionals_are_left_out(runner, write):
    graph = """
    (float[1, 2] x) => (seq(float) parts, seq(map(int64, float)) table, optional(float) absent) {
        negated = Neg(x)
        parts = SequenceConstruct(x, negated)
        table = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1]>(x)
        absent = Optional<type: type_proto = float>()
    }"""
    outputs = outputs_of(runner(), write(graph, {"x": np.array([[1, 2]], np.float32)}))
    assert {name: value.tolist() for name, value in outputs.items()} == {
        "parts[0]": [[1, 2]],
        "parts[1]": [[-1, -2]],
    }


def test_it_is_fed_other_shapes_and_loads_other_models(runner, write):
    session = runner()
    graph = "(float[N] x) => (int64[1, M] y) { y = NonZero(x) }"
    assert outputs_of(session, write(graph, {"x": np.float32([0, 1])}))["y"].tolist() == [[1]]
    session.feed({"x": np.float32([1, 0, 1])})
    session.step()
    assert session.outputs()["y"].tolist() == [[0, 2]]
    other = write(f"{ON_AN_IMAGE} {{ y = Neg(x) }}", IMAGE)
    np.testing.assert_array_equal(outputs_of(session, other)["y"], -IMAGE["x"])


@pytest.mark.parametrize(
    ("body", "versions", "refusal", "says"),
    [
        ("{ y = Relu(x) }", {"opset": 99}, Unsupported, "newer release.*99"),
        ("{ y = Relu(x) }", {"ir_version": 99}, Unsupported, "IR version: 99"),
        ("{ y = com.microsoft.Novel(x) }", {}, Unsupported, "Novel"),
        ("{ a = Cast<to=5>(x)  b = Relu(a)  y = Cast<to=1>(b) }", {}, Unsupported, "kernel.*Relu"),
        ("{ y = Relu<odd=1>(x) }", {}, BadInput, "invalid.*odd"),
        ("<float[3] s = {1, 2, 3}> { y = Add(x, s) }", {}, BadInput, "invalid.*Incompatible"),
        ("<float[3] s = {1, 2, 3}> { y = PRelu(x, s) }", {}, BadInput, "invalid.*PRelu.*broadcast"),
        ("<int64[2] at = {0, 7}> { y = Gather(x, at) }", {}, BadInput, "out of data bounds"),
    ],
)
def test_what_it_lacks_is_told_from_an_invalid_file(runner, write, body, versions, refusal, says):
    with pytest.raises(refusal, match=says):
        outputs_of(runner(), write(f"{ON_AN_IMAGE} {body}", IMAGE, **versions))


def test_an_output_that_numpy_cannot_hold(runner, write):
    graph = "(float[2, 3, 4, 4] x) => (bfloat16[2, 3, 4, 4] y) { y = Cast<to=16>(x) }"
    with pytest.raises(Unsupported, match=r"'y', a tensor\(bfloat16\)"):
        outputs_of(runner(), write(graph, IMAGE))


def test_running_out_of_memory_is_not_blamed_on_the_file(runner, write):
    graph = "(int64[1] size) => (float[N] y) { y = ConstantOfShape(size) }"
    with pytest.raises(Exception, match="alloc") as raised:
        outputs_of(runner(), write(graph, {"size": np.array([2**50])}))
    assert raised.type not in (BadInput, Unsupported)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"provider": "CUDA"}, "has no CUDAExecutionProvider"),
        ({"precision": "fp16"}, "may still be computed in fp32"),
        ({"precision": "tf32"}, "needs an NVIDIA GPU"),
        ({"precision": "int8"}, "0 of 1 convolutions and dense layers run in int8"),
    ],
)
def test_nothing_is_run_in_place_of_what_was_asked_for(ort, options, says):
    result = ort("op.conv", **options)
    assert result.status == "unsupported"
    assert says in result.message


def test_a_build_for_the_cpu_refuses_a_gpu_at_once(tmp_path):
    settings = {"provider": "default", "optimization": "all"}
    with pytest.raises(Unsupported, match="onnxruntime-gpu"):
        SessionRunner(Job("cuda:0", "fp32", settings, tmp_path, tmp_path, print), {})


def test_a_file_keeps_the_precision_that_it_is_stored_in(runner, write):
    graph = "(float16[2] x) => (float16[2] y) { y = Relu(x) }"
    model, session = write(graph, {"x": np.float16([1, -1])}, stored="fp16"), runner()
    assert outputs_of(session, model)["y"].tolist() == [1, 0]
    assert session.precision() == "fp16"
    with pytest.raises(Unsupported, match="stored in fp16"):
        runner("int8").load_native(model)


def profile_of(session, model):
    outputs_of(session, model)
    session.start_profile()
    for _ in range(4):
        session.step()
    return {each.name: each for each in session.stop_profile(4)}


def test_the_level_and_the_switch_decide_what_is_fused(runner, write, monkeypatch):
    graph = "(float[2, 2] x) => (float[2, 2] y) { a = Gemm(x, x)  y = Relu(a) }"
    model = write(graph, {"x": np.eye(2, dtype="float32")})
    (fused,) = profile_of(runner(), model).values()
    assert (fused.name, fused.kind, fused.calls) == ("FusedGemm", "Gemm", 1)
    assert "Relu" in fused.fuses
    assert profile_of(runner(optimization="basic"), model).keys() == {"Gemm", "Relu"}
    case = fwbench.Case("mlp", "onnxruntime")
    off = OnnxRuntime().switches(case, runner().facts())[-1]
    for name, value in off.variables.items():
        monkeypatch.setenv(name, value)
    assert profile_of(runner(), model).keys() == {"Gemm", "Relu"}
    assert OnnxRuntime().switches(case, runner().facts()) == []


def test_a_profile_has_only_its_own_steps_and_counts_a_subgraph_once(runner, write):
    graph = """(float[N, N] x, bool square) => (float[N, N] y) {
        y = If<
            then_branch = yes () => (float[N, N] a) { a = MatMul(x, x) },
            else_branch = no () => (float[N, N] b) { b = Neg(x) }
        >(square)
    }"""
    session, x = runner(), np.ones((600, 600), np.float32)
    outputs_of(session, write(graph, {"x": x, "square": np.array(False)}))
    session.start_profile()
    session.feed({"x": x, "square": np.array(True)})
    for _ in range(10):
        session.step()
    profile = {each.name: each for each in session.stop_profile(10)}
    assert {name: each.calls for name, each in profile.items()} == {"If": 1, "MatMul": 1}
    assert profile["If"].seconds < profile["MatMul"].seconds


def test_threads(runner, write):
    model, sessions = write(f"{ON_AN_IMAGE} {{ y = Neg(x) }}", IMAGE), [runner(), runner(threads=4)]
    sessions[0].load_native(model)
    before = {each.id for each in psutil.Process().threads()}
    sessions[1].load_native(model)
    started = {each.id for each in psutil.Process().threads()} - before
    assert len(started) == 3  # the caller is the fourth


@pytest.mark.parametrize("kind", [BoundExecution, StagedExecution])
def test_a_binding_follows_inputs_of_other_shapes(write, kind):
    """The GPU's way of taking a step, here on the CPU and so with no stream to wait for."""
    graph = "(float[N] x, float by) => (int64[1, M] y) { a = Mul(x, by)  y = NonZero(a) }"
    stream = SimpleNamespace(wait_for_copies=lambda: None, synchronize=lambda: None)
    plain = Configuration(CPU, "none")
    execution = kind(plain.session(write(graph, {}).source), plain, stream)
    for values, found in (([0, 1], [[1]]), ([1, 0], [[0]]), ([1, 0, 1], [[0, 2]]), ([], [[]])):
        execution.feed({"x": np.float32(values), "by": np.array(2, np.float32)})
        execution.step()
        execution.step()
        assert execution.outputs()["y"].tolist() == found


def test_a_decoder_on_a_gpu_refuses_a_second_caller():
    with pytest.raises(Unsupported, match="one caller at a time"):
        SessionGenerator.new_caller(SimpleNamespace(_on_gpu=True))


def test_nodes_on_the_cpu_are_reported_by_kind(tmp_path):
    said = []
    job = Job("cuda:0", "fp32", {}, tmp_path, tmp_path, lambda *message: said.append(message))
    shapes = [Call(name, "Gather", "CPUExecutionProvider", (), 0) for name in "abb"]
    work, copy = (Call(kind, kind, CUDA.name, (), 0) for kind in ("MatMul", "MemcpyToHost"))
    Placement([*shapes, work], CUDA).report_nodes_on_cpu(job)
    Placement([*shapes, work, copy], CUDA).report_nodes_on_cpu(job)
    assert [kind for kind, _ in said] == ["note", "warning"]
    assert all(text.startswith("2 of 3 nodes stayed on the CPU: 2 Gather") for _, text in said)
    with pytest.raises(Unsupported, match="takes no node"):
        Placement([*shapes, copy], CUDA).report_nodes_on_cpu(job)


def test_the_script_for_a_file_carries_its_external_data(runner, write, tmp_path):
    model = write(f"{ON_AN_IMAGE} <float[4] b = {{0, 0, 0, 0}}> {{ y = Add(x, b) }}", IMAGE)
    content, bias = onnx.load(model.source), np.float32([1, 2, 3, 4])
    content.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(bias, "b"))
    onnx.save(content, model.source, save_as_external_data=True, location="w", size_threshold=0)
    model.arguments["files"].append(str(tmp_path / "w"))
    session = runner()
    np.testing.assert_array_equal(outputs_of(session, model)["y"], IMAGE["x"] + bias)
    script = session.script(model)
    (tmp_path / "w").unlink()
    (tmp_path / "model.onnx").unlink()
    np.savez(tmp_path / "arrays", **script.arrays)
    main = "np.save('y', run(dict(np.load('arrays.npz')))['y'])"
    program = f"import os\nimport numpy as np\n{script.source}\n{main}"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), IMAGE["x"] + bias)


def test_a_fault_in_a_portable_model_gets_a_script_that_shows_it(tmp_path):
    # No release rounds exactly as another's unfused layers do, so this limit makes a fault.
    (result,) = fwbench.check(
        "resnet18", target=OLDEST, tolerance=1e-12, scripts=tmp_path, settings={"size": "tiny"}
    )
    (fault,) = result.faults
    assert fault.confirmed, fault.message


def test_the_sweep_runs_with_the_switches(tmp_path):
    (result,) = fwbench.check(target=OLDEST, operator="Gelu", scripts=tmp_path)
    assert result.status == "ok", result.message
    assert result.sweep.passed > 0
    assert result.sweep.refused == 0


def test_callers_share_one_session_and_no_values(runner, write):
    first = runner()
    first.load_native(write(f"{ON_AN_IMAGE} {{ y = Neg(x) }}", IMAGE))
    first.step()
    second = first.new_caller()
    assert second._execution.session is first._execution.session
    second.step()
    np.testing.assert_array_equal(second.outputs()["y"], -IMAGE["x"])
    second.feed({"x": IMAGE["x"] * 2})
    second.step()
    first.step()
    np.testing.assert_array_equal(second.outputs()["y"], -2 * IMAGE["x"])
    np.testing.assert_array_equal(first.outputs()["y"], -IMAGE["x"])
