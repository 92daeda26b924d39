/* What is known of each data type. */
#ifndef BASE_DTYPE_H
#define BASE_DTYPE_H

#include "base/error.h"

typedef clgen_dtype DType;
enum { DTYPE_COUNT = CLGEN_BOOLEAN + 1 };

typedef struct {
  const char *name;
  int bits;
  DType computed_as; /* f32, s32, s64 or boolean */
  int precision;     /* significant bits, the implicit one included */
  double low, high;  /* the finite range */
} DTypeInfo;

const DTypeInfo *dtype_info(DType type);
bool dtype_is_float(DType type);
/* Whether every value of `narrow` is also a value of `wide`. */
bool dtype_holds(DType wide, DType narrow);
/* Rounded up to whole bytes. */
int64_t dtype_bytes(DType type, int64_t elements);

#endif
