#include "tests/support/reference.h"

#include <string.h>

#include "base/numbers.h"
#include "tests/support/formats.h"

static bool has_word(const char *words, const char *word) {
  const size_t length = strlen(word);
  for (const char *at = strstr(words, word); at; at = strstr(at + 1, word))
    if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
      return true;
  return false;
}

void reference_evaluate(Call *call) {
  static const Definition *const FAMILIES[] = {DATA_DEFINITIONS, ELEMENTWISE_DEFINITIONS,
                                               NORM_DEFINITIONS, REDUCTION_DEFINITIONS,
                                               SPATIAL_DEFINITIONS};
  for (int family = 0; family < COUNT_OF(FAMILIES); family++)
    for (const Definition *definition = FAMILIES[family]; definition->kinds; definition++)
      if (has_word(definition->kinds, call->kind)) {
        call->outputs[0] = definition->evaluate(call);
        return;
      }
  call->outputs[0] = reference_unary(call);
}

bool kind_has(const Call *call, const char *part) {
  return strstr(call->kind, part) != NULL;
}

const clgen_attribute *call_attribute(const Call *call, const char *name) {
  FOR_EACH (attribute, call->attributes)
    if (!strcmp(attribute->name, name))
      return attribute;
  return NULL;
}

int64_t call_integer(const Call *call, const char *name, int64_t otherwise) {
  const clgen_attribute *attribute = call_attribute(call, name);
  return attribute ? attribute->integer : otherwise;
}

double call_real(const Call *call, const char *name, double otherwise) {
  const clgen_attribute *attribute = call_attribute(call, name);
  return attribute ? attribute->real : otherwise;
}

const char *call_string(const Call *call, const char *name, const char *otherwise) {
  const clgen_attribute *attribute = call_attribute(call, name);
  return attribute ? attribute->string : otherwise;
}

bool call_says(const Call *call, const char *name, const char *value) {
  return !strcmp(call_string(call, name, ""), value);
}

Sizes call_list(const Call *call, const char *name) {
  const clgen_attribute *attribute = call_attribute(call, name);
  return attribute ? sizes_of((int)attribute->count, attribute->integers) : (Sizes){0};
}

int call_channel_axis(const Call *call, Array data) {
  return call_says(call, "data_format", "NCX") ? 1 : data.sizes.rank - 1;
}

Array call_operand(const Call *call, int input) {
  static const double SHARES[] = {[CLGEN_FPMATH_TF32] = 0x1p-10,
                                  [CLGEN_FPMATH_F16] = 0x1p-10,
                                  [CLGEN_FPMATH_BF16] = 0x1p-8,
                                  [CLGEN_FPMATH_ANY] = 0x1p-8};
  return array_loosen(call->inputs[input], SHARES[call->fpmath_mode], call->inputs[input]);
}

Array call_rescaled(const Call *call, Array result) {
  return array_loosen(result, number_spacing(call->type, 1) / 2, result);
}
