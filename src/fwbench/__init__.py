"""Did this build of a deep-learning framework get slower or wrong, by how much, and why?

This is the public API for the host. A runner or a meter imports `fwbench.worker` instead.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .checking.check import check as check
    from .checking.doctor import Diagnosis as Diagnosis
    from .checking.doctor import doctor as doctor
    from .errors import UsageError as UsageError
    from .graph.builder import Builder as Builder
    from .graph.builder import Tensor as Tensor
    from .graph.onnx_out import to_onnx as to_onnx
    from .history.suite import suite as suite
    from .hookspecs import PLUGIN_API as PLUGIN_API
    from .hookspecs import hookimpl as hookimpl
    from .interfaces.advisory import Advisory as Advisory
    from .interfaces.advisory import Layers as Layers
    from .interfaces.backend import Backend as Backend
    from .interfaces.backend import Launcher as Launcher
    from .interfaces.backend import Recipe as Recipe
    from .interfaces.backend import SourceRecipe as SourceRecipe
    from .interfaces.backend import Switch as Switch
    from .interfaces.backend import Witness as Witness
    from .interfaces.case import Case as Case
    from .interfaces.file_model import FileModel as FileModel
    from .interfaces.file_model import Input as Input
    from .interfaces.hardware import Hardware as Hardware
    from .interfaces.hardware import Monitor as Monitor
    from .interfaces.hardware import Reading as Reading
    from .interfaces.model import SIZE as SIZE
    from .interfaces.model import Model as Model
    from .interfaces.reporter import Report as Report
    from .interfaces.reporter import Reporter as Reporter
    from .interfaces.setting import Setting as Setting
    from .measure.options import CaseOptions as CaseOptions
    from .measure.run import run as run
    from .observer import Observer as Observer
    from .report.write import write_report as write_report
    from .results.comparison import Bisection as Bisection
    from .results.comparison import Comparison as Comparison
    from .results.comparison import Explanation as Explanation
    from .results.comparison import KernelChange as KernelChange
    from .results.comparison import Suspect as Suspect
    from .results.comparison import SwitchResult as SwitchResult
    from .results.entry import Alarm as Alarm
    from .results.entry import Entry as Entry
    from .results.entry import SuiteRun as SuiteRun
    from .results.exit_codes import exit_code as exit_code
    from .results.fault import Fault as Fault
    from .results.fault import Sweep as Sweep
    from .results.load import load_comparisons as load_comparisons
    from .results.load import load_results as load_results
    from .results.result import Accuracy as Accuracy
    from .results.result import BatchSearch as BatchSearch
    from .results.result import Kernel as Kernel
    from .results.result import KernelTime as KernelTime
    from .results.result import Result as Result
    from .results.result import Sampling as Sampling
    from .results.result import Scaling as Scaling
    from .results.result import TensorError as TensorError
    from .results.result import Timing as Timing
    from .results.result import Training as Training
    from .verdicts.bisection import bisect as bisect
    from .verdicts.compare import compare as compare
    from .worker import Graph as Graph
    from .worker import Native as Native
    from .worker import Unsupported as Unsupported

# Imported on first use, so that `fwbench --help` does not wait for numpy.
_HOMES = {
    "Accuracy": "results.result",
    "Advisory": "interfaces.advisory",
    "Alarm": "results.entry",
    "Backend": "interfaces.backend",
    "BatchSearch": "results.result",
    "Bisection": "results.comparison",
    "Builder": "graph.builder",
    "Case": "interfaces.case",
    "CaseOptions": "measure.options",
    "Comparison": "results.comparison",
    "Diagnosis": "checking.doctor",
    "Entry": "results.entry",
    "Explanation": "results.comparison",
    "Fault": "results.fault",
    "FileModel": "interfaces.file_model",
    "Graph": "worker",
    "Hardware": "interfaces.hardware",
    "Input": "interfaces.file_model",
    "Kernel": "results.result",
    "KernelChange": "results.comparison",
    "KernelTime": "results.result",
    "Launcher": "interfaces.backend",
    "Layers": "interfaces.advisory",
    "Model": "interfaces.model",
    "Monitor": "interfaces.hardware",
    "Native": "worker",
    "Observer": "observer",
    "PLUGIN_API": "hookspecs",
    "Reading": "interfaces.hardware",
    "Recipe": "interfaces.backend",
    "Report": "interfaces.reporter",
    "Reporter": "interfaces.reporter",
    "Result": "results.result",
    "SIZE": "interfaces.model",
    "Sampling": "results.result",
    "Scaling": "results.result",
    "Setting": "interfaces.setting",
    "SourceRecipe": "interfaces.backend",
    "SuiteRun": "results.entry",
    "Suspect": "results.comparison",
    "Sweep": "results.fault",
    "Switch": "interfaces.backend",
    "SwitchResult": "results.comparison",
    "Tensor": "graph.builder",
    "TensorError": "results.result",
    "Timing": "results.result",
    "Training": "results.result",
    "Unsupported": "worker",
    "UsageError": "errors",
    "Witness": "interfaces.backend",
    "bisect": "verdicts.bisection",
    "check": "checking.check",
    "compare": "verdicts.compare",
    "doctor": "checking.doctor",
    "exit_code": "results.exit_codes",
    "hookimpl": "hookspecs",
    "load_comparisons": "results.load",
    "load_results": "results.load",
    "run": "measure.run",
    "suite": "history.suite",
    "to_onnx": "graph.onnx_out",
    "write_report": "report.write",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'fwbench' has no attribute '{name}'")
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)

    def __dir__() -> list[str]:
        return __all__
