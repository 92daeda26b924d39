/* Chooses how work-items share out a tile's points: with little index arithmetic for each point,
 * few idle work-items, and few conflicts between the banks of local memory. */
#include <math.h>

#include "base/numbers.h"
#include "codegen/reorder.h"

enum {
  BANKS = 32,       /* of 4 bytes, and as many work-items access them together */
  MOST_POINTS = 64, /* for one hand */
  /* In instructions. */
  AXIS_COST = 8,
  POINT_COST = 3,
  BANK_TURN_COST = 4
};

static int last_axis(const Reorder *plan) {
  return plan->kernel->domain.rank - 1;
}

static int64_t hands_along(const Reorder *plan, int axis) {
  const Deal *deal = &plan->deal;
  return plan->sizes[axis] / (axis == deal->step_axis ? deal->steps : 1) /
         (axis == last_axis(plan) ? deal->width : 1);
}

int64_t deal_hands(const Reorder *plan) {
  int64_t hands = 1;
  for (int d = 0; d <= last_axis(plan); d++)
    hands *= hands_along(plan, d);
  return hands;
}

void deal_locate(const Reorder *plan, const Index *hand, const Index *step, const Index *lane,
                 const Index **coords) {
  const Deal *deal = &plan->deal;
  for (int i = 0; i <= last_axis(plan); i++) {
    const int axis = deal->order[i];
    const int64_t hands = hands_along(plan, axis);
    coords[axis] = index_modulo(hand, hands);
    hand = index_over(hand, hands);
    if (axis == deal->step_axis)
      coords[axis] = index_mad(step, hands, coords[axis]);
    if (axis == last_axis(plan))
      coords[axis] = index_mad(coords[axis], deal->width, lane);
  }
}

/* How many neighbours along the last axis the stage moves with one aligned access. */
static int vector_width(const Reorder *plan, const Stage *stage) {
  const Digit *first = &stage->digits[0];
  if (first->axis != last_axis(plan) || first->stride != 1)
    return 1;
  int64_t width = gcd64(stage->alignment, gcd64(first->size, plan->sizes[first->axis]));
  for (int i = 1; i < stage->digit_count; i++)
    width = gcd64(width, stage->digits[i].stride);
  return (int)width;
}

/* The turns that local memory takes to serve BANKS work-items, from hand `first` on. */
static int bank_turns(const Index *offset, const Index *hand, int64_t first, int bits, int width) {
  const int words = (int)ceil_div((int64_t)bits * width, 32), together = BANKS / words;
  int64_t values[INDEX_SLOTS] = {0}, word[BANKS];
  int turns = 0;
  for (int group = 0; group < BANKS; group += together) {
    int load[BANKS] = {0}, most = 0;
    for (int i = 0; i < together; i++) {
      values[hand->slot] = min64(first + group + i, hand->max);
      word[i] = index_evaluate(offset, values) * bits / 32;
      bool is_new = true;
      for (int earlier = 0; earlier < i; earlier++)
        is_new &= word[earlier] != word[i];
      load[word[i] % BANKS] += is_new;
      most = (int)max64(most, load[word[i] % BANKS]);
    }
    turns += most;
  }
  return turns;
}

/* Gives the stage the better of its two skews, and says how many turns a point then takes. */
static double skew_stage(const Reorder *plan, Stage *stage) {
  IndexPool *pool = plan->kernel->domain.dims[0]->pool;
  const Index *zero = index_constant(pool, 0), *coords[LAYOUT_MAX_RANK];
  const Index *hand = index_variable(pool, SLOT_SCHEDULE, "hand", 0, deal_hands(plan) - 1);
  deal_locate(plan, hand, zero, zero, coords);
  const int width = (int)min64(vector_width(plan, stage), plan->deal.width);
  const int bits = dtype_info(stage->local_type)->bits;
  int turns[2];
  for (int skew = 0; skew < 2; skew++) {
    stage_fit(stage, plan->sizes, plan->pitches, skew);
    const Index *offset = stage_local_offset(stage, pool, coords);
    turns[skew] = bank_turns(offset, hand, 0, bits, width) +
                  bank_turns(offset, hand, hand->max / 2 / BANKS * BANKS, bits, width);
  }
  stage_fit(stage, plan->sizes, plan->pitches, turns[1] < turns[0]);
  return (double)min64(turns[0], turns[1]) / 2 / width;
}

static double deal_cost(Reorder *plan) {
  double for_point = POINT_COST, for_hand = 0;
  FOR_EACH (stage, plan->stages)
    for_point += BANK_TURN_COST * skew_stage(plan, stage);
  for (int d = 0; d <= last_axis(plan); d++)
    for_hand += hands_along(plan, d) > 1 ? AXIS_COST : 0;
  /* A warp with no hand costs nothing, but the others then take longer. */
  const int64_t hands = deal_hands(plan);
  return (double)(3 * round_up(hands, BANKS) + round_up(hands, plan->threads)) *
         (for_hand + for_point * plan->deal.width * plan->deal.steps);
}

/* The stage's own axes first, by its strides. */
static void follow(const Reorder *plan, const Stage *stage, int *order) {
  bool is_listed[LAYOUT_MAX_RANK] = {0};
  int count = 0;
  for (int i = 0; i < stage->digit_count + last_axis(plan) + 1; i++) {
    const int axis = i < stage->digit_count ? stage->digits[i].axis : i - stage->digit_count;
    if (!is_listed[axis])
      order[count++] = axis;
    is_listed[axis] = true;
  }
}

typedef struct {
  Deal deal;
  double cost;
} Choice;

static void try_steps(Reorder *plan, Choice *best) {
  Deal *deal = &plan->deal;
  for (deal->step_axis = 0; deal->step_axis <= last_axis(plan); deal->step_axis++) {
    const int64_t size =
        plan->sizes[deal->step_axis] / (deal->step_axis == last_axis(plan) ? deal->width : 1);
    for (deal->steps = deal->step_axis ? 2 : 1; deal->steps * deal->width <= MOST_POINTS;
         deal->steps++) {
      const double cost = size % deal->steps ? INFINITY : deal_cost(plan);
      if (cost < best->cost)
        *best = (Choice){*deal, cost};
    }
  }
}

void reorder_choose_deal(Reorder *plan) {
  const Stage *result = &plan->stages.items[0];
  Choice best = {.cost = INFINITY};
  plan->deal.width = vector_width(plan, result);
  for (int side = 0; side < 2; side++) {
    follow(plan, side ? result : plan->source, plan->deal.order);
    try_steps(plan, &best);
  }
  plan->deal = best.deal;
  FOR_EACH (stage, plan->stages)
    skew_stage(plan, stage);
}
