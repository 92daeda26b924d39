/* CLBlast on clgen's own queue and buffers, as a module that clblast_peer.py loads. */
#include "tools/bench/clblast_peer.h"

#include <clblast_c.h>

typedef struct {
  cl_mem memory;
  size_t offset; /* in floats */
} Operand;

static Operand operand_of(const clgen_argument *argument) {
  return (Operand){clgen_buffer_opencl_memory(argument->buffer), argument->offset / sizeof(float)};
}

static CLBlastTranspose transpose_if(size_t transposed) {
  return transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
}

int peer_gemm(const clgen_device *device, const GemmSizes *s, const clgen_argument (*copies)[3],
              size_t count) {
  cl_command_queue queue = clgen_device_opencl_queue(device);
  CLBlastStatusCode status = CLBlastSuccess;
  for (size_t i = 0; i < count && status == CLBlastSuccess; i++) {
    const Operand a = operand_of(&copies[i][0]);
    const Operand b = operand_of(&copies[i][1]);
    const Operand c = operand_of(&copies[i][2]);
    status = CLBlastSgemm(CLBlastLayoutRowMajor, transpose_if(s->transpose_a),
                          transpose_if(s->transpose_b), s->m, s->n, s->k, 1, a.memory, a.offset,
                          s->transpose_a ? s->m : s->k, b.memory, b.offset,
                          s->transpose_b ? s->k : s->n, 0, c.memory, c.offset, s->n, &queue, NULL);
  }
  return status;
}

int peer_convolution(const clgen_device *device, const ConvolutionSizes *s,
                     const clgen_argument (*copies)[3], size_t count) {
  cl_command_queue queue = clgen_device_opencl_queue(device);
  CLBlastStatusCode status = CLBlastSuccess;
  for (size_t i = 0; i < count && status == CLBlastSuccess; i++) {
    const Operand image = operand_of(&copies[i][0]);
    const Operand weights = operand_of(&copies[i][1]);
    const Operand result = operand_of(&copies[i][2]);
    status = CLBlastSconvgemm(CLBlastKernelModeCrossCorrelation, s->channels, s->size, s->size,
                              s->kernel, s->kernel, s->pad, s->pad, s->stride, s->stride, 1, 1,
                              s->filters, s->batch, image.memory, image.offset, weights.memory,
                              weights.offset, result.memory, result.offset, &queue, NULL);
  }
  return status;
}

int peer_tune(const clgen_device *device, const char *kernel, const char **names,
              const size_t *values, size_t count) {
  return CLBlastOverrideParameters(clgen_device_opencl_id(device), kernel, CLBlastPrecisionSingle,
                                   count, names, values);
}
