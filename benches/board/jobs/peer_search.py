"""Finds the peers' fastest setting for each type of a job."""

import math

import peers
from figures import Record
from jobs import peer_callers
from jobs.stopwatch import Stopwatch
from jobs.table import Job
from jobs.worker import Worker


def measure(worker: Worker, job: Job, earlier: Record | None) -> Record:
    """The sum over the job's types. With an earlier row, only its best settings are tried."""
    best: list[Record] = []
    trials: list[Record] = []
    for kind in job.types:
        known = [trial for trial in earlier["peer"]["best"] if trial["type"] == kind] if earlier else []
        settings = [(trial["library"], trial["setting"]) for trial in known] or peer_callers.settings(job, kind)
        own = try_settings(worker, job, kind, settings)
        trials += own
        if not (eligible := [trial for trial in own if trial.get("eligible")]):
            return {"failure": f"no setting of type {kind} ran: {own[0].get('failure')}", "trials": trials}
        best.append(min(eligible, key=lambda trial: trial["seconds"]))
    seconds, error = sum(trial["seconds"] for trial in best), max(trial["error"] for trial in best)
    return {"seconds": seconds, "error": error, "best": best, "trials": trials}


def try_settings(worker: Worker, job: Job, kind: int, settings: list[peer_callers.Setting]) -> list[Record]:
    trials, fastest, allowed = [], math.inf, None
    for library, setting in settings:
        trial = worker.ask(Stopwatch.peer, job, kind, library, setting, fastest)
        trial.update(type=kind, library=library, setting=setting)
        trials.append(trial)
        if math.isfinite(trial.get("error", math.inf)):
            allowed = allowed or peers.allowed_error(job.tolerance, trial["error"])
            trial["eligible"] = trial["error"] <= allowed
            fastest = min(fastest, trial["seconds"]) if trial["eligible"] else fastest
    return trials
