/* What wraps tile functions: as kernels of their own, or as tasks of one launch. */

#define TILE_FUNCTION static inline __attribute__((always_inline)) void

static inline int work_item(void) {
  return get_local_id(0);
}

/* One kernel of a launch of tasks. The next row ends its ranges. */
typedef struct {
  int first_task, function, first_operand, first_wait;
} Step;

/* An earlier step, and how many tiles it has. */
typedef struct {
  uint step, tiles;
} Wait;

typedef struct {
  global uint *counters;
  constant Wait *waits;
  int wait_count;
  int next; /* the group's next task, which its first work-item alone knows */
} Task;

/* Each counter has 128 bytes to itself: tasks drawn, groups gone, then each step's tiles done. */
static inline global uint *task_counter(const Task *task, int number) {
  return task->counters + 32 * number;
}

static inline void device_fence(void) {
  mem_fence(CLK_GLOBAL_MEM_FENCE);
}

static inline uint load_acquire(global uint *counter) {
  const uint value = atomic_add(counter, 0);
  device_fence();
  return value;
}

static inline void increment_release(global uint *counter) {
  device_fence();
  atomic_inc(counter);
}

static inline void draw_first_task(const Task *task, local int *drawn) {
  if (get_local_id(0) == 0)
    *drawn = atomic_inc(task->counters);
  barrier(CLK_LOCAL_MEM_FENCE);
}

/* Returns once the task may touch its tensors. The next task is drawn now, to arrive meanwhile. */
static inline void await_inputs(Task *task) {
  if (get_local_id(0) == 0) {
    for (int i = 0; i < task->wait_count; i++)
      while (load_acquire(task_counter(task, 2 + task->waits[i].step)) < task->waits[i].tiles)
        ;
    task->next = atomic_inc(task->counters);
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

static inline void finish_task(const Task *task, int step, local int *drawn) {
  if (get_local_id(0) == 0)
    *drawn = task->next;
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (get_local_id(0) == 0)
    increment_release(task_counter(task, 2 + step));
  end_task_loop();
}

/* PoCL hangs unless a barrier ends the loop's body. */
static inline void end_task_loop(void) {
  barrier(CLK_LOCAL_MEM_FENCE);
}

/* The last group to leave zeroes the counters for the next execution. */
static inline void leave_tasks(const Task *task, int step_count) {
  if (get_local_id(0) == 0) {
    device_fence();
    if (atomic_inc(task_counter(task, 1)) == get_num_groups(0) - 1) {
      device_fence();
      for (int i = 0; i < step_count + 2; i++)
        *task_counter(task, i) = 0;
    }
  }
}
