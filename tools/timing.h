/* Wall time of a session's executions. */
#ifndef TOOLS_TIMING_H
#define TOOLS_TIMING_H

#include "tools/session.h"

/* Per execution, over batches that each run back to back and end with a wait. */
typedef struct {
  double median_us, min_us, max_us;
  size_t batches, batch_size;
} Timing;

double seconds_now(void);
/* Warms up, then measures for about this long. */
Timing time_executions(Session *session, double seconds);
/* The median device time of each of the model's launches. The caller frees the array. */
clgen_launch_time *time_launches(Session *session);

#endif
