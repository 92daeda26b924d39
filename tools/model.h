/* A graph file, partitioned and compiled. */
#ifndef TOOLS_MODEL_H
#define TOOLS_MODEL_H

#include <stdio.h>

#include "tools/command.h"

typedef struct {
  clgen_policy policy;
  clgen_launch_mode launch_mode;
} ModelSettings;

/* clang-format off */
#define MODEL_OPTIONS(settings)                                                                    \
  {"policy", "POLICY", parse_policy, &(settings).policy,                                           \
   "fusion (default), or debug for one op a partition"},                                           \
  {"launch", "MODE", parse_launch, &(settings).launch_mode,                                        \
   "auto (default), separate, or tasks of one launch"}
/* clang-format on */

typedef struct {
  const char *path;
  clgen_graph *graph;
  clgen_compile_options options;
  const clgen_partition *partitions;
  clgen_compiled **compiled; /* for each partition; NULL until compiled, and if unsupported */
  size_t partition_count;
  /* The inputs and outputs of the compiled partitions, once each, with their layouts settled. */
  clgen_tensor *ports;
  size_t port_count;
  size_t kernels, launches, scratch_bytes, constant_bytes; /* summed over the partitions */
} Model;

Model model_load(const char *path, const ModelSettings *settings);
/* Takes the graph over. `path` names it in messages. */
Model model_of_graph(const char *path, clgen_graph *graph, const ModelSettings *settings);
void model_require_supported(const Model *model);
/* For the device, or with none for the named target. */
void model_compile(Model *model, clgen_device *device, const char *target);
void model_destroy(Model *model);

/* NULL if the list has no such tensor. */
const clgen_tensor *find_tensor(const clgen_tensor *tensors, size_t count, uint64_t id);
/* Such as "7: f16 64x128". */
void print_tensor(FILE *out, const clgen_tensor *tensor);

#endif
