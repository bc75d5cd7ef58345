"""A `DataLoader` forks its workers while plans are alive and another thread is running one."""

import gc
import sys
import threading

import torch

import exact
import rustnufft

device = sys.argv[1]
X, C, SHAPE = exact.points(20_000, 2), exact.data(20_000), (12, 10)
EXPECTED = exact.type1(X, C, SHAPE)
x, c = torch.tensor(X, device=device), torch.tensor(C, device=device)
plans = {
    "host": rustnufft.Plan(X, SHAPE),
    "device": rustnufft.Plan(x, SHAPE),
    "dropped": rustnufft.Plan(x, SHAPE),
    "busy": rustnufft.Plan(x, SHAPE),
}


def outcome(call):
    try:
        exact.assert_within(call(), EXPECTED, 1e-6)
    except (rustnufft.GpuError, ValueError) as error:
        return "fork" if "fork" in str(error) else str(error)
    return "right"


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        plans.pop("dropped", None)
        rustnufft.clear_cache()
        gc.collect()
        return {
            "host": outcome(lambda: plans["host"].type1(C)),
            "new host": outcome(lambda: rustnufft.type1(torch.tensor(X), torch.tensor(C), SHAPE)),
            "device": outcome(lambda: plans["device"].type1(C)),
            "new device": outcome(lambda: rustnufft.type1(X, C, SHAPE, device=device)),
            "busy": outcome(lambda: plans["busy"].type1(C)),
        }


def keep_busy():
    while not stop.is_set():
        plans["busy"].type1(c)
        rustnufft.type1(x, c, SHAPE)


for plan in plans.values():
    plan.type1(C)
del plan
stop = threading.Event()
thread = threading.Thread(target=keep_busy)
thread.start()
try:
    loader = torch.utils.data.DataLoader(Samples(), None, num_workers=2, multiprocessing_context="fork", timeout=60)
    for _ in range(3):
        for outcomes in loader:
            on_device = "fork" if device == "cuda" else "right"
            assert outcomes.pop("busy") in ("fork", on_device)
            assert outcomes == {"host": "right", "new host": "right", "device": on_device, "new device": on_device}
        exact.assert_within(plans["dropped"].type1(c), EXPECTED, 1e-6)
finally:
    stop.set()
    thread.join()
