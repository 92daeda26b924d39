#include "src/device_list.h"

#include <CL/cl_ext.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/arena.h"
#include "src/library.h"

/* Text of any length about a device, or if `id` is NULL about a platform. The caller frees it. */
static Status read_text(cl_platform_id platform, cl_device_id id, cl_uint name, char **text) {
  size_t size = 0;
  TRY(id ? OPENCL(clGetDeviceInfo, id, name, 0, NULL, &size)
         : OPENCL(clGetPlatformInfo, platform, name, 0, NULL, &size));
  *text = calloc(size + 1, 1);
  if (!*text)
    return OUT_OF_MEMORY();
  const Status status = id ? OPENCL(clGetDeviceInfo, id, name, size, *text, NULL)
                           : OPENCL(clGetPlatformInfo, platform, name, size, *text, NULL);
  if (status != CLGEN_OK)
    free(*text);
  return status;
}

static Status read_field(cl_platform_id platform, cl_device_id id, cl_uint name, char *field,
                         size_t capacity) {
  char *text;
  TRY(read_text(platform, id, name, &text));
  snprintf(field, capacity, "%s", text);
  free(text);
  return CLGEN_OK;
}

Status device_read_info(cl_device_id id, clgen_device_info *info) {
  cl_platform_id platform;
  cl_device_type type;
  cl_uint compute_units;
  *info = (clgen_device_info){0};
  TRY(OPENCL_INFO(clGetDeviceInfo, &platform, id, CL_DEVICE_PLATFORM));
  TRY(OPENCL_INFO(clGetDeviceInfo, &type, id, CL_DEVICE_TYPE));
  TRY(OPENCL_INFO(clGetDeviceInfo, &compute_units, id, CL_DEVICE_MAX_COMPUTE_UNITS));
  TRY(OPENCL_INFO(clGetDeviceInfo, &info->memory_bytes, id, CL_DEVICE_GLOBAL_MEM_SIZE));
  info->is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
  info->compute_units = (int)compute_units;
  TRY(read_field(NULL, id, CL_DEVICE_NAME, info->name, sizeof info->name));
  TRY(read_field(NULL, id, CL_DRIVER_VERSION, info->driver, sizeof info->driver));
  return read_field(platform, NULL, CL_PLATFORM_NAME, info->platform, sizeof info->platform);
}

Status device_has_extension(cl_device_id id, const char *extension, bool *has) {
  char *extensions;
  TRY(read_text(NULL, id, CL_DEVICE_EXTENSIONS, &extensions));
  *has = strstr(extensions, extension) != NULL;
  free(extensions);
  return CLGEN_OK;
}

typedef struct {
  cl_device_id id;
  clgen_device_info info;
  bool is_discrete;
} Candidate;

typedef struct {
  Arena arena;
  VECTOR(Candidate) devices;
} DeviceList;

static bool is_better(const Candidate *a, const Candidate *b) {
  if (a->info.is_gpu != b->info.is_gpu)
    return a->info.is_gpu;
  if (a->is_discrete != b->is_discrete)
    return a->is_discrete;
  return a->info.compute_units > b->info.compute_units;
}

/* Equals stay in the drivers' order. */
static Status add_device(DeviceList *list, cl_device_id id) {
  Candidate candidate = {.id = id};
  cl_bool shares_memory;
  TRY(device_read_info(id, &candidate.info));
  TRY(OPENCL_INFO(clGetDeviceInfo, &shares_memory, id, CL_DEVICE_HOST_UNIFIED_MEMORY));
  candidate.is_discrete = !shares_memory;
  PUSH(&list->arena, list->devices, candidate);
  Candidate *place = &list->devices.items[list->devices.count - 1];
  for (; place > list->devices.items && is_better(&candidate, place - 1); place--)
    *place = place[-1];
  *place = candidate;
  return CLGEN_OK;
}

static Status add_platform(DeviceList *list, cl_platform_id platform) {
  cl_uint count = 0;
  const cl_int code = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count);
  if (code == CL_DEVICE_NOT_FOUND)
    return CLGEN_OK;
  TRY(opencl_status(code, "clGetDeviceIDs"));
  cl_device_id *ids = NEW_ARRAY(&list->arena, cl_device_id, count);
  TRY(OPENCL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count, ids, NULL));
  for (cl_uint i = 0; i < count; i++)
    TRY(add_device(list, ids[i]));
  return CLGEN_OK;
}

static Status add_platforms(void *context) {
  DeviceList *list = context;
  cl_uint count = 0;
  const cl_int code = clGetPlatformIDs(0, NULL, &count);
  if (code != CL_PLATFORM_NOT_FOUND_KHR)
    TRY(opencl_status(code, "clGetPlatformIDs"));
  cl_platform_id *platforms = NEW_ARRAY(&list->arena, cl_platform_id, count);
  if (count)
    TRY(OPENCL(clGetPlatformIDs, count, platforms, NULL));
  for (cl_uint i = 0; i < count; i++)
    TRY(add_platform(list, platforms[i]));
  if (!list->devices.count)
    return FAIL(CLGEN_DEVICE_FAILURE,
                "no OpenCL device was found: install your GPU's OpenCL driver, or PoCL to run on "
                "the CPU (apt install pocl-opencl-icd)");
  return CLGEN_OK;
}

static Status list_devices(DeviceList *list) {
  /* Drivers start up in these calls, and PoCL shows no device to a second thread meanwhile. */
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  const Status status = arena_guard(&list->arena, add_platforms, list);
  pthread_mutex_unlock(&lock);
  return status;
}

clgen_status clgen_device_list(clgen_device_info *devices, size_t capacity, size_t *count) {
  REQUIRE(count);
  if (capacity)
    REQUIRE(devices);
  DeviceList list = {0};
  const Status status = list_devices(&list);
  *count = status == CLGEN_OK ? (size_t)list.devices.count : 0;
  for (size_t i = 0; i < *count && i < capacity; i++)
    devices[i] = list.devices.items[i].info;
  arena_free(&list.arena);
  return status;
}

static bool contains(const char *text, const char *part) {
  for (; *text; text++)
    if (!strncasecmp(text, part, strlen(part)))
      return true;
  return false;
}

/* A short number is a place in the list. A longer one, such as 4090, is a part of a name. */
static bool is_selected(const char *selector, const clgen_device_info *info, long place) {
  const size_t digits = strspn(selector, "0123456789");
  if (!selector[digits] && digits <= 2)
    return strtol(selector, NULL, 10) == place;
  return contains(info->name, selector) || contains(info->platform, selector);
}

static Status select_from(const DeviceList *list, const char *selector, cl_device_id *id) {
  char names[512] = "";
  FOR_EACH (device, list->devices) {
    const long place = device - list->devices.items;
    if (is_selected(selector, &device->info, place)) {
      *id = device->id;
      return CLGEN_OK;
    }
    const size_t length = strlen(names);
    snprintf(names + length, sizeof names - length, "%s%ld (%s)", length ? ", " : "", place,
             device->info.name);
  }
  return INVALID("no OpenCL device matches '%s'; the devices are %s", selector, names);
}

Status device_select(const char *selector, cl_device_id *id) {
  if (!selector)
    selector = library_setting("CLGEN_DEVICE");
  DeviceList list = {0};
  Status status = list_devices(&list);
  if (status == CLGEN_OK)
    status = select_from(&list, selector ? selector : "0", id);
  arena_free(&list.arena);
  return status;
}
