"""Reads the model's outcome about one thing, and makes its record."""

from collections.abc import Mapping
from dataclasses import replace

from vlm_genai_ros.core.event import Event
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer, Outcome, Record
from vlm_genai_ros.pipeline.answering.job import Job
from vlm_genai_ros.things.inquiries import NOT_ASKED
from vlm_genai_ros.things.inquiry import DESCRIPTION, CloseUp
from vlm_genai_ros.things.spell import Step, Steps

# One answer settles a thing, so a choice must have at least so many times an even share.
_EVEN = 1.05


def entries_of(close_up: CloseUp, outcome: Outcome) -> dict[str, CheckAnswer]:
    """Return the answer to each question. One that failed has its own `error`."""
    entries = {}
    for name, entry in outcome.answers.items():
        # If the whole look failed, only the outcome says why.
        if entry == CheckAnswer(UNKNOWN):
            entry = replace(entry, error=outcome.error)
        elif (shares := entry.probabilities) and max(shares.values()) < _EVEN / len(shares):
            entry = replace(entry, answer=UNKNOWN, text='The choices are equally likely.')
        entries[name] = entry
    if DESCRIPTION in close_up.questions:
        entries[DESCRIPTION] = CheckAnswer(outcome.result or UNKNOWN, error=outcome.error)
    return entries


def close_up_record(
    job: Job, outcome: Outcome, states: Mapping[str, str], steps: Steps, latency: float
) -> Record:
    """Return the record. It has no `prompt` and no `result`, which are the camera's own."""
    look = job.look
    assert look.close_up
    spell = look.close_up.spell
    box = look.close_up.view.entry.box
    events = {own.check: own for step, own in steps if step is not Step.ENDED}
    checks = {
        name: replace(
            entry,
            state=states.get(name, UNKNOWN),
            box=box,
            event=events[name].id if name in events else None,
        )
        for name, entry in outcome.answers.items()
    }
    outcome = replace(outcome, checks=checks, result=None, description=outcome.result)
    started = (own.evidence for step, own in steps if step is Step.STARTED)
    return replace(
        job.record(outcome, latency),
        prompt=None,
        close_up=look.region,
        thing=spell.thing or None,
        evidence=next(filter(None, started), None),
    )


def why_not_asked(event: Event) -> str:
    """Say why an event lacks an answer that the model never got to, or nothing."""
    errors = (event.description_error, *(x.error for x in (event.answers or {}).values()))
    return next((error for error in errors if error and error.startswith(NOT_ASKED)), '')
