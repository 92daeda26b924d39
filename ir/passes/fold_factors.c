/* Constant factors and shifts for each column of a product, such as a bias and a batch norm, become
 * one of each: (sum + bias) * scale + shift is sum * scale + (bias * scale + shift).
 *
 * The factor then goes into f32 weights. Narrower ones would have to be rounded a second time, and
 * f16 could overflow, so they stay as they are and the epilogue is one multiply-add. */
#include "ir/passes/epilogue.h"

/* base * factor + shift */
typedef struct {
  const Expr *base, *factor;
  const Expr *shift; /* or NULL */
  int steps;         /* the operations that this stands for */
} Affine;

static bool is_column_constant(const Expr *a, uint64_t columns) {
  return !(a->slots & ~columns) && reads_only_constants(a);
}

static Affine as_affine(const Expr *value, uint64_t columns) {
  const Affine whole = {value, expr_real(value->program, 1), NULL, 0};
  const bool scales = expr_is_op(value, SCALAR_MUL) || expr_is_op(value, SCALAR_DIV);
  if (value->type != CLGEN_F32 ||
      !(scales || expr_is_op(value, SCALAR_ADD) || expr_is_op(value, SCALAR_SUB)))
    return whole;
  const bool commutes = value->op == SCALAR_ADD || value->op == SCALAR_MUL;
  const int variable = commutes && is_column_constant(value->arguments[0], columns);
  const Expr *constant = value->arguments[!variable];
  if (!is_column_constant(constant, columns))
    return whole;

  Affine affine = as_affine(value->arguments[variable], columns);
  affine.steps++;
  if (scales)
    affine.factor = expr_binary(value->op, affine.factor, constant);
  if (affine.shift)
    affine.shift = expr_binary(value->op, affine.shift, constant);
  else if (!scales)
    affine.shift = expr_mul(constant, expr_real(value->program, commutes ? 1 : -1));
  return affine;
}

static bool is_the_sum(const Expr *base) {
  return base->kind == EXPR_READ ||
         (base->kind == EXPR_CAST && base->arguments[0]->type != CLGEN_F32 &&
          base->type == CLGEN_F32); /* of integers, perhaps less a zero point's term */
}

/* The slots of the node's axes along which the weights vary. */
static uint64_t weight_slots(const Node *node, const Expr *weights) {
  uint64_t slots = 0;
  for (int d = 0; d < node->shape.rank; d++)
    if (index_is_constant(node->shape.dims[d]))
      slots |= shape_axis(&node->shape, d)->slots;
  return slots & weights->slots;
}

static bool takes_factor(const Node *node, int operand, const Axes *axes) {
  const Expr *weights = node->value->arguments[operand];
  const Axes used = axes_used_by(axes, weights);
  return node->program->fpmath_mode == CLGEN_FPMATH_STRICT && weights->kind == EXPR_READ &&
         weights->node->type == CLGEN_F32 && node->value->operand_types[operand] == CLGEN_F32 &&
         index_is(weights->mask, 1) && axes_slots(&used) == weights->slots &&
         axes_max_volume(&used) == shape_max_volume(&weights->node->shape);
}

static void fold(void *readers, Node *node) {
  const int operand = weights_argument(node);
  if (operand < 0)
    return;
  Program *program = node->program;
  const Expr *arguments[] = {node->value->arguments[0], node->value->arguments[1]};
  const uint64_t columns = weight_slots(node, arguments[operand]);
  Epilogue epilogue = epilogue_start(node);
  for (Epilogue longer = epilogue;
       epilogue_extend(&longer, readers) && is_the_sum(as_affine(longer.value, columns).base);)
    epilogue = longer;

  Affine affine = as_affine(epilogue.value, columns);
  const Axes axes = axes_of_fold(&node->shape, node->value);
  const Expr *one = expr_real(program, 1);
  const bool goes_into_weights = affine.factor != one && takes_factor(node, operand, &axes);
  if (!goes_into_weights && affine.steps <= (affine.factor != one) + (affine.shift != NULL))
    return;

  if (goes_into_weights) {
    arguments[operand] =
        tabulated("weights", &axes, CLGEN_F32, expr_mul(arguments[operand], affine.factor));
    affine.factor = one;
  }
  Table moved = {0};
  table_set(&moved, program->arena, read_whole(node),
            read_whole(program_node(program, node->type, &node->shape,
                                    expr_with_arguments(node->value, arguments))));
  const Expr *value = expr_mul(expr_swap_parts(affine.base, &moved),
                               tabulated("scale", &axes, CLGEN_F32, affine.factor));
  if (affine.shift)
    value = expr_add(value, tabulated("shift", &axes, CLGEN_F32, affine.shift));
  Node *result = program_node(program, epilogue.last->type, &node->shape, value);
  result->name = epilogue.last->name;
  epilogue_replace(&epilogue, read_whole(result));
}

void pass_fold_factors(Program *program) {
  hoist_constants(program);
  program_rewrite(program, fold, program_readers(program));
}
