#!/bin/sh
# If this fails, run `make op-reference`.
ir/ops/reference | diff -u "${srcdir:-.}/docs/ops.md" -
