"""A run that is fed recorded answers of the scout and the model."""

import time
from dataclasses import asdict
from pathlib import Path

import pytest

from support.pictures import settings_of
from support.recordings import coloured, write_bag
from support.rig import CHECK, FakeModel
from vlm_genai_ros.core.frames import Chunk
from vlm_genai_ros.core.record import CheckAnswer, Record
from vlm_genai_ros.offline.evaluation import runs
from vlm_genai_ros.offline.evaluation.comparing import compare
from vlm_genai_ros.offline.evaluation.report.render import render_report
from vlm_genai_ros.offline.evaluation.scores import SCHEMA, Scores
from vlm_genai_ros.offline.evaluation.verdict import decide
from vlm_genai_ros.offline.evaluation.wording.summary import summarise
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.labels.reading import Label, parse_labels
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.driver import Answered

WORDS = {'y': 'yes', 'n': 'no', '?': 'unknown', '!': 'unknown'}
UNDETECTED = CheckAnswer('unknown', error='No person.', undetected=True, state='unknown')
# Entries of the model's records that the model did not give.
OTHERS = {
    'd': UNDETECTED,
    'b': CheckAnswer.unseen('dark'),
    's': CheckAnswer('yes', 0.9, by='scout', state='yes'),
}


@pytest.fixture
def run_of(monkeypatch, tmp_path):
    """Return a function of rows of letters: each is an answer, a space none, and ! a failure.

    The model's row may also have the letters of `OTHERS`.
    """
    monkeypatch.setattr(runs, 'live_records', lambda recording, backend, scout, timed: timed)

    def make(labels, scout, model, rate=1, **values):
        def answers(recording, *unused):
            for (entry, seen), *letters in zip(recording.read(), scout, model, strict=True):
                for by, letter, seconds in zip(('scout', None), letters, (0.1, 2.0), strict=True):
                    if word := WORDS.get(letter):
                        chance = {'yes': 0.8, 'no': 0.2}.get(word, 0.5) + entry.number % 7 / 100
                        error = 'It broke.' if letter == '!' else None
                        checks = {'c': CheckAnswer(word, chance, error=error, state=word)}
                        record = Record(checks=checks, timestamp=seen.stamp, by=by)
                        yield Answered(Chunk('', (seen,)), record, [], seconds)
                    elif letter in OTHERS:
                        record = Record(checks={'c': OTHERS[letter]}, timestamp=seen.stamp)
                        yield Answered(Chunk('', (seen,)), record, [], 0.0)

        monkeypatch.setattr(runs, 'replay', answers)
        settings = settings_of(**CHECK, **values)
        bag = tmp_path / str(len(list(tmp_path.iterdir()))) / 'bag'
        recording = Recording(str(write_bag(bag, coloured('r' * len(scout), rate=rate))), settings)
        run = runs.Run('a', LabelSet(labels, [recording]), settings)
        list(run.play(FakeModel(settings), None, lambda: None))
        return run

    return make


def page_of(run):
    results = {run.name: run.checks}
    verdict = decide(results)
    summary = summarise(verdict, [run.scores], results, comparisons=[])
    scores = Scores(SCHEMA, summary, [run.scores], comparisons=[])
    return render_report([run], scores, verdict, problems=[], warnings=[])


def test_the_scout_decides_unless_it_doubts_and_the_model_answers(run_of):
    labels = [Label(0, 3, 'c', 'yes'), Label(4, 8, 'c', 'no')]
    run = run_of(labels, 'yy??nn??n', 'ynyn  ? n', checks__c__taught='c.taught')
    scores = asdict(run.scores)
    figures = scores['checks']['c']
    assert [scores[k] for k in ('chunks', 'scout_frames', 'seconds_per_chunk')] == [6, 9, 2]
    assert (figures['chunks'], figures['accuracy']) == (9, 6 / 9)
    assert figures['decided_by'] == {'scout': 5, 'model': 2, 'detector': 0, 'nobody': 2}
    assert (figures['audits'], figures['audit_agreement']) == (3, 2 / 3)
    assert (figures['best_threshold'], run.tally.faults()) == (None, [])
    assert 'the scout decided' in page_of(run)


def test_a_taught_checks_threshold_goes_by_its_real_name(run_of):
    labels = [Label(5 * i, 5 * i + 4, 'c', WORDS['ny'[i % 2]]) for i in range(12)]
    values = {'checks__c__taught': 'c.taught', 'checks__c__taught_threshold': 0.16}
    # The scout's probability is about 0.5 where it answers unknown, and 0.8 where it says yes.
    page = page_of(run_of(labels, '?????yyyyy' * 6, 'y' * 60, **values))
    assert '<code>checks.c.taught_threshold: 0.16</code>' in page
    assert 'try checks.c.taught_threshold: 0.7 in place of 0.16' in page
    assert 'for the scout alone' in page and 'checks.c.threshold' not in page


def test_what_the_model_was_not_asked_does_not_count_as_its_work(run_of):
    labels = [Label(0, 3, 'c', 'yes'), Label(4, 7, 'c', 'no')]
    run = run_of(labels, ' ' * 8, 'yysdddbn')
    scores = run.scores
    assert (scores.chunks, scores.scout_frames, scores.seconds_per_chunk) == (3, 1, 2)
    figures = scores.checks['c']
    assert figures.decided_by == {'scout': 1, 'model': 3, 'detector': 3, 'nobody': 1}
    assert figures.undetected == {'yes': 1, 'no': 2}
    words = 'The detector kept 3 of 8 scored frames from the model, 1 labelled yes and 2 labelled'
    assert words in page_of(run)


def test_a_detector_that_rightly_sees_nothing_beats_a_constant_answer(run_of):
    labels = [Label(5 * i, 5 * i + 4, 'c', WORDS['ny'[i % 2]]) for i in range(12)]
    figures = run_of(labels, ' ' * 60, 'dddddyyyyy' * 6).scores.checks['c']
    assert (figures.f1, figures.baseline.beaten) == (1, True)


@pytest.mark.parametrize('chunk_size', [1, 2])
def test_a_frame_that_the_detector_passed_over_is_no_extra_answer(run_of, monkeypatch, chunk_size):
    def passed_over(wanted, backend, scout, obey_detectors):
        assert obey_detectors
        return [(frame, Record(checks={'c': UNDETECTED})) for frame in wanted]

    monkeypatch.setattr(runs, 'answer_frames', passed_over)
    labels = [Label(time, time, 'c', 'yes', use='score') for time in range(3)]
    values = {'checks__c__when_topic': '/people', 'chunk_size': chunk_size}
    figures = run_of(labels, '   ', 'yd ', **values).scores.checks['c']
    assert (figures.chunks, figures.extra_chunks, figures.undetected) == (3, 0, {'yes': 2})
    assert figures.recall == 1 / 3


def test_a_failing_scout_fails_the_run(run_of):
    run = run_of([Label(0, 1, 'c', 'yes')], 'y!', '  ', checks__c__taught='c.taught')
    assert run.tally.faults() == ['a: the scout failed on 1 frames. The first failure: It broke.']


@pytest.mark.parametrize(('rate', 'left_out'), [(1, 3), (5, 5)])
def test_a_taught_check_is_not_scored_beside_what_taught_it(run_of, rate, left_out):
    labels = [Label(0, 9 / rate, 'c', 'yes'), Label(5 / rate, 5 / rate, 'c', 'yes', use='teach')]
    taught = run_of(labels, 'y' * 10, ' ' * 10, rate, checks__c__taught='c.taught')
    figures = asdict(taught.checks['c'].figures)
    assert (figures['chunks'], figures['teaching_chunks']) == (10 - left_out, left_out)
    assert figures['events'] == 0
    # The model is wrong only where the scout may not be scored, which is no lead for the scout.
    model = run_of(labels, ' ' * 10, 'yyyynnnyyy', rate)
    assert model.checks['c'].figures.chunks == 9
    assert compare({'a': taught.checks, 'b': model.checks})[0].difference == 0


@pytest.mark.parametrize(
    'row',
    [
        lambda i: f'{i},{i},c,{"yn"[i // 7 % 2]}',
        lambda i: f'{i},{i + 1},c,{"yn"[i % 2]}',
        lambda i: f'0,{i},c,y',
    ],
    ids=['single frames', 'ranges that touch', 'ranges that overlap'],
)
def test_ten_times_the_frames_and_labels_cost_about_ten_times_the_cpu(run_of, row):
    def cpu(count):
        text = '\n'.join(['start,end,check,answer', *map(row, range(count))])
        started = time.thread_time()
        page_of(run_of(parse_labels(text, Path('l')), ' ' * count, 'yynny' * (count // 5)))
        return time.thread_time() - started

    assert cpu(4000) < 12 * cpu(400)
