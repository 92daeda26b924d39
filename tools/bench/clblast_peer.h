/* What clblast_peer.py calls. Each function returns CLBlast's status. */
#ifndef TOOLS_BENCH_CLBLAST_PEER_H
#define TOOLS_BENCH_CLBLAST_PEER_H

#include <clgen_opencl.h>

typedef struct {
  size_t m, n, k, transpose_a, transpose_b;
} GemmSizes;

/* Square NCHW images and OIHW weights. */
typedef struct {
  size_t batch, channels, size, filters, kernel, stride, pad;
} ConvolutionSizes;

/* These enqueue one f32 call for each copy of the two operands and the result. */
int peer_gemm(const clgen_device *device, const GemmSizes *s, const clgen_argument (*copies)[3],
              size_t count);
int peer_convolution(const clgen_device *device, const ConvolutionSizes *s,
                     const clgen_argument (*copies)[3], size_t count);
/* Replaces the parameters of one of CLBlast's f32 kernels. */
int peer_tune(const clgen_device *device, const char *kernel, const char **names,
              const size_t *values, size_t count);

#endif
