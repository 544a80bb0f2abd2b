"""What fwbench itself costs."""

import subprocess
import sys
import time
from statistics import median
from types import SimpleNamespace

from fwbench_tracking import one_sample, tracked


@tracked("seconds")
def track_help():
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "fwbench", "--help"], check=True, capture_output=True)
    return one_sample(time.perf_counter() - started)


@tracked("seconds")
def track_timing_loop():
    """What the loop adds to each step's latency."""
    from fwbench.worker.timing import time_steps

    idle = SimpleNamespace(step=lambda: None, wait=lambda: None)
    return one_sample(median(time_steps(idle, 100_000)[0]))
