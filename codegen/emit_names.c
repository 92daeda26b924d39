/* Identifiers: types, functions, parameters and variables. */
#include <string.h>

#include "codegen/emit_state.h"

/* Keywords, built-ins that kernels call, and what every tile function sees. */
static const char taken_words[] =
    " abs all any asm atomic_and atomic_or auto barrier bool break case ceil char clamp complex"
    " const constant continue copysign cos default do double else enum erf exp expm1 extern fabs"
    " false faults float floor fma fmax fmin for generic global goto half hypot if imaginary inline"
    " int isinf isnan kernel lane local log log1p long mad max min mix pipe pow private quad"
    " read_only read_write register restrict return rint round rsqrt scratch select short sign"
    " signed sin sizeof sqrt state static struct switch tanh tile true trunc typedef typeof uchar"
    " uint ulong uniform union unsigned upsample ushort void volatile while write_only ";

const char *emit_value_type(DType type) {
  const DType computed = dtype_info(type)->computed_as;
  return computed == CLGEN_BOOLEAN ? "bool" : emit_storage_type(computed);
}

const char *emit_storage_type(DType type) {
  switch (type) {
  case CLGEN_F32:
    return "float";
  case CLGEN_S64:
    return "long";
  case CLGEN_S32:
    return "int";
  default:
    return dtype_info(type)->bits == 16 ? "ushort" : "uchar";
  }
}

const char *emit_function_name(Arena *arena, const Function *function) {
  return formatted(arena, "op_%s", snake_case(arena, function->name));
}

static bool has_name(const Table *names, const char *name) {
  return table_find(names, name, strlen(name)) != NULL;
}

static void add_name(Emitter *e, Table *names, const char *name) {
  *table_at(names, e->state->arena, name, strlen(name)) = e;
}

static bool is_visible(const Emitter *e, const char *name) {
  for (const Scope *scope = e->state->scope; scope; scope = scope->outer)
    if (has_name(&scope->names, name))
      return true;
  for (int i = 0; i < CLGEN_MAX_EXTENTS; i++) {
    const Index *extent = e->program->extents[i];
    if (extent && extent->name && !strcmp(extent->name, name))
      return true;
  }
  return has_name(&e->state->reserved, name) || has_name(e->state->template_names, name) ||
         strstr(taken_words, formatted(e->state->arena, " %s ", name));
}

/* A parameter is seen everywhere, so it also avoids the names of scopes that have closed. */
static const char *free_name(Emitter *e, const char *stem, bool is_parameter) {
  const char *name = stem;
  for (int n = 2; is_visible(e, name) || (is_parameter && has_name(&e->state->ever_named, name));)
    name = formatted(e->state->arena, "%s_%d", stem, n++);
  return name;
}

void emit_claim_name(Emitter *e, const char *name) {
  Scope *scope = e->state->scope;
  while (!scope->has_braces)
    scope = scope->outer;
  add_name(e, &scope->names, name);
  add_name(e, &e->state->ever_named, name);
}

const char *emit_name(Emitter *e, const char *stem) {
  const char *name = free_name(e, stem, false);
  emit_claim_name(e, name);
  return name;
}

Node *emit_local(Emitter *e, const char *stem, DType type, int64_t count, int64_t offset) {
  Arena *arena = e->state->arena;
  const Shape shape = {1, {index_constant(&e->program->indices, count)}};
  Node *node = NEW(arena, Node);
  *node = (Node){.kind = NODE_INPUT,
                 .program = e->program,
                 .name = emit_name(e, stem),
                 .type = type,
                 .shape = shape,
                 .layout = shape_layout(arena, type, &shape, NULL)};
  table_set(&e->state->locals, arena, node, node);
  const char *element = emit_storage_type(type);
  emit_line(e, "local %s *%s = (local %s *)(scratch + %" PRId64 ");", element, node->name, element,
            offset);
  return node;
}

const char *emit_space_prefix(const Emitter *e, const Node *node) {
  return table_get(&e->state->locals, node) ? "local_" : "";
}

const char *emit_parameter(Emitter *e, Node *node, bool is_written) {
  if (table_get(&e->state->locals, node))
    return node->name;
  FOR_EACH (parameter, e->parameters)
    if (parameter->node == node) {
      parameter->is_written |= is_written;
      return parameter->name;
    }
  const char *name = free_name(e, node->name, true);
  add_name(e, &e->state->reserved, name);
  PUSH(e->state->arena, e->parameters, (Parameter){node, name, is_written});
  return name;
}
