/* Computes relu(x * weights + bias) in one fused kernel.
 * Build it with: cc linear_relu.c $(pkg-config --cflags --libs clgen) */
#include <clgen.h>
#include <stdio.h>

enum { X, WEIGHTS, BIAS, SUM, Y }; /* ids, which join the ops */

static clgen_status run(clgen_graph *graph, float y[2][2]) {
  float x[2][3] = {{1, 2, 3}, {4, 5, 6}};
  float weights[3][2] = {{1, -1}, {0, 1}, {2, 0}};
  float bias[2] = {0.5F, -3};

  const clgen_tensor operands[] = {clgen_tensor_make(X, CLGEN_F32, 2, (int64_t[]){2, 3}),
                                   clgen_tensor_make(WEIGHTS, CLGEN_F32, 2, (int64_t[]){3, 2}),
                                   clgen_tensor_make(BIAS, CLGEN_F32, 1, (int64_t[]){2})};
  const clgen_tensor sum = clgen_tensor_make(SUM, CLGEN_F32, CLGEN_UNKNOWN, NULL);
  const clgen_tensor result = clgen_tensor_make(Y, CLGEN_F32, CLGEN_UNKNOWN, NULL);
  const clgen_op ops[] = {
      {.kind = "MatMul", .inputs = operands, .input_count = 3, .outputs = &sum, .output_count = 1},
      {.kind = "ReLU", .inputs = &sum, .input_count = 1, .outputs = &result, .output_count = 1}};
  for (int i = 0; i < 2; i++) {
    const clgen_status status = clgen_graph_add(graph, &ops[i]);
    if (status != CLGEN_OK)
      return status;
  }

  const clgen_array arrays[] = {{X, x, sizeof x},
                                {WEIGHTS, weights, sizeof weights},
                                {BIAS, bias, sizeof bias},
                                {Y, y, sizeof(float[2][2])}};
  return clgen_run(NULL, graph, arrays, 4);
}

int main(void) {
  float y[2][2] = {{0}};
  clgen_graph *graph = NULL;
  const bool done = clgen_graph_create(&graph) == CLGEN_OK && run(graph, y) == CLGEN_OK;
  if (done)
    printf("%g %g\n%g %g\n", y[0][0], y[0][1], y[1][0], y[1][1]);
  else
    fprintf(stderr, "clgen: %s\n", clgen_last_error());
  clgen_graph_destroy(graph);
  return done ? 0 : 1;
}
