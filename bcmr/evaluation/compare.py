"""`bcmr compare`: what changes when one model takes another's place."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bcmr.corpus.options import ReadOptions
from bcmr.corpus.rated import UNUSED, read_rated
from bcmr.corpus.ratings import NEUTRAL
from bcmr.corpus.source import Batch, Source
from bcmr.evaluation.labelled import true_classes
from bcmr.evaluation.metrics import RESAMPLES, overall_scores
from bcmr.model.base import Labelled, Model
from bcmr.model.explanation import Explanation
from bcmr.runtime.arrays import Array, Bools, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.text.texts import Texts
from bcmr.text.tokeniser import tokenise_in_runs

MEASURES = {"accuracy": "accuracy", "macro_f1": "macro-F1"}
_PATTERNS_SHOWN = 5


class _Change(NamedTuple):
    distance: float  # between the two scores
    row: int  # in its batch
    text: str


class _Block(NamedTuple):
    old: Labelled
    new: Labelled
    transitions: Counter[tuple[str, str]]  # rows with text, by their old and new label
    furthest: list[_Change]


def _names(model: Model, codes: Ints) -> Array:
    return np.array(model.labels, object)[codes]


def _labelled(model: Model, texts: Texts) -> tuple[Labelled, Ints]:
    """With each text's number of words."""
    runs = [
        (*model.label_tokens(tokens, tokens.text_offsets), np.diff(tokens.text_word_offsets))
        for _, tokens in tokenise_in_runs(texts, model.language)
    ]
    codes, scores, words = map(np.concatenate, zip(*runs, strict=True))
    return Labelled(codes, scores), words


def _compare_batch(old: Model, new: Model, batch: Batch, most: int) -> tuple[_Block, Bools]:
    (before, _), (after, words) = _labelled(old, batch.texts), _labelled(new, batch.texts)
    old_names, new_names, has_text = _names(old, before.codes), _names(new, after.codes), batch.has_text(words)
    distances = np.abs(after.scores - before.scores)
    changed = np.flatnonzero(has_text & (old_names != new_names))
    rows = changed[np.argsort(-distances[changed], kind="stable")[:most]].tolist()
    furthest = [_Change(float(distances[row]), row, batch.texts.text(row)) for row in rows]
    transitions = Counter(zip(old_names[has_text], new_names[has_text], strict=True))
    return _Block(before, after, transitions, furthest), has_text


def paired_gain(truth: Ints, old: Ints, new: Ints) -> dict[str, dict[str, Any]]:
    """Each bootstrap sample scores both models on the same rows, so the luck that they share cancels."""
    size = int(max(truth.max(), old.max(), new.max())) + 1
    kinds, counts = np.unique((truth * size + old) * size + new, return_counts=True)
    true_class, *answers = np.unravel_index(kinds, (size, size, size))
    resamples = RESAMPLES if size <= 30 else 200
    samples = np.vstack([counts, np.random.default_rng(0).multinomial(len(truth), counts / len(truth), resamples)])
    scores = []
    for answer in answers:
        confusions = np.zeros((len(samples), size, size), np.int64)
        np.add.at(confusions, (np.arange(len(samples))[:, None], true_class, answer), samples)
        scores.append(overall_scores(confusions))
    before, after = scores
    return {
        name: {
            "old": float(before[name][0]),
            "new": float(after[name][0]),
            "gain": float(after[name][0] - before[name][0]),
            "interval": np.quantile((after[name] - before[name])[1:], [0.025, 0.975]).tolist(),
        }
        for name in MEASURES
    }


def _gain(old: Model, new: Model, blocks: list[_Block], known: list[str], truth: Ints) -> dict[str, Any]:
    """Rows are scored as `bcmr evaluate` scores them."""
    if not all(set(known) & set(model.labels) for model in (old, new)):
        raise BcmrError(
            f"A model has none of the file's classes ({', '.join(known)}). Check --positive and --negative."
        )
    classes, is_usable = list(dict.fromkeys([*known, *old.labels, *new.labels])), truth != UNUSED

    def answers(model: Model, labelled: list[Labelled]) -> Ints:
        codes, scores = (np.concatenate(column)[is_usable] for column in zip(*labelled, strict=True))
        codes = codes if NEUTRAL in known else model.decided(codes, scores)
        return np.array([classes.index(label) for label in model.labels])[codes]

    before, after = answers(old, [block.old for block in blocks]), answers(new, [block.new for block in blocks])
    truth = truth[is_usable]
    return {
        "rows": len(truth),
        "mended": int(np.sum((before != truth) & (after == truth))),
        "broken": int(np.sum((before == truth) & (after != truth))),
        **paired_gain(truth, before, after),
    }


def _weights(explained: Explanation) -> defaultdict[str, float]:
    weights: defaultdict[str, float] = defaultdict(float)
    for item in explained.evidence:
        weights[item.pattern] += item.weight
    return weights


def _explained_change(old: Model, new: Model, text: str, truth: str | None) -> dict[str, Any]:
    before, after = old.explain(text), new.explain(text)
    was, now = _weights(before), _weights(after)
    moved = [pattern for pattern in was | now if was[pattern] != now[pattern]]
    moved.sort(key=lambda pattern: -abs(now[pattern] - was[pattern]))
    return {
        "text": text,
        "truth": truth,
        "old": {"label": before.label, "score": before.score},
        "new": {"label": after.label, "score": after.score},
        "patterns": [{"pattern": name, "old": was[name], "new": now[name]} for name in moved[:_PATTERNS_SHOWN]],
    }


def compare(
    old: Model, new: Model, sources: Sequence[Source], options: ReadOptions, progress: Progress, most: int = 10
) -> dict[str, Any]:
    """`most` is the number of changed texts to explain: those whose scores moved furthest."""

    def process(batch: Batch) -> tuple[_Block, Bools]:
        return _compare_batch(old, new, batch, most)

    progress.stage("Comparing")
    if all(source.rating_column is None for source in sources):
        blocks = [block for source in sources for _, (block, _) in source.map(process)]
        gain, truths = None, np.full(sum(len(block.new.codes) for block in blocks), None)
    else:
        if old.star_classes != new.star_classes:
            raise BcmrError("The two models divide ratings into different classes, so their scores do not compare.")
        rated = read_rated(sources, process, options, new.star_classes, progress)
        blocks, known = rated.results, true_classes(rated.ratings.tally)
        truth = rated.classes(known)
        gain, truths = _gain(old, new, blocks, known, truth), np.array([*known, None], object)[truth]
    transitions = sum((block.transitions for block in blocks), Counter[tuple[str, str]]())
    if not transitions:
        raise BcmrError("The file has no texts to compare the models on.")
    changed = [{"old": was, "new": now, "rows": rows} for (was, now), rows in transitions.most_common() if was != now]
    starts = np.cumsum([0, *(len(block.new.codes) for block in blocks)])
    changes = [
        (change, truths[start + change.row])
        for start, block in zip(starts, blocks, strict=False)
        for change in block.furthest
    ]
    changes.sort(key=lambda pair: -pair[0].distance)
    return {
        "old_digest": old.info()["digest"],
        "new_digest": new.info()["digest"],
        "rows": transitions.total(),
        "changed": sum(rows for (was, now), rows in transitions.items() if was != now),
        "transitions": changed,
        "labelled": gain,
        "changes": [_explained_change(old, new, change.text, truth) for change, truth in changes[:most]],
    }


def check_loss(comparison: dict[str, Any], max_loss: float) -> None:
    for measure, title in MEASURES.items():
        loss = round(-comparison["labelled"][measure]["gain"], 12)  # a loss of just the limit must not fail by rounding
        if loss > max_loss:
            raise BcmrError(
                f"The new model's {title} is lower by {loss:.4f}, which is more than --max-loss {max_loss}."
            )
