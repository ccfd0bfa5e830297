#include "raddle/embed/control.h"

#include "raddle/driver/sparse.h"
#include "raddle/embed/field.h"

namespace raddle {
namespace embed {
namespace {

LoopConfig config_of(const LoopRequest& request) {
  LoopConfig config = request.config;
  config.serial = config.serial || !request.is_parallel;
  if (!config.serial && !lang::can_be_parallel()) {
    lang::fail(ErrorKind::syntax,
               "parallel_for cannot stand inside an if_ or a loop, or after a return_; use for_, or move the condition "
               "inside the loop");
  }
  return config;
}

std::vector<lang::Expr> as_indices(std::vector<lang::Expr> indices, const LoopRequest& request) {
  for (lang::Expr& index : indices) index = as_index(index, request.index_type);
  return indices;
}

std::vector<lang::Expr> begin_loop(std::span<const lang::Range> ranges, const std::optional<lang::Expr>& step,
                                   const LoopRequest& request) {
  const LoopConfig config = config_of(request);
  return as_indices(
      step ? std::vector{lang::begin_for(ranges.front(), *step, config)} : lang::begin_for(ranges, config), request);
}

}  // namespace

lang::Expr as_index(const lang::Expr& value, Scalar index_type) {
  if (bit_width(value.scalar()) > bit_width(index_type)) {
    lang::fail(ErrorKind::type,
               "this may need 64-bit indices; cast the bound to int, or ask for them, as in parallel_for<std::int64_t> "
               "and Array<T, 1, std::int64_t>");
  }
  return lang::cast(value, index_type);
}

std::vector<lang::Expr> begin_for(std::span<const Range> ranges, const LoopRequest& request) {
  std::vector<lang::Range> bounds;
  for (const Range& range : ranges) {
    if (range.step && ranges.size() > 1) lang::fail(ErrorKind::syntax, "the ranges of a grid cannot have steps");
    bounds.push_back(range.bounds);
  }
  return begin_loop(bounds, ranges.front().step, request);
}

std::vector<lang::Expr> begin_for(const lang::ArrayRef& cells, const LoopRequest& request) {
  std::vector<lang::Range> bounds(cells.rank());
  for (int axis = 0; axis < cells.rank(); ++axis) {
    bounds[axis] = {cells.origin(axis), lang::apply(Opcode::add, {cells.origin(axis), cells.extent(axis)})};
  }
  return begin_loop(bounds, std::nullopt, request);
}

std::vector<lang::Expr> begin_for(const UntypedField& field, const LoopRequest& request) {
  const View& view = field.view();
  if (!view.is_virtual()) return begin_for(field.cells(), request);
  return as_indices(begin_for_virtual(view, config_of(request)), request);
}

std::vector<lang::Expr> begin_for(const SparseLevel& level, const LoopRequest& request) {
  return as_indices(level.begin_for({}, config_of(request)), request);
}

}  // namespace embed

void break_(const embed::Where& where) {
  embed::mark(where);
  lang::break_loop();
}

void continue_(const embed::Where& where) {
  embed::mark(where);
  lang::continue_loop();
}

}  // namespace raddle
