"""`mlp` as a Paddle user would time it. Reads seconds from stdin, and prints each turn's median."""

import sys
import time
import zlib  # noqa: F401  (before Paddle 2.6.2, or it crashes)
from statistics import median

import paddle
from paddle import nn

layers = (each for _ in range(3) for each in (nn.Linear(64, 64), nn.ReLU(), nn.Dropout()))
network, data = nn.Sequential(*layers), paddle.randn([1024, 64])
network.eval()
with paddle.no_grad():
    for line in sys.stdin:
        times, end = [], time.perf_counter() + float(line)
        while time.perf_counter() < end:
            start = time.perf_counter()
            output = network(data)
            times.append(time.perf_counter() - start)
        print(median(times), flush=True)
