"""Saves small models with the frameworks themselves. Run in a target: make_files.py KIND FOLDER."""

import sys
import zlib  # noqa: F401

import numpy as np

kind, folder = sys.argv[1:]
if kind == "mxnet":
    vars(np).setdefault("bool", bool)
    import mxnet as mx
    from mxnet.gluon import nn

    class Net(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            self.body, self.words = nn.HybridSequential(), nn.Embedding(11, 4)
            self.body.add(
                nn.Conv2D(8, 3, padding=1), nn.BatchNorm(scale=False), nn.PReLU(in_channels=8)
            )
            self.body.add(nn.Conv2D(8, 3, padding=1, prefix="middle_"), nn.Activation("relu"))
            self.body.add(nn.Conv2D(4, 3, padding=1), nn.MaxPool2D())

        def hybrid_forward(self, F, image, tokens):
            return self.body(image), F.tanh(self.words(tokens))

    mx.random.seed(0)
    net = Net()
    net.initialize(mx.init.Xavier())
    net.hybridize()
    net(mx.nd.ones((1, 3, 8, 8)), mx.nd.ones((1, 5)))
    net.body[1].gamma.set_data(mx.nd.ones(8) * 3)  # which MXNet must then ignore
    net.export(f"{folder}/net", epoch=7)
else:
    import paddle
    from paddle import nn

    class Net(nn.Layer):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Conv2D(3, 8, 3), nn.BatchNorm2D(8), nn.ReLU())
            self.words = nn.Embedding(11, 4)

        def forward(self, image, tokens):
            return self.body(image), self.words(tokens)

    specs = [
        paddle.static.InputSpec([None, 3, 8, 8], "float32", "image"),
        paddle.static.InputSpec([None, 5], "int64", "tokens"),
    ]
    paddle.jit.save(paddle.jit.to_static(Net(), input_spec=specs, full_graph=True), f"{folder}/net")
