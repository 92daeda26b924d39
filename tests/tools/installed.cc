// Both public headers have to work from C++.
#include <clgen.h>
#include <clgen_opencl.h>

#include <array>
#include <iostream>

int main() {
  const int64_t length = 3;
  const clgen_tensor input = clgen_tensor_make(0, CLGEN_F32, 1, &length);
  const clgen_tensor output = clgen_tensor_make(1, CLGEN_F32, 1, &length);
  const clgen_op relu = {"ReLU", &input, 1, &output, 1, nullptr, 0, nullptr, 0};
  std::array<float, 3> x = {-1, 0, 2};
  std::array<float, 3> y = {9, 9, 9};
  const clgen_array arrays[] = {{0, x.data(), sizeof x}, {1, y.data(), sizeof y}};

  clgen_graph *graph = nullptr;
  if (clgen_graph_create(&graph) != CLGEN_OK || clgen_graph_add(graph, &relu) != CLGEN_OK ||
      clgen_run(nullptr, graph, arrays, 2) != CLGEN_OK)
    std::cerr << clgen_last_error() << '\n';
  clgen_graph_destroy(graph);
  return y == std::array<float, 3>{0, 0, 2} ? 0 : 1;
}
