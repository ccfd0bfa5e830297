// Heat spreads through a plate, by kernels that were written in Python:
//
//   python save_heat.py heat.raddle
//   cc heat.c -lraddle_runtime -o heat && ./heat heat.raddle
#include <raddle/deploy/c_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { size = 128, steps = 200 };

static float plates[2][size][size];

static void check(raddle_status status) {
  if (status == RADDLE_OK) return;
  fprintf(stderr, "%s\n", raddle_error());
  exit(EXIT_FAILURE);
}

static raddle_operand plate(int step) {
  static const int64_t extents[] = {size, size};
  return (raddle_operand){RADDLE_F32, plates[step % 2], RADDLE_WRITABLE, 2, extents, NULL};
}

int main(int argc, char** argv) {
  raddle_module* module;
  check(raddle_open(argc > 1 ? argv[1] : "heat.raddle", NULL, &module));

  plates[0][size / 2][size / 2] = 1000;
  const float rate = 0.2f;
  for (int step = 0; step < steps; ++step) {
    const raddle_operand operands[] = {plate(step + 1), plate(step), {.scalar = RADDLE_F32, .data = &rate}};
    check(raddle_launch(module, "diffuse", operands, 3));
  }

  float heat;
  const raddle_operand operands[] = {plate(steps), {.scalar = RADDLE_F32, .data = &heat, .flags = RADDLE_WRITABLE}};
  check(raddle_launch(module, "total", operands, 2));
  printf("on %s: total %.0f, centre %.2f\n", raddle_target(module), heat, plates[steps % 2][size / 2][size / 2]);
  raddle_close(module);
}
