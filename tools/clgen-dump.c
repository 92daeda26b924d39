/* Prints what the compiler makes of a graph file. It needs no device. */
#include <stdlib.h>
#include <string.h>

#include "tools/dot.h"
#include "tools/reorder.h"

static bool show_stages(const char *value, void *destination) {
  (void)value, (void)destination;
  for (size_t i = 0; clgen_stage_name(i); i++)
    puts(clgen_stage_name(i));
  exit(command_finish());
}

static bool parse_stage(const char *value, void *destination) {
  for (size_t i = 0; clgen_stage_name(i); i++)
    if (strcmp(value, clgen_stage_name(i)) == 0)
      return parse_text(value, destination);
  return false;
}

static bool parse_target(const char *value, void *destination) {
  return parse_text(value, destination) &&
         (strcmp(value, "portable") == 0 || strcmp(value, "sm_80") == 0 ||
          strcmp(value, "sm_90a") == 0);
}

/* `text` is NULL for an unsupported partition. */
static void print_partition(const Model *model, size_t index, const char *text) {
  if (index)
    putchar('\n');
  if (!text)
    printf("// Partition %zu is unsupported: %s.\n", index, model->partitions[index].unsupported);
  else if (model->partition_count > 1)
    printf("// Partition %zu\n%s", index, text);
  else
    fputs(text, stdout);
}

static void print_source(const Model *model) {
  for (size_t i = 0; i < model->partition_count; i++)
    print_partition(model, i,
                    model->compiled[i] ? clgen_compiled_source(model->compiled[i]) : NULL);
}

/* The model is not compiled first, so that early stages can be seen when a later one fails. */
static void print_stage(const Model *model, const char *target, const char *stage) {
  char **texts = allocate(model->partition_count, sizeof(char *));
  for (size_t i = 0; i < model->partition_count; i++)
    if (!model->partitions[i].unsupported)
      require(clgen_inspect(target, &model->partitions[i], &model->options, stage, &texts[i]));
  for (size_t i = 0; i < model->partition_count; i++) {
    print_partition(model, i, texts[i]);
    clgen_free(texts[i]);
  }
  free(texts);
}

static void print_summary(const Model *model, const char *target) {
  size_t unsupported_ops = 0;
  for (size_t i = 0; i < model->partition_count; i++)
    if (model->partitions[i].unsupported)
      unsupported_ops += model->partitions[i].op_count;
  /* clang-format off */
  print_json(json_pack("{ss sI sI sI sI sI sI}",
                       "target", target,
                       "partitions", (json_int_t)model->partition_count,
                       "unsupported_ops", (json_int_t)unsupported_ops,
                       "kernels", (json_int_t)model->kernels,
                       "launches", (json_int_t)model->launches,
                       "scratch_bytes", (json_int_t)model->scratch_bytes,
                       "constant_bytes", (json_int_t)model->constant_bytes));
  /* clang-format on */
}

int main(int argc, char **argv) {
  ModelSettings settings = {0};
  const char *forced = getenv("CLGEN_TARGET");
  const char *target = forced && *forced ? forced : "portable";
  const char *stage = NULL;
  const char *svg = NULL;
  ReorderSettings reorder = {0};
  bool json = false;
  bool dot = false;
  const Option options[] = {
      {"target", "TARGET", parse_target, &target, "portable (default), sm_80 or sm_90a"},
      {"stage", "NAME", parse_stage, &stage, "print the program after a stage of --list-stages"},
      {"json", NULL, parse_flag, &json, "print counts of partitions, kernels and bytes"},
      {"dot", NULL, parse_flag, &dot, "draw the graph and its partitions for Graphviz"},
      MODEL_OPTIONS(settings),
      REORDER_OPTIONS(reorder),
      {"svg", "FILE", parse_text, &svg, "draw the reorder's two layouts"},
      {"list-stages", NULL, show_stages, NULL, "list the stages of compiling and exit"},
      {0}};
  const Command command = {.name = "clgen-dump",
                           .operands = "GRAPH.json",
                           .description =
                               "Print the OpenCL C kernels that clgen generates for a graph.\n\n"
                               "GRAPH.json is a serialized oneDNN graph. No device is needed.\n",
                           .options = options,
                           .examples = "  $ clgen-dump graph.json --target sm_90a\n"
                                       "  $ clgen-dump --reorder 2x32x5x5 abcd aBcd16b\n"
                                       "  $ clgen-dump graph.json --json\n"
                                       "  $ clgen-dump graph.json --dot | dot -Tsvg >graph.svg\n"};
  const Operands operands = command_parse(&command, argc, argv);
  if (json + dot + (stage != NULL) > 1)
    fail_usage("choose one of --stage, --json and --dot");
  clgen_reorder_info pair;
  const bool is_reorder = reorder_parse(&reorder, operands, &pair);
  if (svg && !is_reorder)
    fail_usage("--svg goes with --reorder");
  if (!is_reorder && operands.count != 1)
    fail_usage("expected one graph file");

  Model model =
      is_reorder ? reorder_model(&pair, &settings) : model_load(operands.items[0], &settings);
  if (!stage)
    model_compile(&model, NULL, target);
  if (svg)
    reorder_draw(&pair, svg);
  if (is_reorder && !stage && !json && !dot)
    reorder_print(&pair);
  if (stage)
    print_stage(&model, target, stage);
  else if (json)
    print_summary(&model, target);
  else if (dot)
    print_dot(stdout, &model);
  else
    print_source(&model);
  model_destroy(&model);
  return command_finish();
}
