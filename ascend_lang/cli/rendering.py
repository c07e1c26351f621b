"""Renders the files that the commands write."""

from pathlib import Path

from ascend_lang.templates.environment import Renderer

render = Renderer(Path(__file__).parent / "files")
