"""The raters' page. Serving it needs the extra ``objadapt[serve]``."""

from objadapt.page._server import Page, serve

__all__ = ["Page", "serve"]
