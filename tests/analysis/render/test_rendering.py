import asyncio
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from rich.cells import cell_len

from pat_tui.analysis import plot_lines, report, to_html, to_text
from pat_tui.domain.experiment.growth import Change
from pat_tui.domain.experiment.steering import Command
from pat_tui.domain.verdict import Verdict
from tests.analysis.made import QUARTER, sheet, spec_of
from tests.support.stored_run import stored_run

HOSTILE = '<script>"$\\x{$\x1b[2J漢\uffff'


async def _hostile_runs(root):
    for size in (1, 2):
        spec = spec_of(10, size, task=HOSTILE, label=f"{HOSTILE}{size}", model=HOSTILE)
        async with stored_run(root / str(size), spec) as run:
            for index, member in enumerate(spec.members):
                for _ in range(4):
                    await run.turn(member.agent, QUARTER, gpu_seconds=2)
                verdict = Verdict("valid", index**0.5, metrics={HOSTILE: index % 3})
                await run.submit(member.agent, verdict)
            await run.writer.changes(Change(Command(action="exclude", target="t1", reason=HOSTILE)))
            await run.finish()


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    asyncio.run(_hostile_runs(root))
    return report(root, baseline=f"{HOSTILE}1")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_untrusted_text_stays_text(hostile):
    page = Page(to_html(hostile))
    assert "script" not in {tag for tag, _ in page.tags}
    assert "excluded: <script>" in page.text
    assert "\x1b" not in page.text
    links = [attrs[key] for _, attrs in page.tags for key in ("src", "href") if key in attrs]
    assert all(link.startswith(("#", "data:image/svg+xml;base64,")) for link in links)
    images = [attrs["src"] for tag, attrs in page.tags if tag == "img"]
    assert images == [attrs["href"] for _, attrs in page.tags if "download" in attrs]
    figures = [ElementTree.fromstring(b64decode(url.partition(",")[2])) for url in images]
    assert len(figures) == 8
    assert not any(node.tag.endswith("script") for svg in figures for node in svg.iter())
    assert '<script>"$\\x{$' in "".join(figures[0].itertext())


@pytest.mark.parametrize("width", [60, 80])
def test_the_terminal_report_opens_with_the_answer_and_fits(hostile, width):
    text = to_text(hostile, width)
    assert text.startswith(hostile.answer.sentence[:10])
    assert max(map(cell_len, text.splitlines())) <= width
    assert "\x1b" not in text


def test_a_plot_puts_each_group_where_it_belongs_with_its_own_marker(tmp_path):
    groups = report(sheet(tmp_path / "s.csv", {1: [0, 0, 4, 4], 2: [6, 10]})).groups
    assert plot_lines(groups, 44, 8) == [
        "    10 |                           ........x",
        "       |                  x........",
        "       |",
        "       |              ....o.........o......o",
        "     2 |o.............",
        "       +------------------------------------",
        "agents  1                 2                4",
        "o solo agents   x teams of 2   * overlap",
    ]


@pytest.mark.parametrize(("width", "height"), [(0, 0), (20, 8), (30, 5), (200, 50)])
def test_a_plot_never_outgrows_its_room(hostile, width, height):
    lines = plot_lines(hostile.groups, width, height)
    assert len(lines) in (0, height)
    assert all(cell_len(line) <= width for line in lines)
