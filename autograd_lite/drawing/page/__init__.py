"""The page that steps through both passes: one file, which needs no network."""

from .document import Page
from .file import as_html, laid_out, script, still, style

__all__ = ["Page", "as_html", "laid_out", "script", "still", "style"]
