"""Terms as NumPy, text, LaTeX and MathML, and the lines of a whole derivation."""

from . import spelling  # noqa: F401  (it fills the writer's table)
from .identifiers import Identifiers, identifier
from .notations import CODE, LATEX, MATHML, TEXT, Notation, with_layer
from .page import Page
from .writer import Glossary, Writer

__all__ = [
    "CODE",
    "LATEX",
    "MATHML",
    "TEXT",
    "Glossary",
    "Identifiers",
    "Notation",
    "Page",
    "Writer",
    "identifier",
    "with_layer",
]
