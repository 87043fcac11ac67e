import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder


def test_the_wheel_trains_and_predicts_from_any_folder_without_warnings(tmp_path):
    (wheel,) = WheelBuilder(str(Path(__file__).parents[1])).build(
        directory=str(tmp_path), versions=["standard"]
    )
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    program = (
        "import sys, suc_torch; from suc_torch.commands.main import main;"
        "sys.argv = ['suc', 'train', 'data.speak=false', 'output_dir=run']; main();"
        "prediction = suc_torch.load('run/model').predict(text='I lost my card');"
        "print(suc_torch.__file__, prediction.label)"
    )
    result = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout.splitlines()[-1] == f"{tmp_path / 'site/suc_torch/__init__.py'} lost_card"
    assert "warn" not in result.stderr.lower()
