"""Stores a tiny model of each method, with its answers. Run once for a new format; never rewrite a released one."""

import json
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import bcmr
from bcmr.index.sealed import FORMAT_VERSION
from bcmr.loading.models import METHODS
from tools.corpora import made_up_rows

TEXTS = [
    "The room was dirty.",
    "It wasn’t clean enough, but the CAFÉ was wonderful 👍 Highly recommended!",
    "Minutes to downtown. Never again. Horrific.",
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
            "evidence": [
                [item.pattern, item.kind, item.positive, item.negative, round(item.weight, 6)]
                for item in answer.evidence[:12]
            ],
        }
        for vote, answer in explained
    ]


if __name__ == "__main__":
    target = Path(f"tests/stored_models/format-{FORMAT_VERSION}")
    if target.with_suffix(".zip").exists():
        sys.exit(f"{target}.zip exists already.")
    warnings.filterwarnings("ignore", "Only .* too few")
    rows = [(row["text"] + " Café 👍" * (row["stars"] == 5), row["stars"]) for row in made_up_rows(80)]
    with tempfile.TemporaryDirectory() as folder:
        models = {
            method: bcmr.train(rows, Path(folder, method), method=method, ngrams=None if method == "count" else 2)
            for method in METHODS
        }
        expected = {method: {"info": model.info(), "answers": answers_of(model)} for method, model in models.items()}
        shutil.make_archive(str(target), "zip", folder)
    target.with_suffix(".json").write_text(json.dumps(expected, ensure_ascii=False) + "\n", "utf-8")
