"""The start that every method shares: read the corpus, settle its classes, and survey it."""

import contextlib
import errno
import functools
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bcmr.corpus.frames import as_files
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.rated import BlockOutcomes, rate
from bcmr.corpus.ratings import NEGATIVE, NEUTRAL, POSITIVE
from bcmr.corpus.source import Source, open_sources
from bcmr.corpus.tally import Tally
from bcmr.count.languages import scan_in_language
from bcmr.count.portions import Block, split_into_portions
from bcmr.count.scan import ScannedBlock, scan
from bcmr.count.survey import Survey, survey
from bcmr.engine.budget import local_budget
from bcmr.engine.cluster import ClusterRunner, connect
from bcmr.engine.scheduler import Runner, local_runner
from bcmr.engine.stages import Stages, total
from bcmr.engine.workspace import Workspace, open_workspace
from bcmr.patterns.method import Method
from bcmr.runtime import jit, storage
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress

_SUSPICIOUS_SHARE = 0.2
_SUSPICIOUS_COPIES = 20


@dataclass(frozen=True)
class Resources:
    workers: int | None = None
    memory: int | str | None = None
    scheduler: Any = None
    shards: storage.Location | None = None
    processes: bool | None = None  # for local workers; None chooses by their number and the corpus's size


@dataclass
class Corpus:
    """Scanned, with a class for every usable row."""

    blocks: list[Block]
    classes: list[str]
    tally: Tally
    method: Method
    workspace: Workspace
    runner: Runner
    languages: dict[str, float]  # each one's share of the reviews

    @functools.cached_property
    def task_words(self) -> int:
        return self.runner.budget.task_words(int(total([block.shard for block in self.blocks], "words")))

    def survey(
        self, settings: object, min_count: int, max_vocabulary: int, sample: tuple[float, float] = (0, 1)
    ) -> tuple[Survey, Stages]:
        """`sample` is the stretch of a seeded ordering of the reviews to use. `settings` names the rest of the run."""
        inputs = [(block.shard.path, block.classes) for block in self.blocks]
        folder = self.workspace.folder("run", inputs, self.method, settings, sample, self.runner.budget)
        self.workspace.keep_only("run", [folder])
        portions = split_into_portions(self.blocks, self.task_words, sample)
        stages = Stages(self.runner, self.workspace, folder)
        return survey(portions, len(self.classes), min_count, max_vocabulary, self.method, stages), stages

    def account(self, found: Survey) -> dict[str, Any]:
        """What became of every row, for `info`."""
        copies, progress = found.copies, self.runner.progress
        if found.templated:
            progress.note(
                f"Left out {found.templated:,} reviews as duplicates: they follow a template, and differ from "
                "another only in numbers or uncommon words."
            )
        if found.scales is not None:
            progress.note("The files differ in their share of negative reviews, so each is weighed to the same share.")
        if copies.short_copies > max(_SUSPICIOUS_SHARE * copies.short_reviews, _SUSPICIOUS_COPIES):
            progress.warn(
                f"{copies.short_copies:,} of {copies.short_reviews:,} short reviews repeat another word for word. "
                f"Under {self.method.copies.least_words} words every copy counts, so remove them if the export "
                "repeats rows."
            )
        used = dict(zip(self.classes, found.reviews.tolist(), strict=True))
        reviews = {
            POSITIVE: used.pop(POSITIVE, 0),
            NEGATIVE: used.pop(NEGATIVE, 0),
            **({"other": sum(used.values())} if used else {}),
        }
        reviews |= {
            NEUTRAL: self.tally.classes[NEUTRAL],
            "duplicate": copies.dropped + found.templated,
            "skipped": self.tally.skipped.total(),
        }
        return {
            "reviews": reviews,
            "classes": dict(zip(self.classes, found.reviews.tolist(), strict=True)),
            "skipped": dict(self.tally.skipped),
            "sentences": int(found.sentences.sum()),
            "words": found.words,
            "language": self.method.language.code,
            "languages": self.languages,
        }


@contextlib.contextmanager
def prepare(
    corpus: Any, method: Method, options: ReadOptions, classes: int | None, resources: Resources, progress: Progress
) -> Iterator[Corpus]:
    if resources.scheduler is not None and resources.shards is None:
        raise BcmrError("A cluster needs --shards: a folder or URL that all its workers share.")
    if resources.scheduler is None:
        local_budget(resources.workers, resources.memory, False, Progress())  # a mistyped flag is named before any work
    jit.expect()
    with contextlib.ExitStack() as stack:
        workspace = stack.enter_context(open_workspace(resources.shards, progress))
        client = stack.enter_context(connect(resources.scheduler))
        frames = f"{workspace.root}/frames"
        try:
            storage.remove(frames)
            paths, options = as_files(corpus, options, frames, client)
            sources = open_sources(paths, options, progress)
            runner = stack.enter_context(contextlib.closing(_runner(client, resources, sources, progress)))
            runner.check_access(
                [source.table.files[0] for source in sources if not source.table.fetched], workspace.root
            )
            scan_with = functools.partial(scan, sources, options=options, workspace=workspace, runner=runner)
            scanned, method, languages = scan_in_language(scan_with, method, options.language, workspace, progress)
            storage.remove(frames)
            outcomes = [BlockOutcomes(block.source, block.outcomes, block.rows_before) for block in scanned]
            ratings = rate(outcomes, options, classes, progress)
            names = _class_names(ratings.tally)
            blocks = _rated_blocks(scanned, ratings.classes(names))
            yield Corpus(blocks, names, ratings.tally, method, workspace, runner, languages)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise _full_disk(error, workspace) from error


def _runner(client: Any, resources: Resources, sources: list[Source], progress: Progress) -> Runner:
    if client is None:
        files = [file for source in sources for file in source.table.files]
        input_bytes = sum(map(os.path.getsize, filter(os.path.isfile, files)))
        return local_runner(resources.workers, resources.memory, resources.processes, input_bytes, progress)
    if resources.workers or resources.memory or resources.processes is not None:
        progress.note("--workers, --memory and --processes apply to local runs; the cluster's own settings are used.")
    return ClusterRunner(client, progress)


def _rated_blocks(scanned: list[ScannedBlock], classes: list[list[int]]) -> list[Block]:
    """Tables are ordered by their ratings. A review in two of them counts in the first, however they were named."""
    tables: dict[int, list[tuple[ScannedBlock, list[int]]]] = {}
    for block, by_outcome in zip(scanned, classes, strict=True):
        tables.setdefault(id(block.source), []).append((block, by_outcome))

    def rows_by_class(table: list[tuple[ScannedBlock, list[int]]]) -> list[tuple[int, int]]:
        rows: Counter[int] = Counter()
        for block, by_outcome in table:
            for outcome, number in zip(block.outcomes, by_outcome, strict=True):
                rows[number] += outcome.rows
        return sorted((+rows).items())

    ordered = enumerate(sorted(tables.values(), key=rows_by_class))
    return [Block(block.shard, by_outcome, number) for number, table in ordered for block, by_outcome in table]


def _full_disk(error: OSError, workspace: Workspace) -> BcmrError:
    """Every write to the workspace names its file."""
    is_scratch = str(error.filename).startswith(workspace.root)
    place = f"at {error.filename}" if error.filename else "where the model is being written"
    return BcmrError(
        f"The disk is full {place} ({error.strerror}). Free some space, or choose another place "
        f"with {'--shards' if is_scratch else '-o'}. Any earlier model is unchanged."
    )


def _class_names(tally: Tally) -> list[str]:
    names = sorted(set(tally.classes) - {NEUTRAL})
    if len(names) < 2:
        found = ", ".join(f"{count:,} {name}" for name, count in tally.classes.items())
        raise BcmrError(
            f"Training needs both positive and negative reviews, but the corpus has only {found}. "
            "Add reviews of the other class, or check --rating-column, --positive and --negative."
        )
    return names
