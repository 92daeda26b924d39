/* clgen compiles graphs of deep-learning operations to OpenCL kernels and runs them.
 *
 *   describe tensors -> add ops to a graph -> partition -> compile -> prepare constants -> execute
 *
 * A call that fails returns a status other than CLGEN_OK, leaves its objects as they were, and
 * sets clgen_last_error(). Every *_destroy accepts NULL. Objects keep what they were made from
 * alive, so they can be destroyed in any order. */
#ifndef CLGEN_H
#define CLGEN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */

typedef enum {
  CLGEN_OK,
  CLGEN_INVALID,        /* the request is wrong */
  CLGEN_UNSUPPORTED,    /* the request is sound, but clgen or the device cannot do it */
  CLGEN_DEVICE_FAILURE, /* OpenCL reported an error */
  CLGEN_OUT_OF_MEMORY,
  CLGEN_IO_FAILURE
} clgen_status;

/* One line on this thread's latest failure, naming the op, tensor and cause. */
const char *clgen_last_error(void);
const char *clgen_version(void);
/* Frees text that the library returned through a `char **`. */
void clgen_free(void *text);

/* ---- Logical tensors ---- */

#define CLGEN_MAX_RANK 12
#define CLGEN_MAX_EXTENTS 8
#define CLGEN_MAX_FORMAT 64
/* A rank, dimension or stride that the library is to work out. */
#define CLGEN_UNKNOWN (-1)

typedef enum {
  CLGEN_F32,
  CLGEN_F16,
  CLGEN_BF16,
  CLGEN_F8_E4M3,
  CLGEN_F8_E5M2,
  CLGEN_S64,
  CLGEN_S32,
  CLGEN_S8,
  CLGEN_U8,
  CLGEN_S4, /* two to a byte, the even offset in the low half */
  CLGEN_U4,
  CLGEN_BOOLEAN /* one byte, 0 or 1 */
} clgen_dtype;

/* oneDNN's name for the type, such as "bf16"; NULL for a value outside the enum. */
const char *clgen_dtype_name(clgen_dtype type);
clgen_status clgen_dtype_parse(const char *name, clgen_dtype *type);
int clgen_dtype_bits(clgen_dtype type);

typedef enum {
  CLGEN_LAYOUT_STRIDED, /* `strides` holds it; unknown strides mean row-major */
  CLGEN_LAYOUT_ANY,     /* compiling chooses it */
  CLGEN_LAYOUT_FORMAT,  /* `format` holds a oneDNN format tag */
  CLGEN_LAYOUT_OPAQUE   /* chosen by the library; pass the description on unchanged */
} clgen_layout_kind;

typedef enum {
  CLGEN_VARIABLE,
  CLGEN_CONSTANT,   /* read once, by clgen_constants_create */
  CLGEN_HOST_SCALAR /* one element, passed by value at each execution */
} clgen_property;

typedef struct {
  uint64_t id;
  clgen_dtype type;
  clgen_property property;
  int rank;
  int64_t dims[CLGEN_MAX_RANK];
  /* 0 where a dimension is fixed. n, from 1 to CLGEN_MAX_EXTENTS, where it is run-time extent n
   * and dims[] holds its bound. CLGEN_UNKNOWN where an output's is computed from such extents.
   * Strides are those of the bounds, whatever the extents are at run time. */
  int extents[CLGEN_MAX_RANK];
  clgen_layout_kind layout;
  int64_t strides[CLGEN_MAX_RANK]; /* in elements */
  char format[CLGEN_MAX_FORMAT];
} clgen_tensor;

/* A row-major variable tensor. With rank CLGEN_UNKNOWN and no dims, its shape is inferred. */
clgen_tensor clgen_tensor_make(uint64_t id, clgen_dtype type, int rank, const int64_t *dims);
/* The size of a buffer that holds the tensor, gaps and padding included. */
clgen_status clgen_tensor_bytes(const clgen_tensor *tensor, size_t *bytes);
/* Copy between row-major values (s4 and u4 take a byte each) and a host image of the tensor's
 * buffer. Packing zeroes the padding of blocked layouts and leaves gaps between strides alone. */
clgen_status clgen_tensor_pack(const clgen_tensor *tensor, const void *values, void *image);
clgen_status clgen_tensor_unpack(const clgen_tensor *tensor, const void *image, void *values);

/* oneDNN's blocking descriptor: dense inner blocks, and a stride for what is left of each
 * dimension. 2x20x5x5 as aBcd16b has padded_dims 2x32x5x5, strides 800, 400, 80 and 16, and one
 * inner block, of 16 along dimension 1. */
typedef struct {
  int rank;
  int64_t dims[CLGEN_MAX_RANK];
  int64_t padded_dims[CLGEN_MAX_RANK];
  int64_t strides[CLGEN_MAX_RANK]; /* in elements, as is the offset */
  int64_t offset;
  int inner_count;
  int inner_dims[CLGEN_MAX_RANK]; /* outermost first */
  int64_t inner_sizes[CLGEN_MAX_RANK];
} clgen_blocking;

/* Gives the tensor the layout of a format tag, such as "nhwc" or "aBcd16b". */
clgen_status clgen_tensor_set_format(clgen_tensor *tensor, const char *tag);
/* The tag of a layout that has no gaps, in the letters a to l. */
clgen_status clgen_tensor_format(const clgen_tensor *tensor, char tag[CLGEN_MAX_FORMAT]);
/* Sets the shape too. The offset has to be 0, and a padded or blocked layout can have no gaps. */
clgen_status clgen_tensor_set_blocking(clgen_tensor *tensor, const clgen_blocking *blocking);
clgen_status clgen_tensor_blocking(const clgen_tensor *tensor, clgen_blocking *blocking);

/* ---- Graphs ---- */

typedef struct clgen_graph clgen_graph;

typedef enum {
  CLGEN_ATTRIBUTE_INT,
  CLGEN_ATTRIBUTE_FLOAT,
  CLGEN_ATTRIBUTE_BOOL,
  CLGEN_ATTRIBUTE_STRING,
  CLGEN_ATTRIBUTE_INTS,
  CLGEN_ATTRIBUTE_FLOATS
} clgen_attribute_type;

/* Set `name`, `type` and the field that goes with the type. */
typedef struct {
  const char *name;
  clgen_attribute_type type;
  int64_t integer; /* INT and BOOL */
  float real;
  const char *string;
  const int64_t *integers;
  const float *reals;
  size_t count; /* of integers or reals */
} clgen_attribute;

typedef struct {
  const char *kind; /* oneDNN Graph's name for it, such as "MatMul"; see docs/ops.md */
  const clgen_tensor *inputs;
  size_t input_count;
  const clgen_tensor *outputs;
  size_t output_count;
  const clgen_attribute *attributes;
  size_t attribute_count;
  const char *name; /* for messages and kernel headers; may be NULL */
  uint64_t id;      /* the caller's own number for the op */
} clgen_op;

/* The narrowest type to which f32 operands of a contraction may be rounded. */
typedef enum {
  CLGEN_FPMATH_STRICT,
  CLGEN_FPMATH_TF32,
  CLGEN_FPMATH_F16,
  CLGEN_FPMATH_BF16,
  CLGEN_FPMATH_ANY
} clgen_fpmath_mode;

clgen_status clgen_graph_create(clgen_graph **graph);
void clgen_graph_destroy(clgen_graph *graph);
clgen_status clgen_graph_set_fpmath_mode(clgen_graph *graph, clgen_fpmath_mode mode,
                                         bool apply_to_int);
/* Copies the op. Ops come in any order, joined by their tensors' ids. */
clgen_status clgen_graph_add(clgen_graph *graph, const clgen_op *op);
/* Checks the graph, infers its shapes and freezes it. The calls below do this when needed. */
clgen_status clgen_graph_finalize(clgen_graph *graph);
/* Inputs have no producer; outputs have no consumer or feed an End. The graph owns the arrays. */
clgen_status clgen_graph_inputs(clgen_graph *graph, const clgen_tensor **tensors, size_t *count);
clgen_status clgen_graph_outputs(clgen_graph *graph, const clgen_tensor **tensors, size_t *count);

/* oneDNN's serialized graphs. */
clgen_status clgen_graph_load(const char *path, clgen_graph **graph);
clgen_status clgen_graph_parse(const char *json, size_t length, clgen_graph **graph);
clgen_status clgen_graph_save(clgen_graph *graph, const char *path);

/* ---- Partitions ---- */

typedef enum {
  CLGEN_POLICY_FUSION, /* the largest partitions that create no cycle */
  CLGEN_POLICY_DEBUG   /* one op each */
} clgen_policy;

/* A view into a graph, valid as long as the graph is. */
typedef struct {
  const char *unsupported; /* NULL, or why the caller has to run these ops */
  const clgen_op *ops;
  size_t op_count;
  const clgen_tensor *inputs;
  size_t input_count;
  const clgen_tensor *outputs;
  size_t output_count;
  const struct clgen_partition_body *body; /* the library's */
} clgen_partition;

/* The partitions, in an order in which they can run. */
clgen_status clgen_graph_partition(clgen_graph *graph, clgen_policy policy,
                                   const clgen_partition **partitions, size_t *count);

/* ---- Devices and buffers ---- */

typedef struct clgen_device clgen_device;
typedef struct clgen_buffer clgen_buffer;

typedef struct {
  char name[256];
  char platform[128];
  char driver[128];
  bool is_gpu;
  int compute_units;
  uint64_t memory_bytes;
} clgen_device_info;

/* Fills up to `capacity` entries, best device first, and sets `count` to how many there are. */
clgen_status clgen_device_list(clgen_device_info *devices, size_t capacity, size_t *count);
/* `selector` is a place in that list or a part of a name. NULL means CLGEN_DEVICE, or else the
 * best device. */
clgen_status clgen_device_open(const char *selector, clgen_device **device);
void clgen_device_destroy(clgen_device *device);
const clgen_device_info *clgen_device_describe(const clgen_device *device);
/* "portable", "sm_80" or "sm_90a": the best that works, or the one that CLGEN_TARGET forces. */
const char *clgen_device_target(const clgen_device *device);

clgen_status clgen_buffer_create(clgen_device *device, size_t bytes, clgen_buffer **buffer);
void clgen_buffer_destroy(clgen_buffer *buffer);
/* These block, and follow earlier executions on the device's own queue. */
clgen_status clgen_buffer_write(clgen_buffer *buffer, size_t offset, const void *data,
                                size_t bytes);
clgen_status clgen_buffer_read(clgen_buffer *buffer, size_t offset, void *data, size_t bytes);
size_t clgen_buffer_bytes(const clgen_buffer *buffer);

/* These only enqueue their work on the device's own queue. Leave `data` alone until that is done,
 * as it is after clgen_device_wait or any call that blocks on the queue. */
clgen_status clgen_buffer_write_async(clgen_buffer *buffer, size_t offset, const void *data,
                                      size_t bytes);
clgen_status clgen_buffer_read_async(clgen_buffer *buffer, size_t offset, void *data, size_t bytes);
/* The two ranges must not overlap. */
clgen_status clgen_buffer_copy(clgen_buffer *to, size_t to_offset, clgen_buffer *from,
                               size_t from_offset, size_t bytes);
clgen_status clgen_buffer_fill(clgen_buffer *buffer, size_t offset, uint8_t value, size_t bytes);
/* Waits for everything on the device's own queue. */
clgen_status clgen_device_wait(clgen_device *device);

/* Host memory that the device reaches directly, so that transfers need no copy on the host. */
typedef struct clgen_pinned clgen_pinned;

clgen_status clgen_pinned_create(clgen_device *device, size_t bytes, clgen_pinned **pinned);
void clgen_pinned_destroy(clgen_pinned *pinned);
void *clgen_pinned_data(const clgen_pinned *pinned);

/* ---- Compiling ---- */

/* Immutable, and safe to share between threads. */
typedef struct clgen_compiled clgen_compiled;

typedef enum {
  CLGEN_LAUNCH_AUTO,
  CLGEN_LAUNCH_SEPARATE, /* a launch for each kernel */
  CLGEN_LAUNCH_TASKS     /* kernels become tasks of one launch */
} clgen_launch_mode;

/* All zeros, or a NULL pointer, gives the defaults. */
typedef struct {
  /* Layouts and properties that replace the graph's for these inputs and outputs. */
  const clgen_tensor *tensors;
  size_t tensor_count;
  bool plain_boundaries; /* `any` comes back strided, never opaque */
  clgen_launch_mode launch_mode;
} clgen_compile_options;

typedef struct {
  const clgen_tensor *inputs; /* with every shape and layout settled */
  size_t input_count;
  const clgen_tensor *outputs;
  size_t output_count;
  const uint64_t (*in_place)[2]; /* ids of an input and an output that may share a buffer */
  size_t in_place_count;
  size_t kernels;  /* fused computations in an execution */
  size_t launches; /* OpenCL launches in an execution */
  size_t scratch_bytes;
  size_t constant_bytes;
} clgen_compiled_info;

clgen_status clgen_compile(clgen_device *device, const clgen_partition *partition,
                           const clgen_compile_options *options, clgen_compiled **compiled);
/* Generates code for a target without any device. The result can be inspected, not executed. */
clgen_status clgen_compile_for_target(const char *target, const clgen_partition *partition,
                                      const clgen_compile_options *options,
                                      clgen_compiled **compiled);
void clgen_compiled_destroy(clgen_compiled *compiled);
const clgen_compiled_info *clgen_compiled_describe(const clgen_compiled *compiled);
/* The OpenCL C of every kernel. */
const char *clgen_compiled_source(const clgen_compiled *compiled);

/* Saves the built kernels, so that an application can ship with no cold start. */
clgen_status clgen_compiled_save(const clgen_compiled *compiled, const char *path);
/* clgen_compile, with the kernels taken from such a file. One that was saved for another device,
 * driver, partition or options is refused as unsupported. The file is code: load only your own. */
clgen_status clgen_compiled_load(clgen_device *device, const clgen_partition *partition,
                                 const clgen_compile_options *options, const char *path,
                                 clgen_compiled **compiled);

/* The name of each stage of compiling, in order, and NULL after the last. */
const char *clgen_stage_name(size_t stage);
/* The partition as text, as it stands after a stage. */
clgen_status clgen_inspect(const char *target, const clgen_partition *partition,
                           const clgen_compile_options *options, const char *stage, char **text);

/* ---- Executing ---- */

typedef struct clgen_constants clgen_constants;
typedef struct clgen_stream clgen_stream;

/* Where the tensor with this id is. */
typedef struct {
  uint64_t id;
  clgen_buffer *buffer;
  size_t offset;      /* in bytes */
  const void *scalar; /* for a host scalar, in place of a buffer: one element of its type */
} clgen_argument;

/* Folds and packs the constant inputs, and keeps its own copy of all that it needs of them.
 * Arguments for other tensors are ignored. Immutable, and safe to share between streams. */
clgen_status clgen_constants_create(clgen_compiled *compiled, const clgen_argument *arguments,
                                    size_t count, clgen_constants **constants);
void clgen_constants_destroy(clgen_constants *constants);

/* The state of one sequence of executions, for one thread at a time, on the device's own queue. */
clgen_status clgen_stream_create(clgen_compiled *compiled, clgen_stream **stream);
void clgen_stream_destroy(clgen_stream *stream);
/* Sets run-time extent `extent`, from 1 up to its bound, where it starts. */
clgen_status clgen_stream_set_extent(clgen_stream *stream, int extent, int64_t value);
/* An input or output with the dimensions that it has at the stream's present extents. Its
 * elements stay where they are at the bounds, so a format tag that would move them comes back as
 * strides, or if it has inner blocks as `any`. */
clgen_status clgen_stream_tensor(const clgen_stream *stream, uint64_t id, clgen_tensor *tensor);
/* Enqueues one execution. `constants` may be NULL where no input is constant. Arguments for
 * tensors that the execution does not use are ignored. */
clgen_status clgen_execute(clgen_stream *stream, const clgen_constants *constants,
                           const clgen_argument *arguments, size_t count);
/* Waits for the executions, and reports any error that a kernel found. */
clgen_status clgen_stream_wait(clgen_stream *stream);

/* Per launch, in order: the kernel's name and its time on the device. */
typedef struct {
  const char *kernel;
  double microseconds;
} clgen_launch_time;

/* Executes once and waits. `times` has room for clgen_compiled_info.launches entries. */
clgen_status clgen_execute_profiled(clgen_stream *stream, const clgen_constants *constants,
                                    const clgen_argument *arguments, size_t count,
                                    clgen_launch_time *times);

/* ---- Reorders, without a graph ---- */

/* The real value of an element x is (x - zero_point) * scale. All zeros means x itself. */
typedef struct {
  size_t count;               /* 0, 1 for the whole tensor, or the length of dimension `axis` */
  const float *scales;        /* NULL for all 1 */
  const int64_t *zero_points; /* NULL for all 0 */
  int axis;
} clgen_quantization;

/* Two tensors of one fixed shape, in any layouts and types. Their ids are ignored. */
typedef struct {
  clgen_tensor source, destination;
  clgen_quantization source_quantization, destination_quantization;
} clgen_reorder_info;

/* For one thread at a time. */
typedef struct clgen_reorder clgen_reorder;

clgen_status clgen_reorder_create(clgen_device *device, const clgen_reorder_info *info,
                                  clgen_reorder **reorder);
void clgen_reorder_destroy(clgen_reorder *reorder);
/* Enqueues the copy on the device's own queue. Offsets are in bytes. */
clgen_status clgen_reorder_execute(clgen_reorder *reorder, clgen_buffer *source,
                                   size_t source_offset, clgen_buffer *destination,
                                   size_t destination_offset);
/* Replaces the tensors by the simplest pair that moves each element between the same offsets. */
clgen_status clgen_reorder_normalize(clgen_tensor *source, clgen_tensor *destination);
/* The graph that a reorder runs, from tensor 0 to tensor 1, for inspection or OpenCL interop. */
clgen_status clgen_reorder_graph(const clgen_reorder_info *info, clgen_graph **graph);

/* ---- The short way ---- */

typedef struct {
  uint64_t id;
  void *values; /* row-major, as for clgen_tensor_pack */
  size_t bytes;
} clgen_array;

/* Compiles a fully supported graph and runs it once on host arrays, one for each of its inputs
 * and outputs. A NULL device means the default one. */
clgen_status clgen_run(clgen_device *device, clgen_graph *graph, const clgen_array *arrays,
                       size_t count);

/* ---- Files ---- */

/* Replaces a file as the library does its own: whole or not at all. */
clgen_status clgen_file_save(const char *path, const void *data, size_t size);

/* ---- Safetensors files ---- */

/* Tensors are named by their decimal ids, and hold values as for clgen_tensor_pack. */
typedef struct clgen_safetensors clgen_safetensors;

clgen_status clgen_safetensors_open(const char *path, clgen_safetensors **file);
void clgen_safetensors_destroy(clgen_safetensors *file);
/* Finds the tensor's values, and checks their type and shape. The array points into the mapped
 * file: it is read-only, may be unaligned, and lasts as long as `file`. */
clgen_status clgen_safetensors_read(const clgen_safetensors *file, const clgen_tensor *tensor,
                                    clgen_array *array);
/* arrays[i] holds the values of tensors[i]. The file is replaced whole or not at all. */
clgen_status clgen_safetensors_save(const char *path, const clgen_tensor *tensors,
                                    const clgen_array *arrays, size_t count);

#ifdef __cplusplus
}
#endif
#endif
