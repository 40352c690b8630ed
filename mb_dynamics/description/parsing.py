"""Parses XML within the limits on size, for a description or a file that it includes."""

from lxml import etree

from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.description import limits
from mb_dynamics.description.document import Element
from mb_dynamics.description.lenient_xml import well_formed


def parse_xml(content: bytes, encoding: str | None, label: str) -> Element:
    limits.check_bytes(content, label)
    if b"<!ENTITY" in content:
        raise DescriptionError(f"{label} declares XML entities, which are not read; write them out")
    parser = etree.XMLParser(resolve_entities=False, no_network=True, encoding=encoding)
    try:
        root = etree.fromstring(well_formed(content), parser)
    except etree.XMLSyntaxError as error:
        raise DescriptionError(f"{label} is not well-formed XML: {error.msg}") from None
    limits.check_nesting(root, label)
    return root
