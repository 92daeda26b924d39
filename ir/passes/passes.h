/* The passes, in the order in which they run. One that meets a limit abandons the arena. */
#ifndef IR_PASSES_PASSES_H
#define IR_PASSES_PASSES_H

#include "ir/axes.h"

typedef void Pass(Program *program);

/* Folds views into their readers, merges equal nodes and drops those that nothing needs. */
Pass pass_canonicalize;
/* Marks the nodes that depend on constants alone. */
Pass pass_mark_constants;
/* Moves scales out of contractions, so that they multiply their operands as these are stored. */
Pass pass_narrow_operands;
/* Merges the constant factors and shifts after a contraction, and folds the factor into weights. */
Pass pass_fold_factors;
/* Makes one contraction of several that differ only in their constants. */
Pass pass_merge_siblings;
/* Nests the contractions that make attention's scores inside the folds that use them. */
Pass pass_chain_products;
/* Turns contractions with no reuse into reductions, and cuts up folds too few to fill the device.
 */
Pass pass_split_folds;
/* Lets the parts of a split variance centre on their own means. */
Pass pass_share_moments;
/* Lets the parts of a concatenation be written straight into it. */
Pass pass_assemble_concats;
/* Groups the nodes into kernels. Only stored nodes remain. */
Pass pass_fuse;
Pass pass_choose_layouts;
/* Copies operands of large contractions into the types that the matrix units take. */
Pass pass_convert_operands;
/* Copies operands of contractions into the layout that the matrix units read best. */
Pass pass_pack_operands;
/* Lets a kernel of windows compute the product that it reads. */
Pass pass_fuse_windows;
/* Cuts a normalization in two where its rows interleave too finely to be stored well. */
Pass pass_unfuse_rows;
/* Has the padding of blocked results written as zeros. */
Pass pass_zero_padding;
Pass pass_plan_memory;

/* ---- For the passes ---- */

/* Calls `visit` for each computed node in order. Nodes that it makes come before that one, and
 * share its origin. */
void program_revisit(Program *program, void (*visit)(Node *node));
/* Empties the program's list of kernels, for a pass to fill anew from the one returned. */
KernelList program_take_kernels(Program *program);
/* The same with a context. If anything changes, canonicalizes and marks constants again. */
void program_rewrite(Program *program, void (*visit)(void *context, Node *node), void *context);
/* The nodes that read each node, by its id. */
NodeList *program_readers(const Program *program);
/* A read of a new node that holds `value` for each point of the axes that it uses. */
const Expr *tabulated(const char *name, const Axes *axes, DType type, const Expr *value);
/* A read of `node` at its own axes. */
const Expr *read_whole(Node *node);
/* Whether this is a fold with a contraction inside its terms. */
bool fold_is_nested(const Expr *value);
enum { MOST_SCORES = 2 }; /* such inner contractions, in one kernel */
/* Roughly the instructions for one value, reads aside. */
int expr_cost(const Expr *value);
/* The most that a value may cost to be recomputed wherever it is read, as a conversion is. */
enum { LIGHT_COST = 7 };
enum { MOST_INLINED_READS = 12 };
/* Tensors of one kernel. OpenCL promises 1,024 bytes of arguments, and each takes 16. */
enum { MOST_TENSORS = 48 };

/* Adds a node that a kernel of its own fills from `value`. It is named after what `source` reads.
 */
Node *add_copy(Program *program, const Expr *source, DType type, const Shape *shape,
               const Expr *value);
/* The first of f16, bf16 and f32 that holds both types. */
DType common_float_type(const DType *types);
/* Whether the matrix units may take both operands as the f8 that they are. */
bool multiplies_in_f8(const Expr *contraction);
/* Whether an operand joins two reads, which are its arguments: of a high and a low tf32 part. */
bool operand_is_split(const Expr *value);

/* The layout in which a contraction would read `node` fastest, at the read's coordinates. */
const Layout *layout_for_operand(const Node *node, const Expr *read, const ProductAxes *product,
                                 int operand);
/* Whether, in that layout, the read takes aligned 16-byte runs at fixed strides. */
bool operand_is_aligned(const Expr *read, const Layout *layout);
/* Dense in `order`, but with rows padded to 16 bytes, or if long to a cache line. */
const Layout *layout_with_aligned_rows(const Node *node, const int *order);

#endif
