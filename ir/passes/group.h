/* Nodes that one kernel computes together, and the rules for adding another. */
#ifndef IR_PASSES_GROUP_H
#define IR_PASSES_GROUP_H

#include "ir/passes/passes.h"

typedef struct Group Group;

struct Group {
  Kernel kernel; /* has a store for every member, whether or not memory needs it */
  int position;  /* groups run in this order */
  bool is_read;  /* by another group, so that it cannot run any later */
};

typedef struct {
  Program *program;
  Group **group_of;         /* by node id; NULL for inputs and for inlined nodes */
  bool *is_stored;          /* by node id */
  const Node **sole_reader; /* by node id; NULL if there are several */
  VECTOR(Group *) groups;
  int clock;
} Grouping;

/* Adds the node to a group that computes something it reads, at the same point of the domain. */
bool group_join(Grouping *grouping, Node *node);
void group_start(Grouping *grouping, Node *node);
/* For a concatenation that is written in place: stores its parts, and has readers wait for them. */
void group_close_parts(Grouping *grouping, const Node *whole);
/* Gives the kernel the ops that the group's members stand for, in the graph's order. */
void group_list_origins(const Grouping *grouping, const Group *group, Kernel *kernel);

#endif
