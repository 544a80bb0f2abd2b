from fwbench_mxnet.runner.training import ExecutorTrainer


class FaultyTraining(ExecutorTrainer):
    """MXNet's real training step, spoilt between its backward pass and its update."""

    def load(self, graph):
        super().load(graph)
        fault, update, self.steps = self.job.settings["fault"], self._update, 0

        def spoilt(index, gradient, weight):
            self.steps += not index
            if index == 1:
                late = float("nan") if self.steps > 3 else 1
                gradient *= {"unreached": 0, "doubled": 2, "late_nan": late}.get(fault, 1)
            if fault != "frozen":
                update(index, gradient, weight)

        self._update = spoilt
