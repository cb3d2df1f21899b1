"""YAML as plain text. Import it where it is used: a start on an unchanged vault may parse none."""

import yaml
from yaml import YAMLError

from cogvec_indexer.formats.markdown.frontmatter import MAX_BRACKETS, NULLS

__all__ = ["YAMLError", "load"]


def load(text: str) -> object:
    """Strings, lists and mappings only."""
    return yaml.load(text, _PlainLoader)


class _PlainLoader(yaml.BaseLoader):
    """A YAML loader that builds no objects, and keeps `no`, `1.10` and dates as they were typed."""

    def fetch_flow_collection_start(self, TokenClass: type) -> None:
        """Each token costs the scanner a look at every bracket that is open."""
        if self.flow_level >= MAX_BRACKETS:
            raise RecursionError("nested too deeply")
        super().fetch_flow_collection_start(TokenClass)

    def construct_scalar(self, node: yaml.ScalarNode) -> str:
        """A null is empty. An escape may give half a surrogate pair, which no store would take."""
        if node.style is None and node.value in NULLS:
            return ""
        text = str(super().construct_scalar(node))
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
