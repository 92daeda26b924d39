/* The chain of maps that follows a contraction and needs nothing else but constants. */
#ifndef IR_PASSES_EPILOGUE_H
#define IR_PASSES_EPILOGUE_H

#include "ir/passes/passes.h"

typedef struct {
  Node *sum, *last;
  int length;
  /* In terms of the sum's axes: what the chain makes of read_whole(sum), and where that is in
   * the last node. */
  const Expr *value;
  const Index *coords[LAYOUT_MAX_RANK];
  const Expr *source; /* the read of the sum that lies behind the last node, in that one's axes */
} Epilogue;

/* With no maps yet. */
Epilogue epilogue_start(Node *sum);
/* Takes in the one reader of the last node, if it is such a map. */
bool epilogue_extend(Epilogue *epilogue, const NodeList *readers);
/* Makes the last node a view. `read` is of the node that now does the work, in the sum's axes. */
void epilogue_replace(const Epilogue *epilogue, const Expr *read);

/* Which argument of a contraction is constant while the other is not; -1 if there is none. */
int weights_argument(const Node *node);
/* Puts inputs and constants first, so that a new node can read any of them. */
void hoist_constants(Program *program);

#endif
