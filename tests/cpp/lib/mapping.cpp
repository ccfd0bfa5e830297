#include "lib/mapping.h"

#include <array>

#include "raddle/driver/program.h"
#include "raddle/lang/control.h"

namespace raddle::test {

Numbers map_cells(const Device& device, const ValueType& type, Numbers& inputs,
                  const std::function<lang::Expr(const lang::Expr&)>& function) {
  for (double& input : inputs) input = bits_to_double(type.scalar, bits_from_double(type.scalar, input));
  const std::array cells = {std::ssize(inputs) / type.shape.size()};
  const View source = View::allocate(device, {Scalar::f64, type.shape}, cells);
  source.copy_from(inputs.data());

  Trace trace(device, "map_cells");
  const lang::ArrayRef from = trace.capture(source);
  const std::vector<lang::Expr> index = lang::begin_for(std::array{lang::Range{from.origin(0), from.extent(0)}});
  const lang::Expr result = function(lang::cast(from.at(index).load(), type.scalar));
  const View target = View::allocate(device, {Scalar::f64, result.shape()}, cells);
  trace.capture(target).at(index).store(result);
  lang::end_loop();
  trace.finish().launch({});

  Numbers outputs(cells[0] * result.shape().size());
  target.copy_to(outputs.data());
  return outputs;
}

lang::Expr concatenate(const std::vector<lang::Expr>& parts) {
  int size = 0;
  for (const lang::Expr& part : parts) size += part.shape().size();
  return lang::compose(Shape::vector(size), parts);
}

}  // namespace raddle::test
