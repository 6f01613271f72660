"""Seeded models of each kind, of any size. Their width is fixed, so the work should be linear in the size."""

import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

PARENTS: dict[str, Callable[[int], int]] = {"chain": lambda child: child - 1, "star": lambda _: 0}


def hinge_tree(shape: str, size: int, seed: int) -> Iterator[str]:
    """Reals with slopes, bands and hinges. With one seed, a larger model begins as a smaller one does."""
    draw = random.Random(seed).uniform
    for index in range(size):
        x = f"x{index}"
        yield f"real {x} in [0, 1]"
        yield f"weight exp({draw(-2, 2):.6f} * {x})"
        if index > 0:
            y = f"x{PARENTS[shape](index)}"
            yield f"require abs({x} - {y}) <= {draw(0.2, 0.8):.6f}"
            yield f"weight exp(-{draw(0.5, 3):.6f} * ({x} - {y})) when {x} >= {y}"


def chain(size: int, seed: int) -> Iterator[str]:
    yield from hinge_tree("chain", size, seed)
    yield "param slope = 0"
    yield from (f"weight exp(slope * x{index})" for index in range(size))


def ladder(size: int, seed: int) -> Iterator[str]:
    """Two rows of reals, ordered along the rungs and softly ordered along the rails."""
    draw = random.Random(seed).randint
    for index in range(size):
        yield f"real x{index} in [0, 1]"
        if index % 2:
            yield f"require x{index - 1} < x{index}"
        if index > 1:
            yield f"weight {draw(2, 5)} when x{index - 2} < x{index}"
    yield "param slope = 0\nweight exp(slope) when x0 > 0.5"


def network(size: int, seed: int) -> Iterator[str]:
    """A Bayesian network of three states, whose two parents are among the six variables before."""
    source = random.Random(seed)
    for index in range(size):
        parents = source.sample(range(max(0, index - 6), index), min(index, 2))
        firsts = [[source.randint(1, 45) for _ in range(3 ** len(parents))] for _ in range(2)]
        shares = [*firsts[0], *firsts[1], *(100 - one - other for one, other in zip(*firsts, strict=True))]
        scope = " ".join(f"x{own}" for own in [index, *parents]).replace(" ", " | ", 1)
        yield f"variable x{index} {{ type discrete [3] {{ a, b, c }}; }}"
        yield f"probability ({scope}) {{ table {' '.join(str(share / 100) for share in shares)}; }}"


def strip(size: int, seed: int) -> Iterator[str]:
    """A Markov network: a grid of binary variables, six wide, with random tables."""
    draw = random.Random(seed).uniform
    edges = [
        (own - step, own) for own in range(size) for step in (1, 6) if (own % 6 if step == 1 else own > 5)
    ]
    yield f"MARKOV {size} {'2 ' * size}{len(edges)}"
    yield from (f"2 {one} {other}" for one, other in edges)
    yield from ("4 " + " ".join(f"{draw(0.2, 2):.3f}" for _ in range(4)) for _ in edges)


def friends(size: int, seed: int) -> Iterator[str]:
    """A PSL project: each person has two random friends, and a noisy score."""
    source, people = random.Random(seed), [f"p{index}" for index in range(size)]
    pairs = [[one, other] for one in people for other in source.sample(people, 2) if one != other]
    rules = ["2: Score(A) = Smokes(A) ^2", "1: Friend(A, B) & Smokes(A) -> Smokes(B) ^2", "0.2: !Smokes(A)"]
    predicates = {
        "Friend/2": {"observations": pairs},
        "Score/1": {"observations": [[one, round(source.random(), 3)] for one in people]},
        "Smokes/1": {"targets": [[one] for one in people]},
    }
    yield json.dumps({"rules": rules, "predicates": predicates})


@dataclass(frozen=True)
class Kind:
    lines: Callable[[int, int], Iterator[str]]
    extension: str
    sizes: tuple[int, int]  # of a small model and of a large one
    variable: str
    formula: str
    without: tuple[str, ...]  # the commands that do not take it

    @property
    def term(self) -> str:
        return f"if {self.formula} then 3 else 1"


KINDS = {
    "network": Kind(network, "bif", (20, 2000), "x9", "x9 == a or x3 == b", ("psl",)),
    "strip": Kind(strip, "uai", (24, 1200), "9", '"9" == 0 or "3" == 1', ("psl",)),
    "chain": Kind(chain, "wmi", (6, 50), "x3", "x3 < x2", ("psl", "map")),
    "ladder": Kind(ladder, "wmi", (4, 6), "x3", "x3 < 0.5", ("psl", "map")),
    "friends": Kind(friends, "json", (20, 1000), "SMOKES(p3)", "SMOKES(p3) < 0.5", ("learn",)),
}
