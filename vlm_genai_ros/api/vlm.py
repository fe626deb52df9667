"""The node's work as an object: questions, replay, evaluation, labelling, teaching and search."""

import logging
import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from vlm_genai_ros.api.arguments import (
    Paths,
    Schema,
    StrPath,
    names_of,
    read_question,
    with_parameters,
)
from vlm_genai_ros.api.asking import Pictures, answer, chunk_of
from vlm_genai_ros.api.records import Record
from vlm_genai_ros.api.replaying import Replay
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.progress import Progress, silently
from vlm_genai_ros.offline.recordings.recording import Recording, inputs_of
from vlm_genai_ros.offline.replay.wrappers import OfflineBackend
from vlm_genai_ros.pipeline.answering.answerer import Answerer
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.scout.scout import make_scout
from vlm_genai_ros.settings.configuration import at_startup, check_problems, overlaid
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.params_file import read_params
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.sources.source import OnLoss, warn

if TYPE_CHECKING:
    from vlm_genai_ros.offline.evaluation.evaluate import Evaluation
    from vlm_genai_ros.offline.labelling.opening import Page
    from vlm_genai_ros.offline.rounds.listing import Lister, Listing
    from vlm_genai_ros.offline.search.search import Search
    from vlm_genai_ros.offline.teaching.teach import Teaching

_log = logging.getLogger(__name__)


class Vlm:
    """A model under the node's parameters: the files', then `values`, then the keywords.

    Bad arguments raise `InputError`. A model or server that fails to answer gives an error record.
    """

    def __init__(
        self,
        values: Mapping[str, Any] | None = None,
        /,
        *,
        params_file: Paths | None = None,
        **parameters: Any,
    ) -> None:
        if not isinstance(values, Mapping | None):
            raise InputError('Give parameters as keywords or a dict, and a file as params_file.')
        self._files = [typed_path(name) for name in names_of(params_file or ())]
        # What `evaluate` calls this run.
        self.name = self._files[-1].stem if self._files else 'default'
        self._values: dict[str, Any] = {}
        for file in self._files:
            self._values = overlaid(self._values, read_params(file))
        # A robot's folder is not ours to add to or clear out, so a file's is ignored.
        self._saves_evidence = 'evidence_path' in {**(values or {}), **parameters}
        for layer in (values or {}, parameters):
            self._values = with_parameters(self._values, layer)
        self.settings = at_startup(self._values, needs_work=False)
        self._answerer = Answerer()
        self._lock = threading.Lock()
        self._backend: Backend | None = None
        self._replays: weakref.WeakSet[Replay] = weakref.WeakSet()

    def __enter__(self) -> 'Vlm':
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def load(self) -> None:
        """Load the model now, and not with the first question."""
        self._model()

    def close(self) -> None:
        """End open replays and free the model, once no other thread is in a call."""
        for each in list(self._replays):
            each.close()
        with self._lock:
            backend = self._backend
            self._backend = None
        if backend:
            backend.close()

    def ask(
        self,
        question: str,
        image: Pictures,
        *,
        choices: Iterable[str] | None = None,
        region: Iterable[float] | None = None,
        json_schema: Schema | None = None,
        camera: str = '',
    ) -> Record:
        """Answer a question about an RGB array or an image file, or a list of them as one clip."""
        fields = {'choices': choices, 'region': region, 'json_schema': json_schema}
        asked, _ = read_question({'question': question, 'camera': camera, **fields})
        chunk = chunk_of(image, asked, self.settings)
        return answer(asked, chunk, self.settings, self._model(), self._answerer)

    def replay(
        self,
        source: StrPath,
        *,
        topic: str | None = None,
        num_frames: int | None = None,
        dump_inputs: StrPath | None = None,
        progress: Progress = silently,
        on_loss: OnLoss = warn,
    ) -> Replay:
        """Check all input and load the model, then return the records of the prompt and checks.

        At the end, `on_loss` is told of each part of the source that could not be read.
        """
        settings = self._with_own_evidence(self._to_run(for_replay(self._values, num_frames)))
        recording = Recording(os.fspath(source), settings, topic)
        is_input = inputs_of([recording], self._files)
        whole = bool(num_frames)
        made = Replay(recording, self._model, whole, dump_inputs, is_input, progress, on_loss)
        self._replays.add(made)
        return made

    def events(
        self,
        sources: Paths,
        *,
        check: str | None = None,
        last: bool = False,
        output: StrPath | None = None,
        topic: str | None = None,
        progress: Progress = silently,
    ) -> 'Listing':
        """Return the ended events of recordings or evidence folders, in order of their starts."""
        lister = self._lister('events', sources, output, check=check, last=last, topic=topic)
        return lister.run(self._model, progress)

    def things(
        self,
        sources: Paths,
        *,
        since: StrPath | None = None,
        map: StrPath | None = None,
        check: str | None = None,
        output: StrPath | None = None,
        topic: str | None = None,
        progress: Progress = silently,
    ) -> 'Listing':
        """Return each thing of one round once. With `since`, each has its `change`."""
        map_file = os.fspath(map) if map else None
        options = {'check': check, 'map_file': map_file, 'topic': topic}
        return self._lister('things', sources, output, since, **options).run(self._model, progress)

    def evaluate(
        self,
        sources: Paths,
        *,
        labels: Paths,
        output: StrPath,
        against: Sequence['Vlm'] = (),
        topic: str | None = None,
        cache: StrPath | None = None,
        minimums: Sequence[str] = (),
        maximums: Sequence[str] = (),
        progress: Progress = silently,
    ) -> 'Evaluation':
        """Score the checks against labels, and compare with the runs `against`."""
        # SciPy takes a second to import, which the other methods should not pay.
        from vlm_genai_ros.offline.evaluation.evaluate import Candidate, evaluate
        from vlm_genai_ros.offline.evaluation.files import run_names

        runs = (self, *against)
        files = [run._files[-1] if run._files else None for run in runs]
        names = run_names([(run.name, file) for run, file in zip(runs, files, strict=True)])
        candidates = [
            Candidate(name=name, settings=run._to_run(run._values), file=file)
            for run, name, file in zip(runs, names, files, strict=True)
        ]
        for candidate in candidates:
            make_scout(candidate.settings)
        return evaluate(
            names_of(sources),
            names_of(labels),
            candidates,
            os.fspath(output),
            topic=topic,
            cache=os.fspath(cache) if cache else None,
            minimums=names_of(minimums),
            maximums=names_of(maximums),
            inputs=[file for run in runs for file in run._files],
            progress=progress,
        )

    def teach(
        self,
        sources: Paths,
        *,
        output: StrPath,
        labels: Paths | None = None,
        max_labels: int | None = None,
        topic: str | None = None,
        progress: Progress = silently,
    ) -> 'Teaching':
        """Teach the scout the checks. Without `labels`, the model does the labelling."""
        from vlm_genai_ros.offline.teaching.teach import teach

        return teach(
            names_of(sources),
            self.settings,
            os.fspath(output),
            names_of(labels or ()),
            max_labels=max_labels,
            topic=topic,
            inputs=self._files,
            progress=progress,
        )

    @contextmanager
    def label(
        self,
        sources: Paths,
        *,
        labels: StrPath,
        topic: str | None = None,
        port: int = 0,
        next_command: str = '',
    ) -> Iterator['Page']:
        """Serve the labelling page until the `with` block ends. Each answer is saved at once."""
        from vlm_genai_ros.offline.labelling.opening import open_session, serve

        opening = open_session(
            names_of(sources),
            self.settings,
            labels=os.fspath(labels),
            topic=topic,
            command=next_command,
        )
        with opening as session, serve(session, port) as page:
            yield page

    def find(
        self,
        text: str,
        sources: Paths,
        *,
        top: int = 10,
        confirm: bool = False,
        last: bool = False,
        output: StrPath | None = None,
        topic: str | None = None,
        progress: Progress = silently,
    ) -> 'Search':
        """Find the moments that fit a text best. With `confirm`, the model checks each.

        With `last`, find only the latest one that the model confirms, if there is any.
        """
        from vlm_genai_ros.offline.search.search import for_search, search

        settings = self._to_run(for_search(self._values, text.strip()))
        model = self._model if confirm or last else None
        return search(
            text,
            names_of(sources),
            settings,
            top=top,
            load_model=model,
            last=last,
            output=os.fspath(output) if output else None,
            topic=topic,
            progress=progress,
        )

    def _lister(
        self,
        kind: str,
        sources: Paths,
        output: StrPath | None,
        since: StrPath | None = None,
        **options: Any,
    ) -> 'Lister':
        from vlm_genai_ros.offline.rounds.listing import Lister
        from vlm_genai_ros.offline.rounds.sources import is_listed_already

        given = names_of(sources)
        could_save = not all(map(is_listed_already, given))
        settings = self._with_own_evidence(self.settings, could_save)
        if since:
            settings = replace(settings, known_things=os.fspath(since))
        folder = os.fspath(output) if output else None
        return Lister(kind, given, settings, output=folder, inputs=self._files, **options)

    def _with_own_evidence(self, settings: Settings, could_save: bool = True) -> Settings:
        if settings.evidence_path and not self._saves_evidence:
            if could_save:
                _log.warning('No evidence is saved. To save some, give -p evidence_path:=DIR.')
            return replace(settings, evidence_path='')
        return settings

    def _to_run(self, values: Mapping[str, Any]) -> Settings:
        """Return the settings for a job that, unlike a question, needs a prompt or a check."""
        asks = any(c.prompt or c.checks for c in self.settings.active_cameras().values())
        is_ready = asks and values == self._values and not check_problems(self.settings)
        return self.settings if is_ready else at_startup(values)

    def _model(self) -> Backend:
        with self._lock, ExitStack() as unless_loaded:
            if self._backend is None:
                backend = OfflineBackend(self.settings)
                unless_loaded.callback(backend.close)
                backend.load()
                unless_loaded.pop_all()
                self._backend = backend
            return self._backend


def for_replay(values: Mapping[str, Any], num_frames: int | None) -> dict[str, Any]:
    """Return the parameters under which `num_frames` frames, if given, make one chunk."""
    if num_frames is None:
        return dict(values)
    if num_frames < 1:
        raise InputError('--num-frames must be at least 1.')
    return {**values, 'chunk_size': num_frames, 'chunk_overlap': 0}
