"""What a parent imports before it is forked, and when it may be forked."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

import fwbench
from fwbench.measure.generations import MOST_FORKED_REPLICATES, Generations
from processes import alive, eventually

PROBE = """
import sys
sys.path.append(sys.argv[2])
from fwbench.worker import import_ahead, is_safe_to_fork_after
is_safe = is_safe_to_fork_after(lambda: import_ahead(sys.argv[1]))
print(is_safe, *(name for name in ("one", "two", "own", "app") if name in sys.modules))
"""


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    """Gives whether a fork is safe, and what was imported. `one` and `two` are installed."""
    monkeypatch.chdir(tmp_path)

    def in_a_new_process(files, source="f.py:f"):
        for name, text in {"site-packages/one.py": "", "site-packages/two.py": "", **files}.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        command = [sys.executable, "-c", PROBE, source, tmp_path / "site-packages"]
        is_safe, *imported = subprocess.check_output(command, text=True).split()
        return is_safe == "True", imported

    return in_a_new_process


@pytest.mark.quick
@pytest.mark.parametrize(
    ("source", "imported"),
    [
        ('"Text."\nimport one\nN = 3\nclass A: pass\ndef f():\n    import two', ["one", "two"]),
        ("import os, one\nos.environ['A'] = '1'\nimport two", ["one"]),
        ("def f():\n    import one\n    one.configure()\n    import two", ["one"]),
        ("import one\ndef f(text):\n    import two", ["one"]),
        ("import one\n@one.configured\ndef f():\n    import two", ["one"]),
        ("import own, two", ["one"]),
        ("import one, absent, two", ["one"]),
    ],
)
def test_only_libraries_are_imported_and_only_until_own_code_would_run(prepare, source, imported):
    assert prepare({"f.py": source, "own.py": "import one\nMODEL = one.load()"}) == (True, imported)


@pytest.mark.quick
def test_the_functions_own_package_is_never_run_even_if_it_is_installed(prepare):
    files = {
        "site-packages/app/__init__.py": "from . import parts",
        "site-packages/app/parts.py": "import one",
        "site-packages/app/api.py": "from .parts import one\ndef f():\n    import two",
    }
    assert prepare(files, "app.api:f") == (True, ["one", "two"])


@pytest.mark.parametrize(
    "library",
    [
        "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()",
        "import subprocess\nchild = subprocess.Popen(['true'])",
        "data = open(__file__)",
        "weights = b'w' * 2**26",
        "class Parameter: __module__ = 'torch.nn.parameter'\nweights = Parameter()",
        "import sys\nsys.modules['mxnet'] = sys",
    ],
    ids=["thread", "process", "file", "large block", "weights", "mxnet"],
)
def test_an_import_that_leaves_something_behind_is_not_forked(prepare, library):
    assert prepare({"f.py": "import one", "site-packages/one.py": library}) == (False, ["one"])


@pytest.fixture
def _forks_save_time(monkeypatch):
    """These imports are too quick for a fork to be worth it."""
    monkeypatch.setattr(Generations, "_forks_wanted", MOST_FORKED_REPLICATES)


LOGS_ITS_IMPORT = """
import random, threading
with open("imports", "a") as file:
    file.write("x")
DRAWN = random.random()
"""
# A side's own workers are started before its spares, and process numbers rise.
CRASHES_IN_HEADS_SPARES = """
import os
if "IS_HEAD" in os.environ:
    with open("imports", "a") as file:
        print(os.getpid(), file=file)
    with open("imports") as file:
        if sum(int(each) < os.getpid() for each in file) >= 2:
            os.abort()
"""
SET_UP = """
import random, time
def f():
    import library
    with open("set-ups", "a") as file:
        print(library.DRAWN, random.random(), file=file)
    return lambda: time.sleep(0.03 if HEAD else 0.001) or 1
"""


@pytest.mark.usefixtures("_forks_save_time")
@pytest.mark.parametrize("starts_a_thread", [False, True])
def test_replicates_share_a_safe_import_and_never_the_set_up(compare, tmp_path, starts_a_thread):
    venv.create(tmp_path / "env", symlinks=True)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    thread = "threading.Thread(target=threading.Event().wait, daemon=True).start()"
    (site / "library.py").write_text(LOGS_ITS_IMPORT + thread * starts_a_thread)
    found = compare(SET_UP, target="./env", budget=300, threshold="20%")
    assert found.verdict == "slower" and not found.warnings, found.message
    set_ups = Path("set-ups").read_text().splitlines()
    assert len(set_ups) == 2 * len(found.set_ratios) and len(set(set_ups)) == 1
    assert (len(Path("imports").read_text()) == len(set_ups)) == starts_a_thread


@pytest.fixture
def library_on_many_cores(tmp_path, monkeypatch):
    """The file of a library in ./env, whose import counts as slow."""
    monkeypatch.setattr("fwbench.measure.interleaving._SLOW_IMPORT", 1e-9)
    monkeypatch.setattr("fwbench.measure.resources.can_launch_at_once", lambda specs: True)
    venv.create(tmp_path / "env", symlinks=True)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    return site / "library.py"


def test_idle_cores_give_each_replicate_an_import_of_its_own(compare, library_on_many_cores):
    library_on_many_cores.write_text("import os\nIMPORTED_BY = os.getpid()")
    source = SET_UP.replace("library.DRAWN, random.random()", "library.IMPORTED_BY, os.getpid()")
    found = compare(source, target="./env", budget=300, threshold="20%")
    assert found.verdict == "slower" and not found.warnings, found.message
    set_ups = [line.split() for line in Path("set-ups").read_text().splitlines()]
    assert [importer == worker for importer, worker in set_ups[:10]] == [True] * 4 + [False] * 6
    assert len({importer for importer, _ in set_ups[:10]}) == 10
    assert eventually(lambda: not any(alive(int(pid)) for pids in set_ups for pid in pids))


@pytest.mark.usefixtures("_forks_save_time")
def test_a_verdict_that_waits_for_more_imports_uses_each_spare(
    compare, library_on_many_cores, monkeypatch
):
    monkeypatch.setattr("fwbench.measure.resources._MOST_SPARES", 1)
    monkeypatch.setattr("fwbench.comparison.paired._LUCK_OF_AN_IMPORT", 1e6)
    library_on_many_cores.write_text(LOGS_ITS_IMPORT)
    found = compare(SET_UP, target="./env", budget=300, threshold="20%")
    assert found.verdict == "slower" and not found.warnings, found.message
    assert len(Path("imports").read_text()) == 2 * 5


def test_a_crash_in_a_spare_parents_import_fails_its_side(compare, library_on_many_cores):
    library_on_many_cores.write_text(f"DRAWN = 0\n{CRASHES_IN_HEADS_SPARES}")
    found = compare(SET_UP, target="./env", budget=300, threshold="20%")
    assert (found.base.status, found.head.status) == ("ok", "crashed")
    assert "SIGABRT" in found.head.message


@pytest.mark.usefixtures("_forks_save_time")
@pytest.mark.parametrize("allocator", ["mimalloc", "jemalloc"])
def test_the_thread_that_pyarrow_starts_forbids_forks_only_if_it_has_work(compare, allocator):
    source = (
        "import os, time, pyarrow\n"
        "def f():\n"
        "    with open('threads', 'a') as file:\n"
        "        print(len(os.listdir('/proc/self/task')), file=file)\n"
        "    return lambda: time.sleep(0.03 if HEAD else 0.001) or 1"
    )
    target = f"pyarrow>=18,ARROW_DEFAULT_MEMORY_POOL={allocator}"
    found = compare(source, target=target, budget=300, threshold="20%")
    assert found.verdict == "slower" and not found.warnings, found.message
    was_forked = "1" in Path("threads").read_text().split()
    assert was_forked == (allocator != "jemalloc")


def test_an_import_that_fails_in_the_parent_is_reported_with_its_first_error(write, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "library.py").write_text(
        "import os\n"
        "if 'IS_HEAD' in os.environ:\n"
        "    os.tries = getattr(os, 'tries', 0) + 1\n"
        "    raise RuntimeError(f'try {os.tries}')"
    )
    model = tmp_path / "g.py"
    model.write_text("import library\ndef f(): return 1")
    (found,) = fwbench.compare("./env", "./env,IS_HEAD=1", model=f"{model}:f", budget=0)
    assert found.newly_failing and "RuntimeError: try 1" in found.message
