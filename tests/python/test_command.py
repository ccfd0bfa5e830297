"""The `raddle` command."""

import os
import re
import subprocess
import sys

import raddle as ti


def raddle(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "raddle", *arguments], capture_output=True, text=True, **options)


def test_run_makes_taichi_mean_raddle_in_a_script_and_its_libraries(tmp_path):
    (tmp_path / "shapes.py").write_text(
        "import taichi as ti\nfrom taichi.math import vec2\n@ti.func\ndef size(x):\n    return vec2(x, 4).norm()\n"
    )
    script = tmp_path / "café main.py"
    script.write_text(
        "import sys\nimport taichi as ti\nimport shapes\n"
        "@ti.kernel\ndef show(x: float):\n    print(f'{shapes.size(x):.1f} é')\n"
        "if __name__ == '__main__':\n    show(float(sys.argv[2]))\n    print(ti.__name__)\n    sys.exit(3)\n",
        encoding="utf-8-sig",
        newline="\r\n",
    )
    done = raddle("run", script, "--size", "3")
    assert (done.stdout, done.returncode) == ("5.0 é\nraddle\n", 3)


def test_run_explains_what_is_missing(tmp_path):
    script = tmp_path / "script.py"
    assert f"no such file: {script}" in raddle("run", script).stderr
    script.write_text("import taichi.aot\n")
    assert "ahead-of-time modules are not supported" in raddle("run", script).stderr
    script.write_text("import taichi.examples\n")
    assert "Raddle has nothing in place of taichi.examples" in raddle("run", script).stderr


def test_devices_names_the_processor(cpu):
    assert f"cpu      {ti.cfg.device_name}\n" in raddle("devices").stdout


def test_devices_says_on_one_line_why_each_is_missing(tmp_path):
    hidden = {"VK_DRIVER_FILES": str(tmp_path / "none.json"), "CUDA_VISIBLE_DEVICES": ""}
    _, cuda, vulkan = raddle("devices", env=os.environ | hidden).stdout.splitlines()
    assert re.fullmatch(r"cuda +\(there is no CUDA device: .+\)", cuda)
    assert re.fullmatch(r"vulkan +\(.*no Vulkan driver is installed.*\)", vulkan)


def test_run_reaches_spawned_processes(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing\nimport taichi as ti\ndef name(_):\n    return ti.__name__\n"
        "if __name__ == '__main__':\n    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        print(pool.map(name, [0]), ti.__version__ >= (1, 7))\n"
    )
    assert raddle("run", script).stdout == "['raddle'] True\n"


def test_run_shows_only_the_scripts_frames(tmp_path):
    script = tmp_path / "script.py"
    for text, lines in ("import taichi as ti\n@ti.kernel\ndef f():\n    g()\nf()\n", ["5", "4"]), ("x = (\n", ["1"]):
        script.write_text(text)
        done = raddle("run", script)
        assert re.findall(r'File "(.*)", line (\d+)', done.stderr) == [(str(script), line) for line in lines]
        assert done.returncode == 1


def test_run_is_like_python_for_folders_arguments_and_late_work(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, pickle, sys, threading\nimport taichi as ti\nos.chdir('/')\n"
        "@ti.kernel\ndef one() -> int:\n    return 1\n"
        "def late():\n    threading.main_thread().join()\n    print(pickle.loads(pickle.dumps(late)) is late)\n"
        "print(one(), sys.argv)\nthreading.Thread(target=late).start()\n"
    )
    assert raddle("run", "./script.py", "--", "-x", cwd=tmp_path).stdout == "1 ['./script.py', '--', '-x']\nTrue\n"
