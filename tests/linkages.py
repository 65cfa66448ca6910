"""Mechanisms whose constraints are redundant only once they are assembled.

Each function returns the closed mechanism, and an open twin whose couplings state the known
solution. Both have the coordinate "j0". Lengths, gravity and springs grow with the symbol `size`,
so the angles move alike at every size.
"""

import sympy as sp

import eomgen as eg

size = sp.Symbol("size", positive=True)
QUARTER = sp.pi / 2


def bar(name, length=1, mass=1):
    inertia = [mass * (length * size) ** 2 * k for k in (0.01, 1 / 12, 1 / 12)]
    return eg.Body(name, mass=mass, com=(length * size / 2, 0, 0), inertia=inertia)


def pair(name, tree, closing, followers, start, speed, gravity=(2, -9, -3)):
    """`followers` gives each joint but the first as a function of the first's angle."""
    initial = {"j0": start, "j0_dot": speed}
    closed, twin = (
        eg.Model(name, [g * size for g in gravity], {size: 1}, initial, list(initial)) for _ in "ab"
    )
    closed.add(*tree, *closing)
    closed.initial |= {k: sp.N(law(start)) + 0.01 * (k != "x") for k, law in followers.items()}
    laws = [eg.Coupling(f"law_{k}", closed[k], law(tree[0].q)) for k, law in followers.items()]
    twin.add(*tree, *laws)
    return closed, twin


def ring(links):
    """Hinges along links, each a length and a twist. The last link is the ground."""
    frame, joints = eg.ground, []
    for i, (length, twist) in enumerate(links[:-1]):
        body = bar(f"link{i}", length, 1 + i / 3)
        joints.append(eg.Revolute(f"j{i}", frame, body, axis="z"))
        frame = body.at(length * size, 0, 0, eg.rotation("x", twist))
    length, twist = links[-1]
    end = eg.ground.at(-length * size, 0, 0, eg.rotation("x", -twist))
    return joints, [eg.Revolute("closing", frame, end, axis="z", closes_loop=True)]


def bennett():
    """Four hinges with a / sin α = b / sin β, which turn fully."""
    alpha, beta = 0.5, 1.3
    tree, closing = ring([(sp.sin(alpha), alpha), (sp.sin(beta), beta)] * 2)
    k = sp.sin((beta + alpha) / 2) / sp.sin((beta - alpha) / 2)
    laws = {"j1": lambda a: 2 * sp.atan2(k * sp.cos(a / 2), sp.sin(a / 2)), "j2": lambda a: -a}
    return pair("bennett", tree, closing, laws, 1.0, 4.0)


def bricard():
    """Six unit bars with hinges at right angles, where cos a + cos b + cos a cos b = 0."""
    tree, closing = ring([(1, QUARTER), (1, -QUARTER)] * 3)
    tree.append(eg.Spring("spring", tree[0], 900 * size**2, rest=1.4))

    def other(a):
        return sp.acos(-sp.cos(a) / (1 + sp.cos(a)))

    laws = {"j1": other, "j2": lambda a: a, "j3": other, "j4": lambda a: a}
    return pair("bricard", tree, closing, laws, 1.5, 2.5)


def sarrus():
    """Two elbows in planes at right angles keep a platform level."""
    tree, platform = [], eg.Body("platform", mass=2, inertia=size**2)
    for i, view in ((0, sp.eye(3)), (3, eg.rotation("y", QUARTER))):
        lower, upper = bar(f"lower{i}"), bar(f"upper{i}")
        tree += [
            eg.Revolute(f"j{i}", eg.ground.at(*view[:, 0] * size, view), lower, axis="z"),
            eg.Revolute(f"j{i + 1}", lower.at(size, 0, 0), upper, axis="z"),
        ]
        ends = upper.at(size, 0, 0), platform.at(*view[:, 0] * size, view)
        tree.append(eg.Revolute(f"j{i + 2}", *ends, axis="z", closes_loop=i > 0))
    tree.insert(1, eg.Spring("spring", tree[0], 300 * size**2, rest=0.9))
    first, second = (lambda a: sp.pi - 2 * a), (lambda a: a - sp.pi)
    laws = {"j1": first, "j2": second, "j3": lambda a: a, "j4": first}
    return pair("sarrus", tree[:-1], tree[-1:], laws, 0.7, 2.0)


def third_crank():
    """A parallelogram with one crank more, out of line, so that it has no singular position."""
    plate = eg.Body("plate", mass=2, com=(size, 0, 0), inertia=size**2)
    tree, closing = [], []
    for i, (x, y) in enumerate([(0, 0), (2, 0), (1, 1)]):
        crank, at = bar(f"crank{i}"), (x * size, y * size, 0)
        tree.append(eg.Revolute(f"j{i}", eg.ground.at(*at), crank, axis="z"))
        ends = crank.at(size, 0, 0), plate.at(*at)
        (closing if i else tree).append(eg.Revolute(f"p{i}", *ends, axis="z", closes_loop=i > 0))
    laws = {"p0": lambda a: -a, "j1": lambda a: a, "j2": lambda a: a}
    return pair("third_crank", tree, closing, laws, 1.0, 3.0)


def slider_crank():
    """Nothing is redundant but the usual three rows, and every row that counts holds the slide."""
    crank, rod, piston = bar("crank"), bar("rod", 2), eg.Body("piston", mass=3)
    tree = [
        eg.Revolute("j0", eg.ground, crank, axis="z"),
        eg.Revolute("j1", crank.at(size, 0, 0), rod, axis="z", absolute=True),
        eg.Prismatic("x", eg.ground, piston, axis="x"),
    ]
    closing = eg.Revolute("closing", rod.at(2 * size, 0, 0), piston, axis="z", closes_loop=True)
    laws = {
        "j1": lambda a: -sp.asin(sp.sin(a) / 2),
        "x": lambda a: size * (sp.cos(a) + sp.sqrt(4 - sp.sin(a) ** 2)),
    }
    return pair("slider_crank", tree, [closing], laws, 1.0, 5.0)


def cart():
    """Four rolling wheels under a free chassis on a slope: 12 rows, of which 9 count."""
    chassis, r = eg.Body("chassis", mass=10, inertia=[k * size**2 for k in (1, 2, 3)]), size / 4
    closed = eg.Model("cart", (2 * size, size, -9 * size), {size: 1}, {"base_z": r, "j0_dot": 3})
    closed.independent = ("j0", "j0_dot")
    closed.add(eg.Free("base", eg.ground, chassis))
    for i, (x, y) in enumerate([(1, 0.5), (1, -0.5), (-1, 0.5), (-1, -0.5)]):
        wheel = eg.Body(f"wheel{i}", mass=1, inertia=eg.inertia.cylinder(1, r, 0, axis="y"))
        closed.add(eg.Revolute(f"j{i}", chassis.at(x * size, y * size, 0), wheel, axis="y"))
        closed.add(eg.Rolling(f"tyre{i}", wheel, r, normal="z", axis="y"))
    twin = eg.Model("cart", values={size: 1}, initial={"j0_dot": 3})
    twin.add(eg.Revolute("j0", eg.ground, eg.Body("all", inertia=(14 + 4 / 2) * r**2), axis="y"))
    twin.add(eg.Actuator("slope", twin["j0"], 14 * 2 * size * r))
    return closed, twin


ALL = bennett, bricard, sarrus, third_crank, slider_crank, cart
