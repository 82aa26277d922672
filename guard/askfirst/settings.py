"""Every setting, declared once: each is an argument, a flag and an ASKFIRST_* variable."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from askfirst.errors import InputError

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
LIGHT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

Precision = Literal["auto", "full", "8bit", "8bit-fast", "4bit"]
Score = Literal["lac", "aps"]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ASKFIRST_",
        env_ignore_empty=True,
        use_attribute_docstrings=True,
        frozen=True,
        allow_inf_nan=False,
    )

    model: str = "auto"
    """Hub name or folder of the local chat model."""
    precision: Precision = "auto"
    """Weights: 8bit and 8bit-fast are for CPUs, 4bit is NF4."""
    device: str = "auto"
    """A torch device: cpu, mps, cuda, cuda:1."""
    profile: Path | None = None
    """Folder of a profile, in place of the model's own."""
    cache_mb: int = Field(800, ge=0)
    """Memory for conversations' attention caches."""

    threshold: float = Field(0.5, ge=0, le=1)
    """Ask for clarification above this AU score."""
    urgency_threshold: float = Field(0.5, ge=0, le=1)
    """Give emergency advice above this urgency score."""
    same_day_threshold: float = Field(0.25, ge=0, le=1)
    """Advise being seen today above this same-day score."""
    max_rounds: int = Field(2, ge=0, le=3)
    """Clarifications on one question before the guard abstains."""
    redirect_small_talk: bool = True
    """Reply to small talk in one line, without the answer chain."""
    alpha: float = Field(0.05, gt=0, lt=1)
    """Share of questions whose prediction set may miss the right answer."""
    conformal_score: Score = "lac"
    """Nonconformity score of the prediction sets."""
    max_set_size: int = Field(1, ge=1)
    """Abstain when the prediction set has more labels than this."""
    max_error: float | None = Field(None, gt=0, lt=1)
    """Certify this error rate among answers, in place of alpha."""

    max_new_tokens: int = Field(256, ge=1, le=2048)
    """Longest answer of the local model."""
    answer_url: str | None = None
    """Base URL of an OpenAI-compatible server that answers."""
    answer_model: str | None = None
    """Name of the model that answers; its calibration is kept under this name."""
    answer_key: SecretStr | None = None
    """API key for that server."""
    answer_timeout: float = Field(60, gt=0)
    """Seconds to wait for that server."""

    emergency_number: str = Field("911 in the US, 112 in Europe, 999 in the UK", min_length=1)
    """Shown in emergency advice."""
    crisis_number: str = Field("988 in the US, 116 123 in the UK and Ireland", min_length=1)
    """Shown in emergency advice, for suicidal crises."""
    poison_number: str = Field("1-800-222-1222 in the US, 111 in the UK", min_length=1)
    """Shown in emergency advice, for poisonings and overdoses."""
    wording: Path | None = None
    """TOML file that replaces some of the guard's own replies."""

    db: str | None = None
    """The audit log: a path or a SQLAlchemy URL. By default, in the user's data folder."""
    log_text: bool = True
    """Keep messages and replies in the log, beside scores and decisions."""

    host: str = "127.0.0.1"
    """Address to listen on."""
    port: int | None = Field(None, ge=1, le=65535)
    """Port to listen on: 7860 for the chat and 7861 for the audit page by default."""
    root_path: str | None = Field(None, pattern=r"^(/[\w.~-]+)+/?$")
    """Sub-path under which a proxy serves the page, such as /askfirst."""
    login: SecretStr | None = None
    """USER:PASSWORD that the page asks for. Needed beyond loopback."""
    public_without_login: bool = False
    """Let the chat listen beyond loopback with no login."""
    max_chats: int = Field(8, ge=1)
    """Replies that the chat writes at once."""
    max_queue: int = Field(32, ge=1)
    """Messages that may wait before the chat says that it is busy."""

    @classmethod
    def load(cls, **values: Any) -> Self:
        """Validate `values` over the environment's, naming the setting that is wrong."""
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"Setting {first['loc'][0]}: {first['msg']}.") from None
