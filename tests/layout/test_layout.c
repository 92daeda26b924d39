/* Each operation on random layouts, against offsets enumerated one by one. */
#include <stdlib.h>
#include <string.h>

#include "layout/dims.h"
#include "layout/format.h"
#include "layout/reorder.h"
#include "layout/tile.h"
#include "tests/layout/fixture.h"

enum { ROUNDS = 3000 };

#define expect_of(layout, condition)                                                               \
  expect(condition, "%s fails for %s", #condition, layout_text(&arena, layout))

static int64_t offset_at(const Layout *layout, const int64_t *at) {
  int64_t rest[LAYOUT_MAX_RANK], offset = layout->offset;
  memcpy(rest, at, sizeof rest);
  for (const Block *block = layout->blocks; block < layout->blocks + layout->block_count; block++) {
    offset += rest[block->dim] % block->size * block->stride;
    rest[block->dim] /= block->size;
  }
  return offset;
}

static int64_t volume_of(int rank, const int64_t *dims) {
  return rank ? dims[0] * volume_of(rank - 1, dims + 1) : 1;
}

/* In row-major order, whatever the shapes. */
static bool same_offsets(const Layout *a, const Layout *b) {
  int64_t in_b[LAYOUT_MAX_RANK] = {0};
  FOR_EACH_POINT (in_a, a->rank, a->dims) {
    if (offset_at(a, in_a) != offset_at(b, in_b))
      return false;
    advance(b->rank, b->dims, in_b);
  }
  return volume_of(a->rank, a->dims) == volume_of(b->rank, b->dims);
}

static Layout tagged(int rank, const int64_t *dims, const char *tag) {
  Layout layout;
  expect(layout_from_format(CLGEN_F16, rank, dims, tag, &layout) == CLGEN_OK, "%s",
         clgen_last_error());
  return layout;
}

static Layout random_tagged(int rank, const int64_t *dims) {
  int order[LAYOUT_MAX_RANK];
  pick_order(rank, order);
  Text tag = {.arena = &arena};
  for (int i = 0; i < rank; i++)
    text_add(&tag, "%c", 'a' + order[i]);
  for (int inner = pick(4); inner > 0; inner--) {
    const int dim = pick(rank);
    text_add(&tag, "%d%c", 2 + pick(3), 'a' + dim);
  }
  return tagged(rank, dims, text_string(&tag));
}

/* One in three has an offset and gaps. */
static Layout random_layout(void) {
  const int64_t dims[] = {pick_size(), pick_size(), pick_size(), 1 + pick(3)};
  Layout layout = random_tagged(1 + pick(4), dims);
  if (pick(3) == 0) {
    layout.offset = pick(9);
    for (int i = pick(layout.block_count); i < layout.block_count; i++)
      layout.blocks[i].stride *= 2;
  }
  return layout;
}

static const char *const SYNONYMS[][2] = {
    {"nchw", "abcd"},      {"nhwc", "acdb"}, {"nChw16c", "aBcd16b"},
    {"hwio", "cdba"},      {"axb", "acdb"},  {"OIhw16i16o", "ABcd16b16a"},
    {"aBx16b", "aBcd16b"}, {"goiw", "abcd"}, {"2a2b5c5d16b", "aBcd16b"},
    {"chwn", "bcda"},      {"iohw", "bacd"}, {"wigo", "dcab"},
    {"ldoi", "abdc"},      {"ldgo", "abcd"}, {"gOIw8i16o2i", "aBCd8c16b2c"}};

START_TEST(tags_have_synonyms) {
  const int64_t dims[] = {2, 20, 5, 5};
  const Layout a = tagged(4, dims, SYNONYMS[_i][0]), b = tagged(4, dims, SYNONYMS[_i][1]);
  char tag[CLGEN_MAX_FORMAT];
  assert_ok(layout_to_format(&a, tag));
  ck_assert_str_eq(tag, SYNONYMS[_i][1]);
  ck_assert(layout_equal(&a, &b));
}
END_TEST

static const char *const BAD_TAGS[] = {"",     "a",    "abc",  "aab",
                                       "ab16", "ab0b", "a-b",  "nchw",
                                       "2a3b", "xx",   "2aab", "ab99999999999999999999b"};

START_TEST(bad_tags_are_named) {
  Layout layout;
  ck_assert_int_eq(layout_from_format(CLGEN_F32, 2, (int64_t[]){4, 4}, BAD_TAGS[_i], &layout),
                   CLGEN_INVALID);
  ck_assert_ptr_nonnull(strstr(clgen_last_error(), formatted(&arena, "\"%s\"", BAD_TAGS[_i])));
}
END_TEST

START_TEST(a_tag_gives_onednn_s_blocks) {
  const Layout layout = tagged(4, (int64_t[]){20, 17, 3, 3}, "ABcd8b16a2b");
  ck_assert_str_eq(layout_text(&arena, &layout),
                   "f16 20x17x3x3 b:2*1 a:16*2 b:8*32 d:3*256 c:3*768 b:2*2304 a:2*4608");
  ck_assert_int_eq(layout_bytes(&layout), 18432);
}
END_TEST

START_TEST(descriptions_round_trip) {
  for (int round = 0; round < ROUNDS; round++) {
    const Layout layout = random_layout(), simple = layout_normalize(&layout);
    expect_of(&layout, same_offsets(&layout, &simple) && !layout_overlaps_itself(&layout));
    const Shape shape = fixed_shape(layout.rank, layout.dims);
    const View whole = view_whole(&pool, &shape, 0);
    const Index *offset = view_offset(&whole, &layout);
    FOR_EACH_POINT (at, layout.rank, layout.dims)
      expect_of(&layout, index_evaluate(offset, at) == offset_at(&layout, at));
    Layout back;
    expect_of(&layout, !view_layout(&whole, &layout, &back) && same_offsets(&layout, &back));

    const Layout dense = random_tagged(layout.rank, layout.dims);
    char tag[CLGEN_MAX_FORMAT];
    expect_of(&dense, !layout_to_format(&dense, tag));
    back = tagged(dense.rank, dense.dims, tag);
    expect_of(&dense, same_offsets(&dense, &back) && layout_bytes(&dense) == layout_bytes(&back));
    clgen_blocking blocking;
    expect_of(&dense, !layout_to_blocking(&dense, &blocking));
    expect_of(&dense, !layout_from_blocking(dense.type, &blocking, &back));
    expect_of(&dense, layout_equal(&dense, &back));
  }
}
END_TEST

START_TEST(overlaps_and_unknown_strides_are_seen) {
  const int64_t dims[] = {4, 3};
  const Layout windows = layout_strided(CLGEN_F32, 2, dims, (int64_t[]){2, 1});
  Layout unknown = layout_strided(CLGEN_F32, 2, dims, (int64_t[]){CLGEN_UNKNOWN, 1});
  ck_assert(layout_overlaps_itself(&windows) && layout_overlaps_itself(&unknown));
  assert_ok(layout_split_at(&unknown, 0, 2));
  ck_assert_str_eq(layout_text(&arena, &unknown), "f32 4x3 b:3*1 a:2*? a:2*?");
  ck_assert_int_eq(layout_largest_tile(&unknown, 100).dims[0], 1);
}
END_TEST

START_TEST(tiles_are_dense_and_groups_cover) {
  for (int round = 0; round < ROUNDS; round++) {
    const Layout layout = random_layout();
    const int64_t limits[] = {1 + pick(40), pick_size()};
    Tile tile = layout_largest_tile(&layout, limits[0]), groups[3];
    const int64_t elements = volume_of(layout.rank, tile.dims);
    FOR_EACH_POINT (at, layout.rank, tile.dims)
      expect_of(&layout, offset_at(&layout, at) < layout.offset + elements);
    expect_of(&layout, elements <= limits[0] && !layout_dense_tile(&layout, elements, &tile));
    for (int64_t larger = elements + 1; larger <= limits[0]; larger++)
      expect_of(&layout, layout_dense_tile(&layout, larger, &tile) == CLGEN_UNSUPPORTED);

    expect_of(&layout, !layout_split_groups(&layout, 2, limits, false, groups));
    for (int d = 0; d < layout.rank; d++)
      expect_of(&layout, groups[0].dims[d] * groups[1].dims[d] * groups[2].dims[d] ==
                             layout_padded_dim(&layout, d));
    const bool is_exact = volume_of(layout.rank, groups[0].dims) == limits[0] &&
                          volume_of(layout.rank, groups[1].dims) == limits[1];
    expect_of(&layout, is_exact == !layout_split_groups(&layout, 2, limits, true, groups));
  }
}
END_TEST

START_TEST(sub_tensors_keep_their_offsets) {
  int mapped = 0;
  for (int round = 0; round < ROUNDS; round++) {
    const Layout layout = random_layout();
    Tile sizes;
    const Index *start[LAYOUT_MAX_RANK];
    int64_t values[INDEX_SLOTS] = {0}, moved[LAYOUT_MAX_RANK] = {0};
    for (int d = 0; d < layout.rank; d++) {
      const int64_t size = sizes.dims[d] = 1 + pick(layout.dims[d]), tiles = layout.dims[d] / size;
      values[d] = pick(tiles);
      start[d] = pick(2) ? index_times(counter(d, "tile", tiles), size)
                         : number(pick(layout.dims[d] - size + 1));
    }
    Layout part;
    if (layout_map(&layout, &sizes, start, &part) != CLGEN_OK)
      continue;
    mapped++;
    const int64_t base = part.symbolic_offset ? index_evaluate(part.symbolic_offset, values) : 0;
    FOR_EACH_POINT (at, layout.rank, sizes.dims) {
      for (int d = 0; d < layout.rank; d++)
        moved[d] = at[d] + index_evaluate(start[d], values);
      expect_of(&layout, base + offset_at(&part, at) == offset_at(&layout, moved));
    }
  }
  ck_assert_int_gt(mapped, ROUNDS / 2);
}
END_TEST

START_TEST(reinterpreting_keeps_the_bits) {
  static const DType types[] = {CLGEN_U4, CLGEN_S8, CLGEN_F32, CLGEN_S64};
  int widened = 0;
  for (int round = 0; round < ROUNDS; round++) {
    const Layout layout = random_layout();
    Layout other = layout;
    if (layout_reinterpret(&other, types[pick(COUNT_OF(types))]) != CLGEN_OK)
      continue;
    const int bits = clgen_dtype_bits(other.type);
    const Layout *narrow = bits < 16 ? &other : &layout, *wide = bits < 16 ? &layout : &other;
    const int64_t ratio = bits < 16 ? 16 / bits : bits / 16;
    widened += bits > 16;
    int64_t coarse[LAYOUT_MAX_RANK] = {0};
    FOR_EACH_POINT (at, narrow->rank, narrow->dims) {
      int64_t part = 0;
      for (int d = 0; d < narrow->rank; d++) {
        coarse[d] = at[d] / (narrow->dims[d] / wide->dims[d]);
        part += at[d] % (narrow->dims[d] / wide->dims[d]);
      }
      expect_of(&layout, offset_at(narrow, at) == offset_at(wide, coarse) * ratio + part);
    }
  }
  ck_assert_int_gt(widened, ROUNDS / 20);
}
END_TEST

START_TEST(editing_dimensions_moves_nothing) {
  int merged = 0, split = 0;
  for (int round = 0; round < ROUNDS; round++) {
    const Layout layout = random_layout();
    Layout edited = layout;
    const int dim = pick(layout.rank);
    expect_of(&layout, !layout_insert_dim(&edited, dim) && same_offsets(&layout, &edited));
    expect_of(&layout, !layout_remove_dim(&edited, dim) && layout_equal(&layout, &edited));
    split += !layout_split_dim(&edited, dim, gcd64(layout.dims[dim], pick_size()));
    expect_of(&layout, same_offsets(&layout, &edited));
    merged += !layout_reassign(&edited, 3, (int[]){0, 0, 1, 2, 2});
    expect_of(&layout, same_offsets(&layout, &edited));
  }
  ck_assert(merged > ROUNDS / 2 && split > ROUNDS / 2);
}
END_TEST

START_TEST(convolutions_take_one_form) {
  const Layout image = tagged(4, (int64_t[]){2, 32, 5, 7}, "nChw16c");
  ConvolutionLayouts depthwise = {image, tagged(4, (int64_t[]){32, 1, 3, 3}, "hwio"), image};
  ck_assert_int_eq(convolution_normalize(&depthwise, 5, false), CLGEN_INVALID);
  assert_ok(convolution_normalize(&depthwise, 32, false));
  ck_assert_str_eq(layout_text(&arena, &depthwise.weights),
                   "f16 32x1x1x1x3x3 a:32*1 f:3*32 e:3*96");
  ck_assert(same_offsets(&depthwise.source, &image));
  ConvolutionLayouts flat = {image, tagged(4, (int64_t[]){32, 16, 1, 1}, "oihw"), image};
  assert_ok(convolution_normalize(&flat, 2, true));
  ck_assert_str_eq(layout_text(&arena, &flat.destination),
                   "f16 2x2x16x1x1x35 c:16*1 f:35*16 b:2*560 a:2*1120");
}
END_TEST

START_TEST(reorders_pair_the_same_offsets) {
  for (int round = 0; round < ROUNDS; round++) {
    const Layout from = random_layout(), to = random_tagged(from.rank, from.dims);
    Layout a = from, b = to;
    if (layout_align(&a, &b) == CLGEN_OK && !layout_is_padded(&a) && !layout_is_padded(&b))
      for (int i = 0, count = b.block_count; i < a.block_count; i++)
        expect_of(&a, !layout_split_at(&b, a.blocks[i].dim, layout_weight(&a, i)) &&
                          b.block_count == count);
    expect_of(&from, same_offsets(&a, &from) && same_offsets(&b, &to));

    expect_of(&from, !reorder_normalize(&a, &b) && layout_bytes(&b) == layout_bytes(&to));
    expect_of(&from, volume_of(a.rank, a.dims) == volume_of(from.rank, from.dims));
    int64_t *source_of = calloc((size_t)layout_bytes(&to), sizeof *source_of);
    ck_assert_ptr_nonnull(source_of);
    FOR_EACH_POINT (at, from.rank, from.dims)
      source_of[offset_at(&to, at)] = offset_at(&from, at) + 1;
    FOR_EACH_POINT (at, a.rank, a.dims)
      expect_of(&from, source_of[offset_at(&b, at)] == offset_at(&a, at) + 1);
    free(source_of);
  }
}
END_TEST

START_TEST(reorders_lose_needless_dimensions) {
  const int64_t dims[] = {16, 16, 16}, merged[] = {256, 16};
  Layout a = tagged(3, dims, "16a16b16c"), b = tagged(3, dims, "16c16a16b");
  const Layout simple_a = tagged(2, merged, "256a16b"), simple_b = tagged(2, merged, "16b256a");
  assert_ok(reorder_normalize(&a, &b));
  ck_assert(layout_equal(&a, &simple_a) && layout_equal(&b, &simple_b));
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_checked_fixture(tests, set_up, tear_down);
  add_table_test(tests, tags_have_synonyms, SYNONYMS);
  add_table_test(tests, bad_tags_are_named, BAD_TAGS);
  tcase_add_test(tests, a_tag_gives_onednn_s_blocks);
  tcase_add_test(tests, descriptions_round_trip);
  tcase_add_test(tests, overlaps_and_unknown_strides_are_seen);
  tcase_add_test(tests, tiles_are_dense_and_groups_cover);
  tcase_add_test(tests, sub_tensors_keep_their_offsets);
  tcase_add_test(tests, reinterpreting_keeps_the_bits);
  tcase_add_test(tests, editing_dimensions_moves_nothing);
  tcase_add_test(tests, convolutions_take_one_form);
  tcase_add_test(tests, reorders_pair_the_same_offsets);
  tcase_add_test(tests, reorders_lose_needless_dimensions);
}
