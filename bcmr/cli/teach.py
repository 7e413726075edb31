"""`bcmr teach`."""

import click

from bcmr.cli import options as shared
from bcmr.cli.terminal import Reporter, say
from bcmr.corpus.options import ReadOptions


@click.command()
@click.argument("file", type=shared.PATH)
@shared.model_option
@click.option("--replace", is_flag=True, help="Forget the model's earlier corrections.")
@shared.read_options
def teach(file: str, model_path: str | None, replace: bool, options: ReadOptions) -> None:
    """Correct a model with sentences and their right labels. The corrections last through retraining.

    \b
    Example:
      bcmr teach corrections.csv
    """
    from bcmr.corpus.source import open_sources
    from bcmr.loading.built_in import model_folder
    from bcmr.training import teach

    model = shared.open_counting_model(model_path)
    with Reporter() as progress:
        corrections = teach.read_corrections(open_sources([file], options, progress), options, progress)
        taught = teach.teach(model, model_folder(model_path), corrections, replace=replace)
        teach.warn_of_unlearned(taught.model, progress)
    say(
        f"Taught {len(corrections):,} sentence(s), of which {taught.changed:,} had another label. "
        f"{taught.model.generation.folder} now holds {taught.model.info()['corrections']:,} correction(s)."
    )
