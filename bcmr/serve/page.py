"""The page at /, where anyone can type a sentence and see its reasons."""

from importlib import resources
from string import Template

from starlette.responses import HTMLResponse

from bcmr.report.drawing import script_hash, stylesheet


def _file(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def page_response(has_token: bool) -> HTMLResponse:
    script = _file("page.js")
    policy = (
        f"default-src 'none'; script-src 'sha256-{script_hash(script)}'; style-src 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    page = Template(_file("page.html")).substitute(
        style=stylesheet(), script=script, token_hidden="" if has_token else "hidden"
    )
    return HTMLResponse(page, headers={"Content-Security-Policy": policy})
