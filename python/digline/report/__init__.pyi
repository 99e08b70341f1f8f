from ..words import LOCALES as LOCALES
from ..words import Locale as Locale
from .cases import CaseEntry as CaseEntry
from .cases import CaseHistory as CaseHistory
from .cases import case_history as case_history
from .cases import suspension_snippet as suspension_snippet
from .facts import Headline as Headline
from .facts import Staleness as Staleness
from .facts import headline as headline
from .html.document import render_html as render_html
from .html.document import render_run_html as render_run_html

__all__ = [
    "LOCALES",
    "CaseEntry",
    "CaseHistory",
    "Headline",
    "Locale",
    "Staleness",
    "case_history",
    "headline",
    "render_html",
    "render_run_html",
    "suspension_snippet",
]
