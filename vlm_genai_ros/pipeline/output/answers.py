"""Turns one camera's answers into states, records and events."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from vlm_genai_ros.core.event import Event
from vlm_genai_ros.core.found import truncation_warnings
from vlm_genai_ros.core.frames import Chunk, Frame
from vlm_genai_ros.core.record import (
    BLINDNESS,
    FROZEN,
    UNKNOWN,
    CheckAnswer,
    Outcome,
    Record,
    chunk_record,
)
from vlm_genai_ros.imaging.pictures import size_of
from vlm_genai_ros.pipeline.answering.job import Job
from vlm_genai_ros.pipeline.answering.look import Reason
from vlm_genai_ros.pipeline.answering.scout import ScoutJob, ScoutResult
from vlm_genai_ros.pipeline.answering.states import MODEL, CheckStates
from vlm_genai_ros.pipeline.clock import TICK, Clock
from vlm_genai_ros.pipeline.health.diagnosis import Agreement
from vlm_genai_ros.pipeline.intake.counts import Counts
from vlm_genai_ros.pipeline.output.about import AboutStates
from vlm_genai_ros.pipeline.output.close_ups import close_up_record, entries_of, why_not_asked
from vlm_genai_ros.pipeline.output.events import EventOutput
from vlm_genai_ros.pipeline.output.updates import Boxes, Problem, Reset, StateChange, Update
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.settings.fields import DEFAULT_MODEL, Settings
from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.inquiry import CloseUp, Urgency
from vlm_genai_ros.things.spell import Steps
from vlm_genai_ros.things.tracker import ABSENT, EventTracker


class CameraOutput:
    """Each method returns what there is to publish. The schedule's lock guards it."""

    def __init__(
        self, camera: Camera, settings: Settings, counts: Counts, clock: Clock, context: Context
    ) -> None:
        self.states = CheckStates()
        self.agreements: dict[str, Agreement] = {}
        # When the newest frame that got a good answer was seen.
        self.answered_at: float | None = None
        self._camera = camera
        self._settings = settings
        self._counts = counts
        self._clock = clock
        self._context = context
        self._tracker = EventTracker(camera, settings.map_frame, context)
        self.inquiries = self._tracker.inquiries
        self._scout_records = 0
        self._about = AboutStates(self.states, self.inquiries, context.geometry)
        # The last frame that the model really saw. It is the evidence for a reused answer.
        self._judged: dict[Reason, Frame] = {}

    def configure(self, camera: Camera, settings: Settings) -> list[Update]:
        """Take new settings."""
        # The events that end now are saved as they were seen, under the old settings.
        ended = self._report(self._tracker.configure(camera, settings.map_frame))
        if camera.scouted_checks != self._camera.scouted_checks:
            self.agreements.clear()
        self._camera = camera
        self._settings = settings
        self._counts.lateness = ''
        if not camera.may_ask_model:
            # The model is no longer asked, so no good answer would ever clear its last failure.
            self._counts.failure = ''
        if not camera.checks:
            self._counts.blindness = ''
        self._about.forget()
        self.states.configure(camera.checks)
        return ended + self._state_changes()

    def reset(self) -> list[Update]:
        """End every event, and turn every check unknown."""
        ended = self._report(self._tracker.end_all())
        self._about.forget()
        self.states.forget()
        return [*ended, *self._state_changes(), Reset(self._camera.name)]

    def tick(self, now: float) -> list[Update]:
        """Let states time out, and events end."""
        self.states.expire(now + TICK)
        return self._state_changes() + self._report(self._tracker.advance(now))

    def note_behind(self, checks: Collection[str]) -> None:
        """Take the checks that have a backlog of frames to catch up on."""
        self._tracker.behind = checks

    def lose_camera(self, at: float) -> list[Update]:
        """Take note that no frame had come for too long at this time."""
        self.states.lose_camera(at, is_silent=True)
        return self._state_changes(at)

    def freeze(self, frame: Frame) -> list[Update]:
        """Turn every check unknown now, since the model may not see this frame for a while."""
        self._counts.blindness = BLINDNESS[FROZEN] if self._camera.checks else ''
        self.states.lose_camera(self._clock.time_of(frame), is_silent=False)
        return self._state_changes()

    def lose_model(self) -> list[Update]:
        """Turn unknown each state that rests on the model, whose server is down."""
        self.states.forget_model()
        return self._state_changes()

    def add_scout_result(self, job: ScoutJob, result: ScoutResult) -> list[Update]:
        """Take the scout's answers about a frame, or a detector's."""
        asked = job.camera.checks
        seen = self._clock.time_of(job.frame)
        outcome, updates = self._observe(result.outcome, job.frame, asked, seen, job.by)
        if result.error:
            updates.append(Problem('scout', result.error))
        updates += [Problem(text, text) for text in truncation_warnings(outcome)]
        self._scout_records += 1
        record = job.record(outcome, self._scout_records, self._clock.latency(job.frame))
        record, started = self._track(record, job.frame, asked, seen)
        boxes = Boxes(record, size_of(job.frame.image), job.camera.rotation)
        return [*updates, record, *started, boxes]

    def add_outcome(self, job: Job, outcome: Outcome) -> tuple[Record, list[Update]]:
        """Take the model's answers to a look. Its record is also among the updates."""
        look = job.look
        if look.close_up:
            return self._add_close_up(job, look.close_up, outcome)
        asked = look.camera.checks
        seen = self._clock.time_of(look.last_frame)
        outcome = replace(outcome, model=outcome.model or job.backend.model)
        if look.reason is Reason.TRIGGER:
            # Whoever asks for one look cannot wait for a second, so each answer counts as clear.
            clear = {name: replace(entry, lead=None) for name, entry in outcome.answers.items()}
            outcome = replace(outcome, checks=clear)
        ended = self._report(self._tracker.end(look.gone))
        outcome, updates = self._observe(outcome, look.last_frame, asked, seen, MODEL)
        record = job.record(outcome, self._clock.latency(look.last_frame))
        updates += self._count(record)
        if look.reason is Reason.AUDIT and look.scouted:
            for name, entry in outcome.answers.items():
                self._count_agreement(name, look.scouted.answers[name].answer, entry.answer)
        self._counts.lateness = self._lateness(asked, seen)
        if self._counts.lateness:
            updates.append(Problem('slow', self._counts.lateness))
        record, started = self._track(record, self._judged_frame(job, outcome), asked, seen)
        return record, [*ended, *updates, record, *started]

    def flag(self, frame: Frame) -> str | None:
        """Save the frame with the present states as evidence, and return the picture's name."""
        checks = {
            name: CheckAnswer(
                answer=reading.state,
                probability=None if reading.probabilities else reading.probability,
                probabilities=reading.probabilities,
                state=reading.state,
            )
            for name, reading in self.states.readings(self._clock.now()).items()
        }
        record = chunk_record(
            Chunk(self._camera.name, (frame,)),
            Outcome(result=None if checks else '', presented_as='images', checks=checks),
            prompt='',
            backend=self._settings.backend,
            model=self._settings.model_path or DEFAULT_MODEL,
            latency=0,
        )
        return self._events.flag(record, frame)

    @property
    def _events(self) -> EventOutput:
        return EventOutput(self._context, self._camera.rotation, self._settings.max_image_size)

    def _add_close_up(
        self, job: Job, close_up: CloseUp, outcome: Outcome
    ) -> tuple[Record, list[Update]]:
        """Take the answers about one thing. They move a state only by way of its events."""
        spell = close_up.spell
        now = self._clock.now()
        model = outcome.model or job.backend.model
        entries = entries_of(close_up, outcome)
        steps = self._tracker.answer(close_up, entries)
        if (models := entries.get(spell.check)) and close_up.urgency is not Urgency.DOUBT:
            self._count_agreement(spell.check, spell.state, models.answer)
        elif models and not models.error:
            opinion = Outcome(checks={spell.check: replace(models, lead=None)}, model=model)
            seen = close_up.view.observation.seen
            self.states.observe(opinion, close_up.questions, seen, now)
        self._about.renew(self._camera, model, now)
        updates = self._state_changes()
        latency = self._clock.latency(job.look.last_frame)
        outcome = replace(outcome, checks={name: entries[name] for name in outcome.answers})
        record = close_up_record(job, outcome, self.states.states, steps, latency)
        record = self._context.with_pose(record)
        return record, [*updates, *self._count(record), record, *self._report(steps)]

    def _observe(
        self, outcome: Outcome, frame: Frame, asked: Mapping[str, Check], seen: float, by: str
    ) -> tuple[Outcome, list[Update]]:
        """Let the answers move the states. Return them with their bearings and states."""
        now = self._clock.now()
        updates = self._report(self._tracker.advance(now))
        followed, ended = self._tracker.follow(frame, outcome.answers, asked)
        updates += self._report(ended)
        checks = {
            name: self._context.geometry.with_bearing(entry, self._camera)
            for name, entry in followed.items()
        }
        if checks:
            blind = (entry.error for entry in checks.values() if entry.blind)
            self._counts.blindness = next(blind, None) or ''
        if self._counts.blindness:
            updates.append(Problem('blind', self._counts.blindness))
        if outcome.error is None:
            self.answered_at = max(seen, self.answered_at or seen)
        checks = self.states.observe(replace(outcome, checks=checks), asked, seen, now, by)
        return replace(outcome, checks=checks or None), updates + self._state_changes()

    def _track(
        self, record: Record, frame: Frame, asked: Mapping[str, Check], seen: float
    ) -> tuple[Record, list[Update]]:
        """Return the record with its pose and its events' ids, and the events that it starts."""
        record = self._context.with_pose(record)
        record, started = self._tracker.observe(record, frame, asked, seen)
        updates = self._report(started, alert=frame)
        if about := self._about.add_frame(record.answers, self._camera, seen, self._clock.now()):
            record = replace(record, checks={**record.answers, **about})
        return record, updates + self._state_changes()

    def _report(self, steps: Steps, alert: Frame | None = None) -> list[Update]:
        updates = self._events.report(steps, alert)
        reasons = [why_not_asked(each) for each in updates if isinstance(each, Event)]
        for reason in filter(None, reasons):
            self._counts.things_not_asked += 1
            updates.append(Problem('not asked', f'An event ended without its answers. {reason}'))
        return updates

    def _count(self, record: Record) -> list[Update]:
        self._counts.add(record)
        return [Problem('failed', f'An inference failed: {record.failure}')] * bool(record.failure)

    def _state_changes(self, at: float | None = None) -> list[Update]:
        """Tell the tracker of the states that have changed, now or `at` an earlier time."""
        at = self._clock.now() if at is None else at
        updates = []
        for change in self.states.take_changes():
            state = ABSENT if change.counts_as_no else change.state
            updates += self._report(self._tracker.note_state(change.check, state, at))
            if change.is_news:
                updates.append(StateChange(self._camera.name, change.check, change.state))
        return updates

    def _count_agreement(self, name: str, scouts: str, models: str) -> None:
        if UNKNOWN not in (scouts, models):
            before = self.agreements.get(name, Agreement())
            self.agreements[name] = before.after(scouts == models)

    def _lateness(self, asked: Mapping[str, Check], seen: float) -> str:
        age = self._clock.now() - seen
        for name, check in asked.items():
            if age >= check.max_age and self.states.states.get(name) == UNKNOWN:
                return f'Answers take longer than checks.{name}.timeout, so it stays unknown.'
        return ''

    def _judged_frame(self, job: Job, outcome: Outcome) -> Frame:
        reason = job.look.reason
        frame = job.look.last_frame
        if outcome.reused:
            return replace(self._judged.get(reason, frame), number=frame.number)
        if job.settings.change_threshold and reason.is_routine:
            self._judged[reason] = frame
        return frame
