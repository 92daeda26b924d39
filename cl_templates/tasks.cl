/* What wraps tile functions: as kernels of their own, or as tasks of one launch. */

#define TILE_FUNCTION static inline __attribute__((always_inline)) void

/* One kernel of a launch of tasks. The next row ends its ranges. */
typedef struct {
  int first_task, function, first_operand, first_wait;
} Step;

#define PLACE(buffer, offset) ((ulong)(offset) << 8 | (buffer))

static inline global uchar *located(global uchar *const *buffers, ulong place) {
  return buffers[place & 255] + (place >> 8);
}

/* Each counter has 128 bytes to itself: tasks drawn, groups gone, then each step's tiles done. */
static inline global uint *task_counter(global uint *counters, int number) {
  return counters + 32 * number;
}

static inline uint load_acquire(global uint *counter) {
  const uint value = atomic_add(counter, 0);
  mem_fence(CLK_GLOBAL_MEM_FENCE);
  return value;
}

static inline void increment_release(global uint *counter) {
  mem_fence(CLK_GLOBAL_MEM_FENCE);
  atomic_inc(counter);
}

/* Sets `drawn` to the next task's step and tile once it may start, or the step to -1 at the end. */
static inline void draw_task(global uint *counters, constant Step *steps, constant ushort *waits,
                             int task_count, local int *drawn) {
  if (get_local_id(0) == 0) {
    const int task = atomic_inc(counters);
    int step = -1;
    if (task < task_count) {
      for (step = 0; task >= steps[step + 1].first_task;)
        step++;
      drawn[1] = task - steps[step].first_task;
      for (int i = steps[step].first_wait; i < steps[step + 1].first_wait; i++) {
        const uint tiles = steps[waits[i] + 1].first_task - steps[waits[i]].first_task;
        while (load_acquire(task_counter(counters, 2 + waits[i])) < tiles)
          ;
      }
    }
    drawn[0] = step;
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

static inline void finish_task(global uint *counters, int step) {
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (get_local_id(0) == 0)
    increment_release(task_counter(counters, 2 + step));
  barrier(CLK_LOCAL_MEM_FENCE); /* PoCL hangs unless a barrier ends the loop */
}

/* The last group to leave zeroes the counters for the next execution. */
static inline void leave_tasks(global uint *counters, int step_count) {
  if (get_local_id(0) == 0) {
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    if (atomic_inc(task_counter(counters, 1)) == get_num_groups(0) - 1)
      for (int i = 0; i < step_count + 2; i++)
        *task_counter(counters, i) = 0;
  }
}
