#include "algorithms/scan.h"

#include <fmt/core.h>

#include <utility>

#include "algorithms/sweep.h"
#include "driver/view_state.h"
#include "lang/notation.h"
#include "lib/combiners.h"
#include "lib/statements.h"
#include "raddle/driver/no_derivative.h"

namespace raddle {
namespace {

using namespace algorithms;
using namespace lang::notation;
using lang::Expr;

void check_target(const View& to, const View& from, std::string_view algorithm) {
  if (to.element_type() == from.element_type()) return;
  reject(
      fmt::format("{} of {} cannot write {}", algorithm, to_string(from.element_type()), to_string(to.element_type())));
}

Sweep::Read reader(const Cells& cells) {
  return [&](const Expr& index) { return cells.at({index}).load(); };
}

}  // namespace

void algorithms::check_combiner(Opcode combiner, const ValueType& element) {
  if (element.scalar == Scalar::u1 && combiner == Opcode::add) reject("a sum needs numbers, not u1");
  if (const auto objection = lib::objection_to(combiner, element)) reject(*objection);
}

std::vector<Bits> algorithms::reduce_all(const View& cells, Opcode combiner) {
  const Device& device = device_of(cells);
  check_combiner(combiner, cells.element_type());
  Scratch scratch(device);
  const Sweep sweep(device, cells.element_type(), combiner);
  const bool is_long = !std::in_range<std::int32_t>(cells.cell_count());
  const auto body = [&](const Parameters& parameters) {
    const Cells& numbers = parameters.arrays[0];
    const auto extent = [&](int axis) { return lang::cast(numbers.extent(axis), is_long ? Scalar::i64 : Scalar::i32); };
    Expr count = extent(0);
    for (int axis = 1; axis < cells.rank(); ++axis) count = count * extent(axis);
    const auto read = [&](const Expr& position) {
      std::vector<Expr> indices(cells.rank(), position);
      for (int axis = cells.rank() - 1; axis > 0; --axis) {
        indices[axis - 1] = indices[axis] / extent(axis);
        indices[axis] = indices[axis] - indices[axis - 1] * extent(axis);
      }
      return numbers.at(indices).load();
    };
    sweep.total(count, parameters.arrays[1], read, parameters.add_result(cells.element_type()));
  };
  return launch_for_bits(sweep.name(is_long ? "reduce_long" : "reduce"), {cells, sweep.work_for_total(scratch)}, {},
                         body);
}

std::vector<Bits> reduce_cells(const View& cells, Opcode combiner) {
  length_of(cells, "the cells of a reduction");
  return reduce_all(cells, combiner);
}

void algorithms::scan_first(std::int64_t count, const View& to, const View& from, Opcode combiner, Scan kind,
                            Scratch& scratch) {
  for (const View& cells : {from, to})
    refuse_derivative(cells, "a scan", "under a tape, give it its own gradient, or use no_grad");
  if (count == 0) return;
  const Sweep sweep(device_of(from), from.element_type(), combiner, Sweep::Tiles::longer);
  const std::string name = sweep.name(kind == Scan::inclusive ? "inclusive_scan" : "exclusive_scan");
  launch(name, {from, to, sweep.work_for_scan(scratch, count)}, {count}, [&](const Parameters& parameters) {
    const Cells& numbers = parameters.arrays[0];
    sweep.scan(lang::cast(parameters.numbers[0], numbers.extent().scalar()), parameters.arrays[2], reader(numbers),
               [&](const Expr& index, const Expr& own, const Expr& before) {
                 parameters.arrays[1].at({index}).store(kind == Scan::inclusive ? lang::apply(combiner, {before, own})
                                                                                : before);
               });
  });
}

void scan(const View& to, const View& from, Opcode combiner, Scan kind) {
  Scratch scratch(device_of(from));
  const std::int64_t length = length_of(from, "the cells of a scan");
  check_combiner(combiner, from.element_type());
  check_target(to, from, "a scan");
  if (length_of(to, "the cells of a scan") != length) {
    reject(fmt::format("a scan of {} cells writes as many, not {}", length, to.cell_count()));
  }
  if (!driver::same_cells(to.state(), from.state())) reject_overlap(to, from, "the cells that a scan reads and writes");
  scan_first(length, to, from, combiner, kind, scratch);
}

void prefix_sum(const View& cells, std::optional<std::int64_t> count) {
  Scratch scratch(device_of(cells));
  const std::int64_t length = length_of(cells, "the cells of a prefix sum");
  const std::int64_t used = count.value_or(length);
  if (used < 0 || used > length) reject(fmt::format("cannot sum the first {} of {} cells", used, length));
  if (cells.element_type().scalar == Scalar::u1) reject("a prefix sum needs numbers, not u1");
  scan_first(used, cells, cells, Opcode::add, Scan::inclusive, scratch);
}

std::int64_t compact(const View& to, const View& from, const View& flags) {
  const Device& device = device_of(from);
  const std::int64_t length = length_of(from, "the cells of a compaction");
  length_of(to, "the cells of a compaction");
  check_target(to, from, "a compaction");
  if (length_of(flags, "the flags of a compaction") != length || flags.element_type().shape.rank > 0) {
    reject(fmt::format("a compaction of {} cells needs a scalar flag for each", length));
  }
  for (const View& read : {from, flags}) reject_overlap(to, read, "the cells that a compaction reads and writes");
  if (length == 0) return 0;

  Scratch scratch(device);
  const ValueType counter{needs_wide_indices(from) ? Scalar::i64 : Scalar::i32, {}};
  const Sweep sweep(device, counter, Opcode::add);
  const auto body = [&](const Parameters& parameters) {
    const std::vector<Cells>& arrays = parameters.arrays;
    const lang::Place kept = parameters.add_result(counter);
    const Expr count = arrays[0].extent();
    sweep.scan(
        count, arrays[3],
        [&](const Expr& index) { return lang::cast(unequal(arrays[1].at({index}).load(), 0), counter.scalar); },
        [&](const Expr& index, const Expr& own, const Expr& before) {
          lib::when(unequal(own, 0) & (before < arrays[2].extent()),
                    [&] { arrays[2].at({before}).store(arrays[0].at({index}).load()); });
          lib::when(equal(index, count - 1), [&] { kept.store(before + own); });
        });
  };
  return static_cast<std::int64_t>(
      launch_for_bits("compact", {from, flags, to, sweep.work_for_scan(scratch, length)}, {}, body)[0]);
}

}  // namespace raddle
