/* Lanes: vector loads, packing, and stores. */
#include <string.h>

#include "base/numbers.h"
#include "codegen/emit_state.h"

enum { WORD_BITS = 32, VECTOR_BITS = 8 * PLACE_ALIGNMENT };

static int count_of(const Index *variable) {
  return (int)variable->max + 1;
}

static const Index *at_lane(const Index *index, const Index *lane, int64_t number) {
  return index_replace(index, lane, index_constant(lane->pool, number));
}

const Index *emit_lane(Emitter *e, int width) {
  return emit_declared(e, "lane", width);
}

/* How many lanes at a time are neighbours in memory and aligned; 1 if none are. */
static int aligned_lanes(const Index *offset, const Index *mask, const Index *lane) {
  int64_t stride = 0;
  if (index_is_constant(lane) || index_uses(mask, lane) || !index_stride(offset, lane, &stride) ||
      stride != 1)
    return 1;
  return (int)gcd64(index_divisor(at_lane(offset, lane, 0)), count_of(lane));
}

bool emit_is_vector(const Index *offset, const Index *mask, const Index *lane) {
  return !index_is_constant(lane) && aligned_lanes(offset, mask, lane) == count_of(lane);
}

int emit_lanes_per_access(DType type, const Index *offset, const Index *mask, const Index *lane) {
  const int bits = dtype_info(type)->bits;
  const int lanes = (int)min64(aligned_lanes(offset, mask, lane), VECTOR_BITS / bits);
  return lanes == count_of(lane) || lanes * bits >= WORD_BITS ? lanes : 1;
}

static int word_count(DType type, const Index *lane) {
  return (int)ceil_div((int64_t)count_of(lane) * dtype_info(type)->bits, WORD_BITS);
}

/* "[text]" for a variable, and nothing for a constant. */
static const char *subscript(Arena *arena, const Index *variable) {
  return index_is_constant(variable) ? "" : formatted(arena, "[%s]", variable->name);
}

static const char *dimension(Arena *arena, const Index *variable) {
  return index_is_constant(variable) ? "" : formatted(arena, "[%d]", count_of(variable));
}

/* Moves all the lanes between `words` and the node, `lanes` of them at a time. */
static void move_vectors(Emitter *e, Node *node, bool is_store, const Index *offset,
                         const Index *lane, int lanes, const char *words) {
  Arena *arena = e->state->arena;
  const int bits = dtype_info(node->type)->bits, bytes = lanes * bits / 8;
  const char *pointer = emit_parameter(e, node, is_store);
  for (int first = 0; first < count_of(lane); first += lanes) {
    const Index *start = index_over(at_lane(offset, lane, first), bits < 8 ? 2 : 1);
    const char *memory = formatted(arena, "&%s[%s]", pointer, emit_index(e, start));
    const char *part = first ? formatted(arena, "%s + %d", words, first * bits / WORD_BITS) : words;
    if (is_store)
      emit_line(e, "%sstore_%d_bytes(%s, %s);", emit_space_prefix(e, node), bytes, memory, part);
    else
      emit_line(e, "%sload_%d_bytes(%s, %s);", emit_space_prefix(e, node), bytes, part, memory);
  }
}

static const char *unpacked(Emitter *e, DType type, const char *words) {
  Arena *arena = e->state->arena;
  const int bits = dtype_info(type)->bits;
  if (bits < WORD_BITS)
    return formatted(arena, "field(%s, %d, lane)", words, bits);
  if (bits > WORD_BITS)
    return formatted(arena, "long_field(%s, lane)", words);
  return formatted(arena, "as_%s(%s[lane])", emit_storage_type(type), words);
}

/* One read, and the registers that it goes to. */
typedef struct {
  const Expr *read;
  int lanes_per_access;
  const char *registers;
} Fetch;

typedef struct {
  Emitter *emitter;
  const Index *step, *lane;
  Table seen;
  VECTOR(Fetch) fetches;
} Fetcher;

static bool is_vector_fetch(const Fetch *fetch) {
  return fetch->lanes_per_access > 1;
}

static void name_address_parts(Emitter *e, const Expr *read, uint64_t varying) {
  emit_index_parts(e, read->mask, varying);
  emit_index_parts(e, read_offset(read), varying);
}

static void declare_fetch(Fetcher *fetcher, const Expr *read) {
  Emitter *e = fetcher->emitter;
  Arena *arena = e->state->arena;
  const DType type = read->node->type;
  const Index *zero = index_constant(&e->program->indices, 0);
  const Index *step = expr_uses(read, fetcher->step) ? fetcher->step : zero;
  const Index *lane = expr_uses(read, fetcher->lane) ? fetcher->lane : zero;
  Fetch fetch = {read, emit_lanes_per_access(type, read_offset(read), read->mask, lane), NULL};
  const char *name = emit_name(e, formatted(arena, "%s_%s", emit_parameter(e, read->node, false),
                                            is_vector_fetch(&fetch) ? "bits" : "held"));
  fetch.registers = formatted(arena, "%s%s", name, subscript(arena, step));
  if (is_vector_fetch(&fetch)) {
    const char *zeros = index_is_constant(step) ? " = {0}" : " = {{0}}";
    emit_line(e, "uint %s%s[%d]%s;", name, dimension(arena, step), word_count(type, lane),
              index_is(read->mask, 1) ? "" : zeros);
  } else {
    fetch.registers = formatted(arena, "%s%s", fetch.registers, subscript(arena, lane));
    emit_line(e, "%s %s%s%s;",
              dtype_info(type)->bits < WORD_BITS ? "uint" : emit_storage_type(type), name,
              dimension(arena, step), dimension(arena, lane));
  }
  PUSH(arena, fetcher->fetches, fetch);
}

/* Finds the reads that are not yet held, those that others' addresses need first. */
static void find_reads(Fetcher *fetcher, const Expr *part) {
  Emitter *e = fetcher->emitter;
  if (table_get(&fetcher->seen, part) || emit_recall(e, HELD_VALUE, part) ||
      emit_recall(e, HELD_ELEMENT, part))
    return;
  table_set(&fetcher->seen, e->state->arena, part, part);
  const ExprList operands = emit_operands(part);
  FOR_EACH (operand, operands)
    find_reads(fetcher, *operand);
  const uint64_t varying = fetcher->step->slots | fetcher->lane->slots;
  if (part->kind != EXPR_READ || !(part->slots & (varying | BOUND_SLOTS)))
    return;
  name_address_parts(e, part, varying | BOUND_SLOTS);
  if (!(part->slots & BOUND_SLOTS))
    declare_fetch(fetcher, part);
}

static void hold(Emitter *e, const Fetch *fetch) {
  const char *element = fetch->registers;
  if (is_vector_fetch(fetch)) {
    emit_remember(e, HELD_WORDS, fetch->read, fetch->registers);
    element = unpacked(e, fetch->read->node->type, fetch->registers);
  }
  emit_remember(e, HELD_ELEMENT, fetch->read, element);
}

static void load(Emitter *e, const Fetch *fetch, const Index *lane) {
  const Expr *read = fetch->read;
  name_address_parts(e, read, lane->slots);
  if (is_vector_fetch(fetch)) {
    emit_if(e, read->mask);
    move_vectors(e, read->node, false, read_offset(read), lane, fetch->lanes_per_access,
                 fetch->registers);
  } else {
    emit_each(e, expr_uses(read, lane) ? lane : index_constant(lane->pool, 0));
    emit_line(e, "%s = %s;", fetch->registers, emit_load(e, read));
  }
  emit_close(e);
  hold(e, fetch);
}

void emit_fetch(Emitter *e, const Expr *const *values, int count, const Index *step,
                const Index *lane) {
  Fetcher fetcher = {.emitter = e, .step = step, .lane = lane};
  for (int i = 0; i < count; i++)
    find_reads(&fetcher, values[i]);
  bool has_steps = false;
  FOR_EACH (fetch, fetcher.fetches) {
    if (expr_uses(fetch->read, step))
      has_steps = true;
    else
      load(e, fetch, lane);
  }
  if (!has_steps)
    return;
  emit_each(e, step);
  FOR_EACH (fetch, fetcher.fetches)
    if (expr_uses(fetch->read, step))
      load(e, fetch, lane);
  emit_close(e);
  FOR_EACH (fetch, fetcher.fetches)
    hold(e, fetch);
}

const char *emit_lanes(Emitter *e, const Expr *value, const Index *lane) {
  static const char suffix[] = "[lane]";
  Arena *arena = e->state->arena;
  emit_prepare(e, value, lane);
  const char *held = expr_uses(value, lane) ? emit_recall(e, HELD_VALUE, value) : NULL;
  const char *end = held ? strstr(held, suffix) : NULL;
  if (end && !end[strlen(suffix)])
    return formatted(arena, "%.*s", (int)(end - held), held);
  const char *name = emit_name(e, "values");
  const char *element = formatted(arena, "%s[%s]", name, emit_index(e, lane));
  emit_line(e, "%s %s[%d];", emit_value_type(value->type), name, count_of(lane));
  emit_each(e, lane);
  emit_line(e, "%s = %s;", element, emit_expression(e, value));
  emit_close(e);
  if (expr_uses(value, lane))
    emit_bind(e, value, element);
  return name;
}

/* Narrow floats are converted two at a time, as the hardware does it. */
static void pack_pairs(Emitter *e, const Expr *value, DType type, const Index *lane,
                       const char *words) {
  const DTypeInfo *info = dtype_info(type);
  const char *values = emit_lanes(e, value, lane);
  const char *pair = emit_index(e, emit_unrolled(e, "pair", count_of(lane) / 2));
  emit_line(e, "set_field(%s, %d, %s, pair_%s(%s[2 * %s], %s[2 * %s + 1]));", words, 2 * info->bits,
            pair, info->name, values, pair, values, pair);
  emit_close(e);
}

static void pack_each(Emitter *e, const Expr *value, DType type, const Index *lane,
                      const char *words) {
  const int bits = dtype_info(type)->bits;
  emit_each(e, lane);
  const char *stored = emit_stored(e, value, type), *position = emit_index(e, lane);
  if (bits < WORD_BITS)
    emit_line(e,
              strchr(stored, '?') ? "set_field(%s, %d, %s, (%s) & %#x);"
                                  : "set_field(%s, %d, %s, %s & %#x);",
              words, bits, position, stored, (1U << bits) - 1);
  else if (bits > WORD_BITS)
    emit_line(e, "set_long_field(%s, %s, %s);", words, position, stored);
  else
    emit_line(e, "%s[%s] = as_uint(%s);", words, position, stored);
  emit_close(e);
}

const char *emit_packed(Emitter *e, const Expr *value, DType type, const Index *lane) {
  value = without_cast(value, type);
  emit_prepare(e, value, lane);
  const bool is_moved = is_plain_read(value, type);
  const char *words = is_moved ? emit_recall(e, HELD_WORDS, value) : NULL;
  if (words)
    return words;
  words = emit_name(e, "packed");
  emit_line(e, "uint %s[%d];", words, word_count(type, lane));
  if (!is_moved && dtype_is_float(type) && type != CLGEN_F32 && !index_is_constant(lane))
    pack_pairs(e, value, type, lane, words);
  else
    pack_each(e, value, type, lane, words);
  return words;
}

static int lanes_per_store(const Store *store, const Index *lane) {
  return emit_lanes_per_access(store->node->type, store_offset(store),
                               index_constant(lane->pool, 1), lane);
}

static void store_element(Emitter *e, Node *node, const Index *offset, const char *element) {
  const char *pointer = emit_parameter(e, node, true);
  emit_line(e, dtype_info(node->type)->bits < 8 ? "store_nibble(%s, %s, %s);" : "%s[%s] = %s;",
            pointer, emit_index(e, offset), element);
}

void emit_store_at(Emitter *e, Node *node, const Index *offset, const Expr *value) {
  store_element(e, node, offset, emit_stored(e, value, node->type));
}

static void store_one_point(Emitter *e, const Store *stores, int count) {
  const char **elements = NEW_ARRAY(e->state->arena, const char *, count);
  for (int i = 0; count > 1 && i < count; i++)
    emit_value(e, without_cast(stores[i].value, stores[i].node->type));
  for (int i = 0; i < count; i++)
    elements[i] = emit_stored(e, stores[i].value, stores[i].node->type);
  for (int i = 0; i < count; i++)
    store_element(e, stores[i].node, store_offset(&stores[i]), elements[i]);
}

static void store_all_lanes(Emitter *e, const Store *stores, int count, const Index *lane) {
  const char **words = NEW_ARRAY(e->state->arena, const char *, count);
  for (int i = 0; i < count; i++) {
    emit_prepare(e, stores[i].value, lane);
    if (lanes_per_store(&stores[i], lane) > 1)
      words[i] = emit_packed(e, stores[i].value, stores[i].node->type, lane);
  }
  for (int i = 0; i < count; i++) {
    const Store *store = &stores[i];
    if (words[i]) {
      move_vectors(e, store->node, true, store_offset(store), lane, lanes_per_store(store, lane),
                   words[i]);
    } else {
      emit_each(e, lane);
      store_one_point(e, store, 1);
      emit_close(e);
    }
  }
}

/* A mask that holds only where `mask` holds for every lane. */
static const Index *for_all_lanes(const Index *mask, const Index *lane) {
  if (mask->kind == INDEX_AND)
    return index_and(for_all_lanes(mask->a, lane), for_all_lanes(mask->b, lane));
  int64_t left = 0, right = 0;
  if (mask->kind == INDEX_LESS && index_stride(mask->a, lane, &left) &&
      index_stride(mask->b, lane, &right))
    return at_lane(mask, lane, left > right ? lane->max : 0);
  const Index *all = at_lane(mask, lane, 0);
  for (int64_t i = 1; i <= lane->max; i++)
    all = index_and(all, at_lane(mask, lane, i));
  return all;
}

void emit_stores(Emitter *e, const Store *stores, int count, const Index *lane, const Index *mask) {
  const bool is_ragged = index_uses(mask, lane);
  emit_if(e, is_ragged ? for_all_lanes(mask, lane) : mask);
  if (index_is_constant(lane))
    store_one_point(e, stores, count);
  else
    store_all_lanes(e, stores, count, lane);
  if (is_ragged) {
    emit_else(e);
    emit_each(e, lane);
    emit_stores(e, stores, count, index_constant(lane->pool, 0), mask);
    emit_close(e);
  }
  emit_close(e);
}
