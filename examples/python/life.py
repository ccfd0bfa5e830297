"""Times the Game of Life on a board of bytes and on one of bits, with the same kernel."""

import argparse
import time
from typing import Any

import numpy as np

import raddle as ti


@ti.kernel
def step(old: ti.template(), new: ti.template()) -> None:
    """The cells along the edges stay dead."""
    ti.loop_config(bit_vectorize=True)
    for i, j in old:
        if 0 < i < old.shape[0] - 1 and 0 < j < old.shape[1] - 1:
            around = ti.u8(0)
            for di, dj in ti.static(ti.ndrange((-1, 2), (-1, 2))):
                around += ti.u8(old[i + di, j + dj])
            new[i, j] = (around == 3) | ((around == 4) & (old[i, j] == 1))


def bits(side: int) -> Any:
    board = ti.field(ti.types.quant.int(1, signed=False))
    ti.root.dense(ti.ij, (side, side // 32)).quant_array(ti.j, 32, max_num_bits=32).place(board)
    return board


def measure(old: Any, new: Any, start: np.ndarray) -> tuple[float, np.ndarray]:
    """The least seconds for a generation, and the last board."""
    old.from_numpy(start)
    times = []
    for _ in range(20):
        ti.sync()
        began = time.perf_counter()
        for _ in range(5):
            step(old, new)
            step(new, old)
        ti.sync()
        times.append((time.perf_counter() - began) / 10)
    return min(times), old.to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["cpu", "cuda", "vulkan"], default="cpu")
    parser.add_argument("--side", type=int, help="a multiple of 32; default: 4096 on the CPU, and 16384 on a GPU")
    args = parser.parse_args()
    side = args.side or (4096 if args.arch == "cpu" else 16384)

    ti.init(arch=getattr(ti, args.arch), enable_fallback=False)
    start = np.pad(np.random.default_rng(0).integers(0, 2, (side - 2, side - 2), np.uint8), 1)
    slow, expected = measure(ti.field(ti.u8, (side, side)), ti.field(ti.u8, (side, side)), start)
    fast, board = measure(bits(side), bits(side), start)
    np.testing.assert_array_equal(board, expected)
    print(f"{side}x{side} cells on {ti.cfg.device_name}")
    print(f"A generation takes {slow * 1e3:.3f} ms in bytes and {fast * 1e3:.3f} ms in bits: {slow / fast:.1f}x")


if __name__ == "__main__":
    main()
