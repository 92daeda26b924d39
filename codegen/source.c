#include "codegen/source.h"

#include <string.h>

#include "base/numbers.h"
#include "codegen/fingerprint.h"
#include "codegen/templates.h"

enum { LINE_WIDTH = 100, OPS_IN_A_NAME = 6, STATE_ALIGNMENT = 128 };

typedef VECTOR(const char *) Strings;

/* "head(a, b, c)", wrapped under the first item. */
static const char *wrapped_list(Arena *arena, int indent, const char *head,
                                const char *const *items, int count) {
  Text text = {.arena = arena};
  text_add(&text, "%s(", head);
  const int hang = indent + 4;
  size_t column = (size_t)indent + text.length;
  for (int i = 0; i < count; i++) {
    const size_t length = strlen(items[i]);
    const bool breaks = column + length + 4 > LINE_WIDTH;
    text_add(&text, "%s%s%*s%s", i ? "," : "", breaks ? "\n" : "", breaks ? hang : i > 0, "",
             items[i]);
    column = (breaks ? (size_t)hang : column + 2) + length;
  }
  text_add(&text, ")");
  return text_string(&text);
}

/* Where the name of the definition with this text is kept; NULL while there is none. */
static const char **name_of(Source *source, const char *text) {
  return (const char **)table_at(&source->written, source->program->arena, text, strlen(text));
}

const char *source_new_name(Source *source, const char *stem) {
  Arena *arena = source->program->arena;
  void **count = table_at(&source->name_counts, arena, stem, strlen(stem));
  if (!*count)
    *count = NEW(arena, int);
  const int earlier = (*(int *)*count)++;
  return earlier ? formatted(arena, "%s_%d", stem, earlier + 1) : stem;
}

int64_t source_reserve_state(Source *source, int64_t bytes) {
  /* The fault word comes first. */
  const int64_t offset = round_up(max64(source->plan->state_bytes, 1), STATE_ALIGNMENT);
  source->plan->state_bytes = offset + bytes;
  return offset;
}

static void add_helper(Source *source, const char *definition) {
  const char **known = name_of(source, definition);
  if (!*known)
    text_add(&source->helpers, "%s\n", definition);
  *known = definition;
}

static void add_helpers(Source *source, const TileFunction *tile) {
  Arena *arena = source->program->arena;
  FOR_EACH (function, tile->emitter->functions)
    add_helper(source,
               formatted(arena, "static inline %s %s(%s) {\n  return %s;\n}\n",
                         emit_value_type((*function)->result), emit_function_name(arena, *function),
                         (*function)->parameters, (*function)->formula));
  FOR_EACH (definition, tile->definitions) {
    add_helper(source, *definition);
    source->plan->needs_patch |= strstr(*definition, PATCH_MARKER) != NULL;
  }
}

/* Views count only in a kernel of nothing else, and a run of ops of one kind counts once. */
static const char *kernel_stem(Arena *arena, const Kernel *kernel) {
  bool computes = false;
  FOR_EACH (origin, kernel->origins)
    computes |= (*origin)->computes;
  Text stem = {.arena = arena};
  const char *previous = "";
  int count = 0;
  FOR_EACH (origin, kernel->origins)
    if ((*origin)->computes == computes && count < OPS_IN_A_NAME &&
        strcmp((*origin)->identifier, previous) != 0) {
      previous = (*origin)->identifier;
      text_add(&stem, "%s%s", count++ ? "_" : "", previous);
    }
  if (stem.length)
    return text_string(&stem);
  return kernel->is_constant ? "pack" : "copy";
}

static void add_header(Source *source, const TileFunction *tile) {
  Arena *arena = source->program->arena;
  const Kernel *kernel = tile->kernel;
  Text *code = &source->code;
  text_add(code, "/* %s %s kernel over %s", kernel->is_constant ? "Run once: the" : "The",
           kernel_kind_name(kernel->kind),
           kernel->domain.rank ? shape_text(arena, &kernel->domain) : "one element");
  text_add(code, "%s\n", kernel->origins.count > 1 ? ", which fuses:" : ".");
  FOR_EACH (item, kernel->origins) {
    const Origin *origin = *item;
    text_add(code, " *   %s, op %" PRIu64, origin->kind, origin->id);
    if (origin->name && *origin->name && strcmp(origin->name, origin->kind) != 0)
      text_add(code, " \"%s\"", comment_safe(arena, origin->name));
    text_add(code, "\n");
  }
  /* The summary, filled to the line width. */
  size_t column = LINE_WIDTH;
  text_add(code, " *");
  for (const char *word = tile->summary; *word; word += *word == ' ') {
    const size_t length = strcspn(word, " ");
    if (column + length + 1 > LINE_WIDTH) {
      text_add(code, "\n *");
      column = 2;
    }
    text_add(code, " %.*s", (int)length, word);
    column += length + 1;
    word += length;
  }
  text_add(code, "\n */\n");
}

void emit_await_inputs(TileFunction *function) {
  function->awaits_inputs = function->is_task;
  if (function->is_task)
    emit_line(function->emitter, "await_inputs(task);");
}

static const char *parameter_type(Arena *arena, const Parameter *parameter) {
  const char *element = emit_storage_type(parameter->node->type);
  if (parameter->node->kind == NODE_HOST_SCALAR)
    return formatted(arena, "%s ", element);
  return formatted(arena, "global %s%s *", parameter->is_written ? "" : "const ", element);
}

/* The function's parameters, or with a site, what a caller passes for them. */
static Strings function_operands(const Source *source, const TileFunction *tile,
                                 const CallSite *site) {
  Arena *arena = source->program->arena;
  const Emitter *emitter = tile->emitter;
  Strings list = {0};
  for (int i = 0; i < emitter->parameters.count; i++) {
    const Parameter *parameter = &emitter->parameters.items[i];
    const char *type = parameter_type(arena, parameter);
    if (!site)
      PUSH(arena, list, formatted(arena, "%s%s", type, parameter->name));
    else if (parameter->node->kind == NODE_HOST_SCALAR && parameter->node->type == CLGEN_F32)
      PUSH(arena, list, formatted(arena, "as_float((uint)%s)", site->parameters[i]));
    else
      PUSH(arena, list, formatted(arena, "(%s)(%s)", type, site->parameters[i]));
  }
  for (int i = 0; i < CLGEN_MAX_EXTENTS; i++)
    if (emitter->extent_slots >> (SLOT_EXTENTS + i) & 1)
      PUSH(arena, list,
           formatted(arena, "%s%s", site ? "" : "const int ", source->program->extents[i]->name));
  if (emitter->reports_faults)
    PUSH(arena, list,
         site ? formatted(arena, "(global uint *)(%s), %s", site->state, site->first_fault)
              : "global uint *faults, const int first_fault");
  if (tile->state_bytes)
    PUSH(arena, list, site ? site->own_state : "global uchar *state");
  if (tile->awaits_inputs)
    PUSH(arena, list, site ? "&task" : "Task *task");
  if (tile->local_bytes)
    PUSH(arena, list, site ? "(local uchar *)scratch" : "local uchar *scratch");
  PUSH(arena, list, site ? site->tile : "const int tile");
  return list;
}

static Callee schedule_function(Source *source, const Kernel *kernel, int task_threads) {
  static void (*const schedules[])(TileFunction *) = {
      [KERNEL_POINTWISE] = schedule_pointwise,
      [KERNEL_REDUCTION] = schedule_reduction,
      [KERNEL_CONTRACTION] = schedule_contraction,
      [KERNEL_ATTENTION] = schedule_attention,
      [KERNEL_HALO] = schedule_halo,
  };
  Arena *arena = source->program->arena;
  Callee callee = {
      .tile = {.kernel = kernel,
               .emitter = emitter_create(source->program, source->target, &source->template_names),
               .is_task = task_threads > 0,
               .threads = task_threads}};
  TileFunction *tile = &callee.tile;
  emit_name(tile->emitter, "task");
  schedules[kernel->kind](tile);
  if (tile->tiles->max > INT32_MAX)
    arena_abandon(arena, UNSUPPORTED("a kernel needs more than 2^31 work-groups"));
  if (tile->emitter->reports_faults)
    source_reserve_state(source, 0);
  add_helpers(source, tile);

  const Strings operands = function_operands(source, tile, NULL);
  const char *body = text_string(&tile->emitter->body);
  const char *shape = wrapped_list(arena, 0, body, operands.items, operands.count);
  callee.name = *name_of(source, shape);
  if (callee.name)
    return callee;
  callee.name = source_new_name(source, formatted(arena, "%s_tile", kernel_stem(arena, kernel)));
  *name_of(source, shape) = callee.name;
  add_header(source, tile);
  const char *head = formatted(arena, "TILE_FUNCTION %s", callee.name);
  text_add(&source->code, "%s {\n%s}\n\n",
           wrapped_list(arena, 0, head, operands.items, operands.count), body);
  return callee;
}

typedef struct {
  Callee callee;
  NodeList nodes;
} Scheduled;

/* The same function, called with other nodes. */
static Callee called_with(const Scheduled *first, const NodeList *nodes, Arena *arena) {
  Callee callee = first->callee;
  Emitter *emitter = callee.tile.emitter =
      arena_copy(arena, callee.tile.emitter, 1, sizeof *emitter);
  emitter->parameters.items = arena_copy(arena, emitter->parameters.items,
                                         (size_t)emitter->parameters.count, sizeof(Parameter));
  FOR_EACH (parameter, emitter->parameters) {
    int i = 0;
    while (i < nodes->count && first->nodes.items[i] != parameter->node)
      i++;
    parameter->node = i < nodes->count ? nodes->items[i] : parameter->node;
  }
  return callee;
}

Callee source_add_function(Source *source, const Kernel *kernel, int task_threads) {
  Arena *arena = source->program->arena;
  const Fingerprint print = kernel_fingerprint(kernel, task_threads);
  void **first = table_at(&source->scheduled, arena, print.words.items,
                          (size_t)print.words.count * sizeof(uint64_t));
  if (!*first)
    *first = arena_copy(arena,
                        &(Scheduled){schedule_function(source, kernel, task_threads), print.nodes},
                        1, sizeof(Scheduled));
  Callee callee = called_with(*first, &print.nodes, arena);
  callee.tile.kernel = kernel;
  if (callee.tile.state_bytes)
    callee.state_offset = source_reserve_state(source, callee.tile.state_bytes);
  return callee;
}

const char *source_call(const Source *source, const Callee *callee, const CallSite *site,
                        int indent) {
  const Strings operands = function_operands(source, &callee->tile, site);
  return wrapped_list(source->program->arena, indent, callee->name, operands.items, operands.count);
}

static void entry_add(const Source *source, Entry *entry, Argument argument,
                      const char *declaration) {
  PUSH(source->program->arena, entry->launch.arguments, argument);
  PUSH(source->program->arena, entry->declarations, declaration);
}

const char *entry_add_pointer(const Source *source, Entry *entry, const char *name, Place place) {
  Arena *arena = source->program->arena;
  entry_add(source, entry, (Argument){.kind = ARGUMENT_POINTER, .place = place},
            formatted(arena, "global uchar *%s, ulong %s_offset", name, name));
  return formatted(arena, "%s + %s_offset", name, name);
}

const char *entry_add_scalar(const Source *source, Entry *entry, const char *name, int port) {
  entry_add(source, entry, (Argument){.kind = ARGUMENT_HOST_SCALAR, .number = port},
            formatted(source->program->arena, "ulong %s", name));
  return name;
}

void entry_add_extents(const Source *source, Entry *entry, uint64_t slots) {
  for (int i = 0; i < CLGEN_MAX_EXTENTS; i++)
    if (slots >> (SLOT_EXTENTS + i) & 1)
      entry_add(source, entry, (Argument){.kind = ARGUMENT_EXTENT, .number = i + 1},
                formatted(source->program->arena, "int %s", source->program->extents[i]->name));
}

void source_add_entry(Source *source, Entry *entry, const char *stem, int64_t local_bytes,
                      const char *body) {
  Arena *arena = source->program->arena;
  const char *attribute = formatted(arena, "kernel __attribute__((reqd_work_group_size(%d, 1, 1)))",
                                    entry->launch.threads);
  if (source->plan->needs_patch)
    body = formatted(arena, "  SKIP_FIRST_BUILD;\n%s", body);
  if (local_bytes)
    body = formatted(arena, "  local uint4 scratch[%" PRId64 "] __attribute__((aligned(128)));\n%s",
                     ceil_div(local_bytes, 16), body);
  const char *const *declarations = entry->declarations.items;
  const int count = entry->declarations.count;
  const char *shape =
      wrapped_list(arena, 0, formatted(arena, "%s%s", attribute, body), declarations, count);
  entry->launch.kernel = *name_of(source, shape);
  if (entry->launch.kernel)
    return;
  entry->launch.kernel = source_new_name(source, formatted(arena, "%s_kernel", stem));
  *name_of(source, shape) = entry->launch.kernel;
  const char *head = formatted(arena, "void %s", entry->launch.kernel);
  text_add(&source->code, "%s\n%s {\n%s}\n\n", attribute,
           wrapped_list(arena, 0, head, declarations, count), body);
}

Launch source_add_kernel(Source *source, const Kernel *kernel) {
  Arena *arena = source->program->arena;
  const Callee callee = source_add_function(source, kernel, 0);
  const TileFunction *tile = &callee.tile;
  const Emitter *emitter = tile->emitter;
  Entry entry = {.launch = {.threads = tile->threads, .groups = tile->tiles}};
  if (tile->resident_groups)
    entry.launch.groups =
        index_min(tile->tiles, index_constant(&source->program->indices, tile->resident_groups));

  const char **parameters = NEW_ARRAY(arena, const char *, emitter->parameters.count);
  for (int i = 0; i < emitter->parameters.count; i++) {
    const Parameter *parameter = &emitter->parameters.items[i];
    const Node *node = parameter->node;
    parameters[i] = node->kind == NODE_HOST_SCALAR
                        ? entry_add_scalar(source, &entry, parameter->name, node->port)
                        : entry_add_pointer(source, &entry, parameter->name, node->place);
  }
  entry_add_extents(source, &entry, emitter->extent_slots);
  CallSite site = {.parameters = parameters,
                   .first_fault = formatted(arena, "%d", emitter->first_fault),
                   .tile = "get_group_id(0)"};
  if (emitter->reports_faults)
    site.state = entry_add_pointer(source, &entry, "faults", (Place){.buffer = BUFFER_STATE});
  if (tile->state_bytes)
    site.own_state =
        entry_add_pointer(source, &entry, "state", (Place){BUFFER_STATE, 0, callee.state_offset});
  source_add_entry(source, &entry, kernel_stem(arena, kernel), tile->local_bytes,
                   formatted(arena, "  %s;\n", source_call(source, &callee, &site, 2)));
  return entry.launch;
}

const char *source_text(const Source *source) {
  Arena *arena = source->program->arena;
  const char *own =
      formatted(arena, "%s%s", text_string(&source->helpers), text_string(&source->code));
  return *own ? formatted(arena, "%s%s", templates_needed_by(arena, source->target->templates, own),
                          own)
              : own;
}
