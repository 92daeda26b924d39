/* Scalar expressions: how one element of a node follows from elements of other nodes.
 *
 * As with indices, equal expressions are one object. Every part is safe to evaluate anywhere,
 * because each read carries its own mask; a select only chooses between two values. */
#ifndef IR_EXPR_H
#define IR_EXPR_H

#include "layout/view.h"

/* Who hands out which index slots. */
enum {
  SLOT_AXES = 0,      /* the coordinates of a node, or of a kernel's domain */
  SLOT_BOUND = 16,    /* the axes that a reduction runs over */
  SLOT_SCHEDULE = 32, /* tile, thread and loop counters */
  SLOT_EXTENTS = INDEX_SLOTS - CLGEN_MAX_EXTENTS,
  EXPR_MAX_ARGUMENTS = 6
};

#define BOUND_SLOTS ((UINT64_C(1) << SLOT_SCHEDULE) - (UINT64_C(1) << SLOT_BOUND))

typedef struct Program Program;
typedef struct Node Node;
typedef struct Expr Expr;

/* name, arity, whether the result is boolean, and the OpenCL C for f32 and for integers */
#define SCALAR_OPS(X)                                                                              \
  X(ADD, 2, false, "$0 + $1", "$0 + $1")                                                           \
  X(SUB, 2, false, "$0 - $1", "$0 - $1")                                                           \
  X(MUL, 2, false, "$0 * $1", "$0 * $1")                                                           \
  X(DIV, 2, false, "divide($0, $1)", "$1 ? $0 / $1 : 0")                                           \
  X(MAX, 2, false, "maximum($0, $1)", "max($0, $1)")                                               \
  X(MIN, 2, false, "minimum($0, $1)", "min($0, $1)")                                               \
  X(EXP, 1, false, "exponential($0)", NULL)                                                        \
  X(LESS, 2, true, "$0 < $1", "$0 < $1")                                                           \
  X(LESS_EQUAL, 2, true, "$0 <= $1", "$0 <= $1")                                                   \
  X(EQUAL, 2, true, "$0 == $1", "$0 == $1")                                                        \
  X(AND, 2, true, NULL, "$0 && $1")                                                                \
  X(OR, 2, true, NULL, "$0 || $1")                                                                 \
  X(SELECT, 3, false, "$0 ? $1 : $2", "$0 ? $1 : $2")

typedef enum {
#define X(name, ...) SCALAR_##name,
  SCALAR_OPS(X)
#undef X
} ScalarOp;

/* A function that the passes need not understand, and that kernels get as OpenCL C. The formula
 * may call OpenCL's built-ins and what cl_templates/ defines. It has static storage. */
typedef struct {
  const char *name;       /* "Elu" */
  const char *parameters; /* "float x, float alpha" */
  const char *formula;    /* "x > 0 ? x : alpha * expm1(x)" */
  DType result;           /* f32, s32, s64 or boolean */
} Function;

typedef enum {
  EXPR_CONSTANT, /* real or integer */
  EXPR_INDEX,    /* index, as an s32, an s64 or a boolean */
  EXPR_READ,     /* node at coords; 0 where mask is 0 */
  EXPR_SCALAR,   /* op of the arguments */
  EXPR_CALL,     /* function of the arguments */
  EXPR_CAST,     /* the argument rounded to nearest even in `stored`; integers saturate */
  EXPR_CHECK,    /* the first argument; reports fault `integer` unless the second holds */
  EXPR_REDUCE,   /* the argument folded with op (ADD, MUL, MAX or MIN) over the bound axes */
  EXPR_CONTRACT  /* the sum over the bound axes of the product of the two arguments */
} ExprKind;

struct Expr {
  ExprKind kind;
  DType type; /* f32, s32, s64 or boolean */
  int serial;
  uint64_t slots; /* of the variables that it depends on, bound ones aside */
  Program *program;
  bool reads_through_index; /* anywhere inside */
  int64_t last_walk;        /* that has been here; see expr_visit_quickly */

  float real;
  int64_t integer;
  const Index *index;

  Node *node;
  const Index *const *coords;
  const Index *mask;

  ScalarOp op;
  const Function *function;
  DType stored;
  int argument_count;
  const Expr *arguments[EXPR_MAX_ARGUMENTS];

  int bound_count; /* no bound axis is 1 long */
  const Index *const *bound_axes;
  const Index *const *bound_extents;
  DType operand_types[2]; /* what a contraction may round each argument to */
};

const Expr *expr_real(Program *program, float value);
/* `type` is any type; the constant is of the type that it is computed as. */
const Expr *expr_integer(Program *program, DType type, int64_t value);
const Expr *expr_of_index(Program *program, DType type, const Index *index);
/* An integer expression as an index, clamped to the range. Gathers read through these. */
const Index *expr_as_index(const Expr *value, int64_t min, int64_t max);

const Expr *expr_read(Node *node, const Index *const *coords);
const Expr *expr_read_masked(Node *node, const Index *const *coords, const Index *mask);

/* Operands of different types are promoted: boolean, s32, s64, f32. */
const Expr *expr_binary(ScalarOp op, const Expr *a, const Expr *b);
const Expr *expr_add(const Expr *a, const Expr *b);
const Expr *expr_sub(const Expr *a, const Expr *b);
const Expr *expr_mul(const Expr *a, const Expr *b);
const Expr *expr_div(const Expr *a, const Expr *b);
const Expr *expr_exp(const Expr *a);
const Expr *expr_select(const Expr *condition, const Expr *if_true, const Expr *if_false);
/* `inside` where the mask holds, with its reads masked by it, and `outside` elsewhere. */
const Expr *expr_where(const Index *mask, const Expr *inside, const Expr *outside);
const Expr *expr_call(const Function *function, int count, const Expr *const *arguments);
const Expr *expr_cast(const Expr *a, DType stored);
/* `value`. An execution that finds `condition` false fails with the message `fault`. */
const Expr *expr_checked(const Expr *value, const Expr *condition, const char *fault);

/* The variable for axis `position` of a reduction's `extents`. */
const Index *expr_bound_axis(const Shape *extents, int position);
/* A bound axis in a slot that `taken` lacks, and then has. */
const Index *expr_free_axis(const Index *extent, uint64_t *taken);
const Expr *expr_reduce(ScalarOp op, const Shape *extents, const Expr *body);
/* Sums in s32 if both types are integers, and otherwise in f32. */
const Expr *expr_contract(const Shape *extents, const Expr *a, DType a_type, const Expr *b,
                          DType b_type);
/* Another reduction or contraction like `model`, over `axes` of the arguments. */
const Expr *expr_fold_like(const Expr *model, int count, const Index *const *axes,
                           const Index *const *extents, const Expr *const *arguments);
Shape expr_bound_shape(const Expr *reduction);
/* What a reduction or a contraction gives over no elements. */
const Expr *expr_identity(const Expr *reduction);
/* One term of a reduction or a contraction, still in its bound axes. */
const Expr *expr_term(const Expr *reduction);

static inline bool expr_is_fold(const Expr *a) {
  return a->kind == EXPR_REDUCE || a->kind == EXPR_CONTRACT;
}

static inline bool expr_is_op(const Expr *a, ScalarOp op) {
  return a->kind == EXPR_SCALAR && a->op == op;
}

/* The narrowest type known to hold every value of `a`. */
DType expr_exact_type(const Expr *a);
/* `a` with other arguments. */
const Expr *expr_with_arguments(const Expr *a, const Expr *const *arguments);

static inline bool expr_uses(const Expr *a, const Index *variable) {
  return (a->slots & variable->slots) != 0;
}

/* Bound axes are renamed as needed, and never replaced. To reach them, substitute in the
 * arguments. */
const Expr *expr_substitute(const Expr *a, const Substitution *substitution);
const Expr *expr_replace(const Expr *a, const Index *variable, const Index *with);
/* `a` with every read masked, so that it is safe where the mask is 0, though meaningless. */
const Expr *expr_guard(const Expr *a, const Index *mask);

/* Rebuilds `a` from its leaves up; `rule` gets each rebuilt part once, and returns it or another.
 */
const Expr *expr_rewrite(const Expr *a, const Expr *(*rule)(void *context, const Expr *part),
                         void *context);

/* Replaces each part that is a key of the table by its value there, outer parts first. */
const Expr *expr_swap_parts(const Expr *a, const Table *replacements);

typedef VECTOR(const Expr *) ExprList;
/* Adds the parts of `a` of one kind that the list lacks, inner ones first. Looks inside indices. */
void expr_collect(const Expr *a, ExprKind kind, ExprList *list);
/* Calls `visit` once for each part, inner ones first. */
void expr_visit(const Expr *a, void (*visit)(void *context, const Expr *part), void *context);
/* The same for several expressions together, and with no memory, but `visit` must start no other
 * quick visit, and so cannot collect. */
void expr_visit_quickly(const Expr *const *roots, int count,
                        void (*visit)(void *context, const Expr *part), void *context);
/* The parts of one kind, each once. */
ExprList expr_collect_all(const Expr *const *roots, int count, ExprKind kind);

#endif
