/* The op table. One row declares an op: validation, shape inference, lowering and docs/ops.md all
 * come from it. */
#ifndef IR_OPS_OP_H
#define IR_OPS_OP_H

#include "base/numbers.h"
#include "ir/program.h"

enum { OP_MAX_ATTRIBUTES = 12, OP_MAX_OUTPUTS = 5 };

typedef struct {
  clgen_attribute fallback; /* the name, the type and the default */
  bool required;
  const char *choices; /* the words that a string may be; the first is the default */
} AttributeRule;

// clang-format off
#define INT(key, value) {.fallback = {key, CLGEN_ATTRIBUTE_INT, .integer = (value)}}
#define BOOL(key, value) {.fallback = {key, CLGEN_ATTRIBUTE_BOOL, .integer = (value)}}
#define FLOAT(key, value) {.fallback = {key, CLGEN_ATTRIBUTE_FLOAT, .real = (value)}}
#define INTS(key) {.fallback = {key, .type = CLGEN_ATTRIBUTE_INTS}}
#define FLOATS(key) {.fallback = {key, .type = CLGEN_ATTRIBUTE_FLOATS}}
#define CHOICE(key, words) {{key, .type = CLGEN_ATTRIBUTE_STRING}, .choices = (words)}
#define REQUIRED(kind, key) {{key, .type = CLGEN_ATTRIBUTE_##kind}, .required = true}
#define REQUIRED_CHOICE(key, words) {{key, .type = CLGEN_ATTRIBUTE_STRING}, true, words}
// clang-format on
#define DATA_FORMAT CHOICE("data_format", "NXC NCX")

typedef struct Op Op;

typedef struct {
  const char *kind;
  /* Names with a space between them. "bias?" may be left out, and "src+" may repeat. */
  const char *inputs, *outputs;
  /* Returns the first output and stores any others. It is the shape rule too. */
  Node *(*decompose)(Op *op);
  const char *summary;
  AttributeRule attributes[OP_MAX_ATTRIBUTES];
  bool is_extension; /* oneDNN Graph lacks it */
  /* The outputs, attributes and choices that clgen adds to one of oneDNN's ops. */
  const char *additions;

  /* For decompositions that serve several rows. */
  ScalarOp scalar;
  const Expr *(*combine)(const Expr *a, const Expr *b);
  Function formula;
  Function variant; /* replaces the formula where the first attribute is not at its default */
  Function integer; /* replaces it where all the inputs are integers */
} OpRow;

typedef struct {
  const char *title;
  const char *notes;
  const OpRow *rows;
  int count;
} OpFamily;

/* Ends with NULL. */
extern const OpFamily *const op_families[];

/* An op while it is decomposed. */
struct Op {
  const OpRow *row;
  const clgen_op *source;
  Program *program;
  Node *const *inputs;
  int input_count;
  Node *outputs[OP_MAX_OUTPUTS];
};

/* NULL for a kind that the table lacks. */
const OpRow *op_find(const char *kind);
/* Checks the number of operands, and the attributes. */
Status op_validate(const OpRow *row, const clgen_op *op);
/* Whether the op is, or has a part that is, clgen's own. */
bool op_uses_extension(const OpRow *row, const clgen_op *op);
/* Adds the nodes of a validated op to the program. On success, `outputs` have the declared types.
 */
Status op_lower(const OpRow *row, const clgen_op *source, Program *program, Node *const *inputs,
                Node **outputs);
/* For messages, such as `op 3 (MatMul "fc1")`. */
typedef struct {
  char text[200];
} OpLabel;
OpLabel op_label(const clgen_op *op);
/* Puts the label before the message of a failure, and returns the status. */
Status op_blame(const clgen_op *op, Status status);
/* The role of an input, such as "weights". */
const char *op_input_name(Arena *arena, const OpRow *row, int input);
/* oneDNN's name for the type, such as "s64[]". */
const char *attribute_type_name(clgen_attribute_type type);

/* ---- For decompositions ---- */

/* NULL where an optional input is left out. */
Node *op_input(const Op *op, int input);
bool op_wants(const Op *op, int output);
/* The declared type; f32 for an output that is left out. */
DType op_type(const Op *op, int output);
/* The first output's shape, if it is declared in full. */
bool op_declared_shape(const Op *op, Shape *shape);
/* The run-time extent that the first output declares for a dimension, or NULL. */
const Index *op_declared_extent(const Op *op, int dim);

bool op_declares(const Op *op, const char *name);
/* As given, or else its default. One that the row does not declare reads as 0 or empty. */
const clgen_attribute *op_attribute(const Op *op, const char *name);
int64_t op_int(const Op *op, const char *name);
/* A float attribute as a constant, which is an exact s64 where it was given as an integer. */
const Expr *op_number(const Op *op, const char *name);
bool op_chose(const Op *op, const char *name, const char *choice);
/* Whether a choice or a flag is as it would be if left out. */
bool op_has_default(const Op *op, const AttributeRule *rule);
/* An attribute that names one of `rank` dimensions, counting from the end if negative. */
int op_axis(const Op *op, const char *name, int rank);
/* From data_format. */
int op_channel_axis(const Op *op, const Node *data);
/* The attributes of a slice. A position is as in Python: from the end if negative, and clamped. */
int64_t op_step(const Op *op);
const Index *op_position(const Op *op, const char *name, const Index *length);
/* The one element of an input. */
const Expr *op_scalar_input(const Op *op, int input, DType type);

#endif
