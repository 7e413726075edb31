"""Measures what a user's reviews add, with their domain left out of the built-in model."""

import tempfile
import warnings
from pathlib import Path
from unittest import mock

import bcmr
from bcmr.training import build
from tools.accuracy import SETS, percent, read_sentences
from tools.built_in.__main__ import build as build_built_in
from tools.data import parser_with_data, print_table, read_rows

SIZES = (300, 2000, 20_000, None)
DOMAINS = ("hotels", "restaurants", "movies")


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep, and find, the models that lack a domain")
    arguments, table = parser.parse_args(), []
    warnings.filterwarnings("ignore", "Only .* too few")
    with tempfile.TemporaryDirectory() as scratch:
        for domain in DOMAINS:
            if not (path := Path(arguments.keep or scratch, f"no-{domain}.bcmr")).exists():
                build_built_in(arguments.data, str(path), without=domain)
            base, test = bcmr.load(path), read_sentences(arguments.data, SETS[domain][0])
            rows = [(row["text"], row["stars"]) for row in read_rows(arguments.data / f"reviews/{domain}.jsonl.zst")]
            for name, from_scratch in (("counts alone", True), ("blended", False)):
                with mock.patch.object(build, "built_in_model", lambda base=base: base):
                    models = (
                        bcmr.train(rows[:size], Path(scratch, "model"), from_scratch=from_scratch) for size in SIZES
                    )
                    scores = [percent("macro_f1", model, *test) for model in models]
                table.append([domain, name, "" if from_scratch else percent("macro_f1", base, *test), *scores])
    print_table(["domain", "model", "0", *(f"{size:,}" if size else "all" for size in SIZES)], table)


if __name__ == "__main__":
    main()
