"""LangChain's standard suites."""

import pytest
from langchain_tests.integration_tests import ChatModelIntegrationTests
from langchain_tests.unit_tests import ChatModelUnitTests
from models import SMALL

from askfirst import LocalChatModel


class Local:
    chat_model_class = LocalChatModel

    @property
    def chat_model_params(self):
        return {
            "model": SMALL,
        }


class TestUnit(Local, ChatModelUnitTests):
    pass


class TestIntegration(Local, ChatModelIntegrationTests):
    supports_model_override = False

    @pytest.fixture
    def model(self):
        return LocalChatModel(model=SMALL, max_tokens=6)

    @pytest.fixture(autouse=True)
    def _load_once(self, guard, monkeypatch):
        monkeypatch.setattr("askfirst.backends.chat_model.LocalModel.load", lambda _: guard.model)


def test_generation_ends_before_a_stop_sequence(guard):
    model = guard.answerer.chain
    text = model.invoke("Name three fruits.").text
    assert model.invoke("Name three fruits.", stop=[text[9:17]]).text == text[:9]
