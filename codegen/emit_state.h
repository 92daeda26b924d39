/* What the emitter's own files share. */
#ifndef CODEGEN_EMIT_STATE_H
#define CODEGEN_EMIT_STATE_H

#include "codegen/emit.h"

/* The forms in which the emitter remembers things. Each maps an Index or an Expr to text. */
typedef enum {
  HELD_INDEX,
  HELD_STEM, /* what an index is to be called once it is needed */
  HELD_VALUE,
  HELD_ELEMENT, /* a read as it is stored; a narrow one may have other bits above it */
  HELD_WORDS,   /* a read's lanes as they are stored, in an array of uint */
  HELD_FORMS
} HeldForm;

typedef struct Scope {
  struct Scope *outer;
  bool has_braces;
  int next_slot;
  Table names;
  Table held[HELD_FORMS];
} Scope;

typedef struct EmitterState {
  Arena *arena;
  Scope *scope;
  int depth;
  const Table *template_names;
  Table reserved;   /* the parameters' names */
  Table locals;     /* the nodes of emit_local */
  Table ever_named; /* in any scope, closed ones too */
} EmitterState;

/* NULL if no open scope has it. */
const char *emit_recall(const Emitter *e, HeldForm form, const void *object);
/* Returns `text`. */
const char *emit_remember(Emitter *e, HeldForm form, const void *object, const char *text);
/* Declares "const type name = text;" and gives the name. */
const char *emit_constant(Emitter *e, const char *type, const char *stem, const char *text);
/* Names now, for inner scopes to share, the parts of an index that use no slot in `varying`. */
void emit_index_parts(Emitter *e, const Index *index, uint64_t varying);
/* Keeps a name that the caller chose from being given out again. */
void emit_claim_name(Emitter *e, const char *name);

/* What comes before the names of the templates that access the node's memory. */
const char *emit_space_prefix(const Emitter *e, const Node *node);

/* A part's arguments, and the values that its indices take from tensors. */
ExprList emit_operands(const Expr *part);
/* A read in the form of HELD_ELEMENT. */
const char *emit_element(Emitter *e, const Expr *read);
/* OpenCL C that loads one element of a read. */
const char *emit_load(Emitter *e, const Expr *read);
/* As emit_value, but the last step is left as an expression, to be used once. */
const char *emit_expression(Emitter *e, const Expr *value);

/* The same for several values, with the parts that they share in variables. */
const char **emit_expressions(Emitter *e, const Expr *const *values, int count);

/* The value, in the form in which `type` is stored. */
const char *emit_stored(Emitter *e, const Expr *value, DType type);

/* A cast changes nothing that storing as its type would not. */
static inline const Expr *without_cast(const Expr *value, DType type) {
  return value->kind == EXPR_CAST && value->stored == type ? value->arguments[0] : value;
}

/* Whether the value can be stored as `type` by moving bits. */
static inline bool is_plain_read(const Expr *value, DType type) {
  return value->kind == EXPR_READ && value->node->type == type;
}

#endif
