"""The manual's examples run as printed, and its settings are the product's."""

import re
from pathlib import Path

import pytest
from models import SMALL
from openai_server import OpenAIServer

from askfirst import Settings, Wording

ROOT = Path(__file__).parents[1]
EXAMPLES = [
    code
    for page in ("README.md", "docs/langchain.md")
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
]


CLARIFY = re.escape(Wording().clarify)
PRINTED = [
    rf"{CLARIFY}\n\n- .+\? clarify",
    rf"{CLARIFY}\n\n- .+\?",
    r".+ large_set|.+ small_set",
    r"Antibiotics kill bacteria\. None",
    rf"{CLARIFY}\n\n- .+\?",
    rf"{CLARIFY}\n\n- .+\?\n{re.escape(Wording().too_little)} .+",
]
"""What each example prints with the small model, in order."""


@pytest.mark.parametrize(
    ("code", "printed"), list(zip(EXAMPLES, PRINTED, strict=True)), ids=range(len(EXAMPLES))
)
def test_an_example_runs(code, printed, monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("ASKFIRST_MODEL", SMALL)
    monkeypatch.setenv("ASKFIRST_DB", str(tmp_path / "log"))
    server = OpenAIServer()
    exec(code.replace("http://127.0.0.1:8000/v1", server.url), {})
    server.shutdown()
    assert re.fullmatch(printed, capsys.readouterr().out.strip(), re.DOTALL)


def test_every_setting_is_listed_with_its_default():
    page = (ROOT / "docs/settings.md").read_text()
    for name, field in Settings.model_fields.items():
        default = "" if field.default is None else f"`{field.default}`"
        assert f"| `{name}` | {default} | {field.description} |" in page
