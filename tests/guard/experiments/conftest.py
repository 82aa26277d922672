import pytest

from askfirst.training import metrics


@pytest.fixture(autouse=True)
def _own_journal_and_few_resamples(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(metrics, "RESAMPLES", 40)
