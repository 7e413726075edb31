"""The start that every method shares: read the corpus, settle its classes, and survey it."""

import contextlib
import errno
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bcmr.corpus.frames import as_files
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.rated import BlockOutcomes, rate
from bcmr.corpus.ratings import NEGATIVE, NEUTRAL, POSITIVE
from bcmr.corpus.source import open_sources
from bcmr.corpus.tally import Tally
from bcmr.count.scan import scan
from bcmr.count.survey import Block, Portion, Survey, split_into_portions, survey
from bcmr.engine.scheduler import Runner, open_runner
from bcmr.engine.stages import Stages, total
from bcmr.engine.workspace import Workspace, open_workspace
from bcmr.patterns.method import Method
from bcmr.runtime import storage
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


@dataclass
class Corpus:
    """Scanned, with a class for every usable row."""

    blocks: list[Block]
    classes: list[str]
    tally: Tally
    method: Method
    workspace: Workspace
    runner: Runner

    @property
    def task_words(self) -> int:
        return self.runner.budget.task_words(int(total([block.shard for block in self.blocks], "words")))

    def survey(
        self, settings: object, min_count: int, max_vocabulary: int, sample: tuple[float, float] = (0, 1)
    ) -> tuple[Survey, Stages]:
        """`sample` is the stretch of a seeded ordering of the reviews to use. `settings` names the rest of the run."""
        inputs = [(block.shard.path, block.classes) for block in self.blocks]
        folder = self.workspace.folder("run", inputs, self.method, settings, sample, self.runner.budget)
        self.workspace.keep_only("run", [folder])
        portions = [Portion(blocks, None, sample) for blocks in split_into_portions(self.blocks, self.task_words)]
        stages = Stages(self.runner, folder)
        return survey(portions, len(self.classes), min_count, max_vocabulary, self.method.copies, stages), stages

    def account(self, found: Survey) -> dict[str, Any]:
        """What became of every row, for `info`."""
        if found.short_copies > max(_SUSPICIOUS_SHARE * found.short_reviews, _SUSPICIOUS_COPIES):
            self.runner.progress.warn(
                f"{found.short_copies:,} of {found.short_reviews:,} short reviews repeat another word for word. Under "
                f"{self.method.copies.least_words} words every copy counts, so remove them if the export repeats rows."
            )
        used = dict(zip(self.classes, found.reviews.tolist(), strict=True))
        reviews = {
            POSITIVE: used.pop(POSITIVE, 0),
            NEGATIVE: used.pop(NEGATIVE, 0),
            **({"other": sum(used.values())} if used else {}),
        }
        reviews |= {
            NEUTRAL: self.tally.classes[NEUTRAL],
            "duplicate": found.duplicates,
            "skipped": self.tally.skipped.total(),
        }
        return {
            "reviews": reviews,
            "classes": dict(zip(self.classes, found.reviews.tolist(), strict=True)),
            "skipped": dict(self.tally.skipped),
            "sentences": int(found.sentences.sum()),
            "words": found.words,
        }


@contextlib.contextmanager
def prepare(
    corpus: Any, method: Method, options: ReadOptions, classes: int | None, resources: Resources, progress: Progress
) -> Iterator[Corpus]:
    if resources.scheduler is not None and resources.shards is None:
        raise BcmrError("A cluster needs --shards: a folder or URL that all its workers share.")
    with (
        open_workspace(resources.shards, progress) as workspace,
        open_runner(resources.scheduler, resources.workers, resources.memory, progress) as runner,
    ):
        frames = f"{workspace.root}/frames"
        try:
            storage.remove(frames)
            paths, options = as_files(corpus, options, frames, runner.client)
            sources = open_sources(paths, options, progress)
            runner.check_access([source.table.files[0] for source in sources], workspace.root)
            scanned = scan(sources, method, options, workspace, runner)
            storage.remove(frames)
            outcomes = [BlockOutcomes(block.source, block.outcomes, block.rows_before) for block in scanned]
            ratings = rate(outcomes, options, classes, progress)
            names = _class_names(ratings.tally)
            blocks = [Block(block.shard, found) for block, found in zip(scanned, ratings.classes(names), strict=True)]
            yield Corpus(blocks, names, ratings.tally, method, workspace, runner)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise _full_disk(error, workspace) from error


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
