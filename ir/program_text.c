/* Prints a program for people. */
#include "ir/halo.h"

static const char *const op_names[] = {
#define X(name, ...) #name,
    SCALAR_OPS(X)
#undef X
};

typedef struct {
  Arena *arena;
  Text text;
  Table names; /* of the parts printed so far in this node or kernel */
  int temporaries;
} Printer;

static const char *name_data(void *context, const Index *part) {
  const Printer *printer = context;
  return part->kind == INDEX_DATA ? table_get(&printer->names, part->source) : NULL;
}

static const char *index_of(Printer *printer, const Index *index) {
  return index_text(index, &(IndexNames){name_data, printer});
}

static const char *element_text(Printer *printer, const Node *node, const Index *const *coords) {
  Text text = {.arena = printer->arena};
  text_add(&text, "%%%d[", node->id);
  for (int d = 0; d < node->shape.rank; d++)
    text_add(&text, "%s%s", d ? ", " : "", index_of(printer, coords[d]));
  text_add(&text, "]");
  return text_string(&text);
}

static const char *operation_text(Printer *printer, const Expr *a) {
  Text text = {.arena = printer->arena};
  if (a->kind == EXPR_CAST)
    text_add(&text, "%s", clgen_dtype_name(a->stored));
  else if (a->kind == EXPR_CHECK)
    text_add(&text, "check");
  else if (a->kind == EXPR_CONTRACT)
    text_add(&text, "contract %s by %s", clgen_dtype_name(a->operand_types[0]),
             clgen_dtype_name(a->operand_types[1]));
  else
    text_add(&text, "%s%s", a->kind == EXPR_REDUCE ? "reduce " : "",
             snake_case(printer->arena, a->function ? a->function->name : op_names[a->op]));
  for (int i = 0; i < a->bound_count; i++)
    text_add(&text, "%s%s < %s%s", i ? ", " : " over ", a->bound_axes[i]->name,
             index_of(printer, a->bound_extents[i]), i + 1 == a->bound_count ? " " : "");
  for (int i = 0; i < a->argument_count; i++)
    text_add(&text, "%s%s", i ? ", " : "(",
             (const char *)table_get(&printer->names, a->arguments[i]));
  text_add(&text, ")");
  return text_string(&text);
}

static void print_part(void *context, const Expr *a) {
  Printer *printer = context;
  Arena *arena = printer->arena;
  if (table_get(&printer->names, a))
    return;
  const char *name;
  if (a->kind == EXPR_CONSTANT) {
    name = a->type == CLGEN_F32 ? float_text(arena, a->real)
                                : formatted(arena, "%" PRId64, a->integer);
  } else if (a->kind == EXPR_INDEX) {
    name = index_of(printer, a->index);
  } else if (a->kind == EXPR_READ) {
    name = element_text(printer, a->node, a->coords);
    if (!index_is(a->mask, 1))
      name = formatted(arena, "%s if %s", name, index_of(printer, a->mask));
  } else {
    name = formatted(arena, "t%d", printer->temporaries++);
    text_add(&printer->text, "    %s = %s\n", name, operation_text(printer, a));
  }
  table_set(&printer->names, arena, a, name);
}

static void print_assignment(Printer *printer, const Node *node, const Index *const *coords,
                             const Expr *value) {
  expr_visit(value, print_part, printer);
  text_add(&printer->text, "    %s = %s\n", element_text(printer, node, coords),
           (const char *)table_get(&printer->names, value));
}

static void start_definition(Printer *printer) {
  printer->names = (Table){0};
  printer->temporaries = 0;
}

static void print_node(Printer *printer, const Node *node) {
  static const char *const kinds[] = {"", " input", " host scalar", " literal"};
  static const char *const buffers[] = {NULL, NULL, "constants", "scratch", NULL};
  const Program *program = node->program;
  Text *text = &printer->text;
  text_add(text, "%%%d %s: %s %s%s%s%s", node->id, node->name, clgen_dtype_name(node->type),
           shape_text(printer->arena, &node->shape), node->is_constant ? " constant" : "",
           kinds[node->kind], node->is_output ? " output" : "");
  if (node->port >= 0)
    text_add(text, ", tensor %" PRIu64, program->ports.items[node->port].id);
  if (node->layout)
    text_add(text, ", layout %s", layout_text(printer->arena, node->layout));
  if (node->host)
    text_add(text, ", inside %%%d", node->host->id);
  if (buffers[node->place.buffer])
    text_add(text, ", at %s + %" PRId64, buffers[node->place.buffer], node->place.offset);
  text_add(text, "\n");
  if (node->value && !program->is_fused) {
    const Index *axes[LAYOUT_MAX_RANK];
    shape_axes(&node->shape, axes);
    start_definition(printer);
    print_assignment(printer, node, axes, node->value);
  }
}

const char *kernel_kind_name(KernelKind kind) {
  static const char *const names[] = {"pointwise", "reduction", "contraction", "attention", "halo"};
  return names[kind];
}

static void print_stores(Printer *printer, const Kernel *kernel) {
  start_definition(printer);
  FOR_EACH (store, kernel->stores)
    print_assignment(printer, store->node, store->coords, store->value);
}

static void print_kernel(Printer *printer, const Kernel *kernel) {
  text_add(&printer->text, "\n%s%s kernel over %s:", kernel->is_constant ? "preparing " : "",
           kernel_kind_name(kernel->kind), shape_text(printer->arena, &kernel->domain));
  FOR_EACH (origin, kernel->origins)
    text_add(&printer->text, " %s", (*origin)->kind);
  text_add(&printer->text, "\n");
  if (kernel->halo)
    print_stores(printer, kernel->halo->product);
  print_stores(printer, kernel);
}

const char *program_text(const Program *program) {
  Printer printer = {.arena = program->arena, .text = {.arena = program->arena}};
  FOR_EACH (node, program->nodes)
    print_node(&printer, *node);
  FOR_EACH (kernel, program->kernels)
    print_kernel(&printer, *kernel);
  return text_string(&printer.text);
}
