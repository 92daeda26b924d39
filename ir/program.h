/* The lowered form of a partition: nodes, each defined by one expression, grouped into kernels.
 *
 * A view is a node whose expression is a read; a map has arithmetic around its reads; a reduction
 * or a contraction has that at the top of its expression, and only attention nests one in another.
 */
#ifndef IR_PROGRAM_H
#define IR_PROGRAM_H

#include "ir/expr.h"

/* The op that a node came from, for names and headers. */
typedef struct {
  const char *kind;
  const char *name; /* the user's text */
  uint64_t id;
  const char *identifier; /* the kind, as kernels spell it */
  int position;           /* grows from op to op */
  bool computes;          /* is more than a view */
} Origin;

typedef enum {
  NODE_COMPUTED,
  NODE_INPUT,
  NODE_HOST_SCALAR,
  NODE_LITERAL /* values that the graph itself holds, such as per-channel scales */
} NodeKind;

typedef enum {
  BUFFER_NONE,
  BUFFER_PORT,      /* the caller's */
  BUFFER_CONSTANTS, /* the prepared constants */
  BUFFER_SCRATCH,
  BUFFER_STATE /* a stream's own words, zero at first: faults, counters, TMA descriptors */
} BufferKind;

/* Places, and callers' buffers as kernels get them, start on a multiple of this many bytes. */
enum { PLACE_ALIGNMENT = 16 };

typedef struct {
  BufferKind buffer;
  int port;
  int64_t offset; /* in bytes */
} Place;

typedef VECTOR(Node *) NodeList;

struct Node {
  NodeKind kind;
  int id;
  Program *program;
  const char *name; /* an identifier that says its role, such as "weights"; not unique */
  const Origin *origin;
  NodeList sources; /* what it read at first, so that headers can list the ops that dissolve */
  DType type;       /* what it is rounded to if it is stored */
  Shape shape;
  const Expr *value;    /* NODE_COMPUTED, in terms of shape_axis() */
  const void *elements; /* NODE_LITERAL, row-major */
  bool is_constant;
  bool is_output;
  int port;                        /* its place in Program.ports, or -1 */
  const Layout *layout;            /* NULL until it is chosen */
  Node *host;                      /* if set, `layout` addresses a part of that node's memory */
  const Index *const *host_coords; /* where a part of a concatenation is, in its own axes */
  NodeList parts; /* of a concatenation that has no value, since these are written in place */
  Place place;
};

typedef struct {
  uint64_t id; /* the tensor's */
  Node *node;
} Port;

/* Writes one element of a node. Coordinates and value are in terms of the kernel's axes. */
typedef struct {
  Node *node;
  const Index *coords[LAYOUT_MAX_RANK];
  const Expr *value;
} Store;

typedef enum {
  /* Each point of the domain is on its own. Any reduction is a short loop, such as a window. */
  KERNEL_POINTWISE,
  /* The first `row_rank` axes pick a row and the rest run along it. Every reduction's bound axes
   * match those, one for one, and a store that uses none of them happens once a row. */
  KERNEL_REDUCTION,
  /* Contractions of one shape over the whole domain, and their epilogue. */
  KERNEL_CONTRACTION,
  /* Folds over the same keys whose terms hold contractions: at most a maximum, a sum and a
   * contraction, of which the last alone may use the axes from `row_rank` on. */
  KERNEL_ATTENTION,
  /* A pointwise kernel whose windows read a product that it computes itself; see halo.h. */
  KERNEL_HALO
} KernelKind;

typedef struct Halo Halo;

typedef struct {
  KernelKind kind;
  Shape domain; /* its variables are shape_axis(); none is 0 or 1 long */
  int row_rank;
  VECTOR(Store) stores;
  VECTOR(const Origin *) origins;
  const Halo *halo; /* KERNEL_HALO */
  bool is_constant; /* runs once, when constants are prepared */
} Kernel;

typedef VECTOR(Kernel *) KernelList;

/* What the passes need to know of the device. */
typedef struct {
  int compute_units;
  bool has_matrix_units;
  bool has_warp_groups; /* whose instructions take f8, and tf32 fast enough to stand in for f32 */
} Machine;

/* What one compute unit gets from the cache while `busy` of them read, as fitted to an H100. */
static inline double cache_bytes_per_cycle(int64_t busy) {
  return busy <= 64 ? 56 : 3600 / (double)busy;
}

struct Program {
  Arena *arena;
  IndexPool indices;
  Table expressions;
  Machine machine;
  clgen_fpmath_mode fpmath_mode;
  bool fpmath_applies_to_int;
  const Origin *origin; /* new nodes get this one */
  int node_ids;
  int64_t walks;
  NodeList nodes;     /* each after those that it reads */
  VECTOR(Port) ports; /* inputs, then outputs */
  const Index *extents[CLGEN_MAX_EXTENTS];
  VECTOR(const char *) faults; /* the messages of EXPR_CHECK */
  bool is_fused;               /* kernels, and no longer nodes, say what is computed */
  KernelList kernels;          /* in the order in which they run */
  int64_t scratch_bytes, constant_bytes, preparation_scratch_bytes;
};

Program *program_create(Arena *arena);
/* Run-time extent `number`, counted from 1, which goes from 1 to `bound`. */
const Index *program_extent(Program *program, int number, int64_t bound);
/* A NULL layout leaves it to the passes. */
Node *program_input(Program *program, uint64_t id, DType type, const Shape *shape,
                    const Layout *layout, clgen_property property);
/* Call after the last input. Makes a copy where `node` cannot be the output itself. */
void program_output(Program *program, uint64_t id, Node *node, const Layout *layout);
Node *program_literal(Program *program, DType type, const Shape *shape, const void *elements);
Node *program_node(Program *program, DType type, const Shape *shape, const Expr *value);

/* The variable for one dimension of a node's shape or a kernel's domain; 0 if that is 1 long. */
const Index *shape_axis(const Shape *shape, int dim);
void shape_axes(const Shape *shape, const Index **axes);

/* Replaces the axes of `shape` by `coords`. */
Substitution shape_substitution(const Shape *shape, const Index *const *coords);
/* A dense layout at the bounds; `order` is as for layout_dense. */
const Layout *shape_layout(Arena *arena, DType type, const Shape *shape, const int *order);
/* What a read of a computed node gives, worked out in place. */
const Expr *read_inlined(const Expr *read);
ExprList expr_reads(const Expr *a);
/* The nodes that it reads, each once. */
NodeList expr_sources(const Expr *a);
/* If the read takes each element of its node once as the axes of `shape` run, finds where it takes
 * the one at the node's own axes. */
bool read_invert(const Expr *read, const Shape *shape, const Index **coords);
int64_t node_bytes(const Node *node);

/* The offset, in elements, of what a read or a store touches. */
const Index *read_offset(const Expr *read);
const Index *store_offset(const Store *store);
/* The store with its axes replaced. */
Store store_substitute(const Store *store, const Substitution *substitution);
/* The variables of the axes that run along a reduction's rows. */
static inline uint64_t column_slots(const Kernel *kernel) {
  return (UINT64_C(1) << kernel->domain.rank) - (UINT64_C(1) << kernel->row_rank);
}

/* The kernel's parts of one kind, inner ones first. */
ExprList kernel_collect(const Kernel *kernel, ExprKind kind);

const char *kernel_kind_name(KernelKind kind);
const char *program_text(const Program *program);
/* Checks what the passes promise each other. */
Status program_verify(const Program *program);

#endif
