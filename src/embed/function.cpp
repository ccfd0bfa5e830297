#include "raddle/embed/function.h"

#include <fmt/core.h>

#include <utility>

#include "raddle/lang/control.h"

namespace raddle {
namespace {

/// While one lives, it is where `return_` on this thread goes.
class ReturnTarget {
 public:
  ReturnTarget(int block, std::span<const lang::Place> results)
      : block_(block), results_(results), outer_(std::exchange(innermost, this)) {}
  ~ReturnTarget() { innermost = outer_; }
  ReturnTarget(const ReturnTarget&) = delete;
  ReturnTarget& operator=(const ReturnTarget&) = delete;

  static void leave_with(std::span<const lang::Expr> values) {
    if (innermost == nullptr) lang::fail(ErrorKind::syntax, "return_ must be inside a Kernel or a Function");
    innermost->store(values);
    lang::leave_block(innermost->block_);
  }

  void store(std::span<const lang::Expr> values) const {
    if (values.size() != results_.size()) {
      lang::fail(ErrorKind::type, fmt::format("return_ needs {} values here, not {}", results_.size(), values.size()));
    }
    for (std::size_t number = 0; number < values.size(); ++number) results_[number].store(values[number]);
  }

 private:
  static inline thread_local const ReturnTarget* innermost = nullptr;

  int block_;
  std::span<const lang::Place> results_;
  const ReturnTarget* outer_;
};

}  // namespace

std::vector<lang::Place> embed::trace_body(std::span<const ValueType> types, const ResultMaker& make_result,
                                           const TracedBody& body) {
  const int block = lang::begin_block();
  std::vector<lang::Place> results;
  for (const ValueType& type : types) results.push_back(make_result(block, type));
  const ReturnTarget target(block, results);
  target.store(body());
  lang::end_block();
  return results;
}

std::vector<lang::Place> embed::trace_call(std::span<const ValueType> types, const TracedBody& body,
                                           const Where& where) {
  mark(where);
  lang::enter_call();
  std::vector<lang::Place> results = trace_body(types, lang::declare_before, body);
  lang::leave_call();
  return results;
}

void return_(const embed::Where& where) {
  embed::mark(where);
  ReturnTarget::leave_with({});
}

void return_(const embed::Whole& value) { return_({value}); }

void return_(std::initializer_list<embed::Whole> tuple) {
  std::vector<lang::Expr> values;
  for (const embed::Whole& value : tuple) {
    embed::mark(value.where);
    values.insert(values.end(), value.leaves.begin(), value.leaves.end());
  }
  ReturnTarget::leave_with(values);
}

}  // namespace raddle
