// What the view of a quantised field holds, and what a trace does with it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "driver/view_state.h"
#include "lang/context.h"
#include "passes/quantised_fields.h"
#include "raddle/driver/program.h"
#include "runtime/fork.h"

namespace raddle::driver {

struct QuantisedPart {
  /// As `passes::QuantisedComponent`.
  struct Component {
    View words;
    Packing packing;
    int member = 0;
    std::vector<std::int64_t> cells;
  };

  explicit QuantisedPart(std::vector<Component> components) : components(std::move(components)) {}

  const std::vector<Component> components;
  /// What the host launches to reach the field, by purpose.
  mutable std::map<std::string, Program> programs;
  mutable runtime::LongMutex mutex;
};

View quantised_component(const View& field, int number);
/// Throws unless they are all quantised.
View join_quantised(std::span<const View> components, const Shape& shape);
std::vector<lang::Expr> begin_for_quantised(const View& field, const lang::LoopConfig& config);

/// The quantised views that a trace has captured.
class QuantisedCaptures {
 public:
  [[nodiscard]] const std::vector<std::pair<View, lang::ArrayRef>>& views() const { return views_; }
  lang::ArrayRef add(const View& view, lang::Context& context);
  /// Replaces the traced kernel with one that uses their words. Returns the place of its first use of one, if any.
  std::optional<ir::LocationId> lower(lang::Context& context) const;

 private:
  std::vector<std::pair<View, lang::ArrayRef>> views_;
  passes::QuantisedFields fields_;
};

}  // namespace raddle::driver
