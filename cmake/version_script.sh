#!/bin/sh
# Writes a linker version script that exports the symbols which the public headers declare, and no others. Namespaces
# cannot say which those are, since most have private parts too; and hidden visibility would keep the tests from them.
#
#   version_script.sh OUTPUT COMPILER NM INCLUDE_FOLDER OBJECT...
set -eu
output=$1 compiler=$2 nm=$3 include=$4
shift 4

# Only our own text, with the tables of names expanded.
find "$include" -name '*.h' -exec grep -hvE '^#(include (<|.*\.h")|pragma)' {} + |
  "$compiler" -E -P -std=c++20 -x c++ -I "$include" -o "$output.headers" -
# Users compile inline functions (W) for themselves. Inline variables and type information must be shared with them.
"$nm" --extern-only --defined-only "$@" |
  awk '$2 != "W" && $3 ~ /^(raddle_|_Z[A-Z]*6raddle)/ && !seen[$3]++ { print $3 }' > "$output.symbols"
c++filt --no-params < "$output.symbols" | paste "$output.symbols" - |
  awk -F '\t' -f "$(dirname "$0")/version_script.awk" "$output.headers" - > "$output"
