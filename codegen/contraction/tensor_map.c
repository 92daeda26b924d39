#include "codegen/contraction/tensor_map.h"

#include "base/numbers.h"

/* Limits from the PTX ISA's tensormap.replace and CUDA's cuTensorMapEncodeTiled. */
enum { LONGEST_BOX = 256, LONGEST_STEP = 8, STRIDE_BYTES = 16, STRIDE_BITS = 40 };

typedef struct {
  const Expr *read;
  const Side *const *sides;
  int64_t run;                           /* elements in 16 bytes */
  int64_t strides[LAYOUT_MAX_RANK];      /* of the node */
  bool is_window[LAYOUT_MAX_RANK];       /* by the node's dimension */
  bool is_placed[LAYOUT_MAX_RANK];       /* likewise */
  const Index *rest;                     /* the offset, windows aside */
  int boxes[BOX_SIDES][LAYOUT_MAX_RANK]; /* by digit */
  TensorMap *map;
} Planner;

static bool add_dimension(Planner *planner, MapDimension dimension) {
  TensorMap *map = planner->map;
  const bool is_stride_legal =
      map->rank ? dimension.stride > 0 && dimension.stride % planner->run == 0 &&
                      dimension.stride / planner->run < INT64_C(1) << (STRIDE_BITS - 4)
                : dimension.stride == 1 && dimension.step == 1;
  if (map->rank == TENSOR_MAP_RANK || !is_stride_legal || dimension.extent->max > INT32_MAX ||
      dimension.step < 1 || dimension.step > LONGEST_STEP ||
      dimension.box * dimension.step > LONGEST_BOX)
    return false;
  map->dimensions[map->rank++] = dimension;
  return true;
}

static bool add_window(Planner *planner, int d, BoxSide side_number, const Digit *digit, int box) {
  const Side *side = planner->sides[side_number];
  const Index *coord = planner->read->coords[d];
  int64_t step = 1;
  if (planner->is_placed[d])
    return box == 1;
  /* Past the end of a digit, a window would show real elements where zeros have to be. */
  const bool overruns = !index_is(index_modulo(digit->extent, digit->tile), 0);
  if (box > 1 && (!digit_stride(side, digit, coord, &step) ||
                  (overruns && digit_slots(side, digit) >> SLOT_BOUND)))
    return false;
  const Index *variable = side->axes.variables[digit->first_axis + digit->axis_count - 1];
  const Index *start = index_replace(coord, variable, index_constant(side->pool, 0));
  if (!planner->map->rank && index_divisor(start) % planner->run)
    return false;
  planner->is_placed[d] = true;
  return add_dimension(planner, (MapDimension){.extent = planner->read->node->shape.dims[d],
                                               .stride = planner->strides[d],
                                               .box = box,
                                               .step = (int)step,
                                               .window = coord});
}

static bool add_digit(Planner *planner, BoxSide side_number, int number) {
  const Side *side = planner->sides[side_number];
  const Digit *digit = &side->digits[number];
  const uint64_t slots = digit_slots(side, digit);
  const int box = planner->boxes[side_number][number];
  int windows = 0;
  for (int d = 0; d < planner->read->node->shape.rank; d++)
    if (planner->is_window[d] && planner->read->coords[d]->slots & slots &&
        (windows++ || planner->rest->slots & slots ||
         !add_window(planner, d, side_number, digit, box)))
      return false;
  if (windows || digit->tile == 1 || (box == 1 && !(planner->rest->slots & slots)))
    return true;
  MapDimension dimension = {digit->extent, 0, box, 1, side_number, number, NULL};
  if (!digit_stride(side, digit, planner->rest, &dimension.stride))
    return false;
  for (int i = 0; i < digit->axis_count; i++)
    planner->rest = index_replace(planner->rest, side->axes.variables[digit->first_axis + i],
                                  index_constant(side->pool, 0));
  return add_dimension(planner, dimension);
}

/* Digits that are cut one point at a time never leave their bounds, so they share one dimension. */
static bool add_remainder(Planner *planner) {
  planner->map->origin = planner->rest->min;
  const Index *moving = index_plus(planner->rest, -planner->rest->min);
  if (planner->map->origin % planner->run)
    return false;
  if (index_is_constant(moving))
    return true;
  const int64_t stride = index_divisor(moving);
  return add_dimension(
      planner, (MapDimension){.extent = index_constant(moving->pool, moving->max / stride + 1),
                              .stride = stride,
                              .box = 1,
                              .step = 1,
                              .window = index_over(moving, stride)});
}

/* Dimensions with a box come first, in the order in which the local tile nests them. */
static bool add_digits(Planner *planner) {
  for (int has_box = 1; has_box >= 0; has_box--)
    for (int side = 0; side < BOX_SIDES; side++)
      for (int number = planner->sides[side]->digit_count - 1; number >= 0; number--)
        if ((planner->boxes[side][number] > 1) == has_box &&
            !add_digit(planner, (BoxSide)side, number))
          return false;
  return true;
}

/* A window is a dimension whose bounds TMA has to check, or one that two sides move along. */
static bool plan_with_windows(Planner planner, bool joins_sides) {
  const Expr *read = planner.read;
  const Shape *shape = &read->node->shape;
  IndexPool *pool = read->mask->pool;
  const uint64_t inner = axes_slots(&planner.sides[BOX_INNER]->axes);
  const uint64_t outer = axes_slots(&planner.sides[BOX_OUTER]->axes);
  const Index *mask = index_constant(pool, 1), *coords[LAYOUT_MAX_RANK];
  for (int d = 0; d < shape->rank; d++) {
    const uint64_t slots = read->coords[d]->slots;
    planner.is_window[d] =
        slots & read->mask->slots || (joins_sides && slots & inner && slots & outer);
    coords[d] = planner.is_window[d] ? index_constant(pool, 0) : read->coords[d];
    if (planner.is_window[d])
      mask = index_and(mask, index_within(read->coords[d], shape->dims[d]));
  }
  planner.rest = layout_offset(read->node->layout, pool, coords);
  *planner.map = (TensorMap){.node = read->node};

  return mask == read->mask && !(planner.rest->slots >> SLOT_EXTENTS) && add_digits(&planner) &&
         add_remainder(&planner);
}

bool tensor_map_plan(const Expr *read, const Side *const sides[BOX_SIDES], int outer_points,
                     TensorMap *map) {
  if (read->kind != EXPR_READ || read->node->kind == NODE_HOST_SCALAR ||
      read_offset(read)->has_data || read->mask->has_data)
    return false;
  const int bits = dtype_info(read->node->type)->bits, panel = PANEL_BYTES * 8 / bits;
  Planner planner = {.read = read, .sides = sides, .run = STRIDE_BYTES * 8 / bits, .map = map};
  const int points[BOX_SIDES] = {panel, outer_points, 1};
  for (int side = 0; side < BOX_SIDES; side++)
    for (int d = sides[side]->digit_count - 1, left = points[side]; d >= 0; d--) {
      planner.boxes[side][d] = d ? (int)min64(left, sides[side]->digits[d].tile) : left;
      left /= planner.boxes[side][d];
    }
  return bits >= 8 && planner.boxes[BOX_INNER][sides[BOX_INNER]->digit_count - 1] == panel &&
         layout_strides(read->node->layout, planner.strides) &&
         (plan_with_windows(planner, false) || plan_with_windows(planner, true));
}

void tensor_map_trim(TensorMap *map) {
  int last = map->rank - 1;
  while (last && map->dimensions[last].box == 1)
    last--;
  MapDimension *outermost = &map->dimensions[last];
  if (!outermost->window && outermost->side == BOX_OUTER)
    outermost->box = (int)min64(outermost->box, outermost->extent->max);
}

int tensor_map_box_bytes(const TensorMap *map) {
  int bytes = dtype_info(map->node->type)->bits / 8;
  for (int d = 0; d < map->rank; d++)
    bytes *= map->dimensions[d].box;
  return bytes;
}

/* After the descriptors come the addresses that they were written for. */
int64_t tensor_map_state_bytes(void) {
  return (int64_t)(MOST_TENSOR_MAPS + 1) * TENSOR_MAP_BYTES;
}

static void emit_tensor_map(Emitter *e, const TensorMap *map, const char *draft) {
  Arena *arena = e->program->arena;
  const int bytes = dtype_info(map->node->type)->bits / 8;
  const char *address = emit_parameter(e, map->node, false);
  if (map->origin)
    address = formatted(arena, "%s + %" PRId64, address, map->origin);
  bool is_fixed = true;
  for (int d = 0; d < map->rank; d++)
    is_fixed &= index_is_constant(map->dimensions[d].extent);
  if (is_fixed)
    emit_open(e, "if (tensor_map_is_stale(maps, %d, %s))", map->number, address);
  else
    emit_if(e, index_constant(&e->program->indices, 1));
  emit_line(e, "const uint draft = %s + %d;", draft, map->number * TENSOR_MAP_BYTES);
  emit_open(e, "if (tensor_map_begin(draft))");
  emit_line(e, "TENSOR_MAP_SET(draft, %s, %d, %d);", address, map->rank - 1, bytes / 2);
  for (int d = 0; d < map->rank; d++) {
    const MapDimension *dimension = &map->dimensions[d];
    emit_line(e, "TENSOR_MAP_DIMENSION(draft, %d, %s, %d, %d);", d,
              emit_index(e, dimension->extent), dimension->box * dimension->step, dimension->step);
    if (d)
      emit_line(e, "TENSOR_MAP_STRIDE(draft, %d, %" PRId64 ");", d - 1, dimension->stride * bytes);
  }
  emit_close(e);
  emit_line(e, "tensor_map_publish(maps, %d, %s, draft);", map->number, address);
  emit_close(e);
  emit_line(e, "tensor_map_acquire(maps, %d);", map->number);
}

void emit_tensor_maps(Emitter *e, TensorMap *const *maps, int count, const Index *thread,
                      const char *draft) {
  if (!count)
    return;
  emit_line(e, "global uchar *const %s = state + get_group_id(0) * %" PRId64 ";",
            emit_name(e, "maps"), tensor_map_state_bytes());
  for (int i = 0; i < count; i++) {
    maps[i]->number = i;
    emit_open(e, "if (%s / 32 == %d)", thread->name, i % (int)((thread->max + 1) / 32));
    emit_tensor_map(e, maps[i], draft);
    emit_close(e);
  }
}

void emit_box_copy(Emitter *e, const TensorMap *map, const Side *const sides[BOX_SIDES],
                   const Index *const tiles[BOX_SIDES], const Index *const offsets[BOX_SIDES],
                   const char *address, const char *barrier) {
  Substitution at = {0};
  SidePoint points[BOX_SIDES];
  for (int side = 0; side < BOX_SIDES; side++)
    points[side] = side_locate(sides[side], tiles[side], offsets[side], &at);
  Text coords = {.arena = e->program->arena};
  for (int d = 0; d < map->rank; d++) {
    const MapDimension *dimension = &map->dimensions[d];
    text_add(&coords, ", %s",
             emit_index(e, dimension->window ? index_substitute(dimension->window, &at)
                                             : points[dimension->side].digits[dimension->digit]));
  }
  emit_parameter(e, map->node, !barrier);
  emit_line(e, "%s_box_%dd(maps + %d, %s%s%s%s);", barrier ? "load" : "store", map->rank,
            map->number * TENSOR_MAP_BYTES, address, barrier ? ", " : "", barrier ? barrier : "",
            text_string(&coords));
}
