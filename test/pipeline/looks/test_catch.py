"""`catch`, with a scripted scout."""

from support.rig import CHECK, Rig
from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.answering.scout import ScoutResult

CATCH = {**CHECK, 'checks__c__catch': True, 'prompt': ''}
TWO = {**CATCH, 'check_names': ['c', 'd'], 'checks__d__question': 'Blue?'}
LOW, HIGH = 0.05, 0.15


def play(rig, *frames):
    """Show frames with these scores, let the model work after each, and return their times."""
    times = []
    for scores in frames:
        scores = scores if isinstance(scores, dict) else {'c': scores}
        times.append(rig.scout_sees(ScoutResult(scores=scores)))
        rig.schedule.work()
    return times


def seen(rig, check='c'):
    return [r['timestamp_seconds'] for r in rig.records if check in r.get('checks', {})]


def test_the_model_gets_the_likeliest_frame_since_its_last_look_at_frame_rate(valid):
    rig = Rig(**CATCH, frame_rate=1)
    times = play(rig, LOW, LOW, HIGH, LOW, LOW, LOW, 0.1, LOW, LOW, LOW, LOW, HIGH)
    assert seen(rig) == [times[0], times[2], times[6]]
    assert [(valid(r)['sequence'], 'by' in r) for r in rig.records] == [
        (1, False),
        (2, False),
        (3, False),
    ]
    assert rig.records[1]['latency_ms'] == 600


def test_frames_that_pass_while_the_model_is_busy_compete():
    rig, times = Rig(**CATCH), []
    scores = (ScoutResult(scores={'c': score}) for score in (LOW, HIGH, LOW))
    rig.model.meanwhile = [lambda: times.extend(map(rig.scout_sees, scores))]
    play(rig, LOW)
    rig.schedule.work()
    assert seen(rig)[1:] == [times[1]]


def test_the_prompt_and_a_plain_check_never_get_a_picked_frame():
    rig = Rig(**{**TWO, 'prompt': 'P'}, frame_rate=1)
    times = []
    for score in (LOW, LOW, HIGH, LOW, LOW, LOW):
        times += play(rig, score)
        rig.schedule.work()
    assert (seen(rig, 'c'), seen(rig, 'd')) == ([times[0], times[2]], [times[0], times[5]])
    assert all(('result' in r) == ('d' in r['checks']) for r in rig.records)


def test_picks_and_sampled_chunks_take_turns_and_stay_in_sequence():
    rig = Rig(**TWO)
    play(rig, *[LOW] * 6)
    assert ''.join(next(iter(r['checks'])) for r in rig.records) == 'dcdcdc'
    numbers = [record['sequence'] for record in rig.records]
    assert numbers == sorted(set(numbers))


def test_checks_share_looks_on_a_common_scale():
    """`c` scores higher when empty than `d` ever does, and has had its yes."""
    rig = Rig(**TWO, checks__d__catch=True, frame_rate=0.5)
    empty, c, d = {'c': 0.2, 'd': 0.0}, {'c': 0.4, 'd': 0.0}, {'c': 0.2, 'd': 0.06}
    times = play(rig, *[empty] * 9, c, empty, c, d, c, *[empty] * 7)
    assert seen(rig)[1:] == [times[9], times[12]]


def test_a_pick_is_given_up_before_its_answer_would_be_stale():
    rig = Rig(**CATCH, frame_rate=0.5, checks__c__timeout=1)
    play(rig, LOW, HIGH, *[LOW] * 9)
    assert rig.records[1]['latency_ms'] <= 500
    assert rig.records[1]['checks']['c']['state'] == 'yes'


def test_nothing_from_before_a_rewind_or_a_new_question_is_picked():
    for event in (lambda rig: rig.push(1), lambda rig: rig.set(**{'checks.c.question': 'New?'})):
        rig = Rig(**CATCH, frame_rate=1)
        _, old = play(rig, LOW, HIGH)
        event(rig)
        play(rig, *[LOW] * 6)
        assert len(seen(rig)) > 1
        assert old not in seen(rig)


def test_a_failing_scout_makes_the_check_unknown(valid):
    rig = Rig(**CATCH)
    play(rig, LOW)
    rig.scout_sees(lambda: 1 / 0)
    rig.schedule.work()
    assert rig.states == ['unknown', 'yes', 'unknown']
    assert (valid(rig.records[-1])['by'], rig.records[-1]['status']) == ('scout', 'error')


def test_a_picked_frame_does_not_count_once_catch_is_off():
    rig = Rig(**CHECK, prompt='', checks__c__catch=True)
    rig.scout_sees(ScoutResult(scores={'c': 0.1}))
    rig.model.meanwhile = [lambda: rig.set(**{'checks.c.catch': False})]
    rig.schedule.work()
    assert (rig.records[0]['checks']['c']['answer'], rig.states) == ('yes', ['unknown'])


def test_a_camera_that_stops_still_gets_its_last_pick_seen():
    rig = Rig(**CATCH, frame_rate=0.2)
    times = play(rig, LOW, HIGH, LOW)
    for seconds, looks in ((4, times[:1]), (1.1, times[:2]), (9, times[:2])):
        rig.wait(seconds)
        rig.schedule.work()
        assert seen(rig) == looks


def test_a_trigger_lets_a_caught_yes_go_first_but_only_once():
    rig = Rig(**CATCH, frame_rate=0.2)
    rig.model.replies = [Reply('No'), Reply('Yes'), Reply('No')]
    play(rig, LOW, LOW, LOW, HIGH)
    rig.ask(None)
    play(rig, LOW, HIGH)
    assert rig.states == ['unknown', 'no', 'yes', 'no']
    assert len(rig.answers) == 1


def test_a_frame_that_cannot_be_decoded_costs_no_catch():
    def undecodable():
        raise FrameError('It is cut short.')

    rig = Rig(**CATCH, frame_rate=1)
    times = play(rig, LOW, HIGH)
    rig.scout_sees(undecodable)
    play(rig, LOW, LOW, LOW)
    assert (seen(rig), rig.states) == (times, ['unknown', 'yes'])
