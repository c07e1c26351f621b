import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from ascend_lang.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command in a folder that holds the example kernels."""
    shutil.copy(EXAMPLES / "kernels.py", tmp_path)
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        try:
            code = main([part for word in words for part in _split(word)])
        except SystemExit as stop:
            code = stop.code
        out, err = capfd.readouterr()
        assert code == status, err
        assert "Traceback" not in err
        return SimpleNamespace(out=out, err=err)

    return run


def _split(word):
    return word.split() if isinstance(word, str) else [str(word)]
