#include "raddle/embed/recursive.h"

#include <atomic>
#include <bit>
#include <cstdint>

namespace raddle::embed {

const void* new_routine_identity() {
  static std::atomic<std::uintptr_t> count = 0;
  return std::bit_cast<const void*>(++count);
}

std::vector<lang::Place> trace_routine_call(const void* identity, const std::vector<lang::Expr>& arguments,
                                            std::span<const ValueType> types, const lang::RoutineBody& body,
                                            const Where& where) {
  const auto with_returns = [&](std::span<const lang::Expr> parameters) {
    std::vector<lang::Expr> values;
    for (const lang::Place& result : trace_call(types, [&] { return body(parameters); }, where)) {
      values.push_back(result.load());
    }
    return values;
  };
  mark(where);
  std::vector<lang::Place> results;
  for (const lang::Expr& value : lang::call(identity, arguments, types, with_returns)) {
    results.push_back(lang::declare(value));
  }
  return results;
}

}  // namespace raddle::embed
