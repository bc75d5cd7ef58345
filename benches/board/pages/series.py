"""Sorts the rows of several runs by board, device and thread count."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import figures
from figures import Record


@dataclass
class Series:
    """What one machine measured on one board at one thread count, which is 0 for a GPU."""

    device: str
    threads: int
    hardware: str
    cores: int
    date: str = ""
    peers: str = ""
    rates: dict[str, float] = field(default_factory=dict)
    _rows: dict[str, Record] = field(default_factory=dict)
    _studies: dict[tuple[str, str, int], Record] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return figures.thread_count(self.threads) if self.threads else "GPU"

    @property
    def rows(self) -> list[Record]:
        return list(self._rows.values())

    @property
    def studies(self) -> list[Record]:
        return list(self._studies.values())

    def add(self, run: Record) -> None:
        """Its rows replace earlier ones. A row with no peer is for tuning, and is left out."""
        if (run["hardware"], run["cores"]) != (self.hardware, self.cores):
            raise SystemExit(f"the results for {self.title} are from different machines")
        for row in run["rows"]:
            if row["threads"] == self.threads and (row.get("peers") or row.get("peer")):
                if "reused" in row.get("peer", {}):
                    raise SystemExit(f"the peers for {self.title} were timed in another run: leave out --peer-times")
                self._rows[row["job"]["name"] if "job" in row else figures.label(row)] = row
                self.date, self.rates = run["date"], run["rates"][str(self.threads)]
                self.peers = " and ".join(f"{name} {version}" for name, version in run["peers"].items())
        for study in run["studies"]:
            if study["threads"] == self.threads:
                self._studies[study["study"], study["case"], study.get("type", 0)] = study


def collect(runs: Iterable[Record], board: str, device: str) -> list[Series]:
    found: dict[int, Series] = {}
    for run in runs:
        if (run["board"], run["device"]) == (board, device):
            for threads in {record["threads"] for record in [*run["rows"], *run["studies"]]}:
                found.setdefault(threads, Series(device, threads, run["hardware"], run["cores"])).add(run)
    return [series for _, series in sorted(found.items()) if series.rows]


def provenance(every: list[Series]) -> str:
    """When and where they were measured, and against what."""
    titles: dict[str, list[str]] = {}
    for series in every:
        cores = f"{'with' if series.threads else 'whose host has'} {series.cores} cores"
        where = f"on {series.date} on {series.hardware}, {cores}, against {series.peers}."
        titles.setdefault(where, []).append(series.title)
    if len(titles) == 1:
        return f"Measured {next(iter(titles))}"
    return " ".join(f"At {' and '.join(own)}: measured {where}" for where, own in titles.items())
