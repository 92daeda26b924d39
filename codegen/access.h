/* How a kernel touches memory, and the order of its axes that follows from it. */
#ifndef CODEGEN_ACCESS_H
#define CODEGEN_ACCESS_H

#include "ir/axes.h"

typedef struct {
  const Expr *element; /* for a store, a read of what it writes */
  bool is_store;
  double bytes; /* distinct ones, over the whole kernel */
  /* Whether it moves enough for its pattern to matter. The others are served by the cache. */
  bool is_heavy;
} Access;

typedef VECTOR(Access) AccessList;

/* The kernel's stores, and what `values` read. With no values, what the stores read. */
AccessList kernel_accesses(const Kernel *kernel, const ExprList *values);
/* The heaviest of the stores, or of the reads; of the other kind if there is none. */
const Access *heaviest_access(const AccessList *accesses, bool is_store);
int access_bits(const Access *access);

/* The kernel's reductions and contractions, inner ones first. */
ExprList kernel_folds(const Kernel *kernel);
/* The same for one value, which may itself be one. */
ExprList folds_within(const Expr *value);

/* The same work over the simplest domain: axes are split where layouts have blocks, put in the
 * order of the heaviest store, and merged where no heavy access tells them apart. */
Kernel kernel_arranged(const Kernel *kernel);

#endif
