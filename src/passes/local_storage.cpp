#include "passes/local_storage.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "passes/effects.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr std::size_t few_arrays = 16;

/// A scope is a parallel loop, a routine, or the serial code between two. Its steps are the ops outside its loops, so
/// a whole loop is one step.
struct Lifetime {
  std::uint32_t scope = 0;
  std::uint32_t first_step = 0;
  std::uint32_t last_step = 0;
  bool escapes = false;  ///< Other scopes, other iterations or external code may use it.
};

class Lifetimes {
 public:
  explicit Lifetimes(const Function& function) : function_(function), lifetimes_(function.memories.size()) {
    visit(Function::body, false, false);
  }

  const Lifetime& operator[](MemoryId memory) const { return lifetimes_[memory.index]; }

 private:
  void visit(RegionId region, bool in_loop, bool is_nested_scope) {
    for (const OpId id : function_[region].ops) {
      const Op& op = function_[id];
      if (!in_loop) ++step_;
      if (touches_memory(op)) record(op, is_nested_scope);
      const bool is_scope = op.code == Opcode::parallel || op.code == Opcode::routine;
      if (is_scope) ++scope_;
      for (const RegionId inner : op.owned_regions())
        visit(inner, in_loop || op.is_loop(), is_nested_scope || is_scope);
      if (is_scope) ++scope_;
    }
  }

  void record(const Op& access, bool is_nested_scope) {
    Lifetime& lifetime = lifetimes_[access.memory.index];
    if (lifetime.first_step == 0) lifetime = {.scope = scope_, .first_step = step_};
    lifetime.last_step = step_;
    lifetime.escapes |= lifetime.scope != scope_ || access.code == Opcode::address_of ||
                        (is_nested_scope && function_[access.memory].space != Space::local);
  }

  const Function& function_;
  std::vector<Lifetime> lifetimes_;
  std::uint32_t scope_ = 0;
  std::uint32_t step_ = 0;
};

}  // namespace

std::vector<MemoryId> share_storage(const Function& function, const std::vector<MemoryId>& arrays) {
  std::vector<MemoryId> hosts(function.memories.size());
  if (arrays.size() <= few_arrays) return hosts;
  const Lifetimes lifetimes(function);
  std::vector<MemoryId> in_order = arrays;
  std::ranges::sort(in_order, {}, [&](MemoryId array) { return lifetimes[array].first_step; });

  // For each scope and type, the arrays that have storage of their own, by the last step at which it is in use.
  std::map<std::tuple<std::uint32_t, Scalar, std::int64_t>, std::multimap<std::uint32_t, MemoryId>> pools;
  for (const MemoryId array : in_order) {
    const Lifetime& lifetime = lifetimes[array];
    if (lifetime.escapes) continue;
    auto& pool = pools[{lifetime.scope, function[array].scalar, function[array].layout.span()}];
    MemoryId storage = array;
    const auto oldest = pool.begin();
    if (oldest != pool.end() && oldest->first < lifetime.first_step && function[oldest->second] == function[array]) {
      storage = hosts[array.index] = oldest->second;
      pool.erase(oldest);
    }
    pool.emplace(lifetime.last_step, storage);
  }
  return hosts;
}

}  // namespace raddle::passes
