"""`make gpu-check`, which with no GPU runs tests/gpu and the benchmarks on the CPU."""

import json
import os
import subprocess
import sys
from pathlib import Path


def test_it_passes_with_no_gpu_and_no_download_and_says_so(tmp_path):
    script = Path(__file__).parents[1] / "benchmarks/gpu_check.py"
    bare = os.environ | {"CUDA_VISIBLE_DEVICES": "", "HF_HOME": str(tmp_path)}
    subprocess.run([sys.executable, script, tmp_path / "report.json"], env=bare, check=True)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["gpu"] is None
    assert "No GPU" in report["note"]
    assert len(report["tests"]["passed"]) > 15
    assert [len(found["results"]) for found in report["speed"].values()] == [6, 6]
