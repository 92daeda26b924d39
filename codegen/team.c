#include "codegen/team.h"

#include "base/numbers.h"

enum { EXCHANGE_RADIX = 8 };

static void exchange_through_scratch(TileFunction *function, const Team *team, const Expr *fold,
                                     const char *accumulator, int stride, int radix) {
  Emitter *e = function->emitter;
  const char *type = emit_value_type(fold->type);
  const char *partials = emit_name(e, "partials");
  emit_line(e, "local %s *%s = (local %s *)scratch;", type, partials, type);
  if (function->local_bytes)
    emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
  function->local_bytes =
      max64(function->local_bytes,
            dtype_bytes(fold->type, (int64_t)function->threads * (team->lane->max + 1)));
  const Index *own = index_mad(team->lane, function->threads, team->thread);
  emit_each(e, team->lane);
  emit_line(e, "%s[%s] = %s;", partials, emit_index(e, own), accumulator);
  emit_close(e);
  emit_line(e, "barrier(CLK_LOCAL_MEM_FENCE);");
  const Index *first =
      index_mad(index_modulo(index_over(team->thread, stride), radix), -stride, own);
  emit_each(e, team->lane);
  emit_line(e, "%s = %s[%s];", accumulator, partials, emit_index(e, first));
  const Index *other = index_plus(emit_unrolled(e, "other", radix - 1), 1);
  emit_accumulate(e, fold, accumulator,
                  formatted(e->program->arena, "%s[%s]", partials,
                            emit_index(e, index_mad(other, stride, first))));
  emit_close(e);
  emit_close(e);
}

void team_combine(TileFunction *function, const Team *team, const Expr *fold,
                  const char *accumulator) {
  Emitter *e = function->emitter;
  int stride = team->stride;
  const int end = stride * team->size;
  const int shuffled = (int)min64(end, e->target->shuffle_width);
  if (stride < shuffled && stride == ceil_power_of_two(stride)) {
    emit_line(e, "#pragma unroll");
    emit_open(e, "for (int distance = %d; distance < %d; distance *= 2)", stride, shuffled);
    emit_each(e, team->lane);
    emit_accumulate(e, fold, accumulator,
                    formatted(e->program->arena, "exchange_%s(%s, distance)",
                              emit_value_type(fold->type), accumulator));
    emit_close(e);
    emit_close(e);
    stride = shuffled;
  }
  while (stride < end) {
    const int radix = (int)min64(end / stride, EXCHANGE_RADIX);
    exchange_through_scratch(function, team, fold, accumulator, stride, radix);
    stride *= radix;
  }
}
