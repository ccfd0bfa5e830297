#!/bin/sh
# Uses Raddle in each way that it can be installed, from outside the checkout. It needs `make build` first, and
# compiles with the same options as that did, so that ccache already has every object.
#
#   check.sh PYTHON              CMake's two routes, and a wheel
#   check.sh PYTHON --from-git   the last commit, by its URL. pip clones it to a new path, so all is compiled again
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
python=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
options=$(sed -nE 's/^(CMAKE_(BUILD_TYPE|CXX_FLAGS_RELEASE|CXX_COMPILER(_LAUNCHER)?)|RADDLE_WARNINGS_AS_ERRORS):[A-Z]+=/-D\1=/p' \
  "$root/build/CMakeCache.txt" | tr '\n' ' ')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
# ccache hashes the locale, which Python would otherwise change if none is set.
export CMAKE_ARGS="$options" PYTHONCOERCECLOCALE=0
unset PYTHONPATH

fail() {
  echo "$*" >&2
  exit 1
}

# Keeps the user's kernel cache out of it. Builds need the real folder, for ccache.
run() { XDG_CACHE_HOME="$work/cache" "$@"; }

run_demo_from() {
  "$python" -m venv environment
  environment/bin/pip install --quiet "$1"
  run environment/bin/raddle demo --arch cpu --frames 2
  test -s mpm.gif
  "$python" "$root/tests/install/check_libraries.py" environment/lib/python*/site-packages/raddle/*.so
}

run_users_project() {
  # shellcheck disable=SC2086
  cmake -S "$root/tests/install" -B "$1" -G Ninja --no-warn-unused-cli $options "$2" > /dev/null
  cmake --build "$1" -- --quiet
  run "$1/pi"
  "$1/heat" heat.raddle
}

if [ "${2-}" = --from-git ]; then
  run_demo_from "git+file://$root"
  exit
fi

echo "a machine with no headers"
if cmake -S "$root" -B bare -G Ninja -DCMAKE_FIND_ROOT_PATH="$work" -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY \
  -DRADDLE_LLVM_CONFIG=/bin/true > bare.log 2>&1 || ! grep -q 'apt install llvm-22-dev libfmt-dev .*zlib1g-dev' bare.log; then
  fail "The missing packages were not named: $(cat bare.log)"
fi

echo "wheel"
"$python" -m pip wheel --quiet --no-deps --no-build-isolation "$root"
wheel=$(echo raddle-*.whl)
bytes=$(stat --format %s "$wheel")
echo "$wheel has $bytes bytes"
[ "$bytes" -le 30000000 ] || fail "The wheel is over 30 MB"
run_demo_from "$wheel"
if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 12))'; then
  ls raddle-*-cp312-abi3-*.whl environment/lib/python*/site-packages/raddle/_native.abi3.so > /dev/null
fi
run environment/bin/python "$root/examples/c/save_heat.py" heat.raddle

echo "find_package"
cmake --install "$root/build" --prefix installed > /dev/null
mv installed moved
"$python" "$root/tests/install/check_libraries.py" moved/lib*/libraddle.so moved/lib*/libraddle_runtime.so
run_users_project found "-DCMAKE_PREFIX_PATH=$work/moved"

echo "add_subdirectory"
run_users_project added "-DRADDLE_SOURCE=$root"
