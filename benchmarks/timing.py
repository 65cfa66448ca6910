"""Timing rivals against each other in one run."""

import statistics
import time
import timeit


def race(calls, seconds=0.6):
    """Return each call's best time. They take turns, so a busy moment harms all alike."""
    timers, counts = {name: timeit.Timer(call) for name, call in calls.items()}, {}
    for name, timer in timers.items():
        timer.timeit(2)  # Compiles, and warms the caches.
        counts[name] = max(1, int(1e-3 / (timer.timeit(3) / 3)))
    best, rounds, end = dict.fromkeys(calls, float("inf")), 0, time.perf_counter() + seconds
    while rounds < 5 or time.perf_counter() < end:
        rounds += 1
        for name, timer in timers.items():
            best[name] = min(best[name], timer.timeit(counts[name]) / counts[name])
    return best


def span(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def show(title, pairs, target=None):
    """Print a row of ratios from each name's (our time, the peer's time)."""
    cells = [f"{name} {peer / ours:.1f}x ({span(ours)})" for name, (ours, peer) in pairs.items()]
    mean = statistics.geometric_mean(peer / ours for ours, peer in pairs.values())
    goal = f", target {target}x" if target else ""
    print(f"{title}: {mean:.1f}x{goal}\n    {'; '.join(cells)}", flush=True)
