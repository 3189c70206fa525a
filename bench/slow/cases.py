"""Draws jobs from a seed. A job's label is what was planted in it."""

from __future__ import annotations

import random
from dataclasses import dataclass, field

# The manner in which job.c and job.py spend planted time, and the cause that this is.
CAUSES = {
    "compute": "host_compute",
    "sleep": "blocked",
    "lock": "blocked",
    "file": "file_io",
    "rivals": "cpu_contention",
    "collect": "garbage_collection",
    "loader": "data_loading",
}
SHAPES = ("reduce", "halo", "solver", "stencil", "transpose", "mesh", "evaluated")
PATTERNS = ("one", "since", "stall", "rotating", "slowdown", "several", "stretch", "periodic", "ramp", "chain")


@dataclass
class Case:
    name: str
    language: str
    shape: str
    work: str
    pieces: list[int]  # by step
    usual: list[list[float]]  # seconds, by step and rank
    fault: str = "sleep"
    extra: list[list[float]] = field(default_factory=list)
    kind: str | None = None
    ranks: list[int] | None = None  # None if no ranks are to blame more than others
    first_step: int = 0
    is_loaded: bool = False

    @property
    def size(self) -> int:
        return len(self.usual[0])

    def planned_seconds(self, step: int) -> float:
        """Of the usual work. An evaluation is three more times the work of its step."""
        return max(self.usual[step]) * (4 if self.shape == "evaluated" and step % 20 == 19 else 1)

    def plant(self, kind: str, ranks: list[int] | None, steps: range, seconds: float) -> None:
        self.kind, self.ranks, self.first_step = kind, ranks, steps[0]
        for step in steps:
            for rank in ranks or range(self.size):
                self.extra[step][rank] = seconds

    def plan(self, is_mended: bool) -> str:
        """Mending takes the planted work out, or shares it out evenly if it is an imbalance."""
        lines = [str(len(self.pieces))]
        for pieces, usual, extra in zip(self.pieces, self.usual, self.extra):
            if is_mended:
                extra = [sum(extra) / self.size if self.kind == "imbalance" else 0] * self.size
            lines.append(" ".join([str(pieces), *(f"{a * 1e6:.0f} {b * 1e6:.0f}" for a, b in zip(usual, extra))]))
        return "\n".join(lines) + "\n"


def healthy(name: str, chance: random.Random, shape: str, work: str, size: int, seconds: float) -> Case:
    steps = chance.randrange(40, 110)
    step, jitter = seconds / steps, chance.choice([0, 0.02, 0.06])
    pieces = [{"halo": chance.choice([1, 1, 4]), "mesh": 4, "chain": 6 * size}.get(shape, 1)] * steps
    scales = [1.0] * steps
    if shape == "solver":
        pieces = [chance.randrange(4, 9) for _ in range(steps)]
        scales = [count / 6 for count in pieces]
    scales[0] *= chance.choice([1, 1, 4, 12])  # warm-up
    usual = [[step * scale * chance.gauss(1, jitter) for _ in range(size)] for scale in scales]
    language = chance.choice(["c", "python"])
    return Case(name, language, shape, work, pieces, usual, extra=[[0.0] * size for _ in range(steps)])


def draw_healthy(seed: int, number: int) -> Case:
    chance = random.Random(f"healthy {seed} {number}")
    shape = chance.choice([*SHAPES, "chain"])
    size = chance.choice([4, 6] if shape == "mesh" else [2, 3, 4, 4, 6])
    case = healthy(f"healthy-{number}", chance, shape, chance.choice(["sleep", "sleep", "compute"]), size, 1.3)
    case.is_loaded = number % 3 == 0
    return case


def plant(case: Case, pattern: str, chance: random.Random, step: float) -> None:
    steps, rank = len(case.pieces), chance.randrange(case.size)
    onset, more = chance.randrange(steps // 4, steps * 2 // 3), step * chance.uniform(0.6, 2)
    if pattern in ("one", "since"):
        case.plant("straggler", [rank], range(onset if pattern == "since" else 0, steps), more)
    elif pattern == "several":
        ranks = sorted(chance.sample(range(case.size), chance.randint(2, case.size // 2)))
        case.plant("straggler", ranks, range(steps), more)
    elif pattern == "stretch":
        case.plant("straggler", [rank], range(onset, onset + steps // 5), 2 * step + more)
    elif pattern == "stall":
        case.plant("stall", [rank], range(onset, onset + 1), chance.uniform(0.4, 0.9))
    elif pattern == "periodic":
        case.plant("stall", [rank], range(steps // 4, steps, steps // 4 + 1), chance.uniform(0.2, 0.35))
    elif pattern == "slowdown":
        case.plant("slowdown", None, range(onset, steps), more)
    elif pattern == "rotating":
        case.kind = "imbalance"
        for extra in case.extra:
            extra[chance.randrange(case.size)] = step + more
    elif pattern == "ramp":
        case.kind = "imbalance"
        case.extra = [[(step + more) * i / (case.size - 1) for i in range(case.size)]] * steps
    else:
        case.kind, case.pieces, case.fault = "serialisation", [1] * steps, case.work


def draw_slow(seed: int, number: int) -> Case:
    chance = random.Random(f"slow {seed} {number}")
    pattern = PATTERNS[number % len(PATTERNS)]
    faults = ["compute", "compute", "sleep", "lock", "file", "loader"]
    faults += {"one": ["rivals"], "since": ["rivals"], "periodic": ["collect"] * 3, "stall": ["collect"]}.get(
        pattern, []
    )
    fault = chance.choice(faults)
    # Without a reduction in every step, ranks make up for lateness that moves.
    shapes = [shape for shape in SHAPES if (shape, pattern) != ("stencil", "rotating")]
    shape = "chain" if pattern == "chain" else chance.choice(shapes)
    size = chance.choice([4, 6] if shape == "mesh" or pattern in ("several", "ramp", "rotating") else [2, 3, 4, 4, 6])
    work = "compute" if fault == "rivals" else chance.choice(["sleep", "sleep", "compute"])
    seconds = 0.7 if pattern == "chain" else 1.1
    case = healthy(f"{pattern}-{number}", chance, shape, work, size, seconds)
    case.fault = fault
    case.language = {"rivals": "c", "collect": "python", "loader": "python"}.get(fault, case.language)
    plant(case, pattern, chance, seconds / len(case.pieces))
    return case
