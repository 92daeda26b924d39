/* Writes the body of a tile function: statements, loops, indices, values, loads and stores.
 *
 * The emitter remembers, scope by scope, what it has computed, so asking twice costs nothing. */
#ifndef CODEGEN_EMIT_H
#define CODEGEN_EMIT_H

#include "codegen/target.h"
#include "ir/program.h"

/* A node that the body touches: a pointer, or a host scalar's value. */
typedef struct {
  Node *node;
  const char *name;
  bool is_written;
} Parameter;

typedef struct {
  Program *program;
  const Target *target;
  Text body;
  VECTOR(Parameter) parameters;       /* in order of first use */
  uint64_t extent_slots;              /* the run-time extents used, by their variables' names */
  VECTOR(const Function *) functions; /* called as emit_function_name() */
  /* Where the body can report faults, it needs `global uint *faults` and `int first_fault`. Its
   * numbers count from that one, so that layers which differ in nothing else share their text. */
  bool reports_faults;
  int first_fault;
  struct EmitterState *state;
} Emitter;

/* `template_names` is from templates_defined. */
Emitter *emitter_create(Program *program, const Target *target, const Table *template_names);

/* "float", "int", "long" or "bool": how values of a type are held. */
const char *emit_value_type(DType type);
/* What a pointer to a type points to, such as "ushort" for bf16. */
const char *emit_storage_type(DType type);
const char *emit_function_name(Arena *arena, const Function *function);

/* ---- Statements ---- */

void emit_line(Emitter *e, const char *format, ...) PRINTF_LIKE(2);
void emit_blank_line(Emitter *e);
/* Writes "<text> {" and starts a scope, which emit_close ends. */
void emit_open(Emitter *e, const char *format, ...) PRINTF_LIKE(2);
void emit_close(Emitter *e);
/* "} else {" */
void emit_else(Emitter *e);
/* Opens "if (mask)", or a scope with no braces if the mask always holds. */
void emit_if(Emitter *e, const Index *mask);
/* `stem`, or `stem` and a number, so that it hides nothing in scope. */
const char *emit_name(Emitter *e, const char *stem);

/* ---- Indices ---- */

/* A variable from 0 to count - 1, until the scope ends, that the caller's own text declares. */
const Index *emit_declared(Emitter *e, const char *name, int64_t count);
/* Declares such a variable, with a value given as OpenCL C. */
const Index *emit_variable(Emitter *e, const char *stem, int64_t count, const char *value);

typedef enum { LOOP_PLAIN, LOOP_UNROLLED, LOOP_ROLLED } LoopStyle;
/* Opens a loop from 0 to count - 1, or for a count of 1 a scope with no braces. */
const Index *emit_loop(Emitter *e, const char *stem, const Index *count, LoopStyle style);
const Index *emit_unrolled(Emitter *e, const char *stem, int64_t count);
/* Opens an unrolled loop over a declared variable, such as a lane, so that several loops can share
 * one. For a constant it opens a scope with no braces. */
void emit_each(Emitter *e, const Index *variable);

/* OpenCL C for an index. Divisions and data in it are computed into variables first. */
const char *emit_index(Emitter *e, const Index *index);
/* Computes an index into a variable now, which later text uses. Returns `index`. */
const Index *emit_named(Emitter *e, const char *stem, const Index *index);
/* The same, but wherever this scope's text first needs the index. */
const Index *emit_called(Emitter *e, const char *stem, const Index *index);

/* ---- Values ---- */

/* The name of a node's parameter. */
const char *emit_parameter(Emitter *e, Node *node, bool is_written);
/* Declares an array at `offset` bytes into the scratch, as a one-dimensional node that can be read
 * and stored. */
Node *emit_local(Emitter *e, const char *stem, DType type, int64_t count, int64_t offset);
/* Stores one value at an offset, in elements, into a node's memory. */
void emit_store_at(Emitter *e, Node *node, const Index *offset, const Expr *value);
/* Computes a value, and gives an identifier, an array element or a literal. A reduction or a
 * contraction that has not been bound becomes a loop. */
const char *emit_value(Emitter *e, const Expr *value);
/* Says that `text` holds the value, until the scope ends. */
void emit_bind(Emitter *e, const Expr *value, const char *text);

/* ---- Vectors ----
 *
 * A lane variable stands for up to 16 neighbouring points that one work-item handles at once. A
 * read or a store whose offset steps by 1 with the lane, is aligned, and has one mask for all
 * lanes becomes vector accesses. What does not use the lane is computed once. */

/* Named "lane". `width` is a power of two; for 1, the variable is the constant 0. */
const Index *emit_lane(Emitter *e, int width);
/* Whether `offset` and `mask` allow vector accesses along the lane. */
bool emit_is_vector(const Index *offset, const Index *mask, const Index *lane);
/* How many lanes each access to elements of `type` then covers; 1 if they go one by one. */
int emit_lanes_per_access(DType type, const Index *offset, const Index *mask, const Index *lane);
/* Loads now what the values read, for each lane and each value of `step`, and keeps it in registers
 * until the scope ends. `step` is a constant, or a declared variable for emit_each. */
void emit_fetch(Emitter *e, const Expr *const *values, int count, const Index *step,
                const Index *lane);
/* Does all the work on a value that comes before a loop over the lane: vector loads, loops, and
 * what no lane changes. Within emit_each(lane), emit_value then does the rest. */
void emit_prepare(Emitter *e, const Expr *value, const Index *lane);
/* Computes a value for each lane, and gives the name of an array of them. The value is then bound
 * to "array[lane]"; a schedule binds its accumulators in the same way. */
const char *emit_lanes(Emitter *e, const Expr *value, const Index *lane);
/* The same, converted to `type` and packed into an array of uint, whose name it gives. A plain
 * read of that type moves as it is. */
const char *emit_packed(Emitter *e, const Expr *value, DType type, const Index *lane);
/* Computes and writes the stores for each lane where `mask` holds, and reads nothing where it does
 * not. A lane's reads come before its writes, so a result may overwrite its source. */
void emit_stores(Emitter *e, const Store *stores, int count, const Index *lane, const Index *mask);

/* ---- Reductions ---- */

/* Declares a reduction's running value for each lane, set to its identity, and gives its text. */
const char *emit_accumulator(Emitter *e, const Expr *reduction, const Index *lane);
/* Folds one more term into it. The term may be any expression. */
void emit_accumulate(Emitter *e, const Expr *reduction, const char *accumulator, const char *term);
/* Folds terms[i] into the accumulator of folds[i], for each lane. */
void emit_fold_terms(Emitter *e, const Expr *const *folds, const char *const *accumulators,
                     const Expr *const *terms, int count, const Index *lane);
/* Computes folds over equal extents in one loop, for each lane, and binds them. */
void emit_folds(Emitter *e, const Expr *const *folds, int count, const Index *lane);
/* Computes, for each lane, the parts of a value that use none of the variables in `slots`. */
void emit_invariants(Emitter *e, const Expr *value, uint64_t slots, const Index *lane);

#endif
