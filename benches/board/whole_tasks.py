"""Times the manual's tasks beside their users' present tools, and unchanged applications with and without the drop-in.

Each side of a row has a process of its own, and the sides are timed one after another.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import traceback
from collections.abc import Iterable
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

import ours
import peers
import results
from figures import Record
from machine import Machine, core_count
from pages.markdown import table
from pages.tasks import HEADER, cells, errors
from tasks import applications, mri, particles, periodograms, radio
from tasks.row import Place

ROWS = {row.name: row for module in (periodograms, radio, mri, particles, applications) for row in module.ROWS}
# Calls go on until they fill this many seconds, or are this many.
ENOUGH, MOST_CALLS = 0.5, 7
# The first call only warms up, unless it takes this many seconds.
LONG = 3.0
REHEARSAL = 20
COMPARED = 100_000


def resident_bytes(name: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split(name)[1].split()[0])


def serve(name: str, is_ours: bool, place: Place, pipe: Connection) -> None:
    """Prepares one side, says so, and times it when it is told to."""
    try:
        row = ROWS[name]
        place = place if is_ours or row.has_gpu_peer else place._replace(on_gpu=False)
        os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", JAX_PLATFORMS=place.device)
        os.environ.update(OMP_NUM_THREADS=str(place.threads), RAYON_NUM_THREADS=str(place.threads))
        if is_ours and row.ours is row.peer:
            import rustnufft.dropin

            rustnufft.dropin.install(place.device)
        elif place.on_gpu and "cuFINUFFT" in row.peer_names[-1]:
            peers.load(True, place.bridge)
        machine, prepare = Machine("gpu" if place.on_gpu else "cpu"), row.ours if is_ours else row.peer
        # A GPU's first call compiles kernels, which need not wait for its turn.
        if place.on_gpu:
            prepare(place._replace(shrink=max(place.shrink, REHEARSAL)))()
        run = prepare(place)
        pipe.send({})
        pipe.recv()
        Path("/proc/self/clear_refs").write_text("5")
        before, result = resident_bytes("VmRSS:"), []
        calls = [machine.seconds(lambda: result.append(run()))]
        grown, flat = resident_bytes("VmHWM:") - before, result.pop().ravel()
        sample = flat[:: len(flat) // COMPARED | 1].copy()
        del flat
        calls = [seconds for seconds in calls if seconds > LONG]
        while sum(calls) < ENOUGH and len(calls) < MOST_CALLS:
            calls.append(machine.seconds(run))
        sample = sample if isinstance(sample, np.ndarray) else sample.get()
        pipe.send({"seconds": statistics.median(calls), "bytes": grown, "sample": sample})
    except Exception:  # noqa: BLE001 (any library may fail, and the other rows go on)
        pipe.send({"error": traceback.format_exc()})


class Side:
    def __init__(self, name: str, is_ours: bool, place: Place) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(name, is_ours, place, theirs))
        self._process.start()
        self._record: Record = {}

    def wait(self) -> None:
        try:
            self._record = self._pipe.recv()
        except EOFError:
            self._record = {"error": "its process died"}

    def measure(self) -> Record:
        if not self._record:
            self._pipe.send(None)
            self.wait()
        self._process.join(0.05)
        return self._record


def measure(names: list[str], places: list[Place]) -> Iterable[Record]:
    """The rows prepare side by side. A peer that has no GPU serves both devices."""
    sides: dict[tuple[str, bool, bool], Side] = {}
    keys = {
        (name, place): [(name, True, place.on_gpu), (name, False, place.on_gpu and ROWS[name].has_gpu_peer)]
        for name in names
        for place in places
    }
    for (name, place), pair in keys.items():
        sides |= {key: Side(name, key[1], place) for key in pair if key not in sides}
    for side in sides.values():
        side.wait()
    for (name, place), pair in keys.items():
        own, peer = (dict(sides[key].measure()) for key in pair)
        found, expected = own.pop("sample", ()), peer.pop("sample", ())
        difference = (
            float(np.linalg.norm(found - expected) / np.linalg.norm(expected)) if len(found) * len(expected) else None
        )
        row = ROWS[name]
        labels = {"name": name, "title": row.title, "device": place.device, "against": row.peer_names[pair[1][2]]}
        yield labels | {"ours": own, "peer": peer, "difference": difference}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", help=f"the start of the names of rows (default: all of {', '.join(ROWS)})")
    add("--devices", default="cpu", help="cpu, cuda or cpu,cuda")
    add("--threads", type=int, default=core_count())
    add("--together", type=int, default=1, metavar="N", help="how many rows prepare at once, which takes memory")
    add("--shrink", type=int, default=1, metavar="N", help="N times less data, to test the benchmark")
    add("--library", type=Path, help="a prebuilt librustnufft_board.so (default: build it with cargo)")
    add("--json", type=Path, help="write everything here, for report.py")
    arguments = parser.parse_args()
    names = [name for start in arguments.rows or [""] for name in ROWS if name.startswith(start)]
    if not names:
        parser.error("no row has such a name")
    devices = arguments.devices.split(",")
    bridge = arguments.library or ours.build() if "cuda" in devices else None
    places = [Place(device == "cuda", arguments.threads, arguments.shrink, bridge) for device in devices]
    print(table(HEADER, []))
    run = results.start("tasks", arguments.devices, arguments.shrink)
    gpus = [Machine("gpu").name() for place in places if place.on_gpu]
    run["machine"] = " and ".join([*gpus, f"{Machine('cpu').name()}, with {arguments.threads} threads"])
    for first in range(0, len(names), arguments.together):
        for row in measure(names[first : first + arguments.together], places):
            run["rows"].append(row)
            shown = [row["name"], row["device"], "FAILED", *errors(row)] if errors(row) else cells(row)
            print(f"| {' | '.join(shown)} |", flush=True)
            results.write(run, arguments.json)
    return any(map(errors, run["rows"]))


if __name__ == "__main__":
    sys.exit(main())
