#include "src/device.h"

#include <CL/cl_ext.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "src/device_list.h"
#include "src/probe.h"

enum { MAX_THREADS = 1024, MAX_DIMENSIONS = 16, KIB = 1024 };

/* Best first. The last needs nothing of the device. */
static const struct {
  const char *name;
  int lowest_capability, highest_capability;
} tiers[] = {{"sm_90a", 90, 90}, {"sm_80", 80, INT32_MAX}, {"portable", 0, INT32_MAX}};

static Status read_compute_capability(clgen_device *device) {
  bool is_nvidia;
  TRY(device_has_extension(device->id, "cl_nv_device_attribute_query", &is_nvidia));
  if (!is_nvidia)
    return CLGEN_OK;
  cl_uint major, minor;
  TRY(OPENCL_INFO(clGetDeviceInfo, &major, device->id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV));
  TRY(OPENCL_INFO(clGetDeviceInfo, &minor, device->id, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV));
  device->compute_capability = (int)(10 * major + minor);
  return CLGEN_OK;
}

static Status read_properties(clgen_device *device) {
  cl_device_id id = device->id;
  cl_device_fp_config arithmetic;
  TRY(device_read_info(id, &device->info));
  TRY(OPENCL_INFO(clGetDeviceInfo, &device->max_buffer_bytes, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE));
  TRY(OPENCL_INFO(clGetDeviceInfo, &device->shares_host_memory, id, CL_DEVICE_HOST_UNIFIED_MEMORY));
  TRY(OPENCL_INFO(clGetDeviceInfo, &arithmetic, id, CL_DEVICE_SINGLE_FP_CONFIG));
  device->rounds_division = (arithmetic & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  return read_compute_capability(device);
}

/* NVIDIA's driver reports 48 KiB, but a static array may take all that a block can have. */
static int64_t nvidia_local_bytes(int compute_capability) {
  return (int64_t)KIB * (compute_capability == 90 ? 227 : compute_capability == 80 ? 163 : 99);
}

static Status fill_limits(const clgen_device *device, Target *target) {
  size_t group_size, item_sizes[MAX_DIMENSIONS];
  cl_ulong local_bytes;
  cl_device_type type;
  TRY(OPENCL_INFO(clGetDeviceInfo, &group_size, device->id, CL_DEVICE_MAX_WORK_GROUP_SIZE));
  TRY(OPENCL_INFO(clGetDeviceInfo, &item_sizes, device->id, CL_DEVICE_MAX_WORK_ITEM_SIZES));
  TRY(OPENCL_INFO(clGetDeviceInfo, &local_bytes, device->id, CL_DEVICE_LOCAL_MEM_SIZE));
  TRY(OPENCL_INFO(clGetDeviceInfo, &type, device->id, CL_DEVICE_TYPE));
  const int64_t threads = min64(MAX_THREADS, min64((int64_t)group_size, (int64_t)item_sizes[0]));
  const bool is_nvidia_tier = target->matrix_units != MATRIX_NONE;
  const bool is_pocl = !strcmp(device->info.platform, "Portable Computing Language");
  target->compute_units = device->info.compute_units;
  target->max_threads = (int)floor_power_of_two(threads);
  target->local_bytes =
      is_nvidia_tier ? nvidia_local_bytes(device->compute_capability) : (int64_t)local_bytes;
  target->is_cpu = type & CL_DEVICE_TYPE_CPU && !device->info.is_gpu;
  target->runs_tasks = is_nvidia_tier || (is_pocl && target->is_cpu);
  return CLGEN_OK;
}

static bool has_capability(const clgen_device *device, int tier) {
  return device->compute_capability >= tiers[tier].lowest_capability &&
         device->compute_capability <= tiers[tier].highest_capability;
}

static Status use_tier(clgen_device *device, int tier) {
  if (!has_capability(device, tier))
    return UNSUPPORTED("it lacks those instructions");
  TRY(target_named(tiers[tier].name, &device->target));
  TRY(fill_limits(device, &device->target));
  return device->target.matrix_units == MATRIX_NONE ? CLGEN_OK : probe_target(device);
}

static Status force_target(clgen_device *device, const char *name) {
  Status status = target_named(name, &device->target);
  for (int tier = 0; status == CLGEN_OK && tier < COUNT_OF(tiers); tier++)
    if (!strcmp(tiers[tier].name, name))
      status = use_tier(device, tier);
  if (status != CLGEN_OK)
    error_prefix("CLGEN_TARGET=%s cannot be had on %s", name, device->info.name);
  return status;
}

static Status choose_target(clgen_device *device) {
  const char *forced = library_setting("CLGEN_TARGET");
  if (forced)
    return force_target(device, forced);
  const int last = COUNT_OF(tiers) - 1;
  for (int tier = 0; tier < last; tier++) {
    if (!has_capability(device, tier))
      continue;
    const Status status = use_tier(device, tier);
    if (status == CLGEN_OK || status == CLGEN_OUT_OF_MEMORY)
      return status;
    library_log("leaving out target %s: %s", tiers[tier].name, clgen_last_error());
  }
  return use_tier(device, last);
}

static Status set_up(clgen_device *device, cl_context context, cl_command_queue queue) {
  TRY(OPENCL(clRetainContext, context));
  device->context = context;
  TRY(opencl_queue_adopt(context, device->id, queue, &device->queue));
  TRY(read_properties(device));
  TRY(choose_target(device));
  library_log("device %s, driver %s, target %s", device->info.name, device->info.driver,
              device->target.name);
  return CLGEN_OK;
}

clgen_status clgen_device_from_opencl(cl_context context, cl_device_id id, cl_command_queue queue,
                                      clgen_device **device) {
  REQUIRE(device);
  *device = NULL;
  REQUIRE(context);
  REQUIRE(id);
  clgen_device *made = malloc(sizeof *made);
  if (!made)
    return OUT_OF_MEMORY();
  *made = (clgen_device){.id = id,
                         .programs.lock = PTHREAD_MUTEX_INITIALIZER,
                         .pinned.lock = PTHREAD_MUTEX_INITIALIZER};
  const Status status = set_up(made, context, queue);
  if (status == CLGEN_OK)
    *device = made;
  else
    clgen_device_destroy(made);
  return status;
}

clgen_status clgen_device_open(const char *selector, clgen_device **device) {
  REQUIRE(device);
  *device = NULL;
  cl_device_id id;
  TRY(device_select(selector, &id));
  cl_int code;
  cl_context context = clCreateContext(NULL, 1, &id, NULL, NULL, &code);
  TRY(opencl_status(code, "clCreateContext"));
  const Status status = clgen_device_from_opencl(context, id, NULL, device);
  clReleaseContext(context);
  return status;
}

clgen_device *device_retain(clgen_device *device) {
  references_add(&device->references);
  return device;
}

void clgen_device_destroy(clgen_device *device) {
  if (!device || !references_drop(&device->references))
    return;
  pinned_pool_free(device);
  if (device->queue) {
    clFinish(device->queue); /* so that the process can exit with no driver thread at work */
    clReleaseCommandQueue(device->queue);
  }
  program_cache_free(&device->programs);
  if (device->context)
    clReleaseContext(device->context);
  free(device);
}

clgen_status clgen_device_wait(clgen_device *device) {
  REQUIRE(device);
  return OPENCL(clFinish, device->queue);
}

const clgen_device_info *clgen_device_describe(const clgen_device *device) {
  return &device->info;
}

const char *clgen_device_target(const clgen_device *device) {
  return device->target.name;
}

cl_context clgen_device_opencl_context(const clgen_device *device) {
  return device->context;
}

cl_device_id clgen_device_opencl_id(const clgen_device *device) {
  return device->id;
}

cl_command_queue clgen_device_opencl_queue(const clgen_device *device) {
  return device->queue;
}
