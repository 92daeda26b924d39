#!/bin/sh
# Builds a C and a C++ program against the installed library, as its users do, and runs them.
set -eu
source=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
flags=$(pkg-config --cflags --libs clgen)

# shellcheck disable=SC2086 # the compilers and the flags are lists of words
{
  ${CC:-cc} -Wall -Wextra -Werror -o "$scratch/c" "$source/examples/linear_relu.c" $flags
  ${CXX:-c++} -Wall -Wextra -Werror -o "$scratch/cxx" "$source/tests/tools/installed.cc" $flags
}
test "$("$scratch/c" | tr '\n' ' ')" = "7.5 0 16.5 0 "
"$scratch/cxx"

library=$(pkg-config --variable=libdir clgen)/libclgen.so
if nm -D --defined-only "$library" | grep -v ' clgen_'; then
  echo "$library exports the symbols above, which are not clgen_*" >&2
  exit 1
fi
