#include "tools/reorder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* ---- Reading ---- */

static clgen_tensor parse_shape(const char *text) {
  int64_t dims[CLGEN_MAX_RANK];
  int rank = 0;
  for (const char *next = text; rank < CLGEN_MAX_RANK && *next >= '0' && *next <= '9';) {
    char *end;
    dims[rank++] = strtoll(next, &end, 10);
    if (!*end)
      return clgen_tensor_make(0, CLGEN_F32, rank, dims);
    next = *end == 'x' ? end + 1 : end;
  }
  fail_usage("expected a shape of up to %d dimensions, such as 2x32x5x5", CLGEN_MAX_RANK);
}

static void describe(clgen_tensor *tensor, const char *type, const char *tag) {
  if (type && clgen_dtype_parse(type, &tensor->type) != CLGEN_OK)
    fail_usage("%s", clgen_last_error());
  require(clgen_tensor_set_format(tensor, tag));
}

bool reorder_parse(const ReorderSettings *settings, Operands operands, clgen_reorder_info *info) {
  if (!settings->is_chosen && (settings->source_type || settings->destination_type))
    fail_usage("--from-type and --to-type go with --reorder");
  if (!settings->is_chosen)
    return false;
  if (operands.count != 3)
    fail_usage("--reorder expects a shape and two format tags, such as 2x32x5x5 abcd aBcd16b");
  *info = (clgen_reorder_info){.source = parse_shape(operands.items[0])};
  describe(&info->source, settings->source_type, operands.items[1]);
  info->destination = info->source;
  info->destination.id = 1;
  describe(&info->destination, settings->destination_type, operands.items[2]);
  return true;
}

Model reorder_model(const clgen_reorder_info *info, const ModelSettings *settings) {
  clgen_graph *graph = NULL;
  require(clgen_reorder_graph(info, &graph));
  return model_of_graph("reorder", graph, settings);
}

/* ---- Printing ---- */

static clgen_blocking blocking_of(const clgen_tensor *tensor) {
  clgen_blocking blocking;
  require(clgen_tensor_blocking(tensor, &blocking));
  return blocking;
}

static void print_numbers(FILE *out, const char *label, int count, const int64_t *numbers,
                          const char *separator) {
  for (int i = 0; i < count; i++)
    fprintf(out, "%s%" PRId64, i ? separator : label, numbers[i]);
}

/* Such as "f32 2x20x5x5 aBcd16b, padded to 2x32x5x5, strides 800 400 80 16". */
static void print_layout(FILE *out, const clgen_tensor *tensor) {
  const clgen_blocking blocking = blocking_of(tensor);
  char tag[CLGEN_MAX_FORMAT];
  fputs(clgen_dtype_name(tensor->type), out);
  print_numbers(out, " ", blocking.rank, blocking.dims, "x");
  if (clgen_tensor_format(tensor, tag) == CLGEN_OK)
    fprintf(out, " %s", blocking.rank ? tag : "scalar");
  if (memcmp(blocking.dims, blocking.padded_dims, sizeof blocking.dims) != 0)
    print_numbers(out, ", padded to ", blocking.rank, blocking.padded_dims, "x");
  print_numbers(out, ", strides ", blocking.rank, blocking.strides, " ");
}

static void print_pair(const char *title, const clgen_reorder_info *info) {
  printf("// %s\n//   from ", title);
  print_layout(stdout, &info->source);
  printf("\n//   to   ");
  print_layout(stdout, &info->destination);
  putchar('\n');
}

void reorder_print(const clgen_reorder_info *info) {
  clgen_reorder_info simple = *info;
  require(clgen_reorder_normalize(&simple.source, &simple.destination));
  print_pair("Reorder", info);
  print_pair("Normalized", &simple);
  putchar('\n');
}

/* ---- Drawing ---- */

enum { COLUMNS = 32, MOST_CELLS = 16 * COLUMNS, CELL_WIDTH = 34, CELL_HEIGHT = 20, MARGIN = 44 };

/* The coordinates of what lies at an offset of a layout with no gaps. False for padding. */
static bool locate(const clgen_blocking *blocking, int64_t offset, int64_t *coords) {
  bool is_element = true;
  for (int dim = 0; dim < blocking->rank; dim++) {
    int64_t weight = 1, rest = offset;
    coords[dim] = 0;
    for (int i = blocking->inner_count - 1; i >= 0; rest /= blocking->inner_sizes[i--])
      if (blocking->inner_dims[i] == dim) {
        coords[dim] += rest % blocking->inner_sizes[i] * weight;
        weight *= blocking->inner_sizes[i];
      }
    coords[dim] += offset / blocking->strides[dim] % (blocking->padded_dims[dim] / weight) * weight;
    is_element &= coords[dim] < blocking->dims[dim];
  }
  return is_element;
}

static int64_t cell_count(const clgen_blocking *blocking) {
  int64_t count = 1;
  for (int dim = 0; dim < blocking->rank; dim++)
    count *= blocking->padded_dims[dim];
  return count;
}

static int shown_cells(const clgen_blocking *blocking) {
  return cell_count(blocking) < MOST_CELLS ? (int)cell_count(blocking) : MOST_CELLS;
}

static int buffer_height(const clgen_blocking *blocking) {
  return (shown_cells(blocking) + COLUMNS - 1) / COLUMNS * CELL_HEIGHT + MARGIN;
}

static int fastest_dim(const clgen_blocking *blocking) {
  int64_t coords[CLGEN_MAX_RANK] = {0};
  if (cell_count(blocking) > 1)
    locate(blocking, 1, coords);
  int dim = 0;
  while (dim + 1 < blocking->rank && !coords[dim])
    dim++;
  return dim;
}

static void draw_cell(FILE *out, const clgen_blocking *blocking, int offset, int top, int hue_dim) {
  const int x = MARGIN + offset % COLUMNS * CELL_WIDTH, y = top + offset / COLUMNS * CELL_HEIGHT;
  int64_t coords[CLGEN_MAX_RANK] = {0}, element = 0;
  const bool is_element = locate(blocking, offset, coords);
  for (int dim = 0; dim < blocking->rank; dim++)
    element = element * blocking->dims[dim] + coords[dim];
  if (offset % COLUMNS == 0)
    fprintf(out, "<text x='%d' y='%d' fill='#777'>%d</text>\n", x - 20, y + 14, offset);
  static const char *const colours[] = {"#8dd3c7", "#ffffb3", "#bebada", "#fb9a8f",
                                        "#a6cee3", "#fdbf6f", "#b3de69", "#fccde5"};
  fprintf(out, "<rect x='%d' y='%d' width='%d' height='%d' stroke='white' fill='%s'/>\n", x, y,
          CELL_WIDTH, CELL_HEIGHT, is_element ? colours[coords[hue_dim] % 8] : "#ddd");
  if (is_element)
    fprintf(out, "<text x='%d' y='%d'%s>%" PRId64 "</text>\n", x + CELL_WIDTH / 2, y + 14,
            element > 99999 ? " font-size='6'" : "", element);
}

static void open_caption(FILE *out, int y) {
  fprintf(out, "<text x='%d' y='%d' font-size='14' text-anchor='start'>", MARGIN, y);
}

static void draw_buffer(FILE *out, const char *title, const clgen_tensor *tensor, int top,
                        int hue_dim) {
  const clgen_blocking blocking = blocking_of(tensor);
  open_caption(out, top - 8);
  fprintf(out, "%s: ", title);
  print_layout(out, tensor);
  fprintf(out, " (%d of %" PRId64 " places)</text>\n", shown_cells(&blocking),
          cell_count(&blocking));
  for (int offset = 0; offset < shown_cells(&blocking); offset++)
    draw_cell(out, &blocking, offset, top, hue_dim);
}

void reorder_draw(const clgen_reorder_info *info, const char *path) {
  const clgen_blocking from = blocking_of(&info->source), to = blocking_of(&info->destination);
  const int middle = MARGIN + buffer_height(&from), bottom = middle + buffer_height(&to);
  const int hue_dim = fastest_dim(&to);
  char *drawing = NULL;
  size_t size = 0;
  FILE *out = open_memstream(&drawing, &size);
  if (!out)
    fail("cannot write %s: %s", path, strerror(errno));
  fprintf(out,
          "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-size='10' "
          "font-family='sans-serif' text-anchor='middle'>\n"
          "<rect width='100%%' height='100%%' fill='white'/>\n",
          COLUMNS * CELL_WIDTH + 2 * MARGIN, bottom);
  draw_buffer(out, "From", &info->source, MARGIN, hue_dim);
  draw_buffer(out, "To", &info->destination, middle, hue_dim);
  open_caption(out, bottom - 16);
  fprintf(out,
          "Cells are in memory order and show each element's row-major number. "
          "Colour follows dimension %c; grey is padding.</text>\n</svg>\n",
          'a' + hue_dim);
  const bool has_failed = ferror(out);
  if (fclose(out) != 0 || has_failed)
    fail("cannot write %s: %s", path, strerror(errno));
  const clgen_status status = clgen_file_save(path, drawing, size);
  free(drawing);
  require(status);
}
