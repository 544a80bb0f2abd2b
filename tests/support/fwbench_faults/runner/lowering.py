import os
import time

from fwbench_mxnet.runner.compat import mx
from fwbench_mxnet.runner.executor import ExecutorRunner
from fwbench_mxnet.runner.operators import OPERATORS

convolution = OPERATORS["Conv"]


def default_epsilon(layer):
    layer.attribute("epsilon")
    return mx.sym.BatchNorm(*layer.inputs(), fix_gamma=False, name=layer.name)


def off_when_strided_and_dilated(layer):
    """Wrong for two attributes together, and for neither alone."""
    right, given = convolution(layer), layer.node.attributes
    return right * 1.01 if max(given["strides"]) > 1 and max(given["dilations"]) > 1 else right


def fatal_for_matrices(layer):
    if len(layer.shape(0)) == 2:
        os.abort()
    return mx.sym.tanh(layer.input(0))


def shifted_once(layer):
    right = convolution(layer)
    if layer.name != "conv_9":
        return right
    height, width = layer.output_shape[2:]
    padded = mx.sym.pad(right, mode="constant", pad_width=(0, 0, 0, 0, 1, 0, 1, 0))
    return mx.sym.slice(padded, begin=(0, 0, 0, 0), end=(None, None, height, width))


class PlantedLowering(ExecutorRunner):
    def _lower(self, form):
        planted = {
            "epsilon": {"BatchNormalization": default_epsilon},
            "pad": {"Conv": shifted_once},
            "combined": {"Conv": off_when_strided_and_dilated},
            "abort": {"Tanh": fatal_for_matrices},
            "relu": {"Relu": lambda layer: 1.01 * mx.sym.relu(layer.input(0))},
            "hang": {"Tanh": lambda layer: time.sleep(600)},
        }
        OPERATORS.update(planted.get(self.job.settings["fault"], {}))
        return super()._lower(form)
