"""Reading the YAML files of other benchmarks."""

from pathlib import Path
from typing import Any

import yaml

from proctor.core.errors import ProctorError
from proctor.core.read_limits import MAX_NESTING, too_deep
from proctor.core.schemas import read_text

_MOST_VALUES = 2**20
"""More values than a file within the size limit can hold, unless aliases repeat them."""


class _Shallow(yaml.scanner.Scanner):
    """A scanner that limits nesting, since its look-ahead takes time quadratic in the number of open brackets."""

    def fetch_flow_collection_start(self, kind: Any) -> None:
        if self.flow_level >= MAX_NESTING:
            raise RecursionError
        super().fetch_flow_collection_start(kind)


class _Loader(_Shallow, yaml.SafeLoader):
    pass


class _TextLoader(_Shallow, yaml.BaseLoader):
    pass


def read_yaml(path: Path, *, as_text: bool = False) -> Any:
    """Reads plain YAML, or raises YAMLError. With `as_text`, numbers and dates stay strings."""
    try:
        loader = (_TextLoader if as_text else _Loader)(read_text(path))
        if (root := loader.get_single_node()) is None:
            return None
        _check_unfolded(root, path)
        return loader.construct_document(root)
    except RecursionError:
        raise too_deep(path) from None
    except (ValueError, LookupError, AttributeError) as error:  # a value that is not what its tag or its look says
        raise yaml.YAMLError(f"A value cannot be read: {str(error)[:200]}") from None


def _check_unfolded(root: yaml.Node, path: Path) -> None:
    """Refuses a document whose aliases expand to too many values, or to a list that contains itself."""
    level, count = [root], 0
    for _ in range(MAX_NESTING + 1):
        below: list[yaml.Node] = []
        for node in level:
            if isinstance(node, yaml.MappingNode):
                below += (part for pair in node.value for part in pair)
            elif isinstance(node, yaml.SequenceNode):
                below += node.value
            if count + len(below) > _MOST_VALUES:
                raise ProctorError(f"{path} has aliases that unfold to over {_MOST_VALUES:,} values. Use fewer.")
        if not below:
            return
        level, count = below, count + len(below)
    raise too_deep(path)
