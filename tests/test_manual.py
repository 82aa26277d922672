"""The manual's examples run as printed, and its settings are the product's."""

import re
from pathlib import Path

import pytest
from models import SMALL
from openai_server import OpenAIServer

from askfirst import Settings

ROOT = Path(__file__).parents[1]
EXAMPLES = [
    code
    for page in ("README.md", "docs/langchain.md")
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
]


@pytest.mark.parametrize("code", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_runs(code, monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("ASKFIRST_MODEL", SMALL)
    monkeypatch.setenv("ASKFIRST_DB", str(tmp_path / "log"))
    server = OpenAIServer()
    exec(code.replace("http://127.0.0.1:8000/v1", server.url), {})
    server.shutdown()
    assert len(code.splitlines()) < 25
    assert len(capsys.readouterr().out) > 20


def test_every_setting_is_listed_with_its_default():
    page = (ROOT / "docs/settings.md").read_text()
    for name, field in Settings.model_fields.items():
        default = "" if field.default is None else f"`{field.default}`"
        assert f"| `{name}` | {default} | {field.description} |" in page
