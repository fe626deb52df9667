"""Seeded walks through doubts, answers and changes of settings, in any order."""

import random
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import pytest

from support.world import World, answer_of
from vlm_genai_ros.core.errors import BackendError, InputError
from vlm_genai_ros.pipeline.answering.backend import Reply

CHOICES = ['red', 'green', 'none']
CHANGES = {
    'check_names': [['c'], ['c', 'lit'], ['c', 'lit', 'big']],
    'checks.lit.question': ['Lit?', 'On?'],
    'checks.big.about': ['c', 'lit'],
    'checks.c.describe': ['', 'What?'],
    'checks.c.release': [0.0, 2.0, 6.0],
    'checks.c.confirm': [0, 1, 3],
    'checks.c.timeout': [0.0, 1.0, 5.0],
    'checks.c.second_opinion': [True, True, False],
    'rotation': [0, 90],
}


def entry_of(lights):
    boxes = [(0.1 + 0.4 * place, 0.4, 0.2 + 0.4 * place, 0.6) for place in lights]
    entry = answer_of(boxes, [choice for choice, _ in lights.values()])
    leads = zip(entry.candidates, lights.values(), strict=True)
    candidates = tuple(replace(each, lead=lead) for each, (_, lead) in leads)
    answer = entry.answer if lights else 'none'
    return replace(entry, answer=answer, candidates=candidates, absent='none')


@pytest.mark.parametrize('seed', range(12))
def test_each_event_has_one_start_and_one_end_that_accounts_for_its_answers(seed):
    chance = random.Random(seed)
    world = World(
        map_frame='',
        http_concurrency=1 + seed % 3,
        check_names=['c', 'lit', 'big'],
        checks__c__choices=CHOICES,
        checks__c__second_opinion=True,
        checks__c__release=6.0,
        checks__lit__question='Lit?',
        checks__lit__about='c',
        checks__big__question='Big?',
        checks__big__about='lit',
    )

    def generate(request, cancel):
        if chance.random() < 0.1:
            raise BackendError('It broke.')
        words = ['Yes', 'Yes', 'No'] if 'yes or no' in request.prompt else CHOICES
        return Reply(chance.choice([*words, 'Hm.']), finish_reason='stop')

    world.model.generate = generate
    speed = chance.choice([0.05, 0.2, 0.8])
    lights = {}
    tasks = []
    for _ in range(150):
        if chance.random() < 0.3:
            lights[chance.randrange(2)] = (chance.choice(CHOICES[:2]), chance.choice([0.3, 4]))
        if chance.random() < 0.05:
            lights.pop(chance.randrange(2), None)
        world.show(entry_of(lights))
        while task := world.schedule.start(world.model):
            tasks.append(task)
        if tasks and chance.random() < speed:
            task = tasks.pop(chance.randrange(len(tasks)))
            world.schedule.finish(task, task.run())
        if chance.random() < 0.04:
            name = chance.choice(list(CHANGES))
            with suppress(InputError):
                world.set(**{name: chance.choice(CHANGES[name])})
    world.schedule.deactivate('The end.')

    phases = defaultdict(list)
    for event in world.events:
        phases[event['id']].append(event['phase'])
    assert phases and all(own == ['start', 'end'] for own in phases.values())
    for event in world.ended:
        for answer in event.get('answers', {}).values():
            assert answer['answer'] != 'unknown' or answer.keys() & {'error', 'text'}
