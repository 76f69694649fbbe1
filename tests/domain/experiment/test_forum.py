from pat_tui.domain.experiment.forum import Heading, listed

HEADINGS = [Heading(number, "a1", f"Post {number}", None, None) for number in range(1, 151)]
EVERY_POST = range(1, 151)


def test_a_team_under_64_sees_every_title():
    assert listed(HEADINGS, 63, read=EVERY_POST) == HEADINGS


def test_a_large_team_sees_the_newest_hundred_titles_and_the_unread():
    shown = listed(HEADINGS, 64, read=set(EVERY_POST) - {3, 120})
    assert [heading.id for heading in shown] == [3, *range(51, 151)]


def test_a_large_team_with_few_posts_sees_them_all():
    assert listed(HEADINGS[:100], 64, read=EVERY_POST) == HEADINGS[:100]
