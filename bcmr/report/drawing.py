"""Draws one explanation as HTML, in the style of the report. Everything from the text is escaped here."""

import base64
import hashlib
import re
from html import escape
from importlib import resources

from bcmr.model.base import Model
from bcmr.model.counting import CountingModel
from bcmr.model.explanation import Evidence, Explanation

EVIDENCE_SHOWN = 8


def stylesheet() -> str:
    """Colours for light and dark, text, controls, tables and marks."""
    return resources.files(__package__).joinpath("base.css").read_text("utf-8")


def script_hash(script: str) -> str:
    """By which a page's Content-Security-Policy allows its one script."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def plain_pattern(pattern: str) -> str:
    """For readers who do not know the notation."""
    return re.sub(r"^~", "(not) ", pattern).replace("~", "").replace("*", "…")


def _side(weight: float) -> str:
    return "pro" if weight > 0 else "con"


def _row(model: Model, item: Evidence) -> str:
    reason = model.reason(item) if isinstance(model, CountingModel) else ""
    weight = f'<td class="number {_side(item.weight)}">{item.weight:+.2f}</td>'
    return f"<tr><td>{escape(plain_pattern(item.pattern))}</td>{weight}<td>{escape(reason)}</td></tr>"


def explanation_html(model: Model, explanation: Explanation) -> str:
    """The label, the text with its deciding words marked, and the strongest reasons. A neutral text has no marks."""
    is_marked = explanation.label != "neutral"
    text = "".join(
        f'<mark class="{_side(weight)}">{escape(piece)}</mark>' if weight and is_marked else escape(piece)
        for piece, weight in explanation.pieces()
    )
    label = escape(explanation.label)
    style = label if label in CountingModel.labels else ""
    heading = f'<p><b class="label {style}">{label}</b> <small>score {explanation.score:+.2f}</small></p>'
    rows = "".join(_row(model, item) for item in explanation.evidence[:EVIDENCE_SHOWN])
    table = rows and f'<table><tr><th>Words</th><th class="number">Weight</th><th>Why</th></tr>{rows}</table>'
    return f'<div class="explanation">{heading}<blockquote>{text}</blockquote>{table}</div>'
