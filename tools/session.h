/* A compiled model with its tensors on a device, ready to execute. */
#ifndef TOOLS_SESSION_H
#define TOOLS_SESSION_H

#include "tools/model.h"
#include "tools/slot.h"

typedef struct {
  const char *inputs_path; /* NULL to draw the inputs */
  int64_t seed;
  int64_t extents[CLGEN_MAX_EXTENTS]; /* 0 leaves an extent at its bound */
  size_t rotation_bytes; /* copies of the variable inputs and outputs add up to more than this */
} SessionSettings;

/* clang-format off */
#define SESSION_OPTIONS(settings)                                                                  \
  {"inputs", "FILE", parse_text, &(settings).inputs_path,                                          \
   "a safetensors file with every input; else they are drawn"},                                    \
  {"seed", "NUMBER", parse_natural, &(settings).seed, "seed of the drawn inputs (default 0)"},     \
  {"extent", "N=VALUE", parse_extent, (settings).extents,                                          \
   "set run-time extent N; the default is its bound"}
/* clang-format on */

typedef struct {
  const Model *model;
  struct Step *steps; /* one for each partition */
  Slot *slots;        /* one for each of the model's ports */
  size_t copies;
  size_t executions;
} Session;

/* The model is fully supported, and compiled for this device. */
Session session_create(const Model *model, clgen_device *device, const SessionSettings *settings);
void session_destroy(Session *session);
const Slot *session_slot(const Session *session, uint64_t id);

/* Enqueues every partition once, on the next copy of the tensors. */
void session_execute(Session *session);
void session_wait(const Session *session);
/* Executes and waits. `times` has room for the model's launches. */
void session_profile(Session *session, clgen_launch_time *times);

#endif
