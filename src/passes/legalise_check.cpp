// What no polyfill can make up for.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "passes/legalise.h"
#include "raddle/core/error.h"

namespace raddle::passes {
namespace {

using namespace ir;

class RecursionFinder {
 public:
  explicit RecursionFinder(const Function& function) : function_(function), routines_(function.routines()) {}

  void visit(std::int64_t number) {
    if (!is_running_.try_emplace(number, true).second) return;
    function_.walk(routines_.at(number)->regions[0], [&](const Op& op) {
      if (op.code != Opcode::call) return;
      visit(op.immediate);
      if (is_running_.at(op.immediate)) refuse(function_, op, "recurses", Feature::recursion);
    });
    is_running_[number] = false;
  }

 private:
  const Function& function_;
  const std::map<std::int64_t, const Op*> routines_;
  /// Of the routines that have been seen.
  std::map<std::int64_t, bool> is_running_;
};

}  // namespace

void refuse(const Function& function, const Op& op, std::string_view does, Feature feature) {
  throw Error(
      ErrorKind::device,
      fmt::format("kernel '{}' {}, but this device lacks the capability '{}'", function.name, does, name(feature)),
      function.locations->chain(op.location));
}

void check_features(const Function& function, const Capabilities& device) {
  RecursionFinder recursion(function);
  const auto is_double = [&](Value value) { return function.type(value).scalar == Scalar::f64; };
  function.walk(Function::body, [&](const Op& op) {
    if (op.code == Opcode::call && !device.has(Feature::recursion)) recursion.visit(op.immediate);
    if (op.code == Opcode::external && !device.has(Feature::external_code)) {
      refuse(function, op, "calls external code", Feature::external_code);
    }
    if (!device.has(Feature::float64) &&
        (std::ranges::any_of(function.operands(op), is_double) || std::ranges::any_of(op.results(), is_double))) {
      refuse(function, op, "uses f64", Feature::float64);
    }
  });
}

}  // namespace raddle::passes
