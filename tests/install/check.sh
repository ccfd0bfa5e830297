#!/bin/sh
# Uses Raddle in each way that it can be installed, from outside the checkout. It needs `make build` first, and
# compiles with the same options as that did, so that ccache already has every object.
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
python=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
options=$(sed -nE 's/^(CMAKE_(BUILD_TYPE|CXX_FLAGS_RELEASE|CXX_COMPILER(_LAUNCHER)?)|RADDLE_WARNINGS_AS_ERRORS):[A-Z]+=/-D\1=/p' \
  "$root/build/CMakeCache.txt" | tr '\n' ' ')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
CCACHE_DIR=$(ccache --get-config cache_dir)
export CCACHE_DIR XDG_CACHE_HOME="$work/cache"
unset PYTHONPATH

run_users_project() {
  # shellcheck disable=SC2086
  cmake -S "$root/tests/install" -B "$1" -G Ninja --no-warn-unused-cli $options "$2" > /dev/null
  cmake --build "$1" -- --quiet
  "$1/pi"
}

echo "find_package"
cmake --install "$root/build" --prefix installed > /dev/null
mv installed moved
run_users_project found "-DCMAKE_PREFIX_PATH=$work/moved"

echo "add_subdirectory"
run_users_project added "-DRADDLE_SOURCE=$root"

echo "wheel"
CMAKE_ARGS=$options "$python" -m pip wheel --quiet --no-deps --no-build-isolation "$root"
[ "$(stat --format %s raddle-*.whl)" -le 30000000 ] || { echo "The wheel is over 30 MB" >&2 && exit 1; }
"$python" -m venv environment
environment/bin/pip install --quiet raddle-*.whl
environment/bin/raddle demo --arch cpu --frames 2
test -s mpm.gif
