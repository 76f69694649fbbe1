"""The tabs of a run's screen, one in each file. A new file needs no registering."""

from importlib import import_module
from pkgutil import iter_modules

from pat_tui.ui.run.view import View


def all_views() -> list[type[View]]:
    for module in iter_modules(__path__, f"{__name__}."):
        import_module(module.name)
    return sorted(View.__subclasses__(), key=lambda view: view.KEY)
