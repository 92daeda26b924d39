/* A reorder on its own: a small graph, and all that it takes to run it. */
#include <stdlib.h>

#include "base/numbers.h"
#include "src/library.h"

enum { SOURCE_ID, DESTINATION_ID, REAL_ID };

struct clgen_reorder {
  clgen_compiled *compiled;
  clgen_constants *constants;
  clgen_stream *stream;
};

static Status add_op(clgen_graph *graph, const char *kind, const clgen_tensor *input,
                     const clgen_tensor *output, const clgen_attribute *attributes, size_t count) {
  const clgen_op op = {kind, input, 1, output, 1, attributes, count, "reorder", output->id};
  return clgen_graph_add(graph, &op);
}

static Status add_scaling(clgen_graph *graph, const char *kind, const clgen_tensor *input,
                          const clgen_tensor *output, const clgen_quantization *given) {
  static const float unit_scale = 1;
  const clgen_attribute attributes[] = {
      {"scales", CLGEN_ATTRIBUTE_FLOATS, .reals = given->scales ? given->scales : &unit_scale,
       .count = given->scales ? given->count : 1},
      {"zps", CLGEN_ATTRIBUTE_INTS, .integers = given->zero_points,
       .count = given->zero_points ? given->count : 0},
      {"qtype", CLGEN_ATTRIBUTE_STRING, .string = given->count > 1 ? "per_channel" : "per_tensor"},
      {"axis", CLGEN_ATTRIBUTE_INT, .integer = given->axis}};
  return add_op(graph, kind, input, output, attributes, COUNT_OF(attributes));
}

static Status add_ops(clgen_graph *graph, const clgen_reorder_info *info) {
  const clgen_quantization *from = &info->source_quantization;
  const clgen_quantization *to = &info->destination_quantization;
  if ((!from->count && (from->scales || from->zero_points)) ||
      (!to->count && (to->scales || to->zero_points)))
    return INVALID("a reorder's scales or zero points are given with a count of 0");
  clgen_tensor source = info->source, destination = info->destination;
  source.id = SOURCE_ID;
  destination.id = DESTINATION_ID;
  source.property = destination.property = CLGEN_VARIABLE;

  /* Pairs that normalize alike share a kernel, but scales along an axis need that axis. */
  clgen_tensor simple_source = source, simple_destination = destination;
  TRY(clgen_reorder_normalize(&simple_source, &simple_destination));
  if (from->count <= 1 && to->count <= 1) {
    source = simple_source;
    destination = simple_destination;
  }

  const clgen_tensor real = clgen_tensor_make(REAL_ID, CLGEN_F32, source.rank, source.dims);
  if (from->count)
    TRY(add_scaling(graph, "Dequantize", &source, &real, from));
  const clgen_tensor *input = from->count ? &real : &source;
  if (to->count)
    return add_scaling(graph, "Quantize", input, &destination, to);
  return add_op(graph, input->type == destination.type ? "Reorder" : "TypeCast", input,
                &destination, NULL, 0);
}

clgen_status clgen_reorder_graph(const clgen_reorder_info *info, clgen_graph **graph) {
  REQUIRE(info);
  REQUIRE(graph);
  clgen_graph *made = NULL;
  TRY(clgen_graph_create(&made));
  Status status = add_ops(made, info);
  if (status == CLGEN_OK)
    status = clgen_graph_finalize(made);
  if (status == CLGEN_OK)
    *graph = made;
  else
    clgen_graph_destroy(made);
  return status;
}

static Status prepare(clgen_reorder *reorder, clgen_device *device, clgen_graph *graph) {
  const clgen_partition *partitions;
  size_t count;
  TRY(clgen_graph_partition(graph, CLGEN_POLICY_FUSION, &partitions, &count));
  for (size_t i = 0; i < count; i++)
    if (partitions[i].unsupported)
      return UNSUPPORTED("%s", partitions[i].unsupported);
  TRY(clgen_compile(device, &partitions[0], NULL, &reorder->compiled));
  TRY(clgen_constants_create(reorder->compiled, NULL, 0, &reorder->constants));
  return clgen_stream_create(reorder->compiled, &reorder->stream);
}

clgen_status clgen_reorder_create(clgen_device *device, const clgen_reorder_info *info,
                                  clgen_reorder **reorder) {
  REQUIRE(device);
  REQUIRE(reorder);
  clgen_graph *graph = NULL;
  TRY(clgen_reorder_graph(info, &graph));
  clgen_reorder *made = calloc(1, sizeof *made);
  const Status status = made ? prepare(made, device, graph) : OUT_OF_MEMORY();
  clgen_graph_destroy(graph);
  if (status == CLGEN_OK)
    *reorder = made;
  else
    clgen_reorder_destroy(made);
  return status;
}

void clgen_reorder_destroy(clgen_reorder *reorder) {
  if (!reorder)
    return;
  clgen_stream_destroy(reorder->stream);
  clgen_constants_destroy(reorder->constants);
  clgen_compiled_destroy(reorder->compiled);
  free(reorder);
}

clgen_status clgen_reorder_execute(clgen_reorder *reorder, clgen_buffer *source,
                                   size_t source_offset, clgen_buffer *destination,
                                   size_t destination_offset) {
  REQUIRE(reorder);
  const clgen_argument arguments[] = {{SOURCE_ID, source, source_offset, NULL},
                                      {DESTINATION_ID, destination, destination_offset, NULL}};
  return clgen_execute(reorder->stream, reorder->constants, arguments, COUNT_OF(arguments));
}
