/* Tells which kernels differ only in the tensors that they work on, as a network's layers do. */
#ifndef CODEGEN_FINGERPRINT_H
#define CODEGEN_FINGERPRINT_H

#include "ir/program.h"

typedef struct {
  VECTOR(uint64_t) words; /* all that a schedule can see of the kernel */
  NodeList nodes;         /* equal fingerprints list corresponding nodes in the same order */
} Fingerprint;

Fingerprint kernel_fingerprint(const Kernel *kernel, int task_threads);

#endif
