"""Loads and renders jinja2 templates."""

from pathlib import Path
from typing import Any

import jinja2


class Renderer:
    """Renders the templates of one folder, named without their ending `.j2`."""

    def __init__(self, folder: Path) -> None:
        self._environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(folder),
            autoescape=jinja2.select_autoescape(["html.j2"]),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
        )

    def __call__(self, template: str, /, **values: Any) -> str:
        return self._environment.get_template(f"{template}.j2").render(**values)


render = Renderer(Path(__file__).parent / "ascendc")
