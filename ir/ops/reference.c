/* Prints docs/ops.md from the op table. `make op-reference` replaces the page. */
#include <stdio.h>

#include "ir/ops/op.h"

static const char introduction[] =
    "# Ops\n\n"
    "This page is generated from the op table in `ir/ops/` by `make op-reference`.\n\n"
    "clgen has all of oneDNN Graph's ops, and more for real models. `End` takes one input and "
    "marks\n"
    "it as an output of the graph. `Wildcard`, any kind that is not listed here, and any op that\n"
    "clgen cannot run as given stay with the caller, in partitions that say why.\n\n"
    "- An operand marked `?` may be left out, along with those after it. One marked `+` may "
    "repeat.\n"
    "- An attribute with no default is required. Of a list of choices, the first is the default.\n"
    "  An `f32` attribute may also be given as an `s64`, which stays exact. A negative axis "
    "counts\n"
    "  from the end.\n"
    "- Operands may have any data type. Arithmetic is in f32, or in s32 or s64 for integers, and "
    "the\n"
    "  result is converted to the output's declared type. An output's shape may be left unknown.\n"
    "- † marks what oneDNN Graph lacks. A graph file that uses it has `\"clgen_format\": 1`.\n";

/* In a table, even code has to escape a bar. */
static void print_code(const char *text) {
  putchar('`');
  for (; *text; text++)
    printf("%s%c", *text == '|' ? "\\" : "", *text);
  putchar('`');
}

static void print_attribute(const AttributeRule *rule) {
  const clgen_attribute *fallback = &rule->fallback;
  printf("`%s`: ", fallback->name);
  if (rule->choices) {
    for (const char *c = rule->choices; *c; c++)
      printf("%s%c", *c == ' ' ? "," : "", *c);
    printf("%s", rule->required ? " (required)" : "");
    return;
  }
  printf("%s", attribute_type_name(fallback->type));
  if (rule->required)
    return;
  if (fallback->type == CLGEN_ATTRIBUTE_BOOL)
    printf(" = %s", fallback->integer ? "true" : "false");
  else if (fallback->type == CLGEN_ATTRIBUTE_INT)
    printf(" = %" PRId64, fallback->integer);
  else if (fallback->type == CLGEN_ATTRIBUTE_FLOAT)
    printf(" = %g", (double)fallback->real);
  else
    printf(" = []");
}

static void print_meaning(const OpRow *row) {
  if (row->summary)
    printf("%s", row->summary);
  if (row->formula.formula)
    print_code(row->formula.formula);
  if (row->variant.formula) {
    printf("<br>With the other `%s`: ", row->attributes[0].fallback.name);
    print_code(row->variant.formula);
  }
  if (row->integer.formula) {
    printf("%s", row->formula.formula ? "<br>Integers: " : "Integers only: ");
    print_code(row->integer.formula);
  }
  if (row->additions)
    printf("<br>† `%s`", row->additions);
}

static void print_row(const OpRow *row) {
  printf("| **%s**%s | `%s` → `%s` | ", row->kind, row->is_extension ? " †" : "", row->inputs,
         row->outputs);
  for (int i = 0; i < OP_MAX_ATTRIBUTES && row->attributes[i].fallback.name; i++) {
    printf("%s", i ? "<br>" : "");
    print_attribute(&row->attributes[i]);
  }
  printf(" | ");
  print_meaning(row);
  printf(" |\n");
}

int main(void) {
  printf("%s", introduction);
  for (const OpFamily *const *family = op_families; *family; family++) {
    printf("\n## %s\n\n%s\n\n", (*family)->title, (*family)->notes);
    printf("| op | operands | attributes | meaning |\n| --- | --- | --- | --- |\n");
    for (int i = 0; i < (*family)->count; i++)
      print_row(&(*family)->rows[i]);
  }
  return fflush(stdout) != 0;
}
