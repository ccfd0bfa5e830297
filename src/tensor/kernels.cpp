#include "tensor/kernels.h"

#include "driver/view_state.h"
#include "raddle/lang/control.h"

namespace raddle::tensor {
namespace {

lang::ArrayRef add_array(Trace& trace, const Formula::Array& array) {
  View::State example{.element = array.type.value_type(), .layout = Layout::row_major({&array.size, 1})};
  if (array.type.is_complex) example.layout = Layout::row_major(std::array<std::int64_t, 2>{array.size, 2});
  return trace.field_parameter(View::State::finish(std::move(example))).with(Bounds::unchecked);
}

const char* name_of(const Formula& formula) {
  if (formula.product) return "tensor_product";
  if (formula.scatter) return "tensor_scatter";
  return formula.reductions.empty() ? "tensor_elements" : "tensor_rows";
}

}  // namespace

Program trace(const Device& device, const Formula& formula, std::vector<Formula::Array>& workspaces) {
  Trace trace(device, name_of(formula));
  Parameters parameters;
  for (const Formula::Array& input : formula.inputs) parameters.inputs.push_back(add_array(trace, input));
  for (const Formula::Output& output : formula.outputs) parameters.outputs.push_back(add_array(trace, output.array));
  for (const Formula::Argument& argument : formula.arguments) {
    parameters.arguments.push_back(trace.value_parameter(argument.type.value_type()));
  }
  if (formula.outputs[0].array.size == 0) return trace.finish();
  const Evaluator start(formula, parameters);
  if (formula.product) {
    trace_product(start, device, [&](Scalar scalar, std::int64_t size) {
      return add_array(trace, workspaces.emplace_back(Formula::Array{.type = scalar, .size = size}));
    });
  } else {
    (formula.reductions.empty() ? trace_elements : trace_rows)(start, Machine(device));
  }
  return trace.finish();
}

void for_each_point(const Evaluator& outer, const std::vector<int>& axes, const std::function<void(Evaluator&)>& body) {
  Evaluator point = outer;
  if (axes.empty() && !lang::can_be_parallel()) return body(point);
  std::vector<lang::Range> ranges;
  ranges.reserve(axes.size());
  for (const int axis : axes) ranges.push_back({outer.number(0), outer.number(outer.formula().space[axis].extent)});
  if (axes.empty()) ranges.push_back({outer.number(0), outer.number(1)});
  // A row that nearly fills a short gang is still better there than gathered, as rows of 7 pixels are.
  constexpr int short_gang = 8;
  const std::int64_t row = axes.size() > 1 && lang::can_be_parallel() ? outer.formula().space[axes.back()].extent : 0;
  const std::vector<lang::Expr> indices =
      lang::begin_for(ranges, {.lanes = row > short_gang / 2 && row < short_gang ? short_gang : 0});
  for (std::size_t place = 0; place < axes.size(); ++place) point.bind(axes[place], indices[place]);
  body(point);
  lang::end_loop();
}

}  // namespace raddle::tensor
