#include "passes/cpu/row_walks.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "core/cache_line.h"
#include "passes/loops.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr int longest_step_bytes = 8;
/// Between rows any nearer or further apart, prefetching measured little faster. And rows that are chosen by a lookup
/// seldom fall in this range.
constexpr int shortest_pitch_bytes = 32;
constexpr int longest_pitch_bytes = 4096;
/// Rows start in the middle of lines, and the next gang's may be longer, so more is fetched than a turn reads.
constexpr int lead = 2;

/// A loop that lanes leave at different times counts its turns in a carried value.
std::optional<RowWalk> with_counter(const Function& task, const Op& loop) {
  const Region& body = task[loop.regions[0]];
  if (loop.code == Opcode::for_) return RowWalk{.counter = body.arguments[0], .first_count = task.operand(loop, 0)};
  for (std::uint32_t k = 0; k < body.yields.size(); ++k) {
    const Value carried = body.arguments[k];
    const Type type = task.type(carried);
    if (is_integer(type.scalar) && !type.is_vector() && Affine::of(task, body.yields[k]) == Affine{{{carried}}, 1}) {
      return RowWalk{.counter = carried, .first_count = task.operand(loop, k)};
    }
  }
  return std::nullopt;
}

std::optional<RowWalk> with_gather(const Function& task, const Op& gather, RowWalk walk) {
  Value offsets = task.subscript(gather)[0];
  // Idle lanes may have been sent to a harmless place.
  if (const Op* choice = task.match(offsets, Opcode::select)) offsets = task.operand(*choice, 1);
  walk.gather = &gather;
  for (const auto& [value, coefficient] : Affine::of(task, offsets).terms) {
    if (!is_inside(task, value, task[walk.counter].region)) {
      walk.rows.add(value, coefficient);
      continue;
    }
    const Op* const splat = task.match(value, Opcode::splat);
    if (splat == nullptr) return std::nullopt;
    const Affine scalar = Affine::of(task, task.operand(*splat, 0));
    const std::optional<std::uint64_t> step = scalar.step_along(task, walk.counter);
    if (!step) return std::nullopt;
    walk.step_bytes +=
        std::int64_t{static_cast<std::int32_t>(*step * coefficient)} * byte_size(task[gather.memory].scalar);
    for (const auto& [term, factor] : scalar.terms) {
      walk.common.add(term == walk.counter ? walk.first_count : term, factor * coefficient);
    }
  }
  if (walk.rows.terms.empty() || walk.step_bytes <= 0 || walk.step_bytes > longest_step_bytes) return std::nullopt;
  return walk;
}

}  // namespace

std::vector<RowWalk> find_row_walks(const Function& task, const Op& loop) {
  const std::optional<RowWalk> counted = with_counter(task, loop);
  if (!counted) return {};
  std::vector<RowWalk> walks;
  for (const OpId id : task[loop.regions[0]].ops) {
    const Op& op = task[id];
    if (op.code != Opcode::load_lanes || !task.type(task.subscript(op)[0]).is_vector()) continue;
    if (std::optional<RowWalk> walk = with_gather(task, op, *counted)) walks.push_back(std::move(*walk));
  }
  return walks;
}

NextRows::NextRows(const Function& task, RowWalk walk, Builder& out, ValueMap map)
    : walk_(std::move(walk)),
      out_(out),
      map_(std::move(map)),
      width_(task.type(walk_.gather->result()).lanes),
      scalar_bytes_(byte_size(task[walk_.gather->memory].scalar)) {
  using enum Opcode;
  const Scalar type = task.type(walk_.counter).scalar;
  const Value rows = walk_.rows.emit(out, {type, width_}, map_);
  const Value first = out.extract(rows, 0);
  pitch_ = out.apply(sub, {out.extract(rows, 1), first});
  start_ =
      out.apply(add, {out.apply(add, {first, walk_.common.emit(out, type, map_)}), out.apply(mul, pitch_, width_)});
  is_table_ = out.apply(bit_and, {out.apply(le, {out.integer(type, shortest_pitch_bytes / scalar_bytes_), pitch_}),
                                  out.apply(le, pitch_, longest_pitch_bytes / scalar_bytes_)});
}

// Column by column, so that the unused ends of the rows stay where they are.
void NextRows::prefetch() const {
  using enum Opcode;
  const std::int64_t lines = std::max<std::int64_t>(lead * walk_.step_bytes * width_ / cache_line_bytes, 1);
  out_.if_(is_table_, [&] {
    const Value done = out_.apply(mul, out_.apply(sub, {map_(walk_.counter), map_(walk_.first_count)}), lines);
    for (std::int64_t line = 0; line < lines; ++line) {
      const Value number = out_.apply(add, done, line);
      const Value row = out_.apply(bit_and, number, width_ - 1);
      const Value column = out_.apply(shr, number, std::countr_zero(static_cast<unsigned>(width_)));
      const Value row_start = out_.apply(add, {start_, out_.apply(mul, {row, pitch_})});
      const Value offset = out_.apply(add, {row_start, out_.apply(mul, column, cache_line_bytes / scalar_bytes_)});
      out_.emit(Opcode::prefetch, {}, {&offset, 1}, {walk_.gather->immediate, walk_.gather->memory});
    }
  });
}

}  // namespace raddle::passes
