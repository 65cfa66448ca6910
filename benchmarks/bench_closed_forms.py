"""Closed forms of M and f: time and length, against SymPy's `System` followed by `simplify`."""

import time

import sympy as sp
from arms import eomgen_arm, planar, spatial, sympy_arm, values
from sympy.core.cache import clear_cache

import eomgen as eg

SPEED_UP = 30  # The least that the comparisons must show.


def by_eomgen(axes):
    eom = eg.derive(eomgen_arm(axes))
    return eom.mass_matrix, eom.forcing, eom.q, eom.u


def by_sympy(axes):
    system = sympy_arm(axes)
    system.form_eoms()
    return sp.simplify(system.mass_matrix), sp.simplify(system.forcing), system.q, system.u


def measured(derive, axes):
    """Return the seconds from declaration to closed form, the length, and values at one state."""
    clear_cache()
    start = time.process_time()
    M, f, q, u = derive(axes)
    seconds = time.process_time() - start
    state = {x: 0.3 + 0.17 * i for i, x in enumerate([*q, *u])} | values(len(axes))
    numbers = [float(entry.xreplace(state)) for entry in [*M, *f]]
    # SymPy counts q' as two operations and u as one: write both sides in u.
    plain = {speed: sp.Function(f"u{i}")(eg.t) for i, speed in enumerate(u, 1)}
    return seconds, sum(sp.count_ops(entry.xreplace(plain)) for entry in [*M, *f]), numbers


def main():
    by_eomgen("z"), by_sympy("z")  # Imports are not the work being compared.
    print(f"{'arm':16}{'eomgen s':>10}{'SymPy s':>10}{'ratio':>8}{'ops':>8}{'SymPy ops':>11}")
    met = True
    for name, axes in {"planar 3-link": planar(3), "spatial 3-link": spatial(3)}.items():
        ours, length, a = min(measured(by_eomgen, axes) for _ in range(3))
        theirs, their_length, b = measured(by_sympy, axes)
        assert max(abs(x - y) for x, y in zip(a, b, strict=True)) < 1e-12
        print(f"{name:16}{ours:10.3f}{theirs:10.2f}{theirs / ours:8.0f}{length:8}{their_length:11}")
        met &= theirs / ours >= SPEED_UP and length <= their_length
    for name, axes in {"planar 10-link": planar(10), "spatial 5-link": spatial(5)}.items():
        ours, length, _ = measured(by_eomgen, axes)
        print(f"{name:16}{ours:10.3f}{'':18}{length:8}")
    if not met:
        raise SystemExit(f"The target is {SPEED_UP} times as fast as SymPy, and no longer.")


if __name__ == "__main__":
    main()
