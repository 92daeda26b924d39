#include "layout/format.h"
#include "tests/layout/fixture.h"

enum { OTHER_SLOTS = 16 };

static Shape random_shape(int64_t volume) {
  Shape shape = {0};
  for (int tries = pick(4); tries > 0; tries--) {
    const int64_t size = gcd64(volume, pick_size());
    shape.dims[shape.rank++] = number(size);
    volume /= size;
  }
  shape.dims[shape.rank++] = number(volume);
  return shape;
}

/* These put one more step between a view and its tensor. */
static void reshape(View *view, Shape tensor) {
  shape_reindex(&pool, &view->tensor, view->coords, &tensor, view->coords);
  view->tensor = tensor;
}

static void permute(View *view) {
  const View old = *view;
  int order[LAYOUT_MAX_RANK];
  pick_order(old.tensor.rank, order);
  for (int i = 0; i < old.tensor.rank; i++) {
    view->coords[i] = old.coords[order[i]];
    view->tensor.dims[i] = old.tensor.dims[order[i]];
  }
}

/* False if there is no inverse to check. */
static bool check_inverse(const View *view) {
  const View tensor = view_whole(&pool, &view->tensor, OTHER_SLOTS);
  const Index *inverse[LAYOUT_MAX_RANK];
  if (!view_invert(view, tensor.axes, inverse))
    return false;
  int64_t dims[LAYOUT_MAX_RANK];
  for (int i = 0; i < view->shape.rank; i++)
    dims[i] = view->shape.dims[i]->max;
  FOR_EACH_POINT (at, view->shape.rank, dims) {
    for (int i = 0; i < view->tensor.rank; i++)
      at[OTHER_SLOTS + i] = index_evaluate(view->coords[i], at);
    for (int i = 0; i < view->shape.rank; i++)
      expect(index_evaluate(inverse[i], at) == at[i], "%s is a wrong inverse", text(inverse[i]));
  }
  return true;
}

START_TEST(permutes_and_reshapes_invert) {
  for (int round = 0; round < 1500; round++) {
    /* Shapes whose volume is a power of two are all compatible. */
    const bool is_compatible = round % 2;
    const int64_t volume = is_compatible ? 256 : pick_size() * pick_size() * pick_size();
    const Shape shape = random_shape(volume);
    View view = view_whole(&pool, &shape, 0);
    for (int step = 0; step < 4; step++) {
      reshape(&view, random_shape(volume));
      permute(&view);
      expect(check_inverse(&view) || (step && !is_compatible), "%s from %s did not invert",
             shape_text(&arena, &view.tensor), shape_text(&arena, &shape));
    }
  }
}
END_TEST

START_TEST(reshapes_keep_the_row_major_position) {
  for (int round = 0; round < 3000; round++) {
    const int64_t volume = pick_size() * pick_size() * pick_size();
    const Shape shape = random_shape(volume);
    View view = view_whole(&pool, &shape, 0);
    reshape(&view, random_shape(volume));
    assert_same(index_flatten(&pool, view.tensor.rank, view.coords, view.tensor.dims),
                index_flatten(&pool, shape.rank, view.axes, shape.dims));
  }
}
END_TEST

START_TEST(only_one_to_one_views_invert) {
  const Index *n = index_variable(&pool, 60, "n", 1, 9);
  View view = view_whole(&pool, &(Shape){3, {n, number(4), number(3)}}, 0);
  reshape(&view, (Shape){2, {index_times(n, 4), number(3)}});
  assert_same(view.coords[1], view.axes[2]);
  ck_assert(check_inverse(&view));
  view.coords[1] = index_over(view.axes[2], 2);
  ck_assert(!check_inverse(&view));
  view.coords[1] = view.axes[2];
  view.mask = index_below(view.axes[2], 2);
  ck_assert(!check_inverse(&view));
}
END_TEST

START_TEST(the_tiles_of_a_grid_cover_each_element_once) {
  for (int round = 0; round < 1000; round++) {
    const int64_t dims[] = {pick_size(), 1 + pick(12)}, tile[] = {pick_size(), pick_size()};
    const Shape shape = fixed_shape(2, dims), tile_shape = fixed_shape(2, tile);
    const int64_t loops[] = {tile[0], tile[1], grid_count(&pool, &shape, tile)->min};
    const Index *start[2];
    grid_start(counter(2, "tile", loops[2]), &shape, tile, start);
    const View whole = view_whole(&pool, &shape, OTHER_SLOTS);
    const View part = view_part(&whole, &tile_shape, start, 0);
    const Layout layout = layout_dense(CLGEN_F32, 2, dims, NULL);
    const Index *offset = view_offset(&part, &layout);
    int visits[12 * 12] = {0};
    FOR_EACH_POINT (at, 3, loops)
      if (index_evaluate(part.mask, at))
        visits[index_evaluate(offset, at)]++;
    for (int i = 0; i < COUNT_OF(visits); i++)
      expect(visits[i] == (i < dims[0] * dims[1]), "%s misses or repeats", text(offset));
  }
}
END_TEST

START_TEST(a_view_has_strides_and_a_layout) {
  const int64_t dims[] = {32, 20};
  Layout blocked, seen;
  assert_ok(layout_from_format(CLGEN_F32, 2, dims, "Ab16a", &blocked));
  /* Windows of 3 with stride 2 and padding 1. */
  View view = view_whole(&pool, &(Shape){3, {number(32), number(10), number(3)}}, 0);
  view.tensor = fixed_shape(2, dims);
  view.coords[1] = index_plus(index_mad(view.axes[1], 2, view.axes[2]), -1);
  ck_assert_int_eq(view_stride(&view, &blocked, 0), CLGEN_UNKNOWN);
  ck_assert_int_eq(view_stride(&view, &blocked, 1), 32);
  assert_ok(view_layout(&view, &blocked, &seen));
  assert_same(layout_offset(&seen, &pool, view.axes), view_offset(&view, &blocked));
  view.coords[0] = index_add(view.axes[0], view.axes[2]);
  ck_assert_int_eq(view_layout(&view, &blocked, &seen), CLGEN_UNSUPPORTED);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_checked_fixture(tests, set_up, tear_down);
  tcase_add_test(tests, permutes_and_reshapes_invert);
  tcase_add_test(tests, reshapes_keep_the_row_major_position);
  tcase_add_test(tests, only_one_to_one_views_invert);
  tcase_add_test(tests, the_tiles_of_a_grid_cover_each_element_once);
  tcase_add_test(tests, a_view_has_strides_and_a_layout);
}
