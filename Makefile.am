ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -I$(srcdir) -I$(srcdir)/include -I. -D_POSIX_C_SOURCE=200809L \
	-DCL_TARGET_OPENCL_VERSION=120 $(DEPENDENCIES_CFLAGS) $(CHECK_CFLAGS)
AM_CFLAGS = -std=c11 -Wall -Wextra -pthread

# Everything but the runtime. Tests of the inner layers link it directly.
noinst_LTLIBRARIES = libcompiler.la
libcompiler_la_LIBADD = $(DEPENDENCIES_LIBS) -lm
libcompiler_la_SOURCES =

libcompiler_la_SOURCES += base/arena.c base/arena.h
libcompiler_la_SOURCES += base/dtype.c base/dtype.h
libcompiler_la_SOURCES += base/error.c base/error.h
libcompiler_la_SOURCES += base/numbers.h
libcompiler_la_SOURCES += base/table.c base/table.h
libcompiler_la_SOURCES += base/text.c base/text.h

libcompiler_la_SOURCES += layout/dims.c layout/dims.h
libcompiler_la_SOURCES += layout/format.c layout/format.h
libcompiler_la_SOURCES += layout/index.c layout/index.h
libcompiler_la_SOURCES += layout/index_compare.c
libcompiler_la_SOURCES += layout/index_divide.c
libcompiler_la_SOURCES += layout/index_parts.h
libcompiler_la_SOURCES += layout/index_substitute.c
libcompiler_la_SOURCES += layout/index_text.c
libcompiler_la_SOURCES += layout/layout.c layout/layout.h
libcompiler_la_SOURCES += layout/range.h
libcompiler_la_SOURCES += layout/reorder.c layout/reorder.h
libcompiler_la_SOURCES += layout/tile.c layout/tile.h
libcompiler_la_SOURCES += layout/view.c layout/view.h
libcompiler_la_SOURCES += layout/view_invert.c

libcompiler_la_SOURCES += ir/graph.c ir/graph.h
libcompiler_la_SOURCES += ir/lower.c
libcompiler_la_SOURCES += ir/partition.c ir/partition.h
libcompiler_la_SOURCES += ir/shapes.c
libcompiler_la_SOURCES += ir/tensor.c ir/tensor.h
libcompiler_la_SOURCES += ir/ops/build.c ir/ops/build.h
libcompiler_la_SOURCES += ir/ops/op.c ir/ops/op.h
libcompiler_la_SOURCES += ir/ops/window.c ir/ops/window.h
libcompiler_la_SOURCES += ir/ops/contraction.c
libcompiler_la_SOURCES += ir/ops/elementwise.c
libcompiler_la_SOURCES += ir/ops/indexing.c
libcompiler_la_SOURCES += ir/ops/movement.c
libcompiler_la_SOURCES += ir/ops/normalization.c
libcompiler_la_SOURCES += ir/ops/pooling.c
libcompiler_la_SOURCES += ir/ops/quantization.c
libcompiler_la_SOURCES += ir/ops/reduction.c
libcompiler_la_SOURCES += ir/ops/resampling.c

libcompiler_la_SOURCES += ir/expr.h
libcompiler_la_SOURCES += ir/expr.c
libcompiler_la_SOURCES += ir/expr_walk.c
libcompiler_la_SOURCES += ir/program.c ir/program.h
libcompiler_la_SOURCES += ir/axes.c ir/axes.h
libcompiler_la_SOURCES += ir/concat.c ir/concat.h
libcompiler_la_SOURCES += ir/passes/assemble_concats.c
libcompiler_la_SOURCES += ir/passes/canonicalize.c
libcompiler_la_SOURCES += ir/passes/chain_products.c
libcompiler_la_SOURCES += ir/passes/choose_layouts.c
libcompiler_la_SOURCES += ir/passes/epilogue.c ir/passes/epilogue.h
libcompiler_la_SOURCES += ir/passes/fold_factors.c
libcompiler_la_SOURCES += ir/passes/fuse.c
libcompiler_la_SOURCES += ir/passes/merge_siblings.c
libcompiler_la_SOURCES += ir/passes/origins.c
libcompiler_la_SOURCES += ir/passes/fuse_windows.c ir/halo.h
libcompiler_la_SOURCES += ir/passes/group.c ir/passes/group.h
libcompiler_la_SOURCES += ir/passes/mark_constants.c
libcompiler_la_SOURCES += ir/passes/narrow_operands.c
libcompiler_la_SOURCES += ir/passes/pack_operands.c
libcompiler_la_SOURCES += ir/passes/convert_operands.c
libcompiler_la_SOURCES += ir/passes/passes.c ir/passes/passes.h
libcompiler_la_SOURCES += ir/passes/plan_memory.c
libcompiler_la_SOURCES += ir/passes/share_moments.c
libcompiler_la_SOURCES += ir/passes/split_folds.c
libcompiler_la_SOURCES += ir/passes/unfuse_rows.c
libcompiler_la_SOURCES += ir/passes/zero_padding.c
libcompiler_la_SOURCES += ir/program_text.c
libcompiler_la_SOURCES += ir/program_verify.c

libcompiler_la_SOURCES += codegen/fingerprint.c codegen/fingerprint.h
libcompiler_la_SOURCES += codegen/plan.h
libcompiler_la_SOURCES += codegen/schedule.h
libcompiler_la_SOURCES += codegen/target.c codegen/target.h
libcompiler_la_SOURCES += codegen/plan.c
libcompiler_la_SOURCES += codegen/source.c codegen/source.h
libcompiler_la_SOURCES += codegen/tasks.c codegen/tasks.h
libcompiler_la_SOURCES += codegen/contraction/fragments.c codegen/contraction/fragments.h
libcompiler_la_SOURCES += codegen/contraction/group_tiling.c codegen/contraction/group_tiling.h
libcompiler_la_SOURCES += codegen/contraction/partial_sums.c codegen/contraction/partial_sums.h
libcompiler_la_SOURCES += codegen/contraction/operand.c codegen/contraction/operand.h
libcompiler_la_SOURCES += codegen/contraction/partials.c codegen/contraction/partials.h
libcompiler_la_SOURCES += codegen/contraction/ring.c codegen/contraction/ring.h
libcompiler_la_SOURCES += codegen/attention/attention.c codegen/attention/attention.h
libcompiler_la_SOURCES += codegen/attention/matrix_units.c
libcompiler_la_SOURCES += codegen/attention/scalar_units.c
libcompiler_la_SOURCES += codegen/attention/softmax.c
libcompiler_la_SOURCES += codegen/attention/pipeline.c codegen/attention/pipeline.h
libcompiler_la_SOURCES += codegen/contraction/halo.c
libcompiler_la_SOURCES += codegen/contraction/instructions.c codegen/contraction/instructions.h
libcompiler_la_SOURCES += codegen/contraction/point.c codegen/contraction/point.h
libcompiler_la_SOURCES += codegen/contraction/product.c codegen/contraction/product.h
libcompiler_la_SOURCES += codegen/contraction/scalar_units.c codegen/contraction/scalar_units.h
libcompiler_la_SOURCES += codegen/contraction/side.c codegen/contraction/side.h
libcompiler_la_SOURCES += codegen/contraction/tensor_map.c codegen/contraction/tensor_map.h
libcompiler_la_SOURCES += codegen/contraction/warp_groups.c
libcompiler_la_SOURCES += codegen/contraction/warps.c
libcompiler_la_SOURCES += codegen/templates.c codegen/templates.h
libcompiler_la_SOURCES += codegen/emit.c codegen/emit.h codegen/emit_state.h
libcompiler_la_SOURCES += codegen/emit_loops.c
libcompiler_la_SOURCES += codegen/emit_names.c
libcompiler_la_SOURCES += codegen/emit_values.c
libcompiler_la_SOURCES += codegen/emit_vectors.c
libcompiler_la_SOURCES += codegen/access.c codegen/access.h
libcompiler_la_SOURCES += codegen/sweep.c codegen/sweep.h
libcompiler_la_SOURCES += codegen/schedule_pointwise.c
libcompiler_la_SOURCES += codegen/schedule_reduction.c
libcompiler_la_SOURCES += codegen/schedule_reorder.c codegen/reorder.h
libcompiler_la_SOURCES += codegen/reorder_deal.c
libcompiler_la_SOURCES += codegen/reorder_tile.c
libcompiler_la_SOURCES += codegen/stage.c codegen/stage.h
libcompiler_la_SOURCES += codegen/stage_copy.c
libcompiler_la_SOURCES += codegen/team.c codegen/team.h
libcompiler_la_SOURCES += codegen/window.c codegen/window.h

# The OpenCL C that kernels draw on, which codegen/templates.c embeds.
cl_templates =
cl_templates += $(srcdir)/cl_templates/math.cl
cl_templates += $(srcdir)/cl_templates/memory.cl
cl_templates += $(srcdir)/cl_templates/nvidia.cl
cl_templates += $(srcdir)/cl_templates/nvidia_f8.cl
cl_templates += $(srcdir)/cl_templates/portable.cl
cl_templates += $(srcdir)/cl_templates/probes.cl
cl_templates += $(srcdir)/cl_templates/sm_80.cl
cl_templates += $(srcdir)/cl_templates/sm_90a.cl
cl_templates += $(srcdir)/cl_templates/tasks.cl

dist_noinst_DATA = $(cl_templates) cl_templates/embed.awk
MOSTLYCLEANFILES = cl_templates/embedded.inc
embedding_object = codegen/templates.lo
$(embedding_object): cl_templates/embedded.inc
cl_templates/embedded.inc: $(srcdir)/cl_templates/embed.awk $(cl_templates) Makefile
	$(AM_V_GEN)$(MKDIR_P) cl_templates && \
	$(AWK) -f $(srcdir)/cl_templates/embed.awk $(cl_templates) >$@.part && mv $@.part $@

lib_LTLIBRARIES = libclgen.la
include_HEADERS = include/clgen.h include/clgen_opencl.h
libclgen_la_LIBADD = libcompiler.la
libclgen_la_LDFLAGS = -version-info 0:0:0 -export-symbols-regex '^clgen_'
libclgen_la_SOURCES =
libclgen_la_SOURCES += src/binding.c src/binding.h
libclgen_la_SOURCES += src/buffer.c src/buffer.h
libclgen_la_SOURCES += src/build.c src/build.h
libclgen_la_SOURCES += src/compiled.c src/compiled.h
libclgen_la_SOURCES += src/constants.c src/constants.h
libclgen_la_SOURCES += src/device.c src/device.h
libclgen_la_SOURCES += src/device_list.c src/device_list.h
libclgen_la_SOURCES += src/disk_cache.c src/disk_cache.h
libclgen_la_SOURCES += src/launcher.c src/launcher.h
libclgen_la_SOURCES += src/library.c src/library.h
libclgen_la_SOURCES += src/opencl.c src/opencl.h
libclgen_la_SOURCES += src/pinned.c src/pinned.h
libclgen_la_SOURCES += src/probe.c src/probe.h
libclgen_la_SOURCES += src/program_cache.c src/program_cache.h
libclgen_la_SOURCES += src/program_file.c src/program_file.h
libclgen_la_SOURCES += src/run.c
libclgen_la_SOURCES += src/runner.c src/runner.h
libclgen_la_SOURCES += src/saved.c
libclgen_la_SOURCES += src/stream.c
libclgen_la_SOURCES += src/file.c src/file.h
libclgen_la_SOURCES += src/graph.c
libclgen_la_SOURCES += src/graph_json.h src/graph_read.c src/graph_write.c
libclgen_la_SOURCES += src/tensor.c
libclgen_la_SOURCES += src/layouts.c
libclgen_la_SOURCES += src/reorder.c
libclgen_la_SOURCES += src/safetensors.c

# The tools use the public API alone.
noinst_LTLIBRARIES += libtools.la
libtools_la_LIBADD = libclgen.la $(DEPENDENCIES_LIBS) -lm
libtools_la_SOURCES =
libtools_la_SOURCES += tools/command.c tools/command.h
libtools_la_SOURCES += tools/dot.c tools/dot.h
libtools_la_SOURCES += tools/model.c tools/model.h
libtools_la_SOURCES += tools/reorder.c tools/reorder.h
libtools_la_SOURCES += tools/session.c tools/session.h
libtools_la_SOURCES += tools/slot.c tools/slot.h
libtools_la_SOURCES += tools/timing.c tools/timing.h
libtools_la_SOURCES += tools/values.c tools/values.h

bin_PROGRAMS = clgen-bench clgen-dump clgen-run
clgen_bench_SOURCES = tools/clgen-bench.c
clgen_bench_LDADD = libtools.la
clgen_dump_SOURCES = tools/clgen-dump.c
clgen_dump_LDADD = libtools.la
clgen_run_SOURCES = tools/clgen-run.c
clgen_run_LDADD = libtools.la

if MAN_PAGES
man1_MANS = clgen-bench.1 clgen-dump.1 clgen-run.1
CLEANFILES = $(man1_MANS)
$(man1_MANS): $(bin_PROGRAMS)
	$(AM_V_GEN)tool=./`basename $@ .1` && \
	$(HELP2MAN) --no-info --name="`$$tool --help | sed -n '2s/\.$$//p'`" --output=$@ $$tool
endif

# The benchmark loads this module. Its -rpath makes libtool build it shared; it is not installed.
if HAVE_CLBLAST
noinst_LTLIBRARIES += clblast_peer.la
clblast_peer_la_SOURCES = tools/bench/clblast_peer.c tools/bench/clblast_peer.h
clblast_peer_la_CPPFLAGS = $(AM_CPPFLAGS) $(CLBLAST_CFLAGS)
clblast_peer_la_LDFLAGS = -module -avoid-version -rpath $(libdir)
clblast_peer_la_LIBADD = libclgen.la $(CLBLAST_LIBS)
endif

noinst_PROGRAMS = linear_relu
linear_relu_SOURCES = examples/linear_relu.c
linear_relu_LDADD = libclgen.la
noinst_PROGRAMS += classify
classify_SOURCES = examples/classify.c
classify_LDADD = libclgen.la

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = clgen.pc
dist_doc_DATA = CHANGELOG.md LICENSE README.md
EXTRA_DIST = MANIFEST.in pyproject.toml scripts setup.py

# Files that no rule names. They are copied by pattern, so that none can be forgotten.
dist-hook:
	for file in `cd $(srcdir) && ls docs/* examples/*.json tests/*/*.cc tests/*/*.sh tools/bench/*.py \
	    examples/*.py python/*/*.py python/*/*/*.py python/clgen/py.typed`; do \
	  $(MKDIR_P) "$(distdir)/`dirname $$file`" && cp -pf "$(srcdir)/$$file" "$(distdir)/$$file" || exit; \
	done

installcheck-local:
	PKG_CONFIG_PATH="$(pkgconfigdir)" LD_LIBRARY_PATH="$(libdir)" CC="$(CC)" \
	$(SHELL) $(srcdir)/tests/tools/installed.sh $(srcdir)
# docs/ops.md comes from the op table, and a test keeps it current.
noinst_PROGRAMS += ir/ops/reference
ir_ops_reference_LDADD = libcompiler.la
.PHONY: op-reference
op-reference: ir/ops/reference$(EXEEXT)
	ir/ops/reference > ops.md.new && mv ops.md.new $(srcdir)/docs/ops.md

# The tests link the whole library statically, so they reach its inner layers and run anywhere.
check_LTLIBRARIES = libtesting.la
libtesting_la_LIBADD = libcompiler.la $(CHECK_LIBS)
libtesting_la_SOURCES = $(libclgen_la_SOURCES)
libtesting_la_SOURCES += tests/support/array.c tests/support/array.h
libtesting_la_SOURCES += tests/support/formats.c tests/support/formats.h
libtesting_la_SOURCES += tests/support/model.c tests/support/model.h
libtesting_la_SOURCES += tests/support/placement.c tests/support/placement.h
libtesting_la_SOURCES += tests/support/range.c tests/support/range.h
libtesting_la_SOURCES += tests/support/reference.c tests/support/reference.h
libtesting_la_SOURCES += tests/graphs/random_graph.c tests/graphs/random_graph.h
libtesting_la_SOURCES += tests/graphs/random_moves.c tests/graphs/random_moves.h
libtesting_la_SOURCES += tests/support/reference_data.c
libtesting_la_SOURCES += tests/support/reference_elementwise.c
libtesting_la_SOURCES += tests/support/reference_norm.c
libtesting_la_SOURCES += tests/support/reference_reduction.c
libtesting_la_SOURCES += tests/support/reference_spatial.c
libtesting_la_SOURCES += tests/ir/literal_ops.h
libtesting_la_SOURCES += tests/layout/fixture.h
libtesting_la_SOURCES += tests/support/suite.c tests/support/suite.h
libtesting_la_SOURCES += tests/support/trial.c tests/support/trial.h
LDADD = libtesting.la

# One line a program: tests/x/test_y is built from tests/x/test_y.c, which defines add_tests().
check_PROGRAMS =
check_PROGRAMS += tests/base/test_text
check_PROGRAMS += tests/layout/test_index
check_PROGRAMS += tests/layout/test_layout
check_PROGRAMS += tests/layout/test_view
check_PROGRAMS += tests/codegen/test_emit
check_PROGRAMS += tests/codegen/test_limits
check_PROGRAMS += tests/codegen/test_matrix_units
check_PROGRAMS += tests/codegen/test_schedules
check_PROGRAMS += tests/support/test_reference
check_PROGRAMS += tests/graphs/test_attention
check_PROGRAMS += tests/graphs/test_elementwise
check_PROGRAMS += tests/graphs/test_execution
check_PROGRAMS += tests/graphs/test_huge
check_PROGRAMS += tests/graphs/test_locale
check_PROGRAMS += tests/graphs/test_matmul
check_PROGRAMS += tests/graphs/test_quantization
check_PROGRAMS += tests/graphs/test_random
check_PROGRAMS += tests/graphs/test_reductions
check_PROGRAMS += tests/graphs/test_right_answers
check_PROGRAMS += tests/graphs/test_spatial
check_PROGRAMS += tests/ir/test_extensions
check_PROGRAMS += tests/ir/test_graph
check_PROGRAMS += tests/ir/test_partition
check_PROGRAMS += tests/ir/test_passes
check_PROGRAMS += tests/src/test_graph_json
check_PROGRAMS += tests/src/test_reorder
check_PROGRAMS += tests/src/test_tensor
dist_check_SCRIPTS = tests/ir/op_reference_is_current.sh
check_PROGRAMS += tests/src/test_safetensors
check_PROGRAMS += tests/tools/test_tools
TESTS = $(check_PROGRAMS)

# The test of the tools runs them, and this helper, by name.
AM_TESTS_ENVIRONMENT = export PATH="$(abs_builddir):$(abs_builddir)/tests/tools:$$PATH" \
	examples="$(abs_srcdir)/examples";
EXTRA_PROGRAMS = tests/tools/stray_write
tests_tools_stray_write_LDADD = libtools.la
EXTRA_tests_tools_test_tools_DEPENDENCIES = $(EXTRA_PROGRAMS)
MOSTLYCLEANFILES += $(EXTRA_PROGRAMS)

check_DATA = tests/locales/de_DE/LC_NUMERIC
tests/locales/de_DE/LC_NUMERIC:
	$(AM_V_GEN)$(MKDIR_P) tests/locales && localedef -i de_DE -f ISO-8859-1 tests/locales/de_DE
clean-local:
	rm -rf tests/locales
# The runtime's tests. The mock stands between the library and both OpenCL and the allocator.
libtesting_la_SOURCES += tests/src/fixture.c tests/src/fixture.h
check_LTLIBRARIES += libmock.la
libmock_la_SOURCES = tests/src/mock.c tests/src/mock.h
mocked_libraries = libmock.la libtesting.la -ldl
mocked_flags = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=free
check_PROGRAMS += tests/src/test_cache
tests_src_test_cache_LDADD = $(mocked_libraries)
tests_src_test_cache_LDFLAGS = $(mocked_flags)
check_PROGRAMS += tests/src/test_compile
tests_src_test_compile_LDADD = $(mocked_libraries)
tests_src_test_compile_LDFLAGS = $(mocked_flags)
check_PROGRAMS += tests/src/test_device
tests_src_test_device_LDADD = $(mocked_libraries)
tests_src_test_device_LDFLAGS = $(mocked_flags)
check_PROGRAMS += tests/src/test_execute
tests_src_test_execute_LDADD = $(mocked_libraries)
tests_src_test_execute_LDFLAGS = $(mocked_flags)
check_PROGRAMS += tests/src/test_injection
tests_src_test_injection_LDADD = $(mocked_libraries)
tests_src_test_injection_LDFLAGS = $(mocked_flags)
check_PROGRAMS += tests/src/test_threads
TESTS += $(dist_check_SCRIPTS)
