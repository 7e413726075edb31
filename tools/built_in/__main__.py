"""Rebuilds the built-in model: python -m tools.built_in DATA"""

import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import minimize_scalar

from bcmr.index.draft import Draft
from bcmr.loading.built_in import PATH
from bcmr.loading.models import export
from bcmr.model.blend import NOTHING, Blends
from bcmr.model.counting import CountingModel, words_of
from bcmr.model.info import BuiltInInfo, CountingInfo
from bcmr.patterns.method import Method
from bcmr.patterns.phrases import renumbered, words_in
from bcmr.patterns.vocabulary import word_ids
from bcmr.runtime import jit
from bcmr.runtime.version import __version__
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import tokenise
from bcmr.training import tables
from bcmr.training.fit import fit_review_blend
from tools.built_in import reviews, sentences
from tools.built_in.phrases import Table, fit_table
from tools.data import parser_with_data

_REVIEW_MARGIN = 0.25  # a whole review is neutral only where its score is this close to 0
_BALANCE_REVIEWS = 20_000


def write_arrays(draft: Draft, columns: tables.Columns, words: tables.Spellings) -> None:
    """The phrases, and those of the sorted words that they use."""
    used = words.hashes[words_in(columns["phrase_keys"]) - 1]
    keys = renumbered(columns["phrase_keys"], word_ids(used, words.hashes))
    order = np.argsort(keys)
    tables.write_vocabulary(draft, used)
    tables.write_phrases(draft, [{name: values[order] for name, values in (columns | {"phrase_keys": keys}).items()}])
    tables.write_spellings(draft, [words], used)


def _write_table(draft: Draft, table: Table, vocabulary: reviews.Vocabulary) -> None:
    columns = {
        "phrase_keys": table.counts.keys,
        "phrase_leans": tables.fixed_point(table.leans),
        "phrase_opinions": tables.fixed_point(table.opinions),
        "built_in_negative": table.counts.negative,
        "built_in_positive": table.counts.positive,
    }
    data, lengths = (
        np.frombuffer(b"".join(vocabulary.spellings), np.uint8),
        np.array(list(map(len, vocabulary.spellings))),
    )
    write_arrays(draft, columns, tables.Spellings(vocabulary.hashes, data, lengths))


def _info(draft: Draft, classes: np.ndarray, table: Table) -> dict:
    digest = draft.digest(
        draft.manifest["method"], ["word_hashes", "phrases", "built_in_negative", "built_in_positive"]
    )
    built_in = BuiltInInfo(digest=digest, phrases=len(table.leans), reviews=len(classes), base_rate=table.base_rate)
    own = dict.fromkeys(("patterns", "phrase_patterns", "sentence_patterns", "vocabulary", "dropped_words"), 0)
    counting = CountingInfo(
        **own, thinned_groups=[], uses_word_list=False, base_rate=None, built_in=built_in, digest=digest
    )
    rows = dict.fromkeys(("positive", "negative", "neutral", "duplicate", "skipped"), 0)
    heading = {"method": "count", "demo": False, "bcmr_version": __version__, "language": "en"}
    return heading | {"reviews": rows, "classes": {}, "skipped": {}, "sentences": 0, "words": 0} | counting


def _with_review_blend(model: CountingModel, texts: list[str], classes: np.ndarray) -> Blends:
    chosen = np.random.default_rng(0).permutation(len(texts))[:_BALANCE_REVIEWS]
    tokens = tokenise(from_strings([texts[row] for row in chosen]), model.language)
    matches, sentence, names = (
        model.scorer.match(words_of(tokens)),
        model.scorer.ballot.blends.sentence,
        ("lean_praise", "lean_complaint"),
    )
    trials = [Blends(sentence, NOTHING), *(Blends(NOTHING, NOTHING._replace(**{name: 1.0})) for name in names)]
    rest, *terms = (model.scorer.scores(matches, tokens.text_offsets, blends).scores for blends in trials)
    factors = fit_review_blend(
        np.column_stack(terms), rest, classes[chosen], np.ones(len(chosen)), np.ones(2), 1.0
    ).tolist()
    return Blends(sentence, NOTHING._replace(base=-_REVIEW_MARGIN, **dict(zip(names, factors, strict=True))))


def _sharpness(model: CountingModel, held: sentences.Examples) -> float:
    """The factor on the log odds that best fits half of the held-back sentences. The other half is for testing."""
    logs, targets = np.log(model.probabilities(held.texts[::2])), held.targets[::2]

    def loss(factor: float) -> float:
        return float(np.log(np.exp(factor * logs).sum(axis=1)).sum() - factor * (logs * targets).sum())

    return round(float(minimize_scalar(loss, bounds=(0.3, 3), method="bounded").x), 2)


def build(data: Path, output: str, without: str | None = None) -> int:
    """`without` leaves out one domain's reviews and labels, and so all the teacher's, which name no domain."""
    jit.expect()
    method, written = Method(), sentences.written()
    labelled, held = sentences.model_labelled(data, without)
    examples = sentences.joined([labelled, written, *([] if without else [sentences.teacher_labelled(data)])])
    texts, classes = reviews.balanced_sample(data, without)
    vocabulary = reviews.common_words(texts, " ".join([*written.texts, *sentences.WRITTEN["emoji"].values()]), method)
    table = fit_table(examples, texts, classes, vocabulary, method)
    base, log_length, inverse_root = table.base.round(4).tolist()
    blend = NOTHING._replace(
        lean_praise=1.0, lean_complaint=1.0, opinion=1.0, base=base, log_length=log_length, inverse_root=inverse_root
    )
    with tempfile.TemporaryDirectory() as folder:
        draft = Draft(folder)
        _write_table(draft, table, vocabulary)
        draft.manifest |= {"method": method.stored(), "band": [0.0, 0.0], "sharpness": 1.0}
        draft.manifest |= {"blends": Blends(blend, blend).stored(), "info": _info(draft, classes, table)}
        model = CountingModel(draft.open())
        draft.manifest |= {
            "blends": _with_review_blend(model, texts, classes).stored(),
            "sharpness": _sharpness(model, held),
        }
        return export(CountingModel(draft.open()), output)


if __name__ == "__main__":
    parser = parser_with_data(__doc__)
    parser.add_argument("-o", "--output", default=PATH)
    parser.add_argument("--without", help="a domain to leave out, for measuring what blending adds")
    arguments = parser.parse_args()
    print(f"Wrote {arguments.output}: {build(arguments.data, arguments.output, arguments.without):,} bytes.")
