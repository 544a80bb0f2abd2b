"""ONNX Runtime as a deployment sets it up: its threads, entries, options and libraries."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import psutil
import pytest
from filelock import FileLock
from uv import find_uv_bin

import fwbench
from fwbench.measure.trial import Trial
from fwbench.planning.keywords import expand_to_one
from fwbench.planning.options import Options
from fwbench.planning.planner import Planner
from fwbench.worker import ONNX, BadInput, Job, Native, Unsupported, topology
from fwbench_onnxruntime.runner import threads
from fwbench_onnxruntime.runner.configuration import Configuration
from fwbench_onnxruntime.runner.execution import CudaGraphExecution
from fwbench_onnxruntime.runner.options import CPU, TENSORRT, THREADS_VARIABLE, parse_pairs
from fwbench_onnxruntime.runner.runner import SessionRunner
from fwbench_onnxruntime.runner.scripts import script_for
from fwbench_onnxruntime.runner.source import Source

ORT = {"backend": "onnxruntime", "device": "cpu"}
OPENVINO = "onnxruntime-openvino==1.24.1"
X = np.random.RandomState(0).randn(8, 8).astype("float32")
SQUARE = "y = MatMul(x, x)"
CUSTOM = "negative, positive = ai.onnx.contrib.NegPos(x)  y = Sub(positive, negative)"


@pytest.fixture
def write(tmp_path):
    def write_file(body, name="model", side=8):
        square = f"float[{side}, {side}]"
        header = '<ir_version: 8, opset_import: ["": 17, "ai.onnx.contrib": 1]>'
        text = f"{header} main ({square} x) => ({square} y) {{ {body} }}"
        onnx.save(onnx.parser.parse_model(text), tmp_path / f"{name}.onnx")
        return tmp_path / f"{name}.onnx"

    return write_file


@pytest.fixture
def job(tmp_path):
    def make(threads=None, **settings):
        settings = {"provider": "default", "optimization": "all", **settings}
        return Job("cpu", "fp32", settings, tmp_path, tmp_path, print, threads=threads)

    return make


@pytest.fixture
def library(request):
    """Microsoft's own library of custom operators."""
    folder = request.config.cache.mkdir("onnxruntime-extensions")
    with FileLock(folder / "lock"):
        install = [find_uv_bin(), "pip", "install", "-q", "--no-deps", "--python", sys.executable]
        subprocess.run([*install, "--target", folder, "onnxruntime-extensions==0.15.2"], check=True)
    return str(next(folder.glob("onnxruntime_extensions/*.so")))


def native(path):
    return Native(ONNX, str(path), {"x": X.shape}, {"x": X})


def loaded(job, path):
    runner = SessionRunner(job, {})
    runner.load_native(native(path))
    runner.step()
    return runner


def threads_of_worker(model, target=".", **given):
    options = expand_to_one(Options(), {**ORT, **given}, "run")
    plan = Planner(fwbench.Observer()).plan(target, str(model), options)
    earlier = set(psutil.Process().children())
    with Trial(plan, fwbench.Observer()) as trial:
        trial.start(checked=False)
        return max(each.num_threads() for each in set(psutil.Process().children()) - earlier)


def threads_started_by(job, path):
    before = {each.id for each in psutil.Process().threads()}
    runner = loaded(job, path)
    started = {each.id for each in psutil.Process().threads()} - before
    runner.close()
    return len(started)


def output_of_script(script, folder):
    np.savez(folder / "arrays", **script.arrays)
    main = "np.save('y', run(dict(np.load('arrays.npz')))['y'])"
    program = f"import os\nimport numpy as np\n{script.source}\n{main}"
    subprocess.run([sys.executable, "-c", program], cwd=folder, check=True)
    return np.load(folder / "y.npy")


@pytest.fixture
def cpuset(tmp_path, monkeypatch):
    """Six of a machine's sixteen processors, on four cores."""
    for processor in range(16):
        folder = tmp_path / f"cpu{processor}" / "topology"
        folder.mkdir(parents=True)
        (folder / "thread_siblings_list").write_text(f"{processor % 8},{processor % 8 + 8}\n")
    monkeypatch.setattr(threads, "physical_cores", lambda e: topology.physical_cores(e, tmp_path))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3, 8, 9})
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    monkeypatch.delenv(THREADS_VARIABLE, raising=False)


def test_a_cpuset_gets_a_thread_for_each_physical_core(cpuset, job, write):
    assert threads_started_by(job(), write(SQUARE)) == 3  # the caller is the fourth


@pytest.mark.parametrize(("value", "started"), [("2", 1), ("7", 6), ("0", 3)])
def test_its_own_variable_holds_in_a_cpuset(cpuset, job, write, monkeypatch, value, started):
    monkeypatch.setenv(THREADS_VARIABLE, value)
    assert threads_started_by(job(), write(SQUARE)) == started


def test_the_flag_wins_over_the_shell_and_a_target_over_the_flag(write, monkeypatch):
    monkeypatch.setenv(THREADS_VARIABLE, "9")
    model = write(SQUARE)
    by_target = threads_of_worker(model, f".,{THREADS_VARIABLE}=4", threads=1)
    assert by_target - threads_of_worker(model, threads=1) == 3


def test_a_release_that_ignores_the_variable_says_so(write):
    (result,) = fwbench.check(write(SQUARE), target=f"onnxruntime==1.16.3,{THREADS_VARIABLE}=1")
    assert any(f"ignores {THREADS_VARIABLE}" in each for each in result.warnings)


@pytest.mark.skipif(len(topology.physical_cores(os.sched_getaffinity(0))) < 2, reason="one core")
def test_openvino_gets_the_threads_and_its_options(write):
    model, settings = write(SQUARE, side=512), {"provider": "OpenVINO"}
    one = threads_of_worker(model, OPENVINO, threads=1, settings=settings)
    settings["provider_options"] = "num_of_threads=2"
    assert threads_of_worker(model, OPENVINO, threads=1, settings=settings) > one
    settings["provider_options"] = "num_of_thread=2"
    with pytest.raises(fwbench.UsageError, match=r"refuses .*provider_options.*num_of_thread\b"):
        fwbench.check(model, target=OPENVINO, settings=settings)


def test_inter_op_threads(job, write):
    assert threads_started_by(job(threads=1, inter_op_threads=3), write(SQUARE)) == 2


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ("", {}),
        (" a.b=1,c=2; d = 3,\r\n", {"a.b": "1", "c": "2", "d": "3"}),
        ("shapes=x:1x3,y:2 cores=1,2;3,4", {"shapes": "x:1x3,y:2", "cores": "1,2;3,4"}),
        ('json={"A": {"B": 1}} path=/my dir', {"json": '{"A": {"B": 1}}', "path": "/my dir"}),
    ],
)
def test_pairs(text, pairs):
    assert parse_pairs(text) == pairs


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"session_config": "session.disable_prepacking"}, "session_config: it must be KEY=VALUE"),
        ({"provider_options": "a=1"}, "the CPU provider ignores"),
        ({"provider_options": "device_id=1"}, "Pass --device"),
        ({"provider": "OpenVINO", "provider_options": "device_type=GPU"}, "device_type=CPU"),
        ({"custom_ops": "absent.so"}, "custom_ops: there is no file /.*absent.so"),
    ],
)
def test_bad_usage_is_found_before_a_worker_starts(settings, says):
    with pytest.raises(fwbench.UsageError, match=says):
        fwbench.check("mlp", settings=settings, **ORT)


def test_a_session_entry_acts_in_the_runner_and_in_its_script(job, write, tmp_path):
    model = write("tiny = Constant<value_float = 1e-39>()  y = Mul(x, tiny)")
    # A script's own process runs it, since the entry lasts as long as the thread does.
    for entry, is_flushed in (("", False), ("session.set_denormal_as_zero=1", True)):
        script = SessionRunner(job(1, session_config=entry), {}).script(native(model))
        assert (output_of_script(script, tmp_path) == 0).all() == is_flushed
    with pytest.raises(BadInput, match=r"refuses session_config.*affinit"):
        loaded(job(3, session_config="session.intra_op_thread_affinities=1"), model)


def test_a_faults_script_holds_the_settings_but_no_secret(write, tmp_path):
    entries = "session.disable_prepacking=1 ep.mine.api_key=hunter2hunter2"
    settings = {"session_config": entries, "inter_op_threads": 2}
    output = {"scripts": tmp_path / "out", "json": tmp_path / "result.json"}
    (result,) = fwbench.check(write(SQUARE), tolerance=1e-12, settings=settings, **output, **ORT)
    (fault,) = result.faults
    assert fault.confirmed, fault.message
    script = Path(fault.script).read_text()
    assert "'session.disable_prepacking': '1'" in script and "inter_op_num_threads = 2" in script
    assert "'ep.mine.api_key': 'redacted-" in script
    assert "hunter2" not in script + output["json"].read_text()


def test_a_custom_operator_runs_here_and_in_its_script(job, write, library, tmp_path):
    model = write(CUSTOM)
    with pytest.raises(Unsupported, match=r"custom_ops=LIBRARY.*NegPos"):
        loaded(job(), model)
    with pytest.raises(Unsupported, match="must be a library of custom operators"):
        loaded(job(custom_ops=str(model)), model)
    runner = loaded(job(custom_ops=library), model)
    np.testing.assert_array_equal(runner.outputs()["y"], abs(X))
    np.testing.assert_array_equal(output_of_script(runner.script(native(model)), tmp_path), abs(X))


def test_a_custom_operator_has_no_reference_but_base(write, library):
    given = {"settings": {"custom_ops": library}, "iterations": 3, **ORT}
    right, wrong = write(CUSTOM), write(CUSTOM.replace("Sub", "Add"), "wrong")
    (result,) = fwbench.run(right, **given)
    assert (result.status, result.accuracy) == ("ok", None), result.message
    assert any(each.startswith("unchecked") and "NegPos" in each for each in result.warnings)
    (found,) = fwbench.compare(f".,model={right}", f".,model={wrong}", **given)
    assert found.verdict == "wrong"


def test_a_replayed_graph_gets_new_inputs_at_the_old_address(write):
    """The GPU's way of taking a step, here on the CPU and so with no stream to wait for."""
    plain = Configuration(CPU, "none")
    stream = SimpleNamespace(wait_for_copies=lambda: None, synchronize=lambda: None)
    execution = CudaGraphExecution(plain.session(str(write("y = Neg(x)"))), plain, stream)
    for value in (X, X + 1):
        execution.feed({"x": value})
        execution.step()
        np.testing.assert_array_equal(execution.outputs()["y"], -value)
    with pytest.raises(Unsupported, match="fixed shapes"):
        execution.feed({"x": X[:2]})


def test_tensorrts_switches_are_spelt_for_python_and_set_the_precision():
    given = parse_pairs("trt_fp16_enable=1 trt_builder_optimization_level=1")
    configuration = Configuration(TENSORRT, "all", provider_options=given)
    (_, options), (_, of_cuda) = configuration.providers()
    assert (options["trt_fp16_enable"], options["trt_builder_optimization_level"]) == ("True", "1")
    assert not given.keys() & of_cuda.keys()
    assert configuration.lowered_precision == "fp16"


LOADS_THE_PROVIDER = """
import ctypes
from pathlib import Path

import pytest
from fwbench.worker import Job
from fwbench_onnxruntime.runner import compat
from fwbench_onnxruntime.runner.runner import SessionRunner

compat.ort.get_available_providers = lambda: ["TensorrtExecutionProvider"]
with pytest.raises(OSError, match="libnvinfer.so.10"):
    ctypes.CDLL("./provider.so")
settings = {"provider": "TensorRT", "optimization": "all"}
SessionRunner(Job("cuda:0", "fp32", settings, Path(), Path(), print), {})
ctypes.CDLL("./provider.so")
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_the_tensorrt_provider_finds_the_libraries_of_a_wheel(write, tmp_path, monkeypatch):
    """The wheel and the provider are stand-ins, laid out and linked as the real ones are."""
    package, nvinfer = tmp_path / "tensorrt_libs", "libnvinfer.so.10"
    package.mkdir()
    (package / "__init__.py").write_text(f"import ctypes; ctypes.CDLL(__path__[0] + '/{nvinfer}')")
    link = ["cc", "-shared", "-Wl,--no-as-needed", "-xc", os.devnull, "-xnone", "-o"]
    subprocess.run([*link, package / nvinfer, f"-Wl,-soname,{nvinfer}"], check=True)
    subprocess.run([*link, tmp_path / "provider.so", package / nvinfer], check=True)
    subprocess.run([sys.executable, "-c", LOADS_THE_PROVIDER], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    source = Source(str(write(SQUARE)), (), "fp32", is_users_file=True)
    assert "import tensorrt_libs" in script_for(source, {}, Configuration(TENSORRT, "all")).source
