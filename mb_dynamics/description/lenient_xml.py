"""Mends what editors and other parsers leave in XML, before it is parsed."""

import codecs
import re

_MOST_PREFIXES = 32


def in_known_encoding(content: bytes) -> tuple[bytes, str | None]:
    """Editors save UTF-16 or Windows-1252 and leave the declaration as it was."""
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
    """The parsers of Drake and ROS take a prefix that nothing declares."""
    used = dict.fromkeys(
        re.findall(rb"[<\s]([A-Za-z_]\w{0,31}):[A-Za-z_][\w.-]{0,63}[\s=/>]", content)
    )
    declared = {b"xml", b"xmlns", *re.findall(rb"xmlns:(\w{1,32})", content)}
    missing = [prefix for prefix in used if prefix not in declared][:_MOST_PREFIXES]
    declarations = b"".join(b' xmlns:%b="urn:%b"' % (prefix, prefix) for prefix in missing)
    return re.sub(rb"<robot(?=[\s>])", b"<robot" + declarations, content) if missing else content
