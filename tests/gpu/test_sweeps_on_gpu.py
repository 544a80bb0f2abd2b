import time

import pytest

import fwbench

pytestmark = pytest.mark.gpu


@pytest.fixture
def sweep(request, tmp_path):
    def check(**options):
        target = request.config.getoption("--trt-target")
        settings = {"engine_cache": False}
        began = time.monotonic()
        (result,) = fwbench.check(
            target=target, backend="tensorrt", settings=settings, scripts=tmp_path, **options
        )
        print(f"{time.monotonic() - began:.0f} s", result.sweep, *result.faults, sep="\n")
        assert result.sweep, result.message
        assert all(each.confirmed for each in result.faults)
        return result

    return check


def test_tensorrt_checks_200_cases_in_the_default_budget(sweep):
    counts = sweep().sweep
    assert counts.passed + counts.failed >= 200


def test_a_form_that_came_after_the_parser_is_refused_and_does_not_crash_it(sweep):
    result = sweep(operator="GridSample")
    assert result.sweep.passed
    assert "crashes" not in [each.kind for each in result.faults]


def test_tensorrt_checks_graphs(sweep):
    assert sweep(graphs=True, budget=30).sweep.passed


def test_the_sweep_for_speed_finds_that_fp32_convolves_slower_than_fp16(request):
    target = request.config.getoption("--trt-target")
    sides = (f"{target},precision=fp16", f"{target},precision=fp32")
    rows = fwbench.compare(*sides, backend="tensorrt", sweep=True, operator="Conv")
    print(*(case for row in rows for case in row.swept), sep="\n")
    assert {row.verdict for row in rows} & {"slower", "wrong", "failed"} == {"slower"}
