import numpy as np
import reluext

from fwbench.worker import Runner


class Extension(Runner):
    def load(self, graph):
        self.data, self.name = np.ascontiguousarray(graph.inputs["data"]), graph.outputs[0]
        self.result = np.empty_like(self.data)

    def step(self):
        reluext.relu(self.data, self.result)

    def wait(self):
        pass

    def outputs(self):
        return {self.name: self.result}
