"""The records of a source, one by one."""

from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.api.records import Record, published
from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.evaluation.dump import dump_inputs
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.evaluation.replay import replay
from vlm_genai_ros.sources.source import OnLoss


class Replay(Iterator[Record]):
    """Answers as it is read. `failures` has the reason for each record in which something failed.

    Closing or dropping it cancels what is unfinished.
    """

    def __init__(
        self,
        feed: Feed,
        backend: Backend,
        whole: bool,
        dump: Path | None,
        progress: Progress,
        on_loss: OnLoss,
    ) -> None:
        # The generator holds no reference to this object, so that `break` ends it at once.
        failures: list[str] = []

        def records() -> Generator[Record, None, None]:
            with (
                progress('Replay', feed.expected_frames) as on_frame,
                closing(replay(feed, backend, on_frame, whole, with_evidence=True)) as answers,
            ):
                for answered in answers:
                    if dump:
                        dump_inputs(dump, answered)
                    failures.extend(filter(None, [answered.record.failure]))
                    yield published(answered.record)
            for loss in feed.losses:
                on_loss(loss)

        self.failures, self._feed, self._records = failures, feed, records()

    @property
    def refused_frames(self) -> int:
        """How many frames so far were unusable, as with an unknown encoding."""
        return self._feed.refused_frames

    def __next__(self) -> Record:
        return next(self._records)

    def close(self) -> None:
        """Stop, and cancel the requests that were sent ahead."""
        self._records.close()
