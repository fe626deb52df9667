"""A yes that is too faint for the threshold that was measured for the model."""

from hypothesis import given
from hypothesis import strategies as st

from support.rig import CHECK, Rig
from vlm_genai_ros.pipeline.answering.backend import Reply

MEASURED = 0.87


def after(chances, **values):
    """Return a rig whose model has given these probabilities of yes, one a second."""
    rig = Rig(**CHECK, prompt='', **values)
    rig.model.threshold = MEASURED
    for chance in chances:
        tokens = dict(sorted({'Yes': chance, 'No': 1 - chance}.items(), key=lambda x: -x[1]))
        rig.model.replies = [Reply(next(iter(tokens)), tokens=[tokens])]
        rig.wait(0.9)
        rig.look()
    return rig


def initials(rig, field):
    return ''.join(record['checks']['c'][field][0] for record in rig.records)


def test_it_is_unknown_and_never_no(valid):
    rig = after([0.01, 0.8, 0.8, 0.01, 0.9, 0.9, 0.8, 0.8, 0.01])
    assert initials(rig, 'answer') == 'nuunyyuun'
    assert initials(rig, 'state') == 'nuunuyyun'
    assert ''.join(state[0] for state in rig.states) == 'ununuyun'
    entry = valid(rig.records[1])['checks']['c']
    assert entry == {'answer': 'unknown', 'probability': 0.8, 'text': 'Yes', 'state': 'unknown'}


def test_a_threshold_or_a_confirm_that_the_user_set_keeps_its_meaning():
    assert initials(after([0.01, 0.8, 0.9], checks__c__threshold=MEASURED), 'state') == 'nnn'
    assert initials(after([0.01, 0.01, 0.99, 0.99], checks__c__confirm=2), 'state') == 'unny'


@given(st.lists(st.sampled_from([0.01, 0.4, 0.55, 0.8, 0.9, 0.999]), max_size=20))
def test_events_start_and_end_just_as_if_it_were_a_no(chances):
    def events(rig):
        ids = [bool(record['checks']['c'].get('event')) for record in rig.records]
        return ids, [{**event, 'id': '', 'thing': ''} for event in rig.events]

    rig = after(chances)
    assert events(rig) == events(after(chances, checks__c__threshold=MEASURED))
    for chance, record in zip(chances, rig.records, strict=True):
        assert chance < 0.5 or 'no' not in record['checks']['c'].values()
