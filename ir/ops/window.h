/* How windows slide over the spatial dimensions, for convolution and pooling alike. */
#ifndef IR_OPS_WINDOW_H
#define IR_OPS_WINDOW_H

#include "ir/ops/build.h"

/* Data here is NCX, so the spatial dimensions start after the batch and the channels. */
enum { FIRST_SPATIAL = 2, MAX_SPATIAL = 3 };

#define WINDOW_ATTRIBUTES                                                                          \
  INTS("strides"), INTS("pads_begin"), INTS("pads_end"),                                           \
      CHOICE("auto_pad", "None SAME_UPPER SAME_LOWER VALID"), DATA_FORMAT

typedef struct {
  const Index *size;  /* elements */
  const Index *count; /* windows */
  int64_t kernel, stride, dilation, pad_begin, pad_end;
  bool is_adaptive; /* the windows share out the elements; `kernel` is the longest of them */
} WindowAxis;

typedef struct {
  int rank;
  WindowAxis axes[MAX_SPATIAL];
} Window;

Shape spatial_shape(Program *program, const Shape *data);
/* The batch and channels of `data`, with other spatial dimensions. */
Shape with_spatial(const Shape *data, const Shape *spatial);
/* The NCX shape of a gradient: as the output declares it, or else from an attribute. */
Shape window_gradient_shape(const Op *op, const char *attribute);
/* For an op whose result's shape is not implied by its inputs. */
Shape op_result_shape(const Op *op, const char *attribute);

/* From the op's attributes, given the elements or, for a transposed convolution, the windows. */
Window window_over(const Op *op, const Shape *sizes, const Shape *kernel);
Window window_transposed(const Op *op, const Shape *counts, const Shape *kernel);
Window window_adaptive(Program *program, const Shape *sizes, const Shape *counts);

Shape window_sizes(const Window *window);
Shape window_counts(const Window *window);
Shape window_kernel(Program *program, const Window *window);

/* Where window `which` starts and ends, which may be in the padding. */
const Index *window_start(const WindowAxis *axis, const Index *which);
const Index *window_end(const WindowAxis *axis, const Index *which);
/* Sets the element that each tap of a window sees, and returns the mask of those that exist. */
const Index *window_element(const Window *window, const Index *const *which,
                            const Index *const *taps, const Index **element);
/* The other way round: the window whose tap sees an element, if there is one. */
const Index *window_seeing(const Window *window, const Index *const *element,
                           const Index *const *taps, const Index **which);
/* With a stride of s, only every s-th tap sees a given element. Where the window allows, this
 * splits each spatial dimension into steps and s phases, and counts the taps of one phase. */
bool window_phases(Program *program, const Window *window, Shape *split, Shape *taps);
/* window_seeing for an element given as those pairs. `taps` are turned into the kernel's. */
const Index *window_seeing_phase(const Window *window, const Index *const *split,
                                 const Index **taps, const Index **which);
/* The same with fewer misses, where the tap does not matter. Sets the extents of a reduction that
 * passes once through each window around an element. */
const Index *window_around(const Window *window, const Index *const *element, Shape *extents,
                           const Index **which);

#endif
