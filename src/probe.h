/* NVIDIA does not document what its tiers rely on, so each is tried before it is used. */
#ifndef SRC_PROBE_H
#define SRC_PROBE_H

#include "base/error.h"

/* Builds and runs the kernel of cl_templates/probes.cl for the device's present target. */
Status probe_target(clgen_device *device);

#endif
