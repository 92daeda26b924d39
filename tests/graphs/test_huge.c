/* Tensors past 2^31 elements and 4 GiB, in a thorough test on a GPU; small ones otherwise.
 *
 * The reference evaluates one block of rows, and the tensors repeat that block. Its length is
 * prime, so an address that wraps at a power of two lands on other values. */
#include <string.h>

#include "base/text.h"
#include "tests/support/placement.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

enum { BLOCK_ROWS = 1021, HUGE_BLOCKS = 4200, MOST_TENSORS = 4 };

/* What comes before and after the count of rows. */
static const char *const GRAPHS[][2] = {
    {"Reorder u8[", ",32,32]:order=acb >u8"},
    {"Tanh [", ",512]; Add _ [512]"},
    {"ReduceSum [", ",512] axes=[1]"},
    {"MatMul [", ",512] [512,16]"},
    {"MatMul [", ",16] [16,512]"},
};

typedef struct {
  Placement block;
  size_t block_bytes;
  int64_t blocks;
} Repeated;

typedef struct {
  Arena arena;
  const char *const *text;
  clgen_graph *graph;
  clgen_compiled *compiled;
  clgen_stream *stream;
  size_t count;
  Repeated tensors[MOST_TENSORS];
  clgen_argument arguments[MOST_TENSORS];
} Huge;

static Status place_repeated(Huge *huge, const Model *model, clgen_tensor layout) {
  const ModelTensor *tensor = model->tensors.items[layout.id];
  Repeated *repeated = &huge->tensors[huge->count];
  clgen_argument *argument = &huge->arguments[huge->count++];
  argument->id = layout.id;
  repeated->blocks = layout.dims[0] / tensor->values.sizes.dims[0];
  layout.dims[0] = tensor->values.sizes.dims[0];
  TRY(placement_create(test_device(), tensor, &layout, &repeated->block));
  TRY(clgen_tensor_bytes(&layout, &repeated->block_bytes));
  const size_t bytes = repeated->block_bytes;
  TRY(clgen_buffer_create(test_device(), bytes * (size_t)repeated->blocks, &argument->buffer));
  for (size_t block = 0; block < (size_t)repeated->blocks; block++)
    TRY(clgen_buffer_write(argument->buffer, block * bytes,
                           repeated->block.image + repeated->block.argument.offset, bytes));
  return CLGEN_OK;
}

/* A block with the bytes of the one before needs no second look. */
static Status check_repeated(Arena *arena, Repeated *repeated, clgen_buffer *buffer) {
  const clgen_argument *small = &repeated->block.argument;
  const size_t bytes = repeated->block_bytes;
  void *found = arena_alloc(arena, bytes, 1);
  for (size_t block = 0; block < (size_t)repeated->blocks; block++) {
    TRY(clgen_buffer_read(buffer, block * bytes, found, bytes));
    if (block && !memcmp(found, repeated->block.image + small->offset, bytes))
      continue;
    TRY(clgen_buffer_write(small->buffer, small->offset, found, bytes));
    if (placement_check(&repeated->block) != CLGEN_OK)
      return INVALID("block %zu: %s", block, clgen_last_error());
  }
  return CLGEN_OK;
}

static Status run_huge(void *context) {
  Huge *huge = context;
  const int blocks =
      is_thorough() && clgen_device_describe(test_device())->is_gpu ? HUGE_BLOCKS : 2;
  Model model = {
      .arena = &huge->arena, .type = CLGEN_BF16, .extent = BLOCK_ROWS, .hides_extent = true};
  model_add(&model,
            formatted(model.arena, "%s%d?%s", huge->text[0], blocks * BLOCK_ROWS, huge->text[1]));
  const clgen_partition *partition;
  size_t partitions;
  TRY(model_partition(&model, CLGEN_POLICY_FUSION, &huge->graph, &partition, &partitions));
  TRY(clgen_compile(test_device(), partition, NULL, &huge->compiled));
  TRY(clgen_stream_create(huge->compiled, &huge->stream));

  const clgen_compiled_info *info = clgen_compiled_describe(huge->compiled);
  TRY(place_repeated(huge, &model, info->outputs[0]));
  for (size_t input = 0; input < info->input_count; input++)
    TRY(place_repeated(huge, &model, info->inputs[input]));
  TRY(clgen_execute(huge->stream, NULL, huge->arguments, huge->count));
  TRY(clgen_stream_wait(huge->stream));
  return check_repeated(model.arena, &huge->tensors[0], huge->arguments[0].buffer);
}

START_TEST(every_block_of_rows_is_right) {
  Huge huge = {.text = GRAPHS[_i]};
  const Status status = arena_guard(&huge.arena, run_huge, &huge);
  for (size_t i = 0; i < huge.count; i++) {
    clgen_buffer_destroy(huge.arguments[i].buffer);
    clgen_buffer_destroy(huge.tensors[i].block.argument.buffer);
  }
  clgen_stream_destroy(huge.stream);
  clgen_compiled_destroy(huge.compiled);
  clgen_graph_destroy(huge.graph);
  arena_free(&huge.arena);
  assert_ok(status);
}
END_TEST

void add_tests(TCase *tests) {
  add_table_test(tests, every_block_of_rows_is_right, GRAPHS);
}
