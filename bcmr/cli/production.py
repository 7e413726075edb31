"""Commands that put a model to work: export, rollback, serve."""

import click

from bcmr.cli import options as shared
from bcmr.cli.terminal import Reporter, say
from bcmr.runtime.errors import BcmrError


@click.command()
@shared.model_option
@click.option("-o", "--output", type=shared.PATH, required=True, metavar="NAME.bcmr", help="The file or URL to write.")
def export(model_path: str | None, output: str) -> None:
    """Save a model, with its calibration and corrections, as one file.

    \b
    Example:
      bcmr export -o hotels.bcmr
      bcmr lookup -m hotels.bcmr "The room was not clean."
    """
    from bcmr.loading import models

    model = shared.open_model(model_path)
    size = models.export(model, output)
    say(f"Saved {output}: {size:,} bytes, digest {model.info()['digest']}.")


@click.command()
@shared.model_option
def rollback(model_path: str | None) -> None:
    """Return a model to its previous generation.

    \b
    Example:
      bcmr rollback -m model
    """
    from bcmr.index.publish import roll_back
    from bcmr.loading.built_in import model_folder
    from bcmr.loading.models import load

    folder = model_folder(model_path)
    roll_back(folder)
    model = load(folder)
    say(f"Rolled {folder} back to generation {model.generation.name}, digest {model.info()['digest']}.")


@click.command()
@shared.model_option
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but a loopback address needs $BCMR_TOKEN.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="Default: 8000. 0 takes a free one."
)
@click.option("--workers", type=click.IntRange(1), default=1, metavar="N", help="How many processes. Default: 1.")
def serve(model_path: str | None, host: str, port: int, workers: int) -> None:
    """Answer over HTTP, and take up each retrained model as it arrives.

    \b
    Example:
      bcmr serve -m hotels.bcmr
      curl localhost:8000/predict --json '{"texts": ["The room was not clean."]}'
    """
    try:
        from bcmr.serve import run
    except ModuleNotFoundError as error:
        raise BcmrError(f"The server needs {error.name}. Install bcmr's serve extra: pip install '.[serve]'") from error

    location = shared.open_model(model_path).generation.folder
    with Reporter(draws=False):
        run.serve(location, host, port, workers, say)
