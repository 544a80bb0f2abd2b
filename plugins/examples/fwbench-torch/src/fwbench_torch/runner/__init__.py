"""The half that runs inside the target."""

from .inference import TorchRunner
from .training import TorchTrainer

__all__ = ["TorchRunner", "TorchTrainer"]
