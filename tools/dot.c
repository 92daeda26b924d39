#include "tools/dot.h"

#include <inttypes.h>

/* Inside a quoted label. Graphviz reads backslashes and character entities there. */
static void print_escaped(FILE *out, const char *text) {
  for (; *text; text++)
    if (*text == '"' || *text == '\\')
      fprintf(out, "\\%c", *text);
    else if (*text == '&')
      fputs("&amp;", out);
    else
      fputc((unsigned char)*text < ' ' ? ' ' : *text, out);
}

static void print_tensor_node(FILE *out, const clgen_tensor *tensor, const char *indent) {
  fprintf(out, "%stensor_%" PRIu64 " [label=\"", indent, tensor->id);
  print_tensor(out, tensor);
  fprintf(out, "\"%s];\n", tensor->property == CLGEN_CONSTANT ? ", style=dashed" : "");
}

/* A partition holds its ops, and the tensors that never leave it. */
static void print_cluster(FILE *out, const Model *model, size_t index) {
  const clgen_partition *partition = &model->partitions[index];
  fprintf(out, "  subgraph cluster_%zu {\n    label=\"partition %zu: ", index, index);
  if (partition->unsupported) {
    fputs("unsupported\";\n    style=filled;\n    color=mistyrose;\n", out);
  } else {
    const clgen_compiled_info *info = clgen_compiled_describe(model->compiled[index]);
    fprintf(out, "kernels %zu, launches %zu\";\n    style=filled;\n    color=aliceblue;\n",
            info->kernels, info->launches);
  }
  for (size_t i = 0; i < partition->op_count; i++) {
    const clgen_op *op = &partition->ops[i];
    fprintf(out, "    op_%zu_%zu [shape=box, label=\"", index, i);
    print_escaped(out, op->kind);
    if (op->name && *op->name) {
      fputs("\\n", out);
      print_escaped(out, op->name);
    }
    fputs("\"];\n", out);
    for (size_t j = 0; j < op->output_count; j++)
      if (!find_tensor(partition->outputs, partition->output_count, op->outputs[j].id))
        print_tensor_node(out, &op->outputs[j], "    ");
  }
  fputs("  }\n", out);
  for (size_t i = 0; i < partition->output_count; i++)
    print_tensor_node(out, &partition->outputs[i], "  ");
}

static void print_edges(FILE *out, const clgen_partition *partition, size_t index) {
  for (size_t i = 0; i < partition->op_count; i++) {
    const clgen_op *op = &partition->ops[i];
    for (size_t j = 0; j < op->input_count; j++)
      fprintf(out, "  tensor_%" PRIu64 " -> op_%zu_%zu;\n", op->inputs[j].id, index, i);
    for (size_t j = 0; j < op->output_count; j++)
      fprintf(out, "  op_%zu_%zu -> tensor_%" PRIu64 ";\n", index, i, op->outputs[j].id);
  }
}

void print_dot(FILE *out, const Model *model) {
  const clgen_tensor *inputs = NULL;
  size_t input_count = 0;
  require(clgen_graph_inputs(model->graph, &inputs, &input_count));
  fputs("digraph clgen {\n", out);
  for (size_t i = 0; i < input_count; i++)
    print_tensor_node(out, &inputs[i], "  ");
  for (size_t i = 0; i < model->partition_count; i++) {
    print_cluster(out, model, i);
    print_edges(out, &model->partitions[i], i);
  }
  fputs("}\n", out);
}
