"""Requests a second of an engine file with 1, 2 and 4 threads, as a TensorRT user would serve it.

Each thread has a context and a stream of its own. The argument is the file.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

SECONDS = 2.0


def main() -> None:
    import pycuda.autoprimaryctx
    import pycuda.driver as cuda
    import tensorrt as trt

    log = trt.Logger(trt.Logger.ERROR)
    trt.init_libnvinfer_plugins(log, "")
    runtime = trt.Runtime(log)
    engine = runtime.deserialize_cuda_engine(Path(sys.argv[1]).read_bytes())
    callers, buffers = [(engine.create_execution_context(), cuda.Stream()) for _ in range(4)], []
    for context, _ in callers:
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            values = np.random.randn(*engine.get_tensor_shape(name)).astype(np.float32)
            buffers.append(cuda.to_device(values))
            context.set_tensor_address(name, int(buffers[-1]))

    def serve(number: int) -> int:
        context, stream = callers[number]
        pycuda.autoprimaryctx.context.push()
        served, end = 0, time.perf_counter() + SECONDS
        while time.perf_counter() < end:
            context.execute_async_v3(stream.handle)
            stream.synchronize()
            served += 1
        cuda.Context.pop()
        return served

    with ThreadPoolExecutor(len(callers)) as threads:
        sum(threads.map(serve, range(len(callers))))  # to warm up
        for count in (1, 2, 4):
            print(count, sum(threads.map(serve, range(count))) / SECONDS)


if __name__ == "__main__":
    main()
