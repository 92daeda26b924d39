/* Classifies an image with a network from export_resnet.py, and prints the likeliest classes.
 * Build it with: cc classify.c $(pkg-config --cflags --libs clgen) */
#include <clgen.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { IMAGE, CHANCES }; /* clgen.export numbers the arguments first, and then the results */
enum { SHOWN = 5, LINE = 4096 };

static void require(bool holds, const char *subject, const char *complaint) {
  if (!holds) {
    fprintf(stderr, "%s: %s\n", subject, complaint);
    exit(1);
  }
}

static void check(clgen_status status) {
  require(status == CLGEN_OK, "clgen", clgen_last_error());
}

static void *allocate(size_t count, size_t size) {
  void *memory = calloc(count, size);
  require(memory, "classify", "out of memory");
  return memory;
}

/* The result lasts until the next call. */
static const char *path_in(const char *folder, const char *name) {
  static char path[LINE];
  require(snprintf(path, LINE, "%s/%s", folder, name) < LINE, folder, "the path is too long");
  return path;
}

/* A binary PPM file is a short header and then the rows of RGB bytes. */
static clgen_array read_image(const char *path, const clgen_tensor *tensor) {
  require(tensor->type == CLGEN_U8 && tensor->rank == 3 && tensor->dims[2] == 3, "the network",
          "it does not take RGB bytes");
  FILE *file = fopen(path, "rb");
  require(file, path, "cannot open it");
  char wanted[LINE], header[LINE];
  const size_t length = (size_t)snprintf(wanted, LINE, "P6\n%" PRId64 " %" PRId64 "\n255\n",
                                         tensor->dims[1], tensor->dims[0]);
  const size_t bytes = (size_t)(tensor->dims[0] * tensor->dims[1] * 3);
  const clgen_array image = {IMAGE, allocate(bytes, 1), bytes};
  require(fread(header, 1, length, file) == length && !memcmp(header, wanted, length) &&
              fread(image.values, 1, bytes, file) == bytes,
          path, "it has to be a binary PPM file of the network's size, with no comments");
  fclose(file);
  return image;
}

static void print_likeliest(float *chances, size_t count, const char *labels_path) {
  FILE *labels = fopen(labels_path, "r");
  require(labels, labels_path, "cannot open it");
  for (size_t shown = 0; shown < SHOWN && shown < count; shown++) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
      best = chances[i] > chances[best] ? i : best;
    char label[LINE];
    require(!fseek(labels, 0, SEEK_SET), labels_path, "cannot read it");
    for (size_t i = 0; i <= best; i++)
      require(fgets(label, LINE, labels), labels_path, "it has too few lines");
    printf("%5.1f%% %s", 100 * chances[best], label);
    chances[best] = -1;
  }
  fclose(labels);
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: classify FOLDER IMAGE.ppm\n");
    return 2;
  }
  clgen_graph *graph;
  clgen_safetensors *weights;
  const clgen_tensor *inputs, *outputs;
  size_t input_count, output_count;
  check(clgen_graph_load(path_in(argv[1], "graph.json"), &graph));
  check(clgen_safetensors_open(path_in(argv[1], "inputs.safetensors"), &weights));
  check(clgen_graph_inputs(graph, &inputs, &input_count));
  check(clgen_graph_outputs(graph, &outputs, &output_count));
  require(output_count == 1 && outputs->type == CLGEN_F32 && outputs->rank == 2, "the network",
          "it does not give one row of probabilities");

  clgen_array *arrays = allocate(input_count + 1, sizeof *arrays);
  void *pixels = NULL;
  for (size_t i = 0; i < input_count; i++) {
    if (inputs[i].id != IMAGE) {
      check(clgen_safetensors_read(weights, &inputs[i], &arrays[i]));
    } else if (!pixels) {
      arrays[i] = read_image(argv[2], &inputs[i]);
      pixels = arrays[i].values;
    }
  }
  const size_t classes = (size_t)outputs->dims[1];
  float *chances = allocate(classes, sizeof *chances);
  arrays[input_count] = (clgen_array){CHANCES, chances, classes * sizeof *chances};
  check(clgen_run(NULL, graph, arrays, input_count + 1));
  print_likeliest(chances, classes, path_in(argv[1], "labels.txt"));

  free(chances);
  free(pixels);
  free(arrays);
  clgen_safetensors_destroy(weights);
  clgen_graph_destroy(graph);
  return 0;
}
