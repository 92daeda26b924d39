/* Constructors of expressions, with the simplifications that are exact. */
#include "ir/expr.h"

#include <math.h>
#include <string.h>

#include "ir/program.h"

static const bool gives_boolean[] = {
#define X(name, arity, is_boolean, ...) is_boolean,
    SCALAR_OPS(X)
#undef X
};

typedef struct {
  uint64_t words[16 + EXPR_MAX_ARGUMENTS + 3 * LAYOUT_MAX_RANK];
  size_t count;
} Key;

static void key_add(Key *key, uint64_t word) {
  key->words[key->count++] = word;
}

static uint64_t key_add_indices(Key *key, const Index *const *indices, int count) {
  uint64_t slots = 0;
  for (int i = 0; i < count; i++) {
    key_add(key, (uintptr_t)indices[i]);
    slots |= indices[i]->slots;
  }
  return slots;
}

static const Index *const *kept(Program *program, const Index *const *indices, int count) {
  return arena_copy(program->arena, indices, (size_t)count, sizeof(const Index *));
}

static const Expr *intern(Program *program, Expr draft) {
  uint32_t real_bits;
  memcpy(&real_bits, &draft.real, sizeof real_bits);
  Key key = {{draft.kind | draft.type << 4 | draft.op << 8 | draft.stored << 16 |
                  draft.operand_types[0] << 20 | draft.operand_types[1] << 24 |
                  (uint64_t)real_bits << 32,
              (uint64_t)draft.integer, (uintptr_t)draft.node, (uintptr_t)draft.function},
             4};
  const int rank = draft.node ? draft.node->shape.rank : 0;
  draft.slots = key_add_indices(&key, &draft.index, draft.index != NULL);
  draft.slots |= key_add_indices(&key, &draft.mask, draft.mask != NULL);
  draft.slots |= key_add_indices(&key, draft.coords, rank);
  draft.slots |= key_add_indices(&key, draft.bound_extents, draft.bound_count);
  for (int i = 0; i < draft.argument_count; i++) {
    key_add(&key, (uintptr_t)draft.arguments[i]);
    draft.slots |= draft.arguments[i]->slots;
  }
  draft.slots &= ~key_add_indices(&key, draft.bound_axes, draft.bound_count);

  void **known =
      table_at(&program->expressions, program->arena, key.words, key.count * sizeof(uint64_t));
  if (!*known) {
    draft.program = program;
    draft.reads_through_index =
        (draft.index && draft.index->has_data) || (draft.mask && draft.mask->has_data);
    for (int d = 0; d < rank; d++)
      draft.reads_through_index |= draft.coords[d]->has_data;
    for (int i = 0; i < draft.argument_count; i++)
      draft.reads_through_index |= draft.arguments[i]->reads_through_index;
    draft.serial = (int)program->expressions.count;
    draft.coords = kept(program, draft.coords, rank);
    draft.bound_axes = kept(program, draft.bound_axes, draft.bound_count);
    draft.bound_extents = kept(program, draft.bound_extents, draft.bound_count);
    *known = arena_copy(program->arena, &draft, 1, sizeof draft);
  }
  return *known;
}

const Expr *expr_real(Program *program, float value) {
  return intern(program, (Expr){.kind = EXPR_CONSTANT, .type = CLGEN_F32, .real = value});
}

const Expr *expr_integer(Program *program, DType type, int64_t value) {
  type = dtype_info(type)->computed_as;
  if (type == CLGEN_F32)
    return expr_real(program, (float)value);
  return intern(program, (Expr){.kind = EXPR_CONSTANT,
                                .type = type,
                                .integer = type == CLGEN_BOOLEAN ? value != 0 : value});
}

static bool is_number(const Expr *a, int value) {
  if (a->kind != EXPR_CONSTANT)
    return false;
  return a->type == CLGEN_F32 ? a->real == (float)value && !signbit(a->real) : a->integer == value;
}

const Expr *expr_of_index(Program *program, DType type, const Index *index) {
  if (index_is_constant(index))
    return expr_integer(program, type, index->min);
  if (type != CLGEN_S32 && type != CLGEN_S64 && type != CLGEN_BOOLEAN)
    return expr_cast(expr_of_index(program, CLGEN_S64, index), type);
  return intern(program, (Expr){.kind = EXPR_INDEX, .type = type, .index = index});
}

/* The index that an integer is, if it is one small enough for arithmetic to stay exact. */
static const Index *small_index(const Expr *a) {
  const Index *index = a->kind == EXPR_INDEX ? a->index : NULL;
  if (a->kind == EXPR_CONSTANT && a->type != CLGEN_F32)
    index = index_constant(&a->program->indices, a->integer);
  return index && index->min > INT32_MIN / 2 && index->max < INT32_MAX / 2 ? index : NULL;
}

const Index *expr_as_index(const Expr *value, int64_t min, int64_t max) {
  Program *program = value->program;
  IndexPool *pool = &program->indices;
  const Index *known = small_index(value);
  if (known)
    return index_min(index_max(known, index_constant(pool, min)), index_constant(pool, max));
  /* Rebuilding an index must not clamp it a second time. */
  const Expr *high = expr_integer(program, value->type, max);
  const Expr *low = expr_integer(program, value->type, min);
  if (!expr_is_op(value, SCALAR_MIN) || value->arguments[1] != high ||
      !expr_is_op(value->arguments[0], SCALAR_MAX) || value->arguments[0]->arguments[1] != low) {
    if (value->type == CLGEN_F32 || value->type == CLGEN_BOOLEAN ||
        (value->type == CLGEN_S32 && max > INT32_MAX))
      return expr_as_index(expr_cast(value, CLGEN_S64), min, max);
    value = expr_binary(SCALAR_MIN, expr_binary(SCALAR_MAX, value, low), high);
  }
  return index_data(pool, value, value->slots, min, max);
}

const Expr *expr_read_masked(Node *node, const Index *const *coords, const Index *mask) {
  if (index_is(mask, 0) || shape_max_volume(&node->shape) == 0)
    return expr_integer(node->program, node->type, 0);
  if (node->kind == NODE_HOST_SCALAR && !index_is(mask, 1))
    return expr_select(expr_of_index(node->program, CLGEN_BOOLEAN, mask), expr_read(node, coords),
                       expr_integer(node->program, node->type, 0));
  const Index *settled[LAYOUT_MAX_RANK];
  for (int d = 0; d < node->shape.rank; d++)
    settled[d] = node->shape.dims[d]->max == 1 ? index_constant(mask->pool, 0) : coords[d];
  return intern(node->program, (Expr){.kind = EXPR_READ,
                                      .type = dtype_info(node->type)->computed_as,
                                      .node = node,
                                      .coords = settled,
                                      .mask = mask});
}

const Expr *expr_read(Node *node, const Index *const *coords) {
  return expr_read_masked(node, coords, index_constant(&node->program->indices, 1));
}

static DType promoted(DType a, DType b) {
  static const DType widest_first[] = {CLGEN_F32, CLGEN_S64, CLGEN_S32};
  for (int i = 0; i < 3; i++)
    if (a == widest_first[i] || b == widest_first[i])
      return widest_first[i];
  return CLGEN_BOOLEAN;
}

/* Arithmetic on coordinates stays an index, where its range is known: a causal mask, for one. */
static const Index *index_binary(ScalarOp op, const Index *a, const Index *b) {
  switch (op) {
  case SCALAR_ADD:
    return index_add(a, b);
  case SCALAR_SUB:
    return index_sub(a, b);
  case SCALAR_LESS:
    return index_less(a, b);
  case SCALAR_LESS_EQUAL:
    return index_less(a, index_plus(b, 1));
  case SCALAR_EQUAL:
    return index_equal(a, b);
  case SCALAR_AND:
    return index_and(a, b);
  default:
    return NULL;
  }
}

static const Expr *scalar(ScalarOp op, DType type, const Expr *a, const Expr *b, const Expr *c) {
  return intern(a->program, (Expr){.kind = EXPR_SCALAR,
                                   .type = gives_boolean[op] ? CLGEN_BOOLEAN : type,
                                   .op = op,
                                   .argument_count = 1 + (b != NULL) + (c != NULL),
                                   .arguments = {a, b, c}});
}

const Expr *expr_binary(ScalarOp op, const Expr *a, const Expr *b) {
  DType type = promoted(a->type, b->type);
  if (op == SCALAR_AND || op == SCALAR_OR)
    type = CLGEN_BOOLEAN;
  else if (type == CLGEN_BOOLEAN)
    type = CLGEN_S32;
  a = expr_cast(a, type);
  b = expr_cast(b, type);

  const Index *left = small_index(a), *right = small_index(b);
  const Index *index = left && right ? index_binary(op, left, right) : NULL;
  if (index)
    return expr_of_index(a->program, gives_boolean[op] ? CLGEN_BOOLEAN : type, index);
  if (((op == SCALAR_MUL || op == SCALAR_DIV || op == SCALAR_AND) && is_number(b, 1)) ||
      ((op == SCALAR_SUB || (op == SCALAR_ADD && type != CLGEN_F32)) && is_number(b, 0)))
    return a;
  if ((op == SCALAR_MUL || op == SCALAR_AND) && is_number(a, 1))
    return b;
  if (op == SCALAR_MUL && type == CLGEN_F32 && a->kind == EXPR_CONSTANT && b->kind == EXPR_CONSTANT)
    return expr_real(a->program, a->real * b->real);
  return scalar(op, type, a, b, NULL);
}

const Expr *expr_add(const Expr *a, const Expr *b) {
  return expr_binary(SCALAR_ADD, a, b);
}

const Expr *expr_sub(const Expr *a, const Expr *b) {
  return expr_binary(SCALAR_SUB, a, b);
}

const Expr *expr_mul(const Expr *a, const Expr *b) {
  return expr_binary(SCALAR_MUL, a, b);
}

const Expr *expr_div(const Expr *a, const Expr *b) {
  return expr_binary(SCALAR_DIV, a, b);
}

const Expr *expr_exp(const Expr *a) {
  return scalar(SCALAR_EXP, CLGEN_F32, expr_cast(a, CLGEN_F32), NULL, NULL);
}

/* Whether `a` is 0 of itself wherever the mask is. */
static bool vanishes_outside(const Expr *a, const Index *mask) {
  if (a->kind == EXPR_CAST)
    return vanishes_outside(a->arguments[0], mask);
  return a->kind == EXPR_READ && index_and(a->mask, mask) == a->mask;
}

const Expr *expr_select(const Expr *condition, const Expr *if_true, const Expr *if_false) {
  const DType type = promoted(if_true->type, if_false->type);
  condition = expr_cast(condition, CLGEN_BOOLEAN);
  if_true = expr_cast(if_true, type);
  if_false = expr_cast(if_false, type);
  if (condition->kind == EXPR_CONSTANT)
    return condition->integer ? if_true : if_false;
  if (if_true == if_false || (condition->kind == EXPR_INDEX && is_number(if_false, 0) &&
                              vanishes_outside(if_true, condition->index)))
    return if_true;
  return scalar(SCALAR_SELECT, type, condition, if_true, if_false);
}

const Expr *expr_where(const Index *mask, const Expr *inside, const Expr *outside) {
  return expr_select(expr_of_index(inside->program, CLGEN_BOOLEAN, mask), expr_guard(inside, mask),
                     outside);
}

const Expr *expr_call(const Function *function, int count, const Expr *const *arguments) {
  Expr call = {.kind = EXPR_CALL, .type = function->result, .function = function};
  for (; call.argument_count < count; call.argument_count++)
    call.arguments[call.argument_count] = arguments[call.argument_count];
  return intern(arguments[0]->program, call);
}

DType expr_exact_type(const Expr *a) {
  if (a->kind == EXPR_READ)
    return a->node->type;
  if (a->kind == EXPR_CAST) {
    const DType inner = expr_exact_type(a->arguments[0]);
    return dtype_holds(a->stored, inner) ? inner : a->stored;
  }
  if (expr_is_op(a, SCALAR_SELECT)) {
    const DType if_true = expr_exact_type(a->arguments[1]);
    if (is_number(a->arguments[2], 0) || if_true == expr_exact_type(a->arguments[2]))
      return if_true;
  }
  return a->type;
}

const Expr *expr_cast(const Expr *a, DType stored) {
  const DTypeInfo *to = dtype_info(stored);
  if (a->type == to->computed_as && dtype_holds(stored, expr_exact_type(a)))
    return a;
  if (a->kind == EXPR_CONSTANT && a->type != CLGEN_F32 &&
      (stored == CLGEN_F32 || stored == CLGEN_BOOLEAN ||
       (!dtype_is_float(stored) && (double)a->integer >= to->low &&
        (double)a->integer <= to->high)))
    return expr_integer(a->program, stored, a->integer);
  /* Left to PoCL, a constant that saturates is folded to garbage. */
  if (a->kind == EXPR_CONSTANT && a->type == CLGEN_F32 && to->computed_as != CLGEN_F32 &&
      stored != CLGEN_BOOLEAN) {
    const double whole = isnan(a->real) ? 0 : fmin(fmax(rint((double)a->real), to->low), to->high);
    return expr_integer(a->program, stored, whole < 0x1p63 ? (int64_t)whole : INT64_MAX);
  }
  if ((stored == CLGEN_S32 || stored == CLGEN_S64) && small_index(a))
    return expr_of_index(a->program, stored, a->index);
  return intern(a->program, (Expr){.kind = EXPR_CAST,
                                   .type = to->computed_as,
                                   .stored = stored,
                                   .argument_count = 1,
                                   .arguments = {a}});
}

static const Expr *check(const Expr *value, const Expr *condition, int64_t fault) {
  if (is_number(condition, 1))
    return value;
  return intern(value->program, (Expr){.kind = EXPR_CHECK,
                                       .type = value->type,
                                       .integer = fault,
                                       .argument_count = 2,
                                       .arguments = {value, condition}});
}

const Expr *expr_checked(const Expr *value, const Expr *condition, const char *fault) {
  Program *program = value->program;
  PUSH(program->arena, program->faults, formatted(program->arena, "%s", fault));
  return check(value, expr_cast(condition, CLGEN_BOOLEAN), program->faults.count - 1);
}

const Expr *expr_with_arguments(const Expr *a, const Expr *const *arguments) {
  switch (a->kind) {
  case EXPR_SCALAR:
    if (a->op == SCALAR_SELECT)
      return expr_select(arguments[0], arguments[1], arguments[2]);
    return a->op == SCALAR_EXP ? expr_exp(arguments[0])
                               : expr_binary(a->op, arguments[0], arguments[1]);
  case EXPR_CALL:
    return expr_call(a->function, a->argument_count, arguments);
  case EXPR_CAST:
    return expr_cast(arguments[0], a->stored);
  case EXPR_CHECK:
    return check(arguments[0], arguments[1], a->integer);
  case EXPR_REDUCE:
  case EXPR_CONTRACT:
    return expr_fold_like(a, a->bound_count, a->bound_axes, a->bound_extents, arguments);
  default:
    return a;
  }
}

/* ---- Reductions and contractions ---- */

const Index *expr_free_axis(const Index *extent, uint64_t *taken) {
  static const char *const names[SLOT_SCHEDULE - SLOT_BOUND] = {
      "r0", "r1", "r2",  "r3",  "r4",  "r5",  "r6",  "r7",
      "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"};
  int slot = SLOT_BOUND;
  while (slot < SLOT_SCHEDULE && (*taken >> slot & 1))
    slot++;
  if (slot == SLOT_SCHEDULE)
    arena_abandon(extent->pool->arena, UNSUPPORTED("reductions nest over more than 16 axes"));
  *taken |= UINT64_C(1) << slot;
  return index_variable(extent->pool, slot, names[slot - SLOT_BOUND], 0,
                        extent->max ? extent->max - 1 : 0);
}

const Index *expr_bound_axis(const Shape *extents, int position) {
  uint64_t taken = (UINT64_C(1) << (SLOT_BOUND + position)) - 1;
  return expr_free_axis(extents->dims[position], &taken);
}

/* Bound axes take the lowest free slots, so that equal reductions are one object. */
const Expr *expr_fold_like(const Expr *model, int count, const Index *const *axes,
                           const Index *const *extents, const Expr *const *arguments) {
  const Index *new_axes[LAYOUT_MAX_RANK], *new_extents[LAYOUT_MAX_RANK];
  Expr fold = {.kind = model->kind,
               .type = model->type,
               .program = model->program,
               .op = model->op,
               .argument_count = model->argument_count,
               .bound_axes = new_axes,
               .bound_extents = new_extents,
               .operand_types = {model->operand_types[0], model->operand_types[1]}};
  uint64_t taken = 0;
  for (int i = 0; i < fold.argument_count; i++)
    taken |= arguments[i]->slots;
  for (int i = 0; i < count; i++)
    taken &= ~axes[i]->slots;

  Substitution renaming = {0};
  for (int i = 0; i < count; i++) {
    if (extents[i]->max == 0)
      return expr_identity(&fold);
    if (extents[i]->max == 1)
      continue;
    const Index *axis = expr_free_axis(extents[i], &taken);
    if (axis != axes[i])
      substitution_set(&renaming, axes[i], axis);
    new_axes[fold.bound_count] = axis;
    new_extents[fold.bound_count++] = extents[i];
  }
  for (int i = 0; i < fold.argument_count; i++)
    fold.arguments[i] = expr_substitute(expr_cast(arguments[i], fold.type), &renaming);
  return fold.bound_count ? intern(fold.program, fold) : expr_term(&fold);
}

static const Expr *fold_over(const Shape *extents, Expr model) {
  const Index *axes[LAYOUT_MAX_RANK];
  for (int i = 0; i < extents->rank; i++)
    axes[i] = expr_bound_axis(extents, i);
  model.program = model.arguments[0]->program;
  return expr_fold_like(&model, extents->rank, axes, extents->dims, model.arguments);
}

const Expr *expr_reduce(ScalarOp op, const Shape *extents, const Expr *body) {
  return fold_over(extents, (Expr){.kind = EXPR_REDUCE,
                                   .type = promoted(body->type, CLGEN_S32),
                                   .op = op,
                                   .argument_count = 1,
                                   .arguments = {body}});
}

const Expr *expr_contract(const Shape *extents, const Expr *a, DType a_type, const Expr *b,
                          DType b_type) {
  const bool is_float = dtype_is_float(a_type) || dtype_is_float(b_type);
  return fold_over(extents, (Expr){.kind = EXPR_CONTRACT,
                                   .type = is_float ? CLGEN_F32 : CLGEN_S32,
                                   .op = SCALAR_ADD,
                                   .argument_count = 2,
                                   .arguments = {a, b},
                                   .operand_types = {a_type, b_type}});
}

Shape expr_bound_shape(const Expr *reduction) {
  Shape shape = {.rank = reduction->bound_count};
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = reduction->bound_extents[i];
  return shape;
}

const Expr *expr_identity(const Expr *reduction) {
  Program *program = reduction->program;
  const DType type = reduction->type;
  if (reduction->op == SCALAR_ADD || reduction->op == SCALAR_MUL)
    return expr_integer(program, type, reduction->op == SCALAR_MUL);
  const bool is_lowest = reduction->op == SCALAR_MAX;
  if (type == CLGEN_F32)
    return expr_real(program, is_lowest ? -INFINITY : INFINITY);
  const int64_t highest = type == CLGEN_S64 ? INT64_MAX : INT32_MAX;
  return expr_integer(program, type, is_lowest ? -highest - 1 : highest);
}

const Expr *expr_term(const Expr *reduction) {
  return reduction->kind == EXPR_CONTRACT
             ? expr_mul(reduction->arguments[0], reduction->arguments[1])
             : reduction->arguments[0];
}
