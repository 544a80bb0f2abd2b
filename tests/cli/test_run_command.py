import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import fwbench_faults
from processes import alive, eventually

QUICK = ("--backend", "faulty", "--model", "op.relu", "--set", "size=tiny", "--iterations", "20")


def test_table_and_json(cli, tmp_path):
    done = cli("run", *QUICK, "--warmup", "1", "--batch", "2", "--json", tmp_path / "r.json")
    assert done.returncode == 0
    assert "\x1b" not in done.stdout + done.stderr
    assert "confidence" not in done.stdout
    for word in ("median", "spread", "p90", "samples/s", "MiB", "import", "first step"):
        assert word in done.stdout

    document = json.loads((tmp_path / "r.json").read_text())
    (result,) = document["results"]
    assert document["schema"] == 1
    expected = {"model": "op.relu", "backend": "faulty", "target": ".", "device": "cpu"}
    expected |= {"precision": "fp32", "parameters": 0, "status": "ok", "device_time": None}
    assert {key: result[key] for key in expected} == expected
    assert result["case"]["inputs"] == {"data": [2, 8, 12, 12]}
    assert len(result["latency"]["samples"]) == 20
    assert result["latency"]["process_medians"] == [result["latency"]["median"]]
    assert result["throughput"] == pytest.approx(2 / result["latency"]["median"])
    assert result["accuracy"]["passed"] is True
    assert result["accuracy"]["reference"].startswith("onnxruntime")
    assert result["environment"]["processor"]["model"]


@pytest.mark.parametrize(
    ("faults", "code"), [(["raise", "none"], 3), (["raise", "nan"], 1), (["refuse"], 3)]
)
def test_exit_codes_and_strict_json_on_stdout(cli, faults, code):
    targets = [f"--target=.,fault={fault}" for fault in faults]
    done = cli("run", *QUICK, "--warmup", "0", *targets, "--json", "-")
    assert done.returncode == code
    assert len(json.loads(done.stdout, parse_constant=pytest.fail)["results"]) == len(faults)


def test_a_wrong_result_shows_no_time(cli):
    done = cli("run", *QUICK, "--set", "fault=wrong_later")
    assert "wrong: after the last step" in done.stdout
    assert "median" not in done.stdout
    assert " us" not in done.stdout


def test_a_frameworks_text_stays_text(cli):
    assert "[bold]planted[/bold] error" in cli("run", *QUICK, "--set", "fault=raise").stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--model resnet5O", "Did you mean 'resnet50'?"),
        ("--backend mxnet_trt", "Did you mean 'mxnet-trt'?"),
        ("--precision fp61", "Did you mean 'fp16'?"),
        ("--device gpu", "Did you mean 'cuda:0'?"),
        ("--device cuda:x", "Write it as cuda:0"),
        ("--set sise=tiny", "Did you mean 'size'?"),
        ("--set threads=1", "Pass --threads"),
        ("--json /dev/stdout", "it is not a file"),
        ("--set size", "needs a name and a value"),
        ("--target .,precison=fp16", "Did you mean 'precision'?"),
        ("--target ./no-such-venv", "does not exist"),
        ("--input dta=1x8x12x12", "Did you mean 'data'?"),
        ("--model op.conv --input data=1x8", "needs 4 axes"),
        ("--input data=1x0x2x2", "Write it as data=1x3x224x224"),
        ("--batch 0", "batch must be at least 1"),
        ("--batch 100000000000", "more than this machine's memory"),
        ("--budget nan", "budget must be a number"),
        ("--model vgg16 --input data=1x3x8x8", "vgg16: the input is too small"),
        ("--json no/such/folder.json", "there is no folder"),
    ],
)
def test_bad_usage_is_one_line(cli, arguments, said):
    done = cli("run", *QUICK, *arguments.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_tensorrt_without_a_gpu_says_so_and_installs_nothing(cli, empty_cache):
    if "no NVIDIA GPU" not in cli("list").stdout:
        pytest.skip("this machine has a GPU")
    done = cli("run", "--backend", "mxnet-trt", "--target", ".", "--target", "tensorrt>=10")
    assert done.returncode == 3
    assert done.stdout.count("no NVIDIA GPU") == 2
    assert "pycuda" in done.stdout
    assert not (empty_cache / "environments").exists()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_ending_the_host_keeps_finished_cases_and_leaves_nothing(cli, tmp_path, how):
    pids, results, scratch = tmp_path / "pids", tmp_path / "r.json", tmp_path / "tmp"
    scratch.mkdir()
    # The first case runs by itself, and the other two take turns.
    targets = [f"--target={each}" for each in (".,batch=3", ".", f".,fault=hang,pid_file={pids}")]
    with subprocess.Popen(
        [sys.executable, "-m", "fwbench", "run", *QUICK, *targets, "--json", results],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, "TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as host:
        assert any(line.startswith("[3/3]") and "warming up" in line for line in host.stdout)
        host.send_signal(how)
        printed = host.stdout.read()
    assert eventually(lambda: not any(map(alive, pids.read_text().split())))
    assert eventually(lambda: not list(scratch.glob("fwbench-*")))
    assert [each["status"] for each in json.loads(results.read_text())["results"]] == ["ok"]
    if how == signal.SIGINT:
        assert host.returncode == 130
        assert "median" in printed
        assert "Traceback" not in printed


def test_a_narrow_terminal_gets_colour_and_every_figure(cli):
    ours, theirs = pty.openpty()
    variables = {**os.environ, "TERM": "xterm", "COLUMNS": "60"}
    variables.pop("NO_COLOR", None)
    command = [sys.executable, "-m", "fwbench", "run", *QUICK]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=variables):
        os.close(theirs)
        shown = b""
        try:
            while block := os.read(ours, 4096):
                shown += block
        except OSError:
            os.close(ours)
    assert b"\x1b[32mok" in shown
    for whole in (b"samples/s", b"host memory", b"0.0e+00"):
        assert whole in shown


@pytest.mark.parametrize("json_to", ["-", "r.json"])
def test_a_reader_that_leaves_changes_nothing(cli, tmp_path, json_to):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "fwbench", "run", *QUICK, "--json", json_to]
    assert subprocess.run(command, stdout=writer, stderr=writer, cwd=tmp_path).returncode == 0
    assert (tmp_path / "r.json").exists() == (json_to != "-")
    os.close(writer)


def test_a_comparison_whose_reference_is_cached_imports_neither_onnx_nor_scipy():
    program = (
        "import sys, fwbench, fwbench_faults\n"
        "fwbench.compare('.', '.', model='op.tanh', backend='faulty', settings={'size': 'tiny'},\n"
        "    threshold='50%', budget=0.001, plugins=[fwbench_faults])\n"
        "print({'onnx', 'onnxruntime', 'scipy'} & set(sys.modules))"
    )
    support = Path(fwbench_faults.__file__).parent.parent
    for _ in range(2):
        said = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=support)
    assert said.strip() == "set()"


def test_help_loads_nothing_heavy():
    program = "import sys, fwbench.cli; print({'numpy', 'onnx', 'pluggy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
