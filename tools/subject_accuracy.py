"""How often the opinion on a subject has the right sign: python -m tools.subject_accuracy MODEL SENTENCES

The file has JSON lines with `text` and `subjects`, each with `start`, `end` and `label`, as MAMS is kept.
"""

import json
import sys

import fsspec
import numpy as np

import bcmr

SIGNS = {"negative": -1, "positive": 1}


def main(model_path: str, path: str) -> None:
    model, right = bcmr.load(model_path), []
    with fsspec.open(path, "rt", compression="infer", encoding="utf-8") as file:
        rows = list(map(json.loads, file))
    for row in rows:
        whole = model.explain(row["text"])
        for subject in (subject for subject in row["subjects"] if subject["label"] in SIGNS):
            try:
                score = whole.about(row["text"][subject["start"] : subject["end"]]).score
            except bcmr.BcmrError:  # the span cuts a word, which counts as wrong
                score = 0
            right.append(np.sign([score, whole.score]) == SIGNS[subject["label"]])
    about, sentence = np.mean(right, axis=0)
    print(f"{len(right):,} subjects: the sign is right for {about:.1%}; the sentence's is for {sentence:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
