#include "raddle/embed/operand.h"

#include "lang/context.h"
#include "raddle/embed/maths.h"
#include "raddle/lang/control.h"

namespace raddle::embed {

void mark(const Where& where) {
  const auto line = static_cast<int>(where.line());
  const auto column = static_cast<int>(where.column());
  if (!lang::Context::is_active()) {
    throw Error(ErrorKind::syntax, "this can be used only inside a kernel; on the host, a field has `get` and `set`",
                {{where.file_name(), line, column}});
  }
  lang::set_location(where.file_name(), line, column);
}

lang::Expr Source::read() const {
  const auto* value = std::get_if<lang::Expr>(&held_);
  return value != nullptr ? *value : place().load();
}

Source Source::element(std::initializer_list<lang::Expr> indices) const {
  const auto* value = std::get_if<lang::Expr>(&held_);
  return value != nullptr ? Source(lang::element(*value, indices)) : Source(place().element(indices));
}

Source Source::line(int axis, const lang::Expr& index) const {
  const auto* value = std::get_if<lang::Expr>(&held_);
  return value != nullptr ? Source(lang::line(*value, axis, index)) : Source(place().line(axis, index));
}

Source Source::pick(std::initializer_list<int> numbers, Shape shape) const {
  const auto* value = std::get_if<lang::Expr>(&held_);
  return value != nullptr ? Source(lang::pick(*value, numbers, shape)) : Source(place().pick(numbers, shape));
}

lang::Expr constant(const ValueType& type, const void* packed) {
  std::vector<lang::Expr> components(type.shape.size());
  for (const auto* next = static_cast<const std::byte*>(packed); lang::Expr& component : components) {
    component = lang::constant(type.scalar, read_bits(type.scalar, next));
    next += byte_size(type.scalar);
  }
  return lang::compose(type.shape, components);
}

Argument::Argument(std::initializer_list<Argument> parts, Shape shape, const Where& where) : where_(where) {
  std::vector<lang::Expr> values;
  for (const Argument& part : parts) values.push_back(part.value_);
  mark(where);
  value_ = lang::compose(shape, values);
}

const lang::Expr& Argument::use() const {
  mark(where_);
  return value_;
}

lang::Expr draw(lang::Expr (*distribution)(Scalar), const ValueType& type, const Where& where) {
  mark(where);
  std::vector<lang::Expr> components(type.shape.size());
  for (lang::Expr& component : components) component = distribution(type.scalar);
  return lang::compose(type.shape, components);
}

}  // namespace raddle::embed
