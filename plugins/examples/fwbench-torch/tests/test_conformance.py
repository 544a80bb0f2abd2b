from fwbench.testing import BackendConformance


class TestTorch(BackendConformance):
    backend = "torch"
    models = ("mlp", "resnet18", "fcn8s", "bert-encoder", "lstm")
