"""The console's colours."""

from textual.theme import Theme

DARK = Theme(
    name="pat-dark",
    primary="#7aa2f7",
    secondary="#56c7d9",
    accent="#c099ff",
    success="#7fd88f",
    warning="#f0b860",
    error="#ff6b81",
    foreground="#d5daf0",
    background="#12141d",
    surface="#1a1d2a",
    panel="#242839",
    variables={"quiet": "#8890b0", "faint": "#3a405a"},
)

LIGHT = Theme(
    name="pat-light",
    primary="#2a5bc8",
    secondary="#0b7285",
    accent="#7b3fc4",
    success="#1c7a38",
    warning="#9a5c00",
    error="#c4213f",
    foreground="#23283a",
    background="#fafafc",
    surface="#eceef5",
    panel="#dfe2ee",
    dark=False,
    variables={"quiet": "#626a85", "faint": "#bcc1d4"},
)
