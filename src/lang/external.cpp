// Reaching outside the language: addresses, threads and foreign code.
#include "raddle/lang/external.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "lang/complex_ops.h"
#include "lang/context.h"

namespace raddle::lang {

std::vector<Expr> call_external(const External& code, std::span<const Expr> arguments,
                                std::span<const ValueType> result_types) {
  Context& context = Context::current();
  const bool returns_several = result_types.size() > 1 || (!result_types.empty() && result_types[0].shape.rank > 0);
  if (code.kind == External::Kind::address && returns_several) {
    fail(ErrorKind::type, "a C function can return only a scalar; pass it an address to write the rest to");
  }
  // Unlike a vector's components, which a caller may list, C's complex parts travel differently on each processor.
  if (code.kind == External::Kind::address && std::ranges::any_of(arguments, is_complex)) {
    fail(ErrorKind::type, "a C function cannot take a complex number; pass its parts, or its address");
  }
  std::vector<External>& known = context.builder.function().externals;
  const std::int64_t number = std::ranges::find(known, code) - known.begin();
  if (number == std::ssize(known)) known.push_back(code);
  return context.emit_call(Opcode::external, number, {}, arguments, result_types);
}

std::string read_module(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  std::ostringstream bytes;
  if (!(bytes << file.rdbuf())) fail(ErrorKind::argument, "cannot read an LLVM module from '" + path + "'");
  return std::move(bytes).str();
}

Expr Place::address() const {
  Context& context = Context::current();
  ir::Builder& out = context.builder;
  ir::Values subscript = cell_.components();
  check_scope();
  if (out.function()[memory_].space != ir::Space::argument) {
    fail(ErrorKind::type, "only a cell of a field or an array has an address, and this is a variable");
  }
  if (has_component_axis_) subscript.push_back(numbers_.components().front());
  const ir::Type result = Scalar::u64;
  const auto locate = [&] {
    return out.emit(Opcode::address_of, {&result, 1}, subscript, {.memory = memory_}).results();
  };
  const auto null = [&] { return ir::Values{out.constant(result, 0)}; };
  return context.wrap(out.if_(in_range_ ? in_range_ : out.boolean(true), locate, null).front());
}

Expr global_thread_index() {
  Context& context = Context::current();
  const ir::Type result = Scalar::i32;
  return context.wrap(context.builder.emit(Opcode::global_thread, {&result, 1}, {}).result());
}

}  // namespace raddle::lang
