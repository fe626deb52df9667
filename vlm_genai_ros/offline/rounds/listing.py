"""The verbs `events` and `things`, from their arguments to their output."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import YEAR_2000
from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.core.record import NO, UNKNOWN
from vlm_genai_ros.core.thing import NEW
from vlm_genai_ros.offline.outputs.folder import OutputFolder
from vlm_genai_ros.offline.rounds import changes, gathering
from vlm_genai_ros.offline.rounds.floor_plans import plan_from_file
from vlm_genai_ros.offline.rounds.layout.entries import entries_of
from vlm_genai_ros.offline.rounds.layout.summary import Summary
from vlm_genai_ros.offline.rounds.report import EVENTS, THINGS, Card, Report
from vlm_genai_ros.offline.rounds.sources import Sources
from vlm_genai_ros.offline.rounds.stored import read_report
from vlm_genai_ros.offline.rounds.writing import main_files, own_files, write_list
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.things.earlier import read_round
from vlm_genai_ros.things.known import KnownThings


@dataclass
class Listing(Iterator[dict[str, Any]]):
    """The lines of `vlm-genai events` or `things`. With `problems`, the list may be incomplete."""

    lines: Iterator[dict[str, Any]]
    problems: list[str]
    # What else may explain that something is not listed.
    notes: list[str] = field(default_factory=list)
    page: Path | None = None
    # How many there are, or what has changed, as the page's top says it.
    summary: str = ''

    def __next__(self) -> dict[str, Any]:
        return next(self.lines)


class InterruptedListing(KeyboardInterrupt):
    """Ctrl-C or SIGTERM came. `lines` are those that had been found by then."""

    def __init__(self, cards: Sequence[Card]) -> None:
        super().__init__()
        self.lines = [card.fields for card in cards]


class Lister:
    """Making one checks all input. Only a recording needs checks and a model."""

    def __init__(
        self,
        kind: str,
        given: Sequence[str],
        settings: Settings,
        *,
        check: str | None,
        last: bool = False,
        map_file: str | None = None,
        output: str | None,
        topic: str | None,
        inputs: Iterable[Path],
    ) -> None:
        self._kind = kind
        self._check = check
        self._last = last
        sources = Sources(kind, given, settings, check=check, topic=topic, inputs=inputs)
        self._sources = sources
        self._known = KnownThings()
        earlier = read_round(settings)
        frames = {report.map_frame: None for report in sources.saved if report.map_frame}
        frames |= {settings.map_frame: None} if sources.recordings else {}
        if earlier:
            for frame in frames:
                earlier.check_frame(frame)
        named = [frame for frame in frames if frame]
        if kind == THINGS and len(named) > 1:
            raise InputError(
                f'The sources are in the frames {" and ".join(named)}, so their things cannot be '
                'told apart. List each by itself.'
            )
        self._map_frame = earlier.map_frame if earlier else next(iter(named), '')
        self._known.remember(earlier)
        self._earlier = read_report(earlier.path, THINGS) if earlier and kind == THINGS else None
        self._plan = plan_from_file(map_file, self._map_frame) if map_file else None
        self._folder = OutputFolder(output, kind, sources.is_input) if output else None
        if self._folder:
            if self._folder.path.resolve() in sources.folders:
                raise InputError(f'That would add to the source {output}. Write somewhere else.')
            self._folder.prepare(own_files(self._folder.path, kind))

    def run(self, load_model: Callable[[], Backend], progress: Progress) -> Listing:
        """Replay the recordings, and write the output."""
        sources = self._sources
        saved = [report.cards for report in sources.saved]
        if self._kind == THINGS:
            saved = [gathering.recognised(report, self._known) for report in sources.saved]
        try:
            sources.play(load_model, self._known, progress)
            replayed = sources.replayed(with_maps=bool(self._folder or self._earlier))
            report = self._report(self._cards(saved, replayed), replayed)
            return self._written(report, self._folder) if self._folder else _listing(report)
        except KeyboardInterrupt:
            cards = self._cards(saved, sources.replayed(with_maps=False))
            raise InterruptedListing(cards) from None

    def _cards(self, saved: Sequence[Sequence[Card]], replayed: Sequence[Report]) -> list[Card]:
        if self._kind == EVENTS:
            by_source = [*saved, *(report.cards for report in replayed)]
            return _chosen_events(by_source, self._check, self._last)
        found = (card for own in (*saved, *map(gathering.as_things, replayed)) for card in own)
        cards = gathering.merged(found, self._known, self._map_frame)
        if self._earlier:
            cards = changes.compared(cards, self._earlier)
        return [card for card in cards if _is_of(card, self._check)]

    def _report(self, cards: Sequence[Card], replayed: Sequence[Report]) -> Report:
        if earlier := self._known.earlier:
            if problem := self._known.misalignment():
                raise InputError(problem)
            if self._earlier:
                changes.refuse_if_all_changed(cards, str(earlier.path))
        parts = [*self._sources.saved, *replayed]
        checks = {name: None for part in parts for name in part.checks}
        plans = [self._plan, *(part.floor_plan for part in reversed(parts))]
        compared_with = next((x.compared_with for x in parts if x.compared_with), None)
        if self._earlier:
            plans.append(self._earlier.floor_plan)
            compared_with = self._earlier.searched
        problems, notes = self._place_remarks()
        if self._earlier:
            sought = {*self._earlier.checks, *(x.fields['check'] for x in self._earlier.cards)}
            unsought = {card.fields['check'] for card in cards if card.fields['change'] == NEW}
            notes += [
                f'The earlier round did not look for {name}, so all of those are new.'
                for name in sorted(unsought - sought)
            ]
        return Report(
            kind=self._kind,
            cards=cards,
            searched=[source for part in parts for source in part.searched],
            checks=[self._check] if self._check else list(checks),
            map_frame=self._map_frame,
            routes=[route for part in parts for route in part.routes],
            keyframes=[keyframe for part in parts for keyframe in part.keyframes],
            floor_plan=next(filter(None, plans), None),
            compared_with=compared_with,
            problems=[
                *(x for part in parts for x in part.problems),
                *self._sources.problems,
                *problems,
            ],
            notes=[*self._sources.notes, *(x for part in parts for x in part.notes), *notes],
        )

    def _place_remarks(self) -> tuple[list[str], list[str]]:
        """Return the problems and the notes about places. Things cannot do without them."""
        problems: list[str] = []
        notes: list[str] = []
        for recording in self._sources.recordings:
            if not recording.place_problem:
                continue
            text = f'{recording.given}: {recording.place_problem}'
            is_lost = self._kind == THINGS and self._map_frame and not recording.had_viewpoint
            (problems if is_lost else notes).append(text)
        return problems, notes

    def _written(self, report: Report, folder: OutputFolder) -> Listing:
        """Return the list with its page. If that cannot be written, the lines are still given."""
        folder.has_failed = self._sources.has_failed or bool(self._place_remarks()[0])
        try:
            with folder.replacing(last=main_files(self._kind)) as draft:
                written = write_list(draft, report)
        except (InputError, OSError) as error:
            return _listing(replace(report, problems=[*report.problems, str(error)]))
        written = replace(written, problems=[*written.problems, *folder.kept_earlier])
        return replace(_listing(written), page=folder.destination / f'{self._kind}.html')


def _listing(report: Report) -> Listing:
    lines = [dict(card.fields) for card in report.cards]
    summary = Summary(report, entries_of(report)).in_brief
    return Listing(iter(lines), list(report.problems), list(report.notes), summary=summary)


def _is_of(card: Card, check: str | None) -> bool:
    """Say whether a thing is one of a check's own, or has raised an event of one about it."""
    answer = card.fields.get('answers', {}).get(check, {}).get('answer', UNKNOWN)
    return check in (None, card.fields['check']) or answer not in (NO, UNKNOWN)


def _chosen_events(
    by_source: Sequence[Sequence[Card]], check: str | None, last: bool
) -> list[Card]:
    # An event is in two folders if `evidence_path` changed meanwhile. The longer copy is whole.
    once: dict[str, Card] = {}
    recency: dict[str, tuple[int, int]] = {}
    for position, cards in enumerate(by_source):
        for card in cards:
            key = card.fields['id']
            if check not in (None, card.fields['check']):
                continue
            if key not in once or card.span[1] > once[key].span[1]:
                once[key] = card
                # Without a date, only the order of the sources tells which came later.
                is_dated = card.ended_at >= YEAR_2000
                recency[key] = (len(by_source) if is_dated else position, card.ended_at)
    # An event that says that a thing is missing is no sighting of it.
    seen = [key for key, card in once.items() if gathering.is_sighting(card)]
    if last:
        return [once[max(seen, key=lambda key: (recency[key], once[key].span))]] if seen else []
    return sorted(once.values(), key=lambda card: card.span)
