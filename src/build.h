/* From OpenCL C to a program that the device can run, through the caches. */
#ifndef SRC_BUILD_H
#define SRC_BUILD_H

#include "src/device.h"
#include "src/program_file.h"

/* `architecture` is NULL, or as in Target.patched_architecture. The caller releases the program. */
Status build_program(clgen_device *device, const char *source, const char *architecture,
                     cl_program *program);

/* What build_program's result depends on. */
ProgramLabel build_label(const clgen_device *device, const char *source, const char *architecture);
/* The caller frees the binary, even if this fails. */
Status build_read_binary(cl_program program, Binary *binary);
Status build_from_binary(const clgen_device *device, const Binary *binary, cl_program *program);

/* Brings the instructions behind "//@ " markers to life, moves each line behind "//@^ "
 * to the header of its function, and changes the .target. */
Status build_patch_ptx(Binary *ptx, const char *architecture);

#endif
