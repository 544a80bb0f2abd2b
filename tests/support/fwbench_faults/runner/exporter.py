"""Plants the two faults of apache/mxnet#12598 in MXNet's real exporter."""

from fwbench_mxnet.runner.compat import mx

_real = {}


def plant(fault, form):
    """`pad` goes into the middle convolution that has one, and `pad:NAME` into that layer."""
    exporter = mx.onnx.mx2onnx._export_onnx.MXNetGraph
    convert_layer = _real.setdefault("convert_layer", exporter.convert_layer)
    fault, _, layer = fault.partition(":")
    padded = [
        n.name for n in form.nodes if n.op == "Conv" and {*n.attributes.get("pads", ())} == {1}
    ]
    layer = layer or (padded[len(padded) // 2] if padded else None)

    def planted(node, **arguments):
        converted, types = convert_layer(node, **arguments)
        for attribute in getattr(converted[0], "attribute", ()):
            if (fault, attribute.name) == ("pad", "pads") and node["name"] == layer:
                attribute.ints[:] = [0, 0, 2, 2]
            if (fault, attribute.name) == ("epsilon", "epsilon"):
                attribute.f = 1e-3  # MXNet's default
        return converted, types

    exporter.convert_layer = staticmethod(planted)
