"""Repairs, before parsing, the faults in XML that editors introduce and other parsers accept."""

import codecs
import re

_MAX_PREFIXES = 32


def in_known_encoding(content: bytes) -> tuple[bytes, str | None]:
    """Return the content and its encoding, or None for the one that the XML declares.

    Editors save as UTF-16 or Windows-1252 without changing the declaration.
    """
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace").lstrip().encode(), "utf-8"
    content = content.removeprefix(codecs.BOM_UTF8).lstrip() if b"<?xml" in content else content
    try:
        content.decode()
    except UnicodeDecodeError:
        declares_other = re.match(rb"<\?xml[^>]*encoding=.(?!utf)", content, re.IGNORECASE)
        return content, None if declares_other else "windows-1252"
    return content, "utf-8"


def with_prefixes_declared(content: bytes) -> bytes:
    """Declare the namespace prefixes that lack a declaration, which Drake and ROS accept."""
    used = re.findall(rb"[<\s]([A-Za-z_]\w{0,31}):[A-Za-z_][\w.-]{0,63}[\s=/>]", content)
    declared = {b"xml", b"xmlns", *re.findall(rb"xmlns:(\w{1,32})", content)}
    missing = [prefix for prefix in dict.fromkeys(used) if prefix not in declared][:_MAX_PREFIXES]
    declarations = b"".join(b' xmlns:%b="urn:%b"' % (prefix, prefix) for prefix in missing)
    return re.sub(rb"<robot(?=[\s>])", b"<robot" + declarations, content) if missing else content
