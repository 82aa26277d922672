"""Renders the page's templates, in which whatever was logged stays text."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from askfirst_db.export import printable
from askfirst_ui.audit import words

_TEMPLATES = Environment(
    loader=PackageLoader("askfirst_ui.audit"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=lambda v: printable(v) if isinstance(v, str) and not isinstance(v, Markup) else v,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals["words"] = words
_TEMPLATES.filters["count"] = "{:,}".format


def render(view: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{view}.html").render(values)
