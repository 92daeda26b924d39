/* Times graph files on one device. */
#include <stdlib.h>

#include "tools/reorder.h"
#include "tools/timing.h"

/* Several times the largest cache of a GPU. */
enum { ROTATION_BYTES = 200 * 1000 * 1000 };

typedef struct {
  ModelSettings model;
  SessionSettings session;
  ReorderSettings reorder;
  double seconds;
  bool json, profile;
} Settings;

typedef struct {
  const Model *model;
  const clgen_device *device;
  double compile_ms;
  size_t copies;
  Timing timing;
  clgen_launch_time *profile; /* NULL unless asked for */
} Result;

static json_t *profile_json(const Result *result) {
  json_t *launches = json_array();
  for (size_t i = 0; i < result->model->launches; i++)
    if (json_array_append_new(launches, json_pack("{ss sf}", "kernel", result->profile[i].kernel,
                                                  "device_us", result->profile[i].microseconds)))
      fail("out of host memory");
  return launches;
}

static void print_result_json(const Result *result) {
  const clgen_device_info *device = clgen_device_describe(result->device);
  /* clang-format off */
  print_json(json_pack("{so* ss sb ss ss sf sf sf sf sI sI sI sI so*}",
                       "graph", json_string(result->model->path),
                       "device", device->name,
                       "is_gpu", device->is_gpu,
                       "driver", device->driver,
                       "target", clgen_device_target(result->device),
                       "median_us", result->timing.median_us,
                       "min_us", result->timing.min_us,
                       "max_us", result->timing.max_us,
                       "compile_ms", result->compile_ms,
                       "kernels", (json_int_t)result->model->kernels,
                       "launches", (json_int_t)result->model->launches,
                       "executions", (json_int_t)result->timing.batches *
                                         (json_int_t)result->timing.batch_size,
                       "copies", (json_int_t)result->copies,
                       "profile", result->profile ? profile_json(result) : NULL));
  /* clang-format on */
}

static void print_result_text(const Result *result) {
  const clgen_device_info *device = clgen_device_describe(result->device);
  const Timing *timing = &result->timing;
  printf("%s\n", result->model->path);
  printf("  device   %s (%s), target %s\n", device->name, device->is_gpu ? "GPU" : "CPU",
         clgen_device_target(result->device));
  printf("  compile  %.0f ms; kernels %zu, launches %zu\n", result->compile_ms,
         result->model->kernels, result->model->launches);
  printf("  time     %.2f us (median of %zu batches of %zu; %.2f to %.2f)\n", timing->median_us,
         timing->batches, timing->batch_size, timing->min_us, timing->max_us);
  for (size_t i = 0; result->profile && i < result->model->launches; i++)
    printf("  kernel   %.2f us  %s\n", result->profile[i].microseconds, result->profile[i].kernel);
}

static void bench(Model *model, clgen_device *device, const Settings *settings) {
  Result result = {.model = model, .device = device};
  const double start = seconds_now();
  model_compile(model, device, NULL);
  result.compile_ms = (seconds_now() - start) * 1e3;
  Session session = session_create(model, device, &settings->session);
  result.copies = session.copies;
  result.timing = time_executions(&session, settings->seconds);
  if (settings->profile)
    result.profile = time_launches(&session);
  if (settings->json)
    print_result_json(&result);
  else
    print_result_text(&result);
  fflush(stdout);
  free(result.profile);
  session_destroy(&session);
}

static bool parse_rotate(const char *value, void *destination) {
  (void)value;
  *(size_t *)destination = ROTATION_BYTES;
  return true;
}

int main(int argc, char **argv) {
  Settings settings = {.seconds = 0.3};
  const Option options[] = {
      {"json", NULL, parse_flag, &settings.json, "print one JSON object a line for each graph"},
      {"seconds", "TIME", parse_seconds, &settings.seconds,
       "how long to measure each graph (default 0.3)"},
      {"rotate", NULL, parse_rotate, &settings.session.rotation_bytes,
       "defeat caches with over 200 MB of inputs and outputs"},
      {"profile", NULL, parse_flag, &settings.profile, "also give each kernel's device time"},
      SESSION_OPTIONS(settings.session),
      MODEL_OPTIONS(settings.model),
      REORDER_OPTIONS(settings.reorder),
      {0}};
  const Command command = {
      .name = "clgen-bench",
      .operands = "GRAPH.json...",
      .description =
          "Time graphs on an OpenCL device.\n\n"
          "Each GRAPH.json is a serialized oneDNN graph. The time is wall time for one\n"
          "execution, launches included, with executions back to back and the data already\n"
          "on the device.\n",
      .options = options,
      .examples = "  $ clgen-bench graph.json --profile\n"
                  "  $ clgen-bench --reorder 64x256x56x56 nchw nhwc --to-type f16\n"
                  "  $ clgen-bench first.json second.json --rotate --json\n"};
  const Operands operands = command_parse(&command, argc, argv);
  clgen_reorder_info pair;
  const bool is_reorder = reorder_parse(&settings.reorder, operands, &pair);
  const int count = is_reorder ? 1 : operands.count;
  if (count == 0)
    fail_usage("expected a graph file");

  /* A bad file is refused before any result is printed. */
  Model *models = allocate((size_t)count, sizeof *models);
  for (int i = 0; i < count; i++) {
    models[i] = is_reorder ? reorder_model(&pair, &settings.model)
                           : model_load(operands.items[i], &settings.model);
    model_require_supported(&models[i]);
  }
  clgen_device *device = NULL;
  require(clgen_device_open(NULL, &device));
  for (int i = 0; i < count; i++) {
    bench(&models[i], device, &settings);
    model_destroy(&models[i]);
  }
  note_if_cpu(device);
  clgen_device_destroy(device);
  free(models);
  return command_finish();
}
