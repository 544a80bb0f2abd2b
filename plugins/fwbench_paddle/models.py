"""The nine workloads of PaddlePaddle/benchmark's nightly, as the host sees them.

Each is defined in `nightly/`, which runs in the target.
"""

from collections.abc import Sequence
from typing import Any

from fwbench import SIZE, Case, Model, Native, Setting, UsageError

WORKLOAD = "Paddle training workload"
SAVED = "Paddle inference model"
VARIANT = Setting("variant", "small", "200 units and 20 steps, or 1500 and 35", ("small", "large"))


class Nightly(Model):
    """`sides` is what each axis after batch and channels may be; `None` fixes them."""

    groups = ("paddle-nightly",)
    backend = "paddle"

    def __init__(
        self,
        name: str,
        description: str,
        unit: str,
        input_name: str,
        full: tuple[int, ...],
        tiny: tuple[int, ...],
        sides: Sequence[int] | None = None,
        settings: Sequence[Setting[Any]] = (SIZE,),
    ) -> None:
        self.name, self.description, self.settings = name, description, settings
        self.unit, self.counts_steps = unit, unit != "images"
        self.input_name, self.full, self.tiny, self.sides = input_name, full, tiny, sides

    def build(self, case: Case) -> Native:
        tiny, large = case.value(SIZE) == "tiny", case.value(VARIANT) == "large"
        default = self.tiny if tiny else (self.full[0], 35) if large else self.full
        shape = case.shape(self.input_name, default)
        self._check(shape, default)
        return Native(
            WORKLOAD,
            f"fwbench_paddle.nightly.{self.name}:task",
            {self.input_name: shape},
            arguments={"tiny": tiny, **({"large": large} if VARIANT in self.settings else {})},
            packages=("fwbench_paddle.nightly",),
        )

    def _check(self, shape: tuple[int, ...], default: tuple[int, ...]) -> None:
        free = len(shape) if self.sides is None else len(shape) // 2
        if shape[1:free] != default[1:free]:
            raise UsageError(f"axis 1 of '{self.input_name}' must be {default[1]}.")
        if self.sides and any(side not in self.sides for side in shape[free:]):
            first, second, last = self.sides[0], self.sides[1], self.sides[-1]
            raise UsageError(f"a side of '{self.input_name}' must be {first}, {second} ... {last}.")
        if self.name == "yolov3" and shape[2] != shape[3]:
            raise UsageError("Paddle's YOLO loss takes square images only.")


def _images(name: str, what: str, full: tuple[int, ...], tiny: int, step: int = 1) -> Nightly:
    sides = range(64, 8193, step)
    return Nightly(name, what, "images", "data", full, (min(2, full[0]), 3, tiny, tiny), sides)


def _text(name: str, what: str, full: tuple[int, int], *settings: Setting[Any]) -> Nightly:
    return Nightly(name, what, "steps", "tokens", full, (4, 8), range(2, 513), (SIZE, *settings))


MODELS = [
    _images("cyclegan", "CycleGAN, 9 blocks; four updates a step", (1, 3, 256, 256), 64, 4),
    _images("deeplab", "DeepLabV3+ on Xception-65, 19 classes", (2, 3, 513, 513), 65),
    _images("se_resnext50", "SE-ResNeXt-50 32x4d", (32, 3, 224, 224), 64),
    _images("mask_rcnn", "Mask R-CNN on ResNet-50-C4, 81 classes", (1, 3, 800, 1333), 128),
    _text("bert", "BERT-base with a 3-class head", (32, 128)),
    _text("transformer", "Transformer base, 4096 tokens a step", (64, 64)),
    Nightly(
        "ddpg_deep_explore", "DDPG's actor and critic", "updates", "state", (128, 189), (16, 189)
    ),
    _text("paddingrnn", "two-layer LSTM language model", (20, 20), VARIANT),
    _images("yolov3", "YOLOv3 on Darknet-53, 80 classes", (8, 3, 608, 608), 64, 32),
]
