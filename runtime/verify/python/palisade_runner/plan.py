"""Reads the plan, which says what to run. Its format is that of `RunnerPlan` in `journal.rs`."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from typing import Any

from palisade_runner.tree import USUAL_TOP, Tree, is_within


class Plan:
    """Ids and folders are given from the top of the tree, and `arguments` from the root."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.journal: str = fields["journal"]
        self.nonce: str = fields["nonce"]
        self.arguments: list[str] = fields["arguments"]
        self.only: set[str] | None = None if fields["only"] is None else set(fields["only"])
        self.done: set[str] = set(fields["done"])
        self.stop_after: int | None = fields.get("stop_after")
        self.data_files: bool = fields["data_files"]
        self.has_probes: bool = fields["has_probes"]
        self.oldest: list[int] | None = fields["oldest"]
        self.tree = Tree(os.path.realpath(fields.get("tree", USUAL_TOP)))
        # The folder in which the tests run, and the folders below it that have runs of their own.
        self.root: str = fields.get("root", "")
        self.nested: list[str] = fields.get("nested", [])
        self.import_paths: list[str] = fields.get("import_paths", [])
        # These two are given to the native runner alone.
        self.original: str | None = fields.get("original")
        self.has_sockets: bool = fields.get("sockets", True)

        self.folder = self.tree.absolute(self.root)
        self._chosen_places = {id.partition("::")[0] for id in self.only or ()}

    @classmethod
    def take(cls, path: str) -> Plan:
        """Reads the plan and deletes its file, so that tests cannot read the journal's nonce."""
        with open(path, encoding="utf-8") as file:
            fields = json.load(file)
        os.remove(path)
        return cls(fields)

    def is_nested(self, path: str) -> bool:
        return any(is_within(path, folder) for folder in self.nested)

    def wants_file(self, path: str) -> bool:
        """Whether the file may hold a test that is to run."""
        return self.only is None or any(is_within(path, place) for place in self._chosen_places)

    def wants_test(self, id: str, holders: Iterable[str]) -> bool:
        """Whether a test is to run. `holders` are the ids of its class, its file and so on."""
        is_chosen = self.only is None or not self.only.isdisjoint([id, *holders])
        return is_chosen and id not in self.done
