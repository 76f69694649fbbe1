import ast
import re
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

TESTS = Path(__file__).parent
SOURCES = sorted((TESTS.parent / "pat_tui").rglob("*.py"))


def test_no_class_name_is_defined_twice():
    places = defaultdict(list)
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(str(path))
    assert places
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_no_package_has_over_15_files():
    folders = {path.parent for path in SOURCES}
    sizes = Counter(folder for folder in folders for path in folder.iterdir() if path.is_file())
    assert sizes
    assert {folder: size for folder, size in sizes.items() if size > 15} == {}


def test_no_import_is_circular():
    """Imports inside functions, and those only for type checking, count too."""
    graph = grimp.build_graph("pat_tui", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100


def test_the_benchmarks_use_the_tests_and_not_the_reverse():
    """The tests of the benchmarks themselves are in benchmarks/tests."""
    importing = re.compile(r"^ *(from|import) benchmarks\b", re.MULTILINE)
    assert [path for path in TESTS.rglob("*.py") if importing.search(path.read_text())] == []
