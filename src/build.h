/* From OpenCL C to a program that the device can run, through the caches. */
#ifndef SRC_BUILD_H
#define SRC_BUILD_H

#include "src/device.h"
#include "src/disk_cache.h"

/* `architecture` is NULL, or as in Target.patched_architecture. The caller releases the program. */
Status build_program(clgen_device *device, const char *source, const char *architecture,
                     cl_program *program);

/* Brings the instructions behind "//@ " markers to life, and changes the .target. */
Status build_patch_ptx(Binary *ptx, const char *architecture);

#endif
