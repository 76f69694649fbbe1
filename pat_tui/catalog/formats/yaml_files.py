"""Reading YAML in bounded time and memory, which PyYAML's safe loader does not promise."""

from pathlib import Path
from typing import Any

import yaml

from pat_tui.catalog.formats.base import text_in
from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.nesting import TOO_DEEP
from pat_tui.domain.text import one_line, well_formed


class _BoundedLoader(yaml.SafeLoader):
    def fetch_more_tokens(self) -> None:
        """The scanner revisits every open bracket at every token, so deep nesting stops it here."""
        if self.flow_level + len(self.indents) > limits.NESTING:
            raise ValueError(TOO_DEEP)
        super().fetch_more_tokens()

    def construct_document(self, node: yaml.Node) -> object:
        _check_size(node)
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """YAML takes a no-break space for part of a key, which would then be silently ignored."""
        mapping = super().construct_mapping(node, deep)
        for key in mapping:
            if isinstance(key, str) and "\xa0" in key:
                raise ValueError(f"the key {key!r} holds a no-break space")
        return mapping

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> str:
        """An escape can make a lone surrogate, which could not be stored."""
        return well_formed(super().construct_scalar(node))


def read_yaml(file: Path) -> object:
    text = text_in(file.parent, file.name)
    try:
        return yaml.load(text, _BoundedLoader)
    except Exception as error:  # a value that does not fit its tag can raise any built-in error
        cause = one_line(str(error), 300)
        raise BadInput(f"{file} is not valid YAML: {cause}", "Correct it.") from None


def _check_size(root: yaml.Node) -> None:
    """Counts an alias each time that it is used, since merging one copies its contents."""
    waiting, count = [(root, 0)], 0
    while waiting:
        node, depth = waiting.pop()
        if depth > limits.NESTING:
            raise ValueError(TOO_DEEP)
        if isinstance(node, yaml.CollectionNode):
            pairs = node.value if isinstance(node, yaml.MappingNode) else [node.value]
            children = [(child, depth + 1) for pair in pairs for child in pair]
            if (count := count + len(children)) > limits.YAML_VALUES:
                raise ValueError(f"with its aliases, it has over {limits.YAML_VALUES:,} values")
            waiting += children
        elif node.tag.endswith((":int", ":float")) and len(node.value) > limits.NUMBER_DIGITS:
            raise ValueError(f"a number has over {limits.NUMBER_DIGITS} digits")
