"""Real builds of a C extension."""

import subprocess
import sys

import pytest

import fwbench
import fwbench_faults
from fwbench.registry import Registry
from fwbench.targets.named import NamedTargets
from processes import alive, eventually
from projects import BROKEN, SLOWER, Project, git

QUICK = {
    "model": "op.relu",
    "settings": {"size": "tiny"},
    "threads": 1,
    "plugins": [fwbench_faults],
}
QUICK |= {"iterations": 20, "warmup": 1, "threshold": "10%"}


def parse(text):
    return NamedTargets(Registry([fwbench_faults]).backends, None).parse(text)


def test_a_commit_is_built_once_for_each_set_of_flags(
    run, define, project, empty_cache, monkeypatch
):
    define()
    first, again, _ = run(target=["ext@HEAD~1", f"ext@{project.commits[-2]}", "ext@HEAD~1,LEVEL=0"])
    assert (first.status, again.status) == ("ok", "ok")
    assert first.environment["source"]["commit"] == project.commits[-2]
    logs = [each.read_text() for each in empty_cache.glob("builds/*/build.log")]
    assert sorted("-O0" in each for each in logs) == [False, True]
    monkeypatch.setenv("CC", "another")
    run(target="ext@HEAD~1")
    assert len([*empty_cache.glob("builds/*/build.log")]) == 3


def test_flags_are_among_the_differences(define):
    define("[targets.debug]\nextends = 'ext'\nflags = { LEVEL = 0, EXTRA = true }\n")
    (found,) = fwbench.compare("ext", "debug", **QUICK)
    assert found.differences == {"flag LEVEL": ("2", "0"), "flag EXTRA": (None, "1")}


def test_a_failed_build_shows_its_log_and_no_earlier_wheel(cli, define, project):
    wheel = "'$PYTHON -m pip wheel -q --no-build-isolation --no-deps -w $OUTPUT .'"
    define(f"[targets.wheel]\nextends = 'ext'\nbuild = {wheel}\n")
    good, broken = (f"--target=wheel@{project.commits[at]}" for at in (BROKEN - 1, BROKEN))
    done = cli("run", good, broken, "--model=op.relu", "--iterations=3", "--json=out.json")
    before, after = fwbench.load_results("out.json")
    assert (done.returncode, before.status, after.status) == (3, "ok", "unsupported")
    assert "not C" in after.log and "Its log is" in done.stdout and "| " in done.stdout


@pytest.mark.parametrize(
    ("script", "said"),
    [("true", "left nothing in $OUTPUT"), ("sleep 60", "passed its build_timeout of 1 s")],
)
def test_a_build_that_gives_nothing(run, define, script, said):
    define(f"[targets.idle]\nextends = 'ext'\nbuild = '{script}'\nbuild_timeout = 1\n")
    assert said in run(target="idle").message


def test_a_build_that_is_not_what_runs_is_refused(run, define):
    define("[targets.aside]\nextends = 'ext'\nbackend = 'careless'\nbuild = 'mkdir $OUTPUT/dist'\n")
    assert "nothing of the build" in run("mlp", target="aside").message


def test_a_toolchain_replaces_an_inherited_image(define):
    define(
        "[targets.a]\nextends = 'ext'\nrecipe = 'paddle-gpu'\nbuild_image = 'own'\n"
        "[targets.b]\nextends = 'a'\ntoolchain = 'cuda11.2-cudnn8'\n"
    )
    assert "cuda11.2" in parse("b").source.container.image


def test_a_build_dies_with_fwbench(define, install_plugin, tmp_path):
    install_plugin("fwbench_faults")
    pid = tmp_path / "pid"
    define(f"[targets.long]\nextends = 'ext'\nbuild = 'sleep 600 & echo $! > {pid}; wait'\n")
    host = subprocess.Popen([sys.executable, "-m", "fwbench", "run", "--target=long"])
    assert eventually(lambda: pid.exists() and pid.read_text(), 60)
    host.kill()
    host.wait()
    assert eventually(lambda: not alive(pid.read_text()))


def test_bisect_walks_commits_and_skips_one_that_does_not_build(define, project):
    define()
    found = fwbench.bisect("ext@HEAD~15", "ext@HEAD~1", **QUICK)
    assert (found.first_bad, fwbench.exit_code(found)) == (project.commits[SLOWER], 1)
    assert found.versions[project.commits[BROKEN]].startswith("skipped")


def test_a_remote_branch_is_fetched_anew(project, tmp_path, monkeypatch):
    remote = project.clone(tmp_path / "remote")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fwbench.toml").write_text(
        f"[targets.far]\nrepository = '{remote.folder.as_uri()}'\nref = 'main'\nbuild = 'true'"
    )
    assert parse("far").source.commit.hash == remote.commits[-1]
    remote.commit("Later")
    assert parse("far").source.commit.subject == "Later"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("exts", "Did you mean 'ext'"),
        ("etx@HEAD", "unknown target 'etx'"),
        ("ext@nowhere", "no branch, tag or commit 'nowhere'"),
        ("old@HEAD", "has no repository"),
    ],
)
def test_a_wrong_name_or_ref(define, text, said):
    define("[targets.old]\ntarget = 'mxnet==1.6.0'\n")
    with pytest.raises(fwbench.UsageError, match=said):
        parse(text)


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("[target.a]", "unknown key 'target'. Did you mean 'targets'"),
        ("[targets.a]\nrepositry = '.'", r"\[targets.a\]: unknown key 'repositry'.*'repository'"),
        ("[targets.a]\nextends = 'ext'\nrecipe = 'mxnet-cmak'", "a.recipe: .*'mxnet-cmake'"),
        ("[targets.a]\nextends = 'a'", "would extend itself"),
        ("[targets.a]\nextends = 'ext'\npython = 3.10", "a.python: it must be text"),
        ("[targets.a]\nextends = 'ext'\nflags.CUDA = 11.10", "a.flags.CUDA: .*in quotes"),
        ("[targets.a]\ntarget = '.'\nref = 'main'", "a.ref: it does not go with target"),
        ("[targets.v1.4]\nextends = 'ext'", "quote a name with a dot"),
        ("[targets.a", "not valid TOML"),
    ],
)
def test_a_mistake_names_its_key(define, table, said):
    define(table)
    with pytest.raises(fwbench.UsageError, match=said):
        parse("ext")


@pytest.mark.parametrize("recipe", ["mxnet-cmake", "mxnet-make"])
def test_mxnets_recipes_on_a_tree_of_its_layout(run, tmp_path, monkeypatch, recipe):
    """Not MXNet's source, which takes hours. Its package says what it was given, and stops."""
    tree = tmp_path / "tree"
    (tree / "python/mxnet").mkdir(parents=True)
    files = {
        "helper.c": "int helper(void) { return 40; }",
        "mxnet.c": "int helper(void); int answer(void) { return helper() + EXTRA; }",
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(mxnet C)\n"
        "add_library(helper SHARED helper.c)\nadd_library(mxnet SHARED mxnet.c)\n"
        "add_definitions(-DEXTRA=${EXTRA})\ntarget_link_libraries(mxnet helper)\n",
        "Makefile": "EXTRA = 0\nlib/libmxnet.so:\n\tmkdir lib\n\tcc -shared -o lib/libhelper.so "
        "helper.c\n\tcc -shared -fPIC -DEXTRA=$(EXTRA) -o $@ mxnet.c -Llib -lhelper\n",
        "python/mxnet/__init__.py": "import ctypes\n"
        "raise ValueError(ctypes.CDLL(__path__[0] + '/libmxnet.so').answer())",
    }
    for name, text in files.items():
        (tree / name).write_text(text)
    git(tree, "init", "-q")
    Project(tree, []).commit("First")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fwbench.toml").write_text(
        f"[targets.own]\nrepository = 'tree'\nrecipe = '{recipe}'\nflags.EXTRA = 2"
    )
    assert run(target="own").message == "import: ValueError: 42"
