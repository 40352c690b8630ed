"""Repairs, before parsing, the faults in XML that editors introduce and other parsers accept."""

import codecs
import re

_MAX_PREFIXES = 32
# A comment that does not end matches too, or the search would take quadratic time.
_COMMENT = re.compile(rb"(?s)<!--(.*?)(-->|\Z)")
_BEFORE_TOP = re.compile(rb"(?s)<!--.*?(?:-->|\Z)|<\?xml\s[^<>]*\?>|<[A-Za-z_][\w.:-]*")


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


def well_formed(content: bytes) -> bytes:
    """Repair what TinyXML accepts, as in urdfdom and SDFormat. Lines keep their numbers."""
    content = _COMMENT.sub(lambda c: b"<!--" + re.sub(rb"-(?=-|\Z)", b"- ", c[1]) + c[2], content)
    content = re.sub(rb"(</?\w{1,32}:):", rb"\1", content)  # As in Gazebo's <gz::system_priority>.
    declaration = None
    for found in _BEFORE_TOP.finditer(content):
        if found[0].startswith(b"<?"):
            declaration = found
        elif not found[0].startswith(b"<!--"):
            content = content[: found.end()] + _missing_prefixes(content) + content[found.end() :]
            break
    if declaration is None:
        return content
    # The declaration must come first, and have the version 1.0.
    encoding = re.search(rb"""\sencoding\s*=\s*["'][\w.-]+["']""", declaration[0])
    valid = b'<?xml version="1.0"%b?>' % (encoding[0] if encoding else b"")
    lines = b"\n" * (declaration[0].count(b"\n") - valid.count(b"\n"))
    return valid + content[: declaration.start()] + lines + content[declaration.end() :]


def _missing_prefixes(content: bytes) -> bytes:
    """Return declarations of the namespace prefixes that lack one, which Drake and ROS accept."""
    used = re.findall(rb"[<\s]([A-Za-z_]\w{0,31}):[A-Za-z_][\w.-]{0,63}[\s=/>]", content)
    declared = {b"xml", b"xmlns", *re.findall(rb"xmlns:(\w{1,32})", content)}
    missing = [prefix for prefix in dict.fromkeys(used) if prefix not in declared][:_MAX_PREFIXES]
    return b"".join(b' xmlns:%b="urn:%b"' % (prefix, prefix) for prefix in missing)
