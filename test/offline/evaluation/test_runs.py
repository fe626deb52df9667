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
from vlm_genai_ros.offline.evaluation.scores import Scores, Verdict
from vlm_genai_ros.offline.evaluation.verdict import Offer
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.labels.reading import Label, parse_labels
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.driver import Answered

WORDS = {'y': 'yes', 'n': 'no', '?': 'unknown', '!': 'unknown'}


@pytest.fixture
def run_of(monkeypatch, tmp_path):
    """Return a function of rows of letters: each is an answer, a space none, and ! a failure."""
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

        monkeypatch.setattr(runs, 'replay', answers)
        settings = settings_of(**CHECK, **values)
        bag = tmp_path / str(len(list(tmp_path.iterdir()))) / 'bag'
        recording = Recording(str(write_bag(bag, coloured('r' * len(scout), rate=rate))), settings)
        run = runs.Run('a', LabelSet(labels, [recording]), settings)
        list(run.play(FakeModel(settings), None, lambda: None))
        return run

    return make


def page_of(run):
    return render_report(
        [Offer(run, 'a.yaml', [])], Scores(1, Verdict(''), [run.scores], []), [], []
    )


def test_the_scout_decides_unless_it_doubts_and_the_model_answers(run_of):
    labels = [Label(0, 3, 'c', 'yes'), Label(4, 8, 'c', 'no')]
    run = run_of(labels, 'yy??nn??n', 'ynyn  ? n', checks__c__taught='c.taught')
    scores = asdict(run.scores)
    figures = scores['checks']['c']
    assert [scores[k] for k in ('chunks', 'scout_frames', 'seconds_per_chunk')] == [6, 9, 2]
    assert (figures['chunks'], figures['accuracy']) == (9, 6 / 9)
    assert figures['decided_by'] == {'scout': 5, 'model': 2, 'nobody': 2}
    assert (figures['audits'], figures['audit_agreement']) == (3, 2 / 3)
    assert (figures['best_threshold'], run.tuned_settings(), run.faults()) == (None, None, [])
    assert 'the scout decided' in page_of(run)


def test_a_failing_scout_fails_the_run(run_of):
    run = run_of([Label(0, 1, 'c', 'yes')], 'y!', '  ', checks__c__taught='c.taught')
    assert run.faults() == ['a: the scout failed on 1 frames. The first failure: It broke.']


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
