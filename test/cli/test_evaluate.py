import json
import subprocess
import sys
import time

import pytest

from support.pictures import DATA, ROOT, needs_data
from support.recordings import coloured, write_bag
from support.server import completion
from vlm_genai_ros.settings.params_file import read_params


@pytest.fixture
def evaluate(cli, server, tmp_path):
    """Scores a bag whose colours are `ggrrrbgr`, labelled red from 2 s to 5 s."""
    bag = write_bag(tmp_path / '<b>ag', coloured('ggrrrbgr'))
    (tmp_path / 'labels.csv').write_text('start,end,check,answer\n0,1,c,no\n2,5,c,yes\n6,7,c,no\n')
    base = ['evaluate', bag, '--labels', tmp_path / 'labels.csv', '--output', tmp_path / 'out']
    values = {**server.parameters, 'check_names': '[c]', 'checks.c.question': 'Is it red?'}

    def run(*arguments, **more):
        return cli(*base, *arguments, **(values | more))

    run.arguments = [*base, *(f'-p{name}:={value}' for name, value in values.items())]
    run.runs = lambda: json.loads((tmp_path / 'out/scores.json').read_text())['runs']
    return run


def test_runs_side_by_side_with_their_saved_settings(evaluate, tmp_path):
    for name, confirm in (('eager', 1), ('wary', 2)):
        (tmp_path / f'{name}.yaml').write_text(
            f'vlm: {{ros__parameters: {{checks.c.confirm: {confirm}}}}}'
        )
    done = evaluate(
        '--params-file', tmp_path / 'eager.yaml', '--params-file', tmp_path / 'wary.yaml'
    )
    assert (done.returncode, [run['name'] for run in evaluate.runs()]) == (0, ['eager', 'wary'])
    keys = (
        'chunks',
        'accuracy',
        'precision',
        'recall',
        'event_recall',
        'time_to_detect_s',
        'false_alarms_per_hour',
    )
    figures = [[run['checks']['c'][key] for key in keys] for run in evaluate.runs()]
    assert figures == [[8, 0.75, 0.75, 0.75, 1, 0, 1800], [8, 0.75, 0.75, 0.75, 1, 1, 0]]
    assert read_params(tmp_path / 'out/wary.params.yaml')['checks.c.confirm'] == '2'


def test_the_terminal_says_what_the_top_of_the_page_says(evaluate, tmp_path):
    printed = evaluate().stdout.splitlines()
    verdict = json.loads((tmp_path / 'out/scores.json').read_text())['verdict']
    first = printed.index(verdict['sentences'][0])
    assert printed[first + 1 : first + 3] == [
        'It finds 1 of 1 labelled event and misses none.',
        'It raises 2 alerts, of which 1 is wrong.',
    ]
    page = (tmp_path / 'out/report.html').read_text()
    assert all(f'<p>{line}</p>' in page for line in printed[first : first + 3])


def test_the_terminal_tells_the_models_answers_from_the_scored_frames(evaluate, tmp_path):
    (tmp_path / 'labels.csv').write_text('start,end,check,answer\n0,1,c,no\n2,4,c,yes\n')
    run, check, *_ = evaluate().stdout.splitlines()
    assert run == 'default: the model answered 8 times, with 3 new inferences'
    assert check.startswith('  c, over 5 scored frames: accuracy 1.0,')


def test_the_report_says_what_the_live_delay_is_of(evaluate, tmp_path):
    evaluate()
    page = (tmp_path / 'out/report.html').read_text()
    assert 'until the alert.' in page and 'a live node finds 1 of 1 event<' in page


def test_a_single_run_goes_by_the_path_of_its_file(evaluate, tmp_path):
    (file := tmp_path / 'params.yaml').write_text('vlm: {ros__parameters: {checks.c.confirm: 1}}')
    printed = evaluate('--params-file', file).stdout
    assert f'cannot tell whether {file} does better than always answering ' in printed


def test_every_figure_of_stored_scores_keeps_its_name_and_value(evaluate):
    def holds(old, new):
        if isinstance(old, dict):
            return all(holds(old[key], new[key]) for key in old)
        return old == new

    (old,) = json.loads((ROOT / 'test/stored/scores_v1.json').read_text())['runs']
    evaluate()
    # These depend on the machine's speed.
    del old['seconds_per_chunk'], old['live_dropped_chunks'], old['checks']['c']['live']
    assert holds(old, evaluate.runs()[0])


def test_a_source_under_several_names_is_scored_once(evaluate, cli):
    verb, bag, *rest = evaluate.arguments
    assert cli(verb, bag, f'{bag}/', f'{bag}/../{bag.name}', *rest).returncode == 0
    assert evaluate.runs()[0]['checks']['c']['chunks'] == 8


def test_an_input_typed_with_a_tilde_is_not_cleared_away(evaluate, tmp_path, monkeypatch):
    monkeypatch.setenv('HOME', str(tmp_path))
    evaluate()
    (saved,) = (tmp_path / 'out').glob('*.params.yaml')
    assert evaluate(f'--params-file=~/out/{saved.name}').returncode == 0
    assert saved.exists()


def test_a_rerun_is_free_and_a_new_question_costs_only_itself(evaluate, server):
    evaluate()
    first, count = evaluate.runs(), server.count
    evaluate()
    assert (evaluate.runs(), server.count, count) == (first, 3, 3)
    evaluate(check_names='[c,d]', checks__d__question='Is it blue?')
    assert server.count == 6
    evaluate(system_prompt='Be brief.')
    assert server.count == 9


def test_an_empty_reply_is_asked_for_again_in_the_next_run(evaluate, server):
    server.respond, working = lambda body: completion(None), server.respond
    assert evaluate().returncode == 1
    server.respond = working
    assert evaluate().returncode == 0


def test_a_killed_run_leaves_the_last_results_and_resumes(evaluate, server, tmp_path):
    def results():
        return {file: file.read_bytes() for file in tmp_path.glob('out/[!.c]*')}

    evaluate(system_prompt='Be brief.')
    before, server.count = results(), 0
    server.script = [None, None, lambda handler: time.sleep(5)]
    with subprocess.Popen([sys.executable, '-m', 'vlm_genai_ros', *evaluate.arguments]) as process:
        while server.count < 3 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert (results(), len(before)) == (before, 4)
    assert (evaluate().returncode, server.count) == (0, 4)


def test_thresholds_fail_the_job(evaluate):
    assert evaluate('--min', 'accuracy=0.75', '--max', 'c:unknown_rate=0').returncode == 0
    done = evaluate('--min', 'accuracy=0.8')
    assert (done.returncode, 'accuracy 0.75' in done.stderr) == (1, True)
    assert evaluate('--min', 'accuracy=80').returncode == 2


def test_the_report_stands_alone_and_text_stays_text(evaluate, server, tmp_path):
    server.respond = lambda body: completion('<script>alert(1)</script>')
    evaluate()
    page = (tmp_path / 'out/report.html').read_text()
    assert evaluate.runs()[0]['checks']['c']['unknown_rate'] == 1
    assert page.count('src="data:image/jpeg') == page.count('src=') == 8
    assert '&lt;script&gt;' in page
    assert not any(text in page for text in ('<script', '<b>ag', 'href='))


def test_labels_that_fit_nothing_or_disagree_are_reported(evaluate, tmp_path):
    header = 'start,end,check,answer,source\n0,3,c,no,\n'
    (tmp_path / 'labels.csv').write_text(header + '0,1,cc,no,\n50,60,c,no,\n0,1,c,yes,other.mp4')
    errors = evaluate().stderr
    for words in (
        "line 3: there is no check 'cc'",
        'line 4: no sampled frame',
        'line 5: no source',
    ):
        assert words in errors
    (tmp_path / 'labels.csv').write_text(header + '2,5,c,yes,')
    done = evaluate()
    assert (done.returncode, 'line 2 and line 3' in done.stderr) == (2, True)


@needs_data
@pytest.mark.parametrize(
    ('rate', 'chunks'), [(0.2, 24), pytest.param(1, 133, marks=pytest.mark.slow)]
)
def test_the_real_model_finds_the_visitors(cli, tmp_path, rate, chunks):
    video = DATA / 'videos/visitors.mp4'
    done = cli(
        'evaluate',
        video,
        '--labels',
        video.with_suffix('.labels.csv'),
        '--output',
        tmp_path,
        '--min',
        'accuracy=0.97',
        '--min',
        'event_recall=1',
        frame_rate=rate,
        check_names='[person]',
        checks__person__question='Is there a person?',
    )
    assert done.returncode == 0, done.stderr[-500:]
    assert f'person, over {chunks} scored frames:' in done.stdout
