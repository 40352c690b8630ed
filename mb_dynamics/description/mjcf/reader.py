"""The entry point, which needs MuJoCo only when it is called."""

from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.description.document import Document
from mb_dynamics.description.mjcf.includes import inline_files
from mb_dynamics.description.mjcf.sizes import check_sizes


def from_mjcf(document: Document) -> Document:
    inline_files(document)
    check_sizes(document, document.root)
    try:
        from mb_dynamics.description.mjcf.conversion import convert
    except ImportError as error:
        raise DescriptionError(
            f"{document.label} is MJCF, which is read with MuJoCo ({error}). Install it with: "
            "pip install 'mb_dynamics[mjcf]'"
        ) from None
    convert(document)
    return document
