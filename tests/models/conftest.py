import shutil
import subprocess
from pathlib import Path

import pytest

import fwbench

MAKER = Path(__file__).parent.parent / "support/make_files.py"
_made = {}


@pytest.fixture
def saved_by(tmp_path, tmp_path_factory):
    """A folder, with a name that is not ASCII, in which that target has saved a model."""

    def save(target):
        if target not in _made:
            (result,) = fwbench.check("op.relu", target=target, settings={"size": "tiny"})
            folder = tmp_path_factory.mktemp("saved")
            command = [result.environment["interpreter"], MAKER, result.case.backend, folder]
            subprocess.run(command, check=True, capture_output=True)
            _made[target] = folder
        return Path(shutil.copytree(_made[target], tmp_path / "模型 é"))

    return save


@pytest.fixture
def refusal():
    def message(model, **options):
        with pytest.raises(fwbench.UsageError) as caught:
            fwbench.check(model, **options)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return message
