// Between Python's objects and the arguments of tensors' functions.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <functional>

#include "module.h"
#include "raddle/tensor/tensor.h"

namespace raddle::python {

/// From a Python or NumPy scalar.
std::optional<tensor::Number> find_number(nb::handle object);
// These throw a type error for anything else.
tensor::Number to_number(nb::handle object);
const Tensor& to_tensor(nb::handle object);
tensor::Operand to_operand(nb::handle object);
std::vector<Tensor> to_tensors(nb::handle sequence);
/// With the line of the user's that is running.
tensor::Located to_located(nb::handle object);

/// How `checked` takes a parameter from Python.
template <class Parameter>
struct Taken {
  using As = Parameter;
  static constexpr std::identity convert{};
};
template <auto function>
struct TakenBy {
  using As = nb::handle;
  static constexpr auto convert = function;
};
template <>
struct Taken<const Tensor&> : TakenBy<to_tensor> {};
template <>
struct Taken<const std::vector<Tensor>&> : TakenBy<to_tensors> {};
template <>
struct Taken<const tensor::Located&> : TakenBy<to_located> {};
template <>
struct Taken<const tensor::Operand&> : TakenBy<to_operand> {};
template <>
struct Taken<const tensor::Number&> : TakenBy<to_number> {};

/// The function to bind, so that a wrong argument gets our error, and not nanobind's list of signatures.
template <class Result, class... Parameters>
auto checked(Result (*function)(Parameters...)) {
  return [function](Taken<Parameters>::As... arguments) {
    return function(Taken<Parameters>::convert(std::forward<decltype(arguments)>(arguments))...);
  };
}

nb::handle from_type(tensor::Type type);

/// `module` is `raddle.tensor._core`.
void bind_tensor_functions(nb::module_& module);

}  // namespace raddle::python

template <>
struct nanobind::detail::type_caster<raddle::tensor::Type> {
  NB_TYPE_CASTER(raddle::tensor::Type, const_name("DataType"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    int code = 0;
    if (!try_cast(getattr(source, "_code", none()), code)) return false;
    value = {static_cast<raddle::Scalar>(code % raddle::scalar_count), code >= raddle::scalar_count};
    return true;
  }
  static handle from_cpp(raddle::tensor::Type type, rv_policy /*policy*/, cleanup_list* /*cleanup*/) {
    return raddle::python::from_type(type).inc_ref();
  }
};
