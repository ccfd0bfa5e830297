"""Random nests of branches, loops and jumps, static and not, must do in a kernel what they do in Python."""

import random
import runpy

import pytest

import raddle as ti

INPUTS = 70


def condition(rng, variables):
    left = f"(x + t + {rng.choice(variables)}) % {rng.randint(2, 5)} == 0"
    return rng.choice([left, f"{left} or x > 50", f"not {left} and 3 < t % 9 < 8"])


def block(rng, depth, in_loop, constants, variables):
    """Lines of code. `constants` are the variables of the unrolled loops around it."""

    def inner(header, in_loop=in_loop, constants=constants, variables=variables):
        return [header, *("    " + line for line in block(rng, depth + 1, in_loop, constants, variables))]

    lines, name = [], f"k{depth}"
    for _ in range(rng.randint(1, 3)):
        lines.append(f"t = (t * 3 + {rng.choice(variables)} + {rng.randint(0, 9)}) % 10007")
        match rng.randrange(7) if depth < 4 else None:
            case 0 | 1:
                lines += inner(f"if {condition(rng, variables)}:") + inner("else:") * rng.randrange(2)
            case 2:
                lines += inner(f"if ti.static({rng.choice(constants)} == 1):") + inner("else:") * rng.randrange(2)
            case 3:
                lines += inner(f"for {name} in ti.static(range(3)):", True, [name], [*variables, name])
            case 4:
                lines += inner(f"for {name} in range(x % 4, -1, -1):", True, constants, [*variables, name])
            case 5:
                lines += inner(f"for {name}, _ in ti.ndrange(x % 3, 2):", True, constants, [*variables, name])
    if depth and rng.random() < 0.45:
        lines.append(rng.choice(["return t", "return t + 0.5", *["break", "continue"] * 2 * in_loop]))
    return lines


def check(seeds, folder):
    for seed in seeds:
        body = ["t = 1", *block(random.Random(seed), 0, False, ["1"], ["x"]), "return -t"]
        (path := folder / f"program_{seed}.py").write_text("\n    ".join(["def program(x):", *body]))
        program = runpy.run_path(str(path), {"ti": ti})["program"]
        assert run_in_kernel(ti.func(program)) == [program(x) for x in range(INPUTS)], path


def run_in_kernel(program):
    out = ti.field(float, INPUTS)

    @ti.kernel
    def compute():
        for x in out:
            out[x] = program(x)

    compute()
    return out.to_numpy().tolist()


def test_a_few_programs(arch, tmp_path):
    check(range(25), tmp_path)


@pytest.mark.sweep
def test_many_programs(arch, tmp_path):
    check(range(25, 300), tmp_path)
