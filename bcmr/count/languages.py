"""Scans a corpus in its own language, which the scan itself finds.

Each block's shard holds a sample of its texts. Where they show another language than the one assumed, the corpus is
scanned again.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from bcmr.engine import shards
from bcmr.engine.shards import Shard, ShardWriter
from bcmr.engine.workspace import Workspace
from bcmr.patterns.method import Method
from bcmr.runtime import storage
from bcmr.runtime.progress import Progress
from bcmr.runtime.threads import map_ahead
from bcmr.text import detection
from bcmr.text.language import Language, code_of, language_names, shipped_language
from bcmr.text.scripts import common_scripts
from bcmr.text.texts import Texts

SAMPLE_FRAME = -1  # apart from the scan's own, which count from 0
_LAST_LANGUAGE = "language"  # a file in the workspace, so that a resumed run starts with the right one


class _HasShard(Protocol):
    @property
    def shard(self) -> Shard: ...


Scanned = TypeVar("Scanned", bound=_HasShard)


class InLanguage(NamedTuple, Generic[Scanned]):
    blocks: list[Scanned]
    method: Method
    shares: dict[str, float]  # of the reviews, by language code


def write_sample(writer: ShardWriter, texts: Texts) -> dict[str, Any]:
    """Gives the facts that the block's shard must hold."""
    sample = detection.sample_of(texts)
    writer.send(
        SAMPLE_FRAME,
        keys=np.array(list(sample), np.int64),
        openings=np.frombuffer(b"".join(sample.values()), np.uint8),
        openings_lengths=np.array(list(map(len, sample.values())), np.int64),
    )
    return {"lowest_sampled": min(sample, default=None)}


def _block_sample(shard: Shard) -> detection.Sample:
    frame = shards.frame_of(shard, SAMPLE_FRAME)
    data, offsets = shards.ragged_column(frame, "openings")
    return {key: data[offsets[row] : offsets[row + 1]].tobytes() for row, key in enumerate(frame["keys"].tolist())}


def _corpus_sample(blocks: Sequence[Shard]) -> list[str]:
    """However many blocks there are, only those with the lowest hashes can add to it."""
    lowest = set(sorted({shard.facts["lowest_sampled"] for shard in blocks} - {None})[: detection.SAMPLE_SIZE])
    wanted = [shard for shard in blocks if shard.facts["lowest_sampled"] in lowest]
    return detection.openings_of(detection.merged(map_ahead(_block_sample, wanted)))


def _method_for(code: str, method: Method) -> Method:
    if code == method.language.code:
        return method
    # Chosen on French and Chinese reviews; see docs/languages.md.
    emphasis = method.emphasis._replace(intensifier=1)
    vote = method.vote._replace(sentence_words=8, review_words=30)
    return replace(method, language=shipped_language(code), emphasis=emphasis, vote=vote)


def _announce(language: Language, shares: dict[str, float], is_asked: bool, progress: Progress) -> None:
    if not shares and not is_asked:
        progress.note(f"The language cannot be told from these reviews, so {language.name} is assumed. See --language.")
    elif shares and set(shares) != {language.code}:
        remedy = "Reviews in another language get poor labels, so train a model for each."
        progress.warn(f"The reviews are {detection.describe_shares(shares)}, and are read as {language.name}. {remedy}")
    elif language.code != "en":
        progress.note(f"Reading the reviews as {language.name}.")
    if not language.negators:
        progress.warn(
            f"bcmr has no rules for {language.name}, so its words are counted plainly. Labels will often miss a "
            "negation, as in 'not good', and a report finds only the subjects that --topics names."
        )


def scan_in_language(
    scan: Callable[[Method], list[Scanned]], method: Method, asked: str | None, workspace: Workspace, progress: Progress
) -> InLanguage[Scanned]:
    """`asked` is the user's choice of language. The method's own is assumed where the reviews do not tell."""
    chosen = code_of(asked) if asked else None
    reminder = f"{workspace.root}/{_LAST_LANGUAGE}"
    last = storage.read(reminder).decode() if _LAST_LANGUAGE in storage.names_in(workspace.root) else None
    guess = chosen or (last if last in language_names() else method.language.code)
    blocks = scan(_method_for(guess, method))
    sample = _corpus_sample([block.shard for block in blocks])
    shares = detection.language_shares(sample)
    code = chosen or next(iter(shares), method.language.code)
    found = _method_for(code, method)
    _announce(found.language, shares, bool(chosen), progress)
    if code != (last or method.language.code):
        with storage.write_atomically(reminder) as file:
            file.write(code.encode())
    if code != guess:
        blocks = scan(found)
    scripts = tuple(sorted({*found.language.scripts, *common_scripts(sample)}))
    return InLanguage(blocks, replace(found, language=replace(found.language, scripts=scripts)), shares)
