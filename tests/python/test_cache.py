"""The disk cache."""

import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
from pathlib import Path

import numpy as np
import pytest

import raddle as ti


def entries(folder):
    return sorted(folder.glob("*.raddle"))


def scaled_sum(arch, folder, factor=2, dtype=np.float32, **options):
    """The result, and whether code was generated for it."""
    ti.init(arch, offline_cache_file_path=folder, **options)

    @ti.kernel
    def total(a: ti.types.ndarray()) -> float:
        result = 0.0
        for i in a:
            result += a[i] * factor
        return result

    return total(np.arange(100, dtype=dtype)), ti.profiler.compile_times().code_generation.count > 0


def test_a_second_run_generates_no_code(compiled_arch, tmp_path):
    assert scaled_sum(compiled_arch, tmp_path) == (9900, True)
    assert scaled_sum(compiled_arch, tmp_path) == (9900, False)


def test_whatever_the_code_depends_on_is_in_the_key(compiled_arch, tmp_path):
    scaled_sum(compiled_arch, tmp_path)
    assert scaled_sum(compiled_arch, tmp_path, factor=3) == (14850, True)
    changes = [{"dtype": np.int32}, {"fast_math": False}, {"default_fp": ti.f64}, {"debug": True}]
    if compiled_arch == ti.cpu:
        changes.append({"cpu_max_num_threads": 61})
    for change in changes:
        assert scaled_sum(compiled_arch, tmp_path, **change) == (9900, True)


@pytest.mark.needs("recursion")
def test_an_edit_inside_mutually_recursive_functions_is_noticed(compiled_arch, tmp_path):
    for weight in (10, 500, 10):
        ti.init(compiled_arch, offline_cache_file_path=str(tmp_path))

        @ti.real_func
        def even(n: int) -> int:
            return 0 if n == 0 else weight + odd(n - 1)  # noqa: B023

        @ti.real_func
        def odd(n: int) -> int:
            return 0 if n == 0 else 1 + even(n - 1)

        @ti.kernel
        def both(n: int) -> tuple[int, int]:
            return odd(n), even(n)

        assert both(7) == (3 * weight + 4, 4 * weight + 3)


@pytest.mark.needs("external_code")
def test_an_edit_inside_external_code_is_noticed(compiled_arch, tmp_path):
    for answer in (1, 2):
        ti.init(compiled_arch, offline_cache_file_path=tmp_path)

        @ti.external(llvm=f"define i32 @ask() {{ ret i32 {answer} }}")
        def ask() -> int: ...

        @ti.kernel
        def run() -> int:
            return ask()

        assert run() == answer


def test_cached_code_prints_its_own_text_and_reports_its_own_line(compiled_arch, tmp_path, capsys):
    for word in ("one", "two"):
        ti.init(compiled_arch, offline_cache_file_path=tmp_path, debug=True)

        @ti.kernel
        def speak(n: int):
            print(word, n)  # noqa: B023
            assert n < 0, f"{word} failed"  # noqa: B023

        with pytest.raises(ti.RaddleAssertionError, match=f"{word} failed"):
            speak(1)
        assert capsys.readouterr().out == f"{word} 1\n"


@pytest.mark.parametrize(
    "damage",
    [
        lambda own, other: b"",
        lambda own, other: own[:40],
        lambda own, other: own[:-1],
        lambda own, other: own + b"x",
        lambda own, other: own[:300] + bytes([own[300] ^ 1]) + own[301:],
        lambda own, other: other,
    ],
    ids=["empty", "header cut", "cut", "extended", "bit flipped", "foreign"],
)
def test_a_damaged_entry_is_ignored_and_replaced(tmp_path, damage):
    scaled_sum(ti.cpu, tmp_path / "other", factor=3)
    scaled_sum(ti.cpu, tmp_path)
    [own], [other] = entries(tmp_path), entries(tmp_path / "other")
    own.write_bytes(damage(own.read_bytes(), other.read_bytes()))
    assert scaled_sum(ti.cpu, tmp_path) == (9900, True)
    assert scaled_sum(ti.cpu, tmp_path) == (9900, False)


def test_the_size_is_bounded_and_what_is_in_use_stays(tmp_path):
    limit = 8 * 4096
    (tmp_path / "notes.raddle").write_text("The user's own.")
    for factor in range(2, 22):
        assert scaled_sum(ti.cpu, tmp_path, 1, offline_cache_max_size_of_files=limit) == (4950, factor == 2)
        scaled_sum(ti.cpu, tmp_path, factor, offline_cache_max_size_of_files=limit)
        assert len(entries(tmp_path)) <= 9
        assert sum(entry.stat().st_size for entry in entries(tmp_path)) <= limit
    assert (tmp_path / "notes.raddle").read_text() == "The user's own."


def test_trimming_spares_a_module_with_a_long_name(tmp_path):
    (module := tmp_path / f"{'solver' * 12}.raddle").write_text("The user's own.")
    scaled_sum(ti.cpu, tmp_path, offline_cache_max_size_of_files=1)
    assert entries(tmp_path) == [module]


def test_it_can_be_turned_off(tmp_path):
    assert scaled_sum(ti.cpu, tmp_path, offline_cache=False) == (9900, True)
    assert not list(tmp_path.iterdir())


def test_a_folders_name_need_not_be_utf8(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.touch()
    with pytest.warns(ti.RaddleWarning, match=r"kernels cannot be cached in .*caf\\xe9"):
        scaled_sum(ti.cpu, folder)
    folder.unlink()
    assert [scaled_sum(ti.cpu, folder) for _ in range(2)] == [(9900, True), (9900, False)]


def test_a_folder_that_cannot_be_written_is_a_warning(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(ti.RaddleWarning, match="kernels cannot be cached in .*file"):
        assert scaled_sum(ti.cpu, tmp_path / "file") == (9900, True)


def test_a_process_killed_while_writing_costs_a_recompile(tmp_path):
    # The system ends it when the entry is part written.
    script = f"""
import resource, signal, test_cache
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
test_cache.scaled_sum(test_cache.ti.cpu, {str(tmp_path)!r})
"""
    assert subprocess.run([sys.executable, "-Bc", script], cwd=Path(__file__).parent).returncode == -signal.SIGXFSZ
    assert [draft.stat().st_size for draft in entries(tmp_path)] == [200]
    assert scaled_sum(ti.cpu, tmp_path) == (9900, True)
    assert scaled_sum(ti.cpu, tmp_path) == (9900, False)


def test_a_full_disk_costs_a_recompile(compiled_arch, tmp_path):
    scaled_sum(compiled_arch, tmp_path)
    for entry in entries(tmp_path):
        entry.unlink()
        entry.with_name(f"{threading.get_native_id()}.{entry.name}").symlink_to("/dev/full")  # Where it is drafted.
    with pytest.warns(ti.RaddleWarning, match="No space left"):
        assert scaled_sum(compiled_arch, tmp_path) == (9900, True)
    assert not entries(tmp_path)
    assert scaled_sum(compiled_arch, tmp_path) == (9900, True)
    assert scaled_sum(compiled_arch, tmp_path) == (9900, False)


def test_a_read_only_folder_serves_what_it_has():
    with tempfile.TemporaryDirectory() as folder:
        scaled_sum(ti.cpu, folder)
        for path in Path(folder), *Path(folder).iterdir():
            path.chmod(0o555)
        user, nobody = os.geteuid(), 65534
        os.seteuid(user or nobody)  # Permissions do not bind root.
        try:
            assert scaled_sum(ti.cpu, folder) == (9900, False)
            with pytest.warns(ti.RaddleWarning, match="Permission denied"):
                assert scaled_sum(ti.cpu, folder, 3) == (14850, True)
        finally:
            os.seteuid(user)


def test_processes_share_the_default_folder_while_it_is_trimmed(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        textwrap.dedent("""
            import raddle as ti
            ti.init(offline_cache_max_size_of_files=10 * 4096)

            @ti.kernel
            def times(x: int, n: ti.template()) -> int:
                return x * n

            assert [times(3, n) for n in range(30)] == [3 * n for n in range(30)]
        """)
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "PYTHONWARNINGS": "error"}
    processes = [subprocess.Popen([sys.executable, script], env=environment) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    assert 0 < len(entries(tmp_path / "raddle")) <= 14
