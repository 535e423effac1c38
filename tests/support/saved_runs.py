"""Run folders made up from a real one, so that their columns are always the real ones."""

import csv
import functools
import json
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.cli import cli

SPEC = """
workloads: [zoo:ds_cnn, zoo:autoencoder]
space: {accelerator: ethos-u55-128, sram: [64 KiB, 256 KiB], strategy: [Size, Performance]}
steps: 2
"""
FILES = ("run.json", "points.csv", "layers.csv")


@functools.cache
def _real_texts():
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "spec.yaml").write_text(SPEC)
        done = cli("run", Path(name) / "spec.yaml", "--out", Path(name) / "run", "--jobs", "0", "--no-cache")
        assert done.status == 0, done.err
        return [(Path(name) / "run" / file).read_text() for file in FILES]


class EditableRun:
    def __init__(self):
        manifest, *tables = _real_texts()
        self.manifest = json.loads(manifest)
        self.points, self.layers = (list(csv.DictReader(table.splitlines())) for table in tables)

    def where(self, workload="ds_cnn", **cells):
        return [row for row in self.points if row.items() >= {"workload": workload, **cells}.items()]

    def set(self, rows, **cells):
        for row in rows:
            row.update(cells)
        return self

    def rename(self, name):
        self.manifest["models"][name] = self.manifest["models"].pop("ds_cnn")
        self.manifest["spec"]["workloads"][0]["name"] = name
        return self.set([row for row in self.points + self.layers if row["workload"] == "ds_cnn"], workload=name)

    def add(self, rows, **cells):
        """As further designs, which differ in these cells."""
        self.points += [row | cells | {"design": row["design"] + repr(cells)} for row in rows]
        return self

    def scale(self, column, factor, rows=None):
        """As another program would: its hash changes too."""
        for row in self.where() if rows is None else rows:
            row[column] = str(round(int(row[column]) * factor))
            row["program_hash"] += row[column]
        return self

    def write(self, folder):
        """The manifest's counts and the layers follow the points, so that the files agree."""
        folder.mkdir(parents=True)
        counts = {"points": Counter(row["status"] for row in self.points)}
        counts["designs"] = len({row["design"] for row in self.points})
        (folder / FILES[0]).write_text(json.dumps(self.manifest | counts))
        programs = {(row["workload"], row["program"]) for row in self.points if row["status"] == "ok"}
        layers = [row for row in self.layers if (row["workload"], row["program"]) in programs]
        for name, rows, first in zip(FILES[1:], (self.points, layers), (self.points[0], self.layers[0]), strict=True):
            with (folder / name).open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, first)
                writer.writeheader()
                writer.writerows(rows)
        return folder
