#include "passes/cpu/gang_shuffle.h"

#include <algorithm>
#include <numeric>

#include "passes/blocks/thread_values.h"

namespace raddle::passes {

using namespace ir;

std::optional<std::vector<int>> shuffle_pattern(const Function& function, const GangBody& body, const Op& op,
                                                int width) {
  const Value thread = function[body.region].arguments[body.lane_axis];
  ThreadValues::Column threads(function[thread].range.high + 1);
  std::iota(threads.begin(), threads.end(), 0);
  ThreadValues values(function, threads.size());
  values.define(thread, std::move(threads));
  const std::optional<ThreadValues::Column>& from = values[function.operand(op, 1)];
  if (!from || !std::equal(from->begin() + width, from->end(), from->begin())) return std::nullopt;
  return std::vector<int>(from->begin(), from->begin() + width);
}

Value shuffle_lanes(Builder& out, Gang& gang, Value value, Value from) {
  if (!out.type(value).is_vector()) return value;
  if (out.type(from).is_vector()) return out.load_lanes(gang.spill(value), gang.all_on(), from);
  if (const std::optional<Bits> lane = out.function().constant(from))
    return out.extract(value, static_cast<int>(*lane));
  return out.load(gang.spill(value), {&from, 1});
}

}  // namespace raddle::passes
