#include "layout/dims.h"

#include "layout/tile.h"

/* Makes a dimension the most significant part of dimension `place` of the result. */
static Status merge_into(Layout *result, int place, const Layout *layout, int dim) {
  if (layout->dims[dim] == 1 && layout_padded_dim(layout, dim) == 1)
    return CLGEN_OK;
  if (place == DIM_DROPPED)
    return INVALID("dimension %d holds more than one element, and cannot be dropped", dim);
  if (layout_padded_dim(result, place) != result->dims[place])
    return UNSUPPORTED("dimension %d cannot merge with a padded one inside it", dim);
  result->dims[place] *= layout->dims[dim];
  for (const Block *block = layout->blocks; block < layout->blocks + layout->block_count; block++)
    if (block->dim == dim)
      result->blocks[result->block_count++] = (Block){place, block->size, block->stride};
  return CLGEN_OK;
}

Status layout_reassign(Layout *layout, int rank, const int *places) {
  if (rank > LAYOUT_MAX_RANK)
    return UNSUPPORTED("a layout has at most %d dimensions", LAYOUT_MAX_RANK);
  Layout result = *layout;
  result.rank = rank;
  result.block_count = 0;
  for (int dim = 0; dim < rank; dim++)
    result.dims[dim] = 1;
  for (int dim = layout->rank - 1; dim >= 0; dim--) {
    if (places[dim] < DIM_DROPPED || places[dim] >= rank)
      return INVALID("rank %d has no dimension %d", rank, places[dim]);
    TRY(merge_into(&result, places[dim], layout, dim));
  }
  *layout = layout_normalize(&result);
  return CLGEN_OK;
}

Status layout_insert_dim(Layout *layout, int dim) {
  int places[LAYOUT_MAX_RANK];
  for (int i = 0; i < LAYOUT_MAX_RANK; i++)
    places[i] = i + (i >= dim);
  return layout_reassign(layout, layout->rank + 1, places);
}

Status layout_remove_dim(Layout *layout, int dim) {
  int places[LAYOUT_MAX_RANK];
  for (int i = 0; i < LAYOUT_MAX_RANK; i++)
    places[i] = i == dim ? DIM_DROPPED : i - (i > dim);
  return layout_reassign(layout, layout->rank - 1, places);
}

Status layout_split_dim(Layout *layout, int dim, int64_t inner_size) {
  const int64_t size = layout->dims[dim];
  if (inner_size < 1 || size < 1 || size % inner_size)
    return UNSUPPORTED("%" PRId64 " does not divide dimension %d, which is %" PRId64 " long",
                       inner_size, dim, size);
  if (inner_size == size) /* any padding stays with the inner dimension */
    return layout_insert_dim(layout, dim);
  Layout result = *layout;
  TRY(layout_insert_dim(&result, dim + 1));
  TRY(layout_split_at(&result, dim, inner_size));
  for (int i = result.block_count - 1; i >= 0; i--)
    if (result.blocks[i].dim == dim && layout_weight(&result, i) < inner_size)
      result.blocks[i].dim = dim + 1;
  result.dims[dim] = size / inner_size;
  result.dims[dim + 1] = inner_size;
  *layout = result;
  return CLGEN_OK;
}

enum { LEADING_DIMS = 3, GROUPED_RANK = 6 };

static Status to_grouped_form(Layout *layout, int grouped_dim, int64_t groups, bool is_pointwise) {
  if (groups < 1 || layout->dims[grouped_dim] % groups)
    return INVALID("%" PRId64 " channels do not make %" PRId64 " groups", layout->dims[grouped_dim],
                   groups);
  TRY(layout_split_dim(layout, grouped_dim, layout->dims[grouped_dim] / groups));
  int places[GROUPED_RANK] = {0, 1, 2};
  for (int dim = LEADING_DIMS; dim < layout->rank; dim++)
    places[dim] = is_pointwise ? GROUPED_RANK - 1 : dim + GROUPED_RANK - layout->rank;
  return layout_reassign(layout, GROUPED_RANK, places);
}

Status convolution_normalize(ConvolutionLayouts *layouts, int64_t groups, bool is_pointwise) {
  ConvolutionLayouts result = *layouts;
  const int rank = result.source.rank;
  if (rank < LEADING_DIMS || rank >= GROUPED_RANK || result.weights.rank != rank ||
      result.destination.rank != rank)
    return INVALID("a convolution's tensors need one rank, from 3 to 5");
  TRY(to_grouped_form(&result.source, 1, groups, is_pointwise));
  TRY(to_grouped_form(&result.weights, 0, groups, is_pointwise));
  TRY(to_grouped_form(&result.destination, 1, groups, is_pointwise));
  *layouts = result;
  return CLGEN_OK;
}
