// An iteration for each element, or on a GPU for each run of 16 bytes. A transposition goes by tiles, since a load that
// runs down the columns of its array would use one element of each cache line that it fetches.
#include <algorithm>

#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/lang/simt.h"
#include "tensor/kernels.h"

namespace raddle::tensor {
namespace {

using lang::Expr;
using namespace lang::notation;

/// Fewer elements take about as long as a launch, however they use memory.
constexpr std::int64_t least_to_widen = 1 << 18;
constexpr std::size_t most_steps_to_widen = 64;

struct Tile {
  int side;
  int threads;
};

struct Transposition {
  int axis = -1;  ///< The one along which the loads are contiguous.
  std::vector<int> loads;
};

Transposition find_transposition(const Formula& formula, const std::vector<int>& axes, int least_side) {
  const IndexSpace& space = formula.space;
  Transposition found;
  if (axes.size() < 2 || space[axes.back()].extent < least_side) return found;
  for (int number = 0; number < std::ssize(formula.steps); ++number) {
    if (formula.steps[number].kind != Step::Kind::load) continue;
    const Index index = space.expanded(formula.steps[number].index);
    const auto along = std::ranges::find_if(axes, [&](int axis) { return std::abs(index.factor_of(axis)) == 1; });
    if (along == axes.end() || space[*along].extent < least_side) continue;
    if (std::abs(index.factor_of(axes.back())) < least_side || (found.axis >= 0 && found.axis != *along)) continue;
    found.axis = *along;
    found.loads.push_back(number);
  }
  return found;
}

/// A block reads a square of each transposed array along its rows, and takes it from shared memory by columns.
void trace_tiles(const Evaluator& start, const std::vector<int>& axes, std::span<const int> loads, Tile tile) {
  const Formula& formula = start.formula();
  const int down = axes[axes.size() - 2];
  const int across = axes.back();
  const std::vector<int> outer(axes.begin(), axes.end() - 2);
  const auto extent = [&](int axis) { return formula.space[axis].extent; };
  const auto tiles = [&](int axis) { return start.number((extent(axis) + tile.side - 1) / tile.side); };
  const std::array grid{start.number(formula.space.volume(outer)), tiles(down), tiles(across)};
  const Expr block = lang::begin_launch(grid, std::array{1, 1, tile.threads}).block;
  const Expr lane = lang::thread_index() % tile.side;

  const auto for_each_line = [&](bool lanes_run_down, const std::function<void(Evaluator&, const Expr&)>& body) {
    // A thread's lines are neighbours, so that the CPU takes a short vector for each lane instead of gathering.
    const int lines = tile.side * tile.side / tile.threads;
    for (int own = 0; own < lines; ++own) {
      const Expr line = (lang::thread_index() / tile.side * lines) + own;
      const Expr row = (lang::component(block, 1) * tile.side) + (lanes_run_down ? lane : line);
      const Expr column = (lang::component(block, 2) * tile.side) + (lanes_run_down ? line : lane);
      lib::when((row < extent(down)) & (column < extent(across)), [&] {
        Evaluator point = start;
        point.bind(outer, lang::component(block, 0));
        point.bind(down, row);
        point.bind(across, column);
        body(point, line);
      });
    }
  };
  std::vector<lang::ArrayRef> squares;
  for (const int load : loads) {
    // The extra column spreads each column over every bank.
    const std::array<std::int64_t, 2> shape{tile.side, tile.side + 1};
    squares.push_back(lang::shared_array(formula.steps[load].type.value_type(), shape));
  }
  for_each_line(true, [&](Evaluator& point, const Expr& line) {
    for (std::size_t k = 0; k < loads.size(); ++k) lib::at(squares[k], {line, lane}).store(point.value(loads[k]));
  });
  lang::block_barrier();
  for_each_line(false, [&](Evaluator& point, const Expr& line) {
    for (std::size_t k = 0; k < loads.size(); ++k) point.provide(loads[k], lib::at(squares[k], {lane, line}).load());
    point.store_outputs();
  });
  lang::end_loop();
}

/// How many neighbours a GPU's thread should take, so that it moves 16 bytes at a time.
int run_length(const Formula& formula, const std::vector<int>& axes) {
  const IndexSpace& space = formula.space;
  if (formula.scatter || space.volume(axes) < least_to_widen || formula.steps.size() > most_steps_to_widen) return 1;
  int bytes = 2;
  for (const Formula::Output& output : formula.outputs) bytes = std::max(bytes, output.array.type.bytes());
  for (const Step& step : formula.steps) {
    if (step.kind != Step::Kind::load) continue;
    Index rest = space.expanded(step.index);
    if (rest.factor_of(axes.back()) == 1) {
      rest.add({{{axes.back(), 1}}}, -1);
      bytes = std::max(bytes, step.type.bytes());
    }
    if (std::ranges::binary_search(space.dependencies(rest), axes.back())) return 1;
  }
  return space[axes.back()].extent % (16 / bytes) == 0 ? 16 / bytes : 1;
}

void trace_runs(const Evaluator& start, const std::vector<int>& axes, int run) {
  const lang::Range runs{start.number(0), start.number(start.formula().space.volume(axes) / run)};
  const Expr number = lang::begin_for({&runs, 1}, {.block_size = 256}).front();
  for (int item = 0; item < run; ++item) start.in_run(axes, number, run, item).store_outputs();
  lang::end_loop();
}

}  // namespace

void trace_elements(const Evaluator& start, const Machine& machine) {
  const Formula& formula = start.formula();
  std::vector<int> axes = formula.space.axes_of(formula.loop);
  const Tile tile = machine.is_gpu ? Tile{32, 128} : Tile{64, 1024};
  auto [axis, loads] = find_transposition(formula, axes, tile.side / 2);
  int room = lang::capabilities().shared_bytes / 2;
  std::erase_if(loads,
                [&](int load) { return (room -= formula.steps[load].type.bytes() * tile.side * (tile.side + 1)) < 0; });
  if (!loads.empty()) {
    std::erase(axes, axis);
    axes.insert(axes.end() - 1, axis);
    return trace_tiles(start, axes, loads, tile);
  }
  if (const int run = machine.is_gpu ? run_length(formula, axes) : 1; run > 1) return trace_runs(start, axes, run);
  for_each_point(start, axes, [](Evaluator& point) { point.store_outputs(); });
}

}  // namespace raddle::tensor
