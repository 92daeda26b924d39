#include "base/dtype.h"

#include <float.h>
#include <string.h>

static const DTypeInfo types[DTYPE_COUNT] = {
    [CLGEN_F32] = {"f32", 32, CLGEN_F32, 24, -FLT_MAX, FLT_MAX},
    [CLGEN_F16] = {"f16", 16, CLGEN_F32, 11, -65504, 65504},
    [CLGEN_BF16] = {"bf16", 16, CLGEN_F32, 8, -0x1.fep127, 0x1.fep127},
    [CLGEN_F8_E4M3] = {"f8_e4m3", 8, CLGEN_F32, 4, -448, 448},
    [CLGEN_F8_E5M2] = {"f8_e5m2", 8, CLGEN_F32, 3, -57344, 57344},
    [CLGEN_S64] = {"s64", 64, CLGEN_S64, 63, -0x1p63, 0x1p63},
    [CLGEN_S32] = {"s32", 32, CLGEN_S32, 31, INT32_MIN, INT32_MAX},
    [CLGEN_S8] = {"s8", 8, CLGEN_S32, 7, -128, 127},
    [CLGEN_U8] = {"u8", 8, CLGEN_S32, 8, 0, 255},
    [CLGEN_S4] = {"s4", 4, CLGEN_S32, 3, -8, 7},
    [CLGEN_U4] = {"u4", 4, CLGEN_S32, 4, 0, 15},
    [CLGEN_BOOLEAN] = {"boolean", 8, CLGEN_BOOLEAN, 1, 0, 1},
};

const DTypeInfo *dtype_info(DType type) {
  return &types[type];
}

bool dtype_is_float(DType type) {
  return types[type].computed_as == CLGEN_F32;
}

bool dtype_holds(DType wide, DType narrow) {
  return (dtype_is_float(wide) || !dtype_is_float(narrow)) &&
         types[wide].precision >= types[narrow].precision && types[wide].low <= types[narrow].low &&
         types[wide].high >= types[narrow].high;
}

int64_t dtype_bytes(DType type, int64_t elements) {
  return types[type].bits < 8 ? elements / 2 + elements % 2 : elements * (types[type].bits / 8);
}

const char *clgen_dtype_name(clgen_dtype type) {
  return (unsigned)type < DTYPE_COUNT ? types[type].name : NULL;
}

int clgen_dtype_bits(clgen_dtype type) {
  return (unsigned)type < DTYPE_COUNT ? types[type].bits : 0;
}

clgen_status clgen_dtype_parse(const char *name, clgen_dtype *type) {
  if (!name || !type)
    return INVALID("clgen_dtype_parse was given NULL");
  for (int i = 0; i < DTYPE_COUNT; i++)
    if (!strcmp(name, types[i].name)) {
      *type = (clgen_dtype)i;
      return CLGEN_OK;
    }
  return INVALID("unknown data type \"%s\"", name);
}
