"""What the page of a list says and shows, in real Chromium."""

import base64
import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from support import list_page
from support.list_page import NIGHT, TODAY, YESTERDAY, card, numbers, report, shot, words
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.pictures import to_jpeg
from vlm_genai_ros.offline.rounds.layout import previews
from vlm_genai_ros.offline.rounds.layout.entries import entries_of
from vlm_genai_ros.offline.rounds.layout.summary import Summary
from vlm_genai_ros.offline.rounds.report import EVENTS, Route, Searched, Shot

browser = list_page.browser
show = list_page.show
YES = {'blocked': {'answer': 'yes', 'probability': 0.9}}
NO = {'blocked': {'answer': 'no', 'probability': 0.2}}
FAILED = {'blocked': {'answer': 'unknown', 'error': 'It timed out'}}
SIZE = 'image => [image.naturalWidth, image.naturalHeight]'


def same(now=NO, before=NO, check='bin', **details):
    earlier = {'state': 'yes', 'answers': before}
    return card(
        check, fields={'change': 'same', 'answers': now}, earlier_fields=earlier, **details
    )


@pytest.fixture
def night(tmp_path):
    now = shot(tmp_path / 'now.jpg')
    before = shot(tmp_path / 'before.jpg', (0, 0, 255), YESTERDAY.start)
    return report(
        same(picture=now, earlier_picture=before),
        card('exit', (3, 1), fields={'change': 'missing'}, picture=now, earlier_picture=before),
        card('exit', (5, 1), fields={'change': 'new', 'answers': YES}, picture=now),
        same(YES, at=(7, 1), picture=now, earlier_picture=before),
        same(FAILED, at=(9, 1)),
        card('bin', (11, 1), source=None, fields={'change': 'not_seen'}, picture=before),
        card('bin', None, fields={'change': 'new'}, picture=now),
        card('bin', None, source=None, fields={'change': 'not_seen'}),
        searched=[TODAY],
        compared_with=[YESTERDAY],
        checks=['bin', 'exit', 'blocked', 'ladder'],
    )


def pixels(image):
    data = base64.b64decode(image.get_attribute('src').partition(',')[2])
    return np.asarray(Image.open(io.BytesIO(data)))


def test_the_top_has_the_changes_the_counts_and_the_gaps(show, night):
    page = show(night)
    assert words(page, 'h1') == '1 thing is missing, 1 is new and 1 has changed'
    assert words(page, '.tiles') == '1 Missing 1 New 1 Changed 2 Same 1 Not seen 2 Not compared'
    assert words(page, 'table') == (
        'Check Seen Missing New Changed Not seen bin 4 0 0 1 1 blocked: 1 no, 1 yes, 1 unknown '
        'exit 1 1 1 0 0 blocked: 1 yes ladder 0 0 0 0 0'
    )
    gaps = words(page, '#gaps')
    assert 'place of 1 earlier thing' in gaps and '1 of 4 answers is unknown' in gaps
    assert '2 things of the two rounds had no place' in gaps and '1 thing has no place' in gaps
    assert 'compared with yesterday runs for 100 s from 1 Mar' in words(page, '#searched')


def test_only_real_changes_come_before_the_map(show, night):
    page = show(night)
    order = page.locator('main > section').evaluate_all('all => all.map(each => each.id)')
    assert ' '.join(order) == 'missing new changed map timeline same not-seen uncompared'
    assert numbers(page, '#uncompared .card') == [7, 8]
    assert 'These are not changes.' in words(page, '#uncompared')
    assert 'for blocked was no, and is now yes.' in words(page, '#thing-4')
    # An answer that failed is no change.
    assert numbers(page, '#same .card') == [1, 5]
    assert 'In the earlier round, the answer was “no”.' in words(page, '#thing-5')


def test_a_state_that_differs_is_a_change(show):
    lamp = card('lamp', fields={'change': 'same', 'state': 'red'}, earlier_fields={'state': 'off'})
    assert 'Its state was off, and is now red.' in words(show(report(lamp)), '#changed')


@pytest.mark.parametrize(
    ('cards', 'unjudged', 'headline'),
    [
        ([same()], 0, 'Nothing has changed'),
        ([same()], 5, 'No change in what could be compared'),
        ([same(FAILED)], 0, 'No change in what could be compared'),
        ([same(), card(fields={'change': 'not_seen'})], 0, 'No change in what could be compared'),
        ([card(at=None, fields={'change': 'new'})], 0, 'Nothing could be compared'),
        ([], 0, 'No things in either round'),
    ],
)
def test_the_headline_gives_no_false_all_clear(cards, unjudged, headline):
    searched = [replace(TODAY, unjudged_seconds=unjudged)]
    listed = report(*cards, searched=searched, compared_with=[YESTERDAY])
    assert Summary(listed, entries_of(listed)).headline == headline


@pytest.mark.parametrize('width', [1200, 360])
def test_a_mailed_page_has_both_close_ups_side_by_side(show, night, tmp_path, width):
    page = show(night, tmp_path / 'mail', width)
    earlier, now = page.locator('#thing-2 img').all()
    assert earlier.bounding_box()['y'] == now.bounding_box()['y']
    assert (pixels(earlier)[..., 2] > 200).mean() > 0.5 < (pixels(now)[..., 0] > 200).mean()
    assert 'has no picture of this place' in words(page, '#thing-3')
    assert page.evaluate('document.documentElement.scrollWidth') == width
    now.click()
    page.wait_for_function('() => document.querySelector("dialog img").naturalWidth === 640')
    assert page.locator('dialog img').last.evaluate(SIZE) == [640, 360]


def test_with_no_room_a_whole_picture_comes_from_the_folder(show, night, tmp_path, monkeypatch):
    monkeypatch.setattr(previews, '_BUDGET', 1000)
    page = show(night)
    page.click('#thing-1 img')
    page.wait_for_function('() => document.querySelector("dialog img").naturalWidth === 640')
    assert page.get_attribute('dialog a', 'href') == 'now.jpg'
    mailed = show(night, tmp_path / 'mail')
    mailed.click('#thing-1 img')
    mailed.get_by_text('now.jpg is not beside this page').wait_for()
    assert mailed.locator('dialog img').evaluate(SIZE) == [96, 72]


def test_pictures_share_a_budget_and_changes_get_more(tmp_path, monkeypatch):
    monkeypatch.setattr(previews, '_BUDGET', 150_000)
    noise = np.random.default_rng(0).integers(0, 256, (360, 640, 3), np.uint8)
    (tmp_path / 'noise.jpg').write_bytes(to_jpeg(noise))
    picture = Shot(tmp_path / 'noise.jpg', None, NIGHT)
    listed = report(*[same(picture=picture)] * 19, same(YES, picture=picture))
    made = previews.previews_of(entries_of(listed), has_titles=False).present.values()
    sizes = [len(each.close_up) + len(each.whole or b'') for each in made]
    assert len(sizes) == 20 and sum(sizes) <= 150_000 and sizes[-1] > 3 * sizes[0]


def test_a_picture_that_is_gone_costs_only_itself(show, tmp_path):
    page = show(report(card(picture=Shot(tmp_path / 'gone.jpg', None, NIGHT))))
    assert 'There is no picture.' in words(page, '#thing-1')


@pytest.mark.parametrize(
    ('entry', 'said'),
    [
        ({'error': 'It timed out'}, 'unknown There is no answer. It timed out.'),
        ({'pending': True}, 'unknown The answer had not come yet'),
        ({'text': 'Maybe', 'probability': 0.1}, 'unknown The model gave no clear verdict. It sa'),
        ({'answer': 'no', 'probability': 0.2}, 'no 80% likely'),
        ({'answer': 'hair', 'probabilities': {'hair': 0.999}}, 'hair over 99% likely'),
    ],
)
def test_an_answer_says_how_likely_or_why_not(show, entry, said):
    page = show(report(card(fields={'answers': {'head': {'answer': 'unknown'} | entry}})))
    assert words(page, '.answer').startswith(f'head: {said}')


def test_times_are_local_with_the_span_and_the_pictures_own(show, night):
    page = show(night)
    text = words(page, '#thing-1')
    assert 'for 10 s, from 23:59:55 to 3 Mar 2026, 00:00:05.' in text
    assert 'Picture 2 Mar 2026, 23:59:57' in text and 'Europe/Berlin' in words(page, '#zone')
    assert 'Earlier 1 Mar 2026, 23:59:50' in words(page, '#thing-2')


def test_stamps_that_are_no_dates_count_into_their_sources_which_are_grouped(show, tmp_path):
    one = Searched('one.mp4', 1000 * SECOND, 100.0, 0.0)
    two = replace(one, name='two.mp4')
    picture = shot(tmp_path / 'a.jpg', stamp=1007 * SECOND)
    cards = [card(source=each, seconds=(5, 75), picture=picture) for each in (one, two, one, two)]
    page = show(report(*cards, kind=EVENTS, searched=[one, two]))
    assert numbers(page, '.card') == [1, 3, 2, 4] and '1970' not in words(page, 'body')
    assert 'at 7.0 s It was in view for 70 s, from 5.0 s to 1:15 min.' in words(page, '#event-1')
    assert page.locator('#all h3').all_inner_texts() == ['In one.mp4', 'In two.mp4']


def test_bars_have_numbers_their_kinds_colour_and_room_of_their_own(show):
    page = show(report(card(), card(), card('exit', seconds=(100, 100))), width=360)
    first, second, last = (bar.bounding_box() for bar in page.locator('.bar b').all())
    row = page.locator('.lanes').last.bounding_box()
    assert page.locator('.bar').all_inner_texts() == ['1', '2', '3']
    assert first['y'] + first['height'] <= second['y']
    assert row['x'] + row['width'] - 30 < last['x'] < row['x'] + row['width'] - last['width'] / 2
    bar = page.locator('.bar').last.evaluate('x => getComputedStyle(x, ":after").backgroundColor')
    assert bar == page.locator('.legend .symbol').last.evaluate('x => getComputedStyle(x).color')


def test_an_empty_list_says_what_was_searched_and_what_went_wrong(show):
    searched = [replace(TODAY, unjudged_seconds=40.0), Searched('robot', 0, 0.0)]
    problems = [f'TF does not connect {number}.' for number in range(40)]
    page = show(report(searched=searched, checks=['bin'], problems=problems, notes=['A note.']))
    text = words(page, 'body')
    assert words(page, 'h1') == 'No things in what could be judged'
    assert 'bin 0' in text and 'today runs for 100 s' in text and 'A note.' in text
    assert '40 s of 100 s of footage went unjudged, which is 40%.' in text
    assert 'Evidence does not say' in text and 'Nothing could be placed in the frame map' in text
    page.click('text=Show 35 more problems')
    assert 'TF does not connect 39.' in words(page, '.problem')


def test_filters_narrow_the_cards_the_map_and_the_timeline_together(show, night):
    page = show(night)
    page.select_option('[name=change]', label='Any change (3)')
    assert numbers(page, '.card') == numbers(page, '.mark') == [2, 3, 4]
    page.select_option('[name=answer]', label='blocked: yes (2)')
    page.select_option('[name=check]', label='exit (2)')
    assert numbers(page, '.card') == numbers(page, '.mark') == numbers(page, '.bar') == [3]
    assert page.locator('.timeline .name:visible').count() == 1
    page.select_option('[name=answer]', label='blocked: no (1)')
    assert page.is_visible('#no-match')
    page.click('.tiles .missing')
    assert len(numbers(page, '.card')) == 8 and not page.is_visible('#filtered')


def test_paper_is_white_and_names_the_filter(show, night):
    page = show(night, color_scheme='dark')
    ground = '() => getComputedStyle(document.body).backgroundColor'
    assert page.evaluate(ground) == 'rgb(17, 21, 27)'
    page.select_option('[name=check]', label='exit (2)')
    page.emulate_media(media='print')
    assert page.evaluate(ground) == 'rgb(255, 255, 255)' and not page.is_visible('#filters')
    assert words(page, '#filtered') == 'Filtered by “exit”, this page shows 2 of 8.'


def test_it_can_be_read_without_its_script(show, night):
    page = show(night, java_script_enabled=False)
    assert len(numbers(page, '.card')) == 8 and len(numbers(page, '.mark')) == 6
    assert 'from 22:59:55 UTC to 23:00:05 UTC' in words(page, '#thing-1')
    assert page.locator('button:visible, select:visible').count() == 0
    page.click('.mark[data-opens="2"]')
    assert page.url.endswith('#thing-2')
    page.click('#thing-1 img')
    page.wait_for_url('**/now.jpg')


def test_names_and_answers_stay_text(show, tmp_path):
    text = '"\'></script></style></title><em id=x onclick=y>{{ 1 }}&amp;'
    source = Searched(text, NIGHT, 9.0, 0.0)
    answers = {text: {'answer': text}, 'other': {'answer': 'unknown', 'text': text}}
    fields = dict.fromkeys(('id', 'state', 'camera', 'description'), text) | {'answers': answers}
    picture = shot(tmp_path / 'a #"<em>.jpg')
    odd = card(text, None, source=source, fields=fields, picture=picture, seen_from=(text, 0, 0))
    others = {'problems': [text], 'notes': [text], 'routes': [Route(text, [(0, 0), (1, 1)])]}
    page = show(report(odd, card(), searched=[source, TODAY], **others))
    page.select_option('[name=check]', index=1)
    page.click('.mark:visible')
    page.get_by_text('Open it at full size').wait_for()
    assert page.locator('em, [onclick]').count() == 0 and page.locator('script').count() == 1
    assert words(page, 'dialog blockquote') == text and text in words(page, '#shown')
    assert page.get_attribute('.mark[data-opens="1"]', 'title') == f'1. {text}: {text}'


def test_only_its_own_script_may_run(show, night):
    policy = show(night).get_attribute('[http-equiv]', 'content').split('; ')
    (scripts,) = [each.split()[1:] for each in policy if each.startswith('script-src')]
    assert "default-src 'none'" in policy and [each[:8] for each in scripts] == ["'sha256-"]
