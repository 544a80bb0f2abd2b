"""What this backend does with a converted model, as code that needs only TensorRT and PyCUDA."""

from __future__ import annotations

from typing import Mapping

import numpy as np

from fwbench.worker import Array, Job, Script

from . import compat

_SOURCE = """import pycuda.driver as cuda
import {module} as trt


def run(arrays):
    cuda.init()
    context = cuda.Device({index}).retain_primary_context()
    context.push()
    try:
        return execute(build(arrays["onnx"].tobytes()), arrays)
    finally:
        context.pop()


LOG = trt.Logger(trt.Logger.ERROR)


def build(model):
    \"\"\"`model` is what MXNet's exporter wrote.\"\"\"
    builder = trt.Builder(LOG)
    network = builder.create_network({network_flags})
    parser = trt.OnnxParser(network, LOG)
    assert parser.parse(model), parser.get_error(0)
    config = builder.create_builder_config()
    config.flags = {flags}  # {precision}
    config.set_tactic_sources({tactics})
    engine = builder.build_serialized_network(network, config)
    return trt.Runtime(LOG).deserialize_cuda_engine(engine)


def execute(engine, arrays):
    inputs, execution, stream = {inputs!r}, engine.create_execution_context(), cuda.Stream()
    host, device = {{}}, {{}}
    for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
        dtype = engine.get_tensor_dtype(name).name.lower().replace("float", "float32")
        host[name] = np.zeros(tuple(engine.get_tensor_shape(name)), dtype)
        host[name][...] = arrays[inputs[name]] if name in inputs else 0
        device[name] = cuda.to_device(host[name])
        execution.set_tensor_address(name, int(device[name]))
    execution.execute_async_v3(stream.handle)
    stream.synchronize()
    for name in host:
        cuda.memcpy_dtoh(host[name], device[name])
    return host
"""


def script_for(model: bytes, inputs: Mapping[str, Array], job: Job) -> Script:
    trt = compat.trt
    log = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(log)
    config = builder.create_builder_config()
    compat.configure(config, job.precision)
    keys = {name: f"x{at}" for at, name in enumerate(inputs)}
    source = _SOURCE.format(
        module=trt.__name__,
        index=job.device_index,
        network_flags=compat.network_flags(),
        flags=config.flags,
        precision=job.precision,
        tactics=config.get_tactic_sources(),
        inputs=keys,
    )
    arrays = {key: inputs[name] for name, key in keys.items()}
    return Script(source, {"onnx": np.frombuffer(model, np.uint8), **arrays})
