/* Finding the machine's OpenCL devices, and choosing one. */
#ifndef SRC_DEVICE_LIST_H
#define SRC_DEVICE_LIST_H

#include "src/opencl.h"

Status device_read_info(cl_device_id id, clgen_device_info *info);
Status device_has_extension(cl_device_id id, const char *extension, bool *has);
/* `selector` is as for clgen_device_open. */
Status device_select(const char *selector, cl_device_id *id);

#endif
