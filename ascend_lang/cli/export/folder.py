"""Writes a project into its folder. A manifest of hashes tells our files from the user's."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from ascend_lang.cli.errors import UserError

MANIFEST = "ascend-lang-export.json"
FORMAT = 1


class ProjectFolder:
    """A folder that is new, has only hidden files such as `.git`, or holds an earlier export."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.project: str | None = None  # the name that an earlier export had
        self._hashes: dict[str, str] = {}  # of the files that it wrote
        if (path / MANIFEST).exists():
            self._read_manifest(path / MANIFEST)
        elif path.exists() and (not path.is_dir() or any(path.glob("[!.]*"))):
            raise UserError(f"{path} already holds something that is not an exported project")

    def _read_manifest(self, file: Path) -> None:
        try:
            manifest = json.loads(file.read_bytes())
            if manifest["format"] == FORMAT:
                self.project, self._hashes = str(manifest["project"]), dict(manifest["files"])
                return
        except (ValueError, TypeError, KeyError):
            raise UserError(f"{file} is damaged; export into a new folder") from None
        raise UserError(f"{file} has format {manifest['format']}: upgrade ascend-lang to change it")

    def write(self, project: str, texts: Mapping[str, str]) -> list[str]:
        """Write the files, and remove those that are no longer needed. Gives notes for the user.

        An edited file is kept if we would write what we wrote before, and is otherwise an error.
        """
        files = {name: text.encode() for name, text in texts.items()}
        hashes = {name: _digest(content) for name, content in files.items()}
        for name in (*files, MANIFEST):
            if not self._is_plain(name):
                raise UserError(f"{self.path / name} is a link, or something else is in its way")
        found = {name: self._hash_of(name) for name in self._hashes.keys() | files.keys()}
        edited = [n for n in files if found[n] not in (None, hashes[n], self._hashes.get(n))]
        if lost := [name for name in edited if hashes[name] != self._hashes.get(name)]:
            raise UserError(
                f"exporting would overwrite your changes to {', '.join(lost)} in {self.path}; "
                "move them away, or export into a new folder"
            )
        notes = [f"kept your changes to {name}" for name in edited]
        for name, content in files.items():
            if name not in edited and found[name] != hashes[name]:  # so that no build is redone
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (self.path / name).write_bytes(content)
        for name in sorted(self._hashes.keys() - files.keys()):
            if found[name] is None:
                continue
            if found[name] == self._hashes[name]:
                (self.path / name).unlink()
            else:
                notes.append(f"kept {name}, which you changed and the project no longer uses")
        manifest = {"format": FORMAT, "project": project, "files": hashes}
        (self.path / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        return notes

    def _is_plain(self, name: str) -> bool:
        """Whether `name` is a file inside the folder or could become one, without any link."""
        root = self.path.resolve()
        file = root / name
        if "\0" in name or file.resolve() != file or not file.is_relative_to(root):
            return False
        return not file.is_dir() and all(each.is_dir() for each in file.parents if each.exists())

    def _hash_of(self, name: str) -> str | None:
        file = self.path / name
        return _digest(file.read_bytes()) if self._is_plain(name) and file.is_file() else None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
