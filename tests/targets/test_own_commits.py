"""Commits of the user's own repository as sides, with no fwbench.toml."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

import fwbench
import index as index_plugin
from fwbench.targets.named import NamedTargets
from projects import git

OPTIONS = {"iterations": 3, "warmup": 1, "budget": 0, "threads": 1}
MODEL = '<ir_version: 8, opset_import: ["": 17]> g (float[1,8] x) => (float[1,8] y) {{ y = {}(x) }}'


@pytest.fixture
def commit(tmp_path, monkeypatch, empty_cache):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")

    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def make(**files):
        for name, text in files.items():
            (tmp_path / "project" / name.replace("_", ".")).write_text(text)
        git("add", "-A"), git("commit", "-m", "change")
        return git("rev-parse", "HEAD")

    git("init")
    return make


def test_each_commit_runs_its_own_model(commit):
    hashes = []
    for operator in ("Relu", "Neg"):
        onnx.save(onnx.parser.parse_model(MODEL.format(operator)), "net.onnx")
        hashes.append(commit())
    onnx.save(onnx.parser.parse_model(MODEL.format("Relu")), "net.onnx")
    changed, same = fwbench.compare("@HEAD~1", "@HEAD", "@.", model="net.onnx", **OPTIONS)
    assert changed.verdict == "wrong" and np.isclose(same.outputs_moved, 0)
    assert changed.differences["source commit"] == tuple(hashes)


@pytest.mark.parametrize("model", ["bench.py:work", "untracked.py:work", "bench:work"])
def test_each_commit_runs_its_own_code(commit, model):
    bench = "import library\ndef work():\n    return library.VALUE\n"
    commit(bench_py=bench, library_py="VALUE = 1")
    commit(library_py="VALUE = 2")
    Path("untracked.py").write_text(bench)
    (found,) = fwbench.compare("@HEAD~1", "@HEAD", model=model, backend="python", **OPTIONS)
    assert found.verdict in ("wrong", "changed"), found.message


def test_a_shallow_clone_gives_a_commit_that_is_on_no_local_branch(commit, tmp_path, monkeypatch):
    first = commit(notes_md="first")
    commit(notes_md="second")
    git(tmp_path, "clone", "-q", "--depth=1", Path.cwd().as_uri(), "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    git(".", "fetch", "-q", "--depth=1", "origin", f"{first}:refs/remotes/origin/old")
    checkout = NamedTargets({}, []).parse("@origin/old").checkout
    assert (checkout.top / "notes.md").read_text() == "first"


def test_bisect_names_the_commit_and_then_the_package_of_its_lock(commit, tmp_path, monkeypatch):
    with index_plugin.serving(tmp_path, monkeypatch) as index:
        index.publish("1"), index.publish("2", index_plugin.CRASHES)
        commit(requirements_txt="toy==1")
        good = commit(notes_md="")
        bad = commit(requirements_txt="toy==2")
        commit(notes_md="more")
        options = {"backend": "bare", "settings": {"size": "tiny"}, "plugins": [index_plugin]}
        found = fwbench.bisect("@HEAD~3", "@HEAD", model="op.relu", **options, **OPTIONS)
    assert (found.last_good, found.first_bad) == (good, bad)
    assert [(each.name, each.first_bad) for each in found.packages] == [("toy", "2")]


def test_bisect_names_the_commit_that_makes_callers_wait_for_each_other(commit):
    service = "import threading, time\nLOCK = threading.Lock()\n"
    service += "def f():\n    with {}:\n        time.sleep(0.004)\n    return 1"
    commit(service_py=service.format("threading.Lock()"))
    good = commit(notes_md="")
    bad = commit(service_py=service.format("LOCK"))
    commit(notes_md="more")
    options = {"backend": "python", "concurrency": 16, "iterations": 48, "warmup": 0}
    found = fwbench.bisect("@HEAD~3", "@HEAD", model="service.py:f", threshold="90%", **options)
    assert (found.last_good, found.first_bad) == (good, bad)


def test_a_lock_is_chosen_by_its_path_and_mistakes_are_named(commit, tmp_path, monkeypatch):
    commit(requirements_txt="a==1")
    commit(prod_txt="b==1")
    parse = NamedTargets({}, []).parse
    assert [each.name for each in parse("prod.txt@HEAD,name=new").lock.packages] == ["b"]
    assert [each.name for each in parse("@HEAD").lock.packages] == ["a"]
    for text, said in (("prod.txt@HEAD~1", "has no prod.txt"), ("@mian", "no branch, tag or")):
        with pytest.raises(fwbench.UsageError, match=said):
            parse(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    with pytest.raises(fwbench.UsageError, match="current folder's repository"):
        parse("@main")


def test_a_suite_follows_commits_in_one_series(commit, tmp_path):
    bench = "def work():\n    return {}\n"
    hashes = [commit(bench_py=bench.format(value)) for value in ("0", "1", "1 + 0")]
    suite = "targets = '@HEAD~2..HEAD'\nmodels = 'bench.py:work'\nbackends = 'python'\n"
    Path("fwbench.toml").write_text(f"[suite]\n{suite}iterations = 3\ncompare_budget = 0\n")
    results = fwbench.suite("fwbench.toml").results
    assert [each.environment["source"]["commit"] for each in results] == hashes[1:]
    assert fwbench.suite("fwbench.toml").measured == 0
    with closing(sqlite3.connect(next(Path().glob("*.sqlite")))) as history:
        assert history.execute("SELECT count(DISTINCT series) FROM results").fetchone() == (1,)
