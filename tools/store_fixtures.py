"""Stores a tiny model of each kind, with its answers. Run once for a new format; never rewrite a released one."""

import json
import shutil
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

import bcmr
from bcmr.index.counts import all_counts
from bcmr.index.draft import Draft
from bcmr.index.sealed import FORMAT_VERSION
from bcmr.loading.built_in import built_in_model
from bcmr.loading.models import METHODS, export, save_calibration
from bcmr.model.counting import CountingModel, words_of
from bcmr.patterns.phrases import SHAPES
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import tokenise
from bcmr.training import build, tables
from bcmr.training.teach import teach
from tools.built_in.__main__ import write_arrays
from tools.corpora import DAYS, made_up_rows

TEXTS = [
    "The room was dirty.",
    "It wasn’t clean enough, but the CAFÉ was wonderful 👍 Highly recommended!",
    "Minutes to downtown. Never again. Horrific.",
    "La chambre n'est pas sale :) I have never slept so well.",
]


def answers_of(model) -> list[dict]:
    votes = ("default", "paper") if model.method == "count" else ("default",)
    explained = [(vote, model.with_vote(vote).explain(text)) for vote in votes for text in TEXTS]
    return [
        {
            "vote": vote,
            "text": answer.text,
            "label": answer.label,
            "score": round(answer.score, 6),
            "probabilities": answer.probabilities,
            "evidence": [
                [item.pattern, item.kind, item.positive, item.negative, round(item.weight, 6)]
                for item in answer.evidence[:12]
            ],
        }
        for vote, answer in explained
    ]


def models_of_each_kind(folder: Path) -> dict:
    """By file or folder name. Blended models get a small stand-in for the built-in one, to stay tiny."""
    rows = [(row["text"] + " Café 👍" * (row["stars"] == 5), row["stars"]) for row in made_up_rows(80)]
    french = [
        (f"La chambre {number} n'est pas {'sale' if number % 2 else 'propre'}, {day}.", 1 + 4 * (number % 2))
        for number, day in enumerate(DAYS * 6)
    ]
    labelled = [
        (text, "; ".join(word for word in ("room", "pool", "bed") if word in text) or "other") for text, _ in rows
    ]
    with mock.patch.object(build, "built_in_model", return_value=_small_built_in(folder, rows)):
        models = {
            method: bcmr.train(rows, folder / method, method=method, ngrams=None if method == "count" else 2)
            for method in METHODS
        }
    models["alone"] = bcmr.train(rows, folder / "alone", from_scratch=True)
    models["french"] = bcmr.train(french, folder / "french", language="fr")
    models["labels"] = bcmr.train(labelled, folder / "labels", method="sse-w", ngrams=2, label_separator=";")
    taught = teach(
        models["count"], folder / "taught", {"Horrific.": "neutral", "The room was dirty.": "positive"}
    ).model
    save_calibration(taught, (-0.5, 0.25))
    export(bcmr.load(folder / "taught"), folder / "exported.bcmr")
    return models | {name: bcmr.load(folder / name) for name in ("taught", "exported.bcmr")}


def _small_built_in(folder: Path, rows: list) -> CountingModel:
    """The built-in model, cut to the phrases of these reviews."""
    whole = built_in_model()
    tokens = tokenise(from_strings([text for text, _ in rows] + TEXTS), whole.language)
    found = whole.scorer.match(words_of(tokens)).phrases.found[: SHAPES * len(tokens.hashes)]
    entries, generation = np.unique(found[found >= 0]).astype(np.int64), whole.generation
    columns = {name: generation.array(name)[entries] for name in tables.BESIDE_KEYS if name in generation.columns}
    columns |= {name: all_counts(generation, name)[entries] for name in ("built_in_negative", "built_in_positive")}
    hashes, data, offsets = map(generation.array, ("word_hashes", "spellings", "spelling_offsets"))
    draft = Draft(tempfile.mkdtemp(dir=folder.parent))
    write_arrays(draft, columns, tables.Spellings(hashes, data, np.diff(offsets)))
    draft.manifest |= generation.manifest
    return CountingModel(draft.open())


if __name__ == "__main__":
    target = Path(f"tests/stored_models/format-{FORMAT_VERSION}")
    if target.with_suffix(".zip").exists():
        sys.exit(f"{target}.zip exists already.")
    warnings.filterwarnings("ignore", "Only .* too few")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "models")).mkdir()
        models = models_of_each_kind(folder)
        expected = {name: {"info": model.info(), "answers": answers_of(model)} for name, model in models.items()}
        shutil.make_archive(str(target), "zip", folder)
    target.with_suffix(".json").write_text(json.dumps(expected, ensure_ascii=False) + "\n", "utf-8")
