"""Commands that put a model to work: export, rollback, serve."""

import click

from bcmr.cli import options as shared
from bcmr.cli.terminal import say


@click.command()
@shared.model_option
@click.option("-o", "--output", type=shared.PATH, required=True, metavar="NAME.bcmr", help="The file or URL to write.")
def export(model_path: str | None, output: str) -> None:
    """Save a model, with its calibration and corrections, as one file.

    \b
    Example:
      bcmr export -o hotels.bcmr
      bcmr lookup -m hotels.bcmr "Minutes to downtown."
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
    from bcmr.loading.models import load

    folder = shared.model_folder(model_path)
    roll_back(folder)
    model = load(folder)
    say(f"Rolled {folder} back to generation {model.generation.name}, digest {model.info()['digest']}.")
