import pytest

from support.rig import CHECK, Rig
from vlm_genai_ros.core.health import Level
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.answering.scout import ScoutResult
from vlm_genai_ros.pipeline.health.diagnosis import (
    camera_health,
    model_health,
    on_demand_health,
)

TAUGHT = {'check_names': ['c', 't'], 'checks__t__question': 'T?', 'checks__t__taught': 't.taught'}
SURE = ScoutResult({'t': CheckAnswer('no', 0.1)})
DOUBT = ScoutResult({'t': CheckAnswer('unknown', 0.5, doubt='unsure')})


def silent_seconds(arrivals, duration):
    rig, silent = Rig(), []
    for second in range(duration):
        rig.now = 100 + second
        if second in arrivals:
            rig.push()
        rig.wait(0.4)
        if rig.schedule.conditions()[''].is_silent:
            silent.append(second)
    return silent


def test_a_quick_camera_is_silent_after_three_seconds_each_time():
    assert silent_seconds([0, 1, 2, 8, 9], 13) == [5, 6, 7, 12]


def test_a_camera_that_never_sends_is_silent():
    assert silent_seconds([], 5) == [3, 4]


def test_a_slow_cameras_pace_is_learned():
    assert max(silent_seconds(range(0, 100, 10), 100)) < 20


def test_a_loading_model_is_named_as_the_cause():
    assert model_health('', True, '') == (Level.WARN, 'The model is still loading.')


def health(rig, camera=''):
    condition = rig.schedule.conditions()[camera]
    return (
        camera_health(condition, '', '') if rig.settings.periodic else on_demand_health(condition)
    )


def of_model(rig):
    return model_health('m', False, '', rig.schedule.worker_status())


def states(rig):
    readings = rig.schedule.readings().items()
    return {camera + name: r.state for camera, own in readings for name, r in own.items()}


@pytest.mark.parametrize(('usual', 'fine', 'bad'), [(0.1, 3, 4), (10, 20, 29)])
def test_a_silent_model_shows_on_every_camera_with_the_states_age(usual, fine, bad):
    rig = Rig(**CHECK, prompt='', camera_names=['a', 'b'], checks__c__timeout=600)
    for camera in 'ab':
        rig.model.meanwhile = [lambda: rig.wait(usual)]
        rig.push(camera=camera)
        rig.schedule.work()
    rig.push(camera='a')
    task = rig.schedule.start(rig.model)
    rig.wait(fine)
    assert {health(rig, 'b')[0], of_model(rig)[0]} == {Level.OK}
    rig.wait(bad - fine)
    assert {health(rig, 'a')[0], of_model(rig)[0]} == {Level.WARN}
    words = f'not answered for {bad} s. The oldest state is {bad + usual:.0f} s old.'
    assert health(rig, 'b')[1].endswith(words)
    rig.schedule.finish(task, task.run())
    assert {health(rig, 'b')[0], of_model(rig)[0]} == {Level.OK}


def test_impatient_questions_do_not_hide_a_silent_model():
    rig, levels = Rig(periodic=False), []
    for _ in range(3):
        rig.ask({'question': 'Q', 'timeout': 1.5})
        rig.push()
        rig.model.meanwhile = [lambda: (rig.wait(1.5), levels.append(of_model(rig)[0]), 1 / 0)]
        rig.schedule.work()
    assert levels == [Level.OK, Level.OK, Level.WARN]


def test_a_scout_that_hangs_shows():
    rig = Rig(**{**CHECK, **TAUGHT})
    rig.scout_sees(SURE)
    heard = []
    rig.scout_sees(lambda: (rig.wait(4), heard.append(health(rig)), SURE)[2])
    assert heard == [
        (Level.WARN, 'The scout has not answered for 4 s. The oldest state is 4 s old.')
    ]
    assert health(rig)[0] == Level.OK
    rig.scout_sees(lambda: 1 / 0)
    assert health(rig)[0] == Level.ERROR


@pytest.mark.parametrize('found_by', ['chunk', 'trigger', 'question'])
def test_one_failure_of_the_server_turns_all_unknown_that_rests_on_it(found_by):
    rig = Rig(**{**CHECK, **TAUGHT}, camera_names=['a', 'b'], prompt='')
    for camera, result in (('a', DOUBT), ('b', SURE)):
        rig.scout_sees(result, camera)
        for _ in range(2):
            rig.schedule.work()
    assert states(rig) == {'ac': 'yes', 'at': 'yes', 'bc': 'yes', 'bt': 'no'}
    if found_by != 'chunk':
        rig.ask('Q' if found_by == 'question' else None)
    rig.model.meanwhile = [rig.model.die]
    rig.push(camera='a')
    rig.schedule.work()
    assert states(rig) == {'ac': 'unknown', 'at': 'unknown', 'bc': 'unknown', 'bt': 'no'}
    assert (
        health(rig, 'b') == of_model(rig) == (Level.ERROR, 'Inference fails: The server is down.')
    )
    rig.model.paused = 0
    rig.push(camera='a')
    rig.schedule.work()
    assert health(rig, 'b')[0] == of_model(rig)[0] == Level.OK


def test_a_failure_of_one_request_spares_the_other_cameras():
    rig = Rig(**CHECK, camera_names=['a', 'b'], prompt='')
    rig.model.meanwhile = [lambda: None, lambda: 1 / 0]
    for camera in 'ab':
        rig.push(camera=camera)
        rig.schedule.work()
    assert (states(rig), health(rig, 'a')[0]) == ({'ac': 'yes', 'bc': 'unknown'}, Level.OK)


def test_no_state_comes_back_as_a_reused_answer_after_an_outage():
    rig = Rig(**CHECK, prompt='', change_threshold=0.1, camera_names=['a', 'b'])
    rig.model.meanwhile = [lambda: None, rig.model.die, rig.model.die]
    for camera in 'aba':
        rig.model.paused = 0
        rig.push(camera=camera)
        rig.schedule.work()
    assert set(states(rig).values()) == {'unknown'}


@pytest.mark.parametrize('message', ['Q', None])
def test_on_demand_a_failure_shows_and_the_pauses_are_no_gaps(message, caplog):
    rig = Rig(periodic=False)

    def level_after(*steps):
        rig.wait(100)
        rig.ask(message)
        rig.model.paused, rig.model.meanwhile = 0, list(steps)
        rig.push()
        rig.schedule.work()
        return health(rig)[0]

    levels = [level_after(), level_after(rig.model.die), level_after(lambda: 1 / 0), level_after()]
    assert levels == [Level.OK, Level.ERROR, Level.ERROR, Level.OK]
    assert level_after(lambda: 1 / 0) == Level.WARN
    rig.wait(100)
    rig.set(periodic=True)
    rig.push()
    assert (rig.counts()['stamp_breaks'], caplog.text) == (0, '')
    rig.push(rig.now + 1000)
    assert rig.counts()['stamp_breaks'] == 1


def test_a_trigger_that_the_scout_answers_is_no_sign_that_the_server_is_back():
    rig = Rig(**{**TAUGHT, 'check_names': ['t']}, prompt='', periodic=False)
    rig.model.meanwhile, rig.scout.script = [rig.model.die], [SURE]
    for message in ('Q', None):
        rig.model.paused = 0
        rig.ask(message)
        rig.push()
        rig.schedule.work()
    assert (states(rig), of_model(rig)[0]) == ({'t': 'no'}, Level.ERROR)


def test_answers_that_come_too_late_for_a_check_are_not_healthy():
    rig = Rig(**CHECK, prompt='', checks__c__timeout=1)
    rig.model.meanwhile, rig.model.replies = [lambda: rig.wait(2)], [Reply('No')]
    rig.look()
    assert 'longer than checks.c.timeout' in health(rig)[1]


def test_a_local_fallback_shows():
    level, text = model_health('m', False, '', fallback='It is down.')
    assert (level, 'fallback' in text, 'It is down.' in text) == (Level.WARN, True, True)
