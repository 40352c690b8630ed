"""Decides which likely mistakes refuse efforts, and keeps a translation from forgetting any."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from mb_dynamics.core.errors import DescriptionError, unknown_name
from mb_dynamics.description.document import SUBJECTS, Document
from mb_dynamics.description.writing import add, settings_of
from mb_dynamics.model.mechanism import Mechanism


def with_likely_mistakes(
    mechanism: Mechanism, document: Document, trust: Sequence[str], translated: Collection[str]
) -> Mechanism:
    """`translated` are the findings whose cause may be gone from the rewritten document.

    Unless trusted, each is written into it as <unresolved>, which refuses efforts in its turn.
    """
    for tag in document.root.iterfind("{*}mb_dynamics/{*}unresolved"):
        document.allow_only(tag, ("subject",))
        subject = document.choice(tag, "subject", "subject", SUBJECTS)
        text = f"{document.location(tag)}: the original of this file was refused: {tag.text}"
        document.likely_mistakes[text] = subject
    trusted = _trusted(document, trust)
    found = {text: kind for text, kind in document.likely_mistakes.items() if kind not in trusted}
    for text in filter(found.__contains__, translated):
        tag = add(settings_of(document.root), "unresolved", subject=found[text])
        tag.text = "".join(each if each.isprintable() else " " for each in text)
    return replace(mechanism, likely_mistakes=tuple(found), trusted=trusted)


def _trusted(document: Document, trust: Sequence[str]) -> tuple[str, ...]:
    stated = document.root.find("{*}mb_dynamics[@trust]")
    trusted = dict.fromkeys((*([] if stated is None else stated.get("trust", "").split()), *trust))
    for subject in trusted:
        if subject not in SUBJECTS:
            raise DescriptionError(f"trust: {unknown_name('subject', subject, SUBJECTS)}")
    return tuple(trusted)
