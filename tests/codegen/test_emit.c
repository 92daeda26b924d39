/* The text that the emitter and the templates give. Whole-graph tests run it. */
#include <string.h>

#include "codegen/emit.h"
#include "codegen/templates.h"
#include "tests/support/suite.h"

enum { LENGTH = 64 };

typedef struct {
  Arena arena;
  Target target;
  void (*check)(Emitter *e);
} Fixture;

static Status run_check(void *context) {
  Fixture *fixture = context;
  TRY(target_named("sm_80", &fixture->target));
  const Table names = templates_defined(&fixture->arena, fixture->target.templates);
  fixture->check(emitter_create(program_create(&fixture->arena), &fixture->target, &names));
  return CLGEN_OK;
}

static Node *vector_named(Emitter *e, const char *name) {
  Program *program = e->program;
  const Shape shape = {1, {index_constant(&program->indices, LENGTH)}};
  Node *node = program_input(program, 0, CLGEN_F16, &shape,
                             shape_layout(program->arena, CLGEN_F16, &shape, NULL), CLGEN_VARIABLE);
  node->name = name;
  return node;
}

static int occurrences(const char *text, const char *part) {
  int count = 0;
  for (text = strstr(text, part); text; text = strstr(text + 1, part))
    count++;
  return count;
}

static int in_body(const Emitter *e, const char *part) {
  return occurrences(text_string(&e->body), part);
}

static void names_hide_nothing(Emitter *e) {
  ck_assert_str_eq(emit_parameter(e, vector_named(e, "local"), false), "local_2");
  ck_assert_str_eq(emit_parameter(e, vector_named(e, "maximum"), false), "maximum_2");
  emit_open(e, "if (true)");
  ck_assert_str_eq(emit_name(e, "sum"), "sum");
  ck_assert_str_eq(emit_name(e, "sum"), "sum_2");
  emit_close(e);
  ck_assert_str_eq(emit_parameter(e, vector_named(e, "sum"), false), "sum_3");
}

static void values_last_as_long_as_their_scope(Emitter *e) {
  const Index *i = emit_variable(e, "i", LENGTH, "get_local_id(0)");
  const Expr *read = expr_read(vector_named(e, "x"), &i);
  emit_open(e, "if (true)");
  const char *first = emit_value(e, read);
  ck_assert_str_eq(emit_value(e, read), first);
  emit_close(e);
  ck_assert_int_eq(in_body(e, "x[i]"), 1);
  emit_value(e, read);
  ck_assert_int_eq(in_body(e, "x[i]"), 2);
}

static void only_aligned_reads_are_vectors(Emitter *e) {
  Node *node = vector_named(e, "x");
  const Index *lane = emit_lane(e, 8), *aligned = index_plus(lane, 16), *odd = index_plus(lane, 3);
  emit_lanes(e, expr_read(node, &odd), lane);
  ck_assert_int_eq(in_body(e, "_bytes("), 0);
  emit_lanes(e, expr_read(node, &aligned), lane);
  ck_assert_int_eq(in_body(e, "load_16_bytes("), 1);
}

static void invariants_come_before_the_loop(Emitter *e) {
  Node *node = vector_named(e, "x");
  const Index *k = expr_bound_axis(&node->shape, 0), *zero = index_constant(k->pool, 0);
  const Expr *term = expr_mul(expr_read(node, &k), expr_exp(expr_read(node, &zero)));
  emit_value(e, expr_reduce(SCALAR_ADD, &node->shape, term));
  const char *loop = strstr(text_string(&e->body), "for (");
  ck_assert_ptr_nonnull(loop);
  ck_assert_int_eq(in_body(e, "exponential("), 1);
  ck_assert_int_eq(occurrences(loop, "exponential("), 0);
}

static void templates_come_once_and_before_use(Emitter *e) {
  const char *code = "logistic(x) + logistic(y) /* error_function */";
  const char *text = templates_needed_by(e->program->arena, e->target->templates, code);
  ck_assert_int_eq(occurrences(text, "float logistic("), 1);
  ck_assert_int_eq(occurrences(text, "error_function"), 0);
  ck_assert_int_eq(occurrences(text, "float power_of_two("), 1);
  const char *instruction = strstr(text, "ex2.approx");
  ck_assert(instruction && instruction < strstr(text, "float exponential("));
}

static void (*const CHECKS[])(Emitter *e) = {
    names_hide_nothing, values_last_as_long_as_their_scope, only_aligned_reads_are_vectors,
    invariants_come_before_the_loop, templates_come_once_and_before_use};

START_TEST(emitted_text) {
  Fixture fixture = {.check = CHECKS[_i]};
  assert_ok(arena_guard(&fixture.arena, run_check, &fixture));
  arena_free(&fixture.arena);
}
END_TEST

void add_tests(TCase *tests) {
  add_table_test(tests, emitted_text, CHECKS);
}
