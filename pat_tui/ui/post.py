"""The selected post, in full."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from pat_tui.domain import limits
from pat_tui.domain.forum import Post
from pat_tui.domain.text import one_line, plain
from pat_tui.domain.units import format_score
from pat_tui.ui.pane import Pane


class PostView(Pane):
    BORDER_TITLE = "Post"

    DEFAULT_CSS = """
    PostView > Static { padding: 0 1; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._post: Post | None = None
        self._text = Static(markup=False)

    def compose(self) -> ComposeResult:
        yield self._text

    def show(self, post: Post | None) -> None:
        if post == self._post:
            return
        self._post = post
        self.border_title = f"Post {post.heading.id}" if post else self.BORDER_TITLE
        self._text.update(_page(post) if post else "")
        self.scroll_home(animate=False)


def _page(post: Post) -> Content:
    heading = post.heading
    standing = "with no score" if heading.score is None else f"at {format_score(heading.score)}"
    reply = "" if heading.reply_to is None else f", reply to {heading.reply_to}"
    return Content.assemble(
        (one_line(heading.title, limits.POST_TITLE), "bold"),
        (f"\n{heading.author}", "$secondary"),
        (f" {standing}{reply}\n", "$quiet"),
        plain(post.body).expandtabs(4),
    )
