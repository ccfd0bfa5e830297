// The functions of `lang` and `lib`, taking anything that converts to a value.
#include <fmt/format.h>
#include <nanobind/ndarray.h>

#include <string>

#include "convert.h"
#include "lists.h"
#include "raddle/lang/complex.h"
#include "raddle/lib/complex.h"
#include "raddle/lib/eigen.h"
#include "raddle/lib/functions.h"
#include "raddle/lib/geometry.h"
#include "raddle/lib/linear_algebra.h"
#include "raddle/lib/random.h"

namespace raddle::python {
namespace {

using lang::Expr;
using namespace nb::literals;

template <class>
using Operand = nb::handle;

/// Binds a function from values to a value, with these names for its parameters.
template <class... Parameters, class... Names>
void define(nb::module_& module, const char* name, Expr (*function)(Parameters...), Names... names) {
  module.def(
      name, [function](Operand<Parameters>... operands) { return wrap(function(to_expr(operands)...)); },
      nb::arg(names).none()...);
}

lang::Lazy lazily(nb::handle function) {
  return [function] { return to_expr(function()); };
}

/// A Python number in this type, without passing through the default one.
Expr typed_literal(nb::handle number, nb::handle dtype) {
  const auto [type, shape] = to_type(dtype);
  if (shape.is_complex) {
    const auto [real, imaginary] = to_complex_bits(type, number);
    return lang::make_complex(lang::constant(type, real), lang::constant(type, imaginary));
  }
  if (PyComplex_Check(number.ptr())) return lang::cast(to_expr(number), type);
  if (PyFloat_Check(number.ptr())) return lang::real(type, PyFloat_AsDouble(number.ptr()));
  const Bits bits = to_bits(type, number);
  if (is_integer(type) && !from_bits(type, bits).equal(number)) {
    lang::fail(ErrorKind::type, fmt::format("the integer {} does not fit in {}", nb::str(number).c_str(), name(type)));
  }
  return lang::constant(type, bits);
}

/// A draw, or one for each part of a complex number.
template <Expr (*distribution)(Scalar)>
nb::object draw(nb::handle dtype) {
  const auto [type, shape] = to_type(dtype);
  const Expr first = distribution(type);
  return wrap(shape.is_complex ? lang::make_complex(first, distribution(type)) : first);
}

void round_to_bf16(const nb::ndarray<const float, nb::c_contig, nb::device::cpu>& values,
                   const nb::ndarray<std::uint16_t, nb::c_contig, nb::device::cpu>& bits) {
  if (values.size() != bits.size()) throw Error(ErrorKind::internal, "two host arrays differ in size");
  for (std::size_t k = 0; k < values.size(); ++k) {
    bits.data()[k] = static_cast<std::uint16_t>(bits_from_double(Scalar::bf16, values.data()[k]));
  }
}

nb::dict opcodes() {
  nb::dict codes;
#define RADDLE_ELEMENTWISE(name, ...) codes[#name] = static_cast<int>(Opcode::name);
#include "raddle/core/ops.def"
  return codes;
}

void bind_language(nb::module_& module) {
  module.attr("opcodes") = opcodes();
  nb::dict scalar_codes;
  for (int code = 0; code < scalar_count; ++code)
    scalar_codes[std::string(name(static_cast<Scalar>(code))).c_str()] = code;
  for (const Scalar part : {Scalar::f32, Scalar::f64}) {
    const ValueType type{part, Shape::complex()};
    scalar_codes[to_string(type).c_str()] = type_code(type);
  }
  module.def("round_to_bf16", round_to_bf16);
  module.attr("scalar_codes") = scalar_codes;
  module.def("apply", [](int code, nb::handle operands) {
    return wrap(lang::apply(static_cast<Opcode>(code), to_exprs(operands)));
  });
  module.def("as_expr", [](nb::handle object) { return wrap(to_expr(object)); }, nb::arg().none());
  module.def("typed_literal", [](nb::handle number, nb::handle dtype) { return wrap(typed_literal(number, dtype)); });
  module.def(
      "coerce", [](nb::handle a, const ValueType& type) { return wrap(lang::coerce(to_expr(a), type)); },
      nb::arg().none(), nb::arg());
  module.def(
      "bit_cast", [](nb::handle a, nb::handle dtype) { return wrap(lang::bit_cast(to_expr(a), to_scalar(dtype))); },
      "obj"_a, "dtype"_a);
  module.def("compose",
             [](nb::handle shape, nb::handle parts) { return wrap(lang::compose(to_shape(shape), to_exprs(parts))); });
  define(module, "select", lang::select, "cond", "x1", "x2");
  define(module, "logical_not", lang::logical_not, "a");
  define(module, "bit_shr", lang::logical_shift_right, "x1", "x2");
  module.def(
      "choose",
      [](nb::handle condition, nb::handle then, nb::handle otherwise) {
        return wrap(lang::choose(to_expr(condition), lazily(then), lazily(otherwise)));
      },
      nb::arg().none(), nb::arg(), nb::arg());
  module.def("logical_and", [](nb::handle a, nb::handle b) { return wrap(lang::logical_and(to_expr(a), lazily(b))); });
  module.def("logical_or", [](nb::handle a, nb::handle b) { return wrap(lang::logical_or(to_expr(a), lazily(b))); });
}

void bind_routines(nb::module_& module) {
  module.def("random", draw<lib::random>);
  module.def("randn", draw<lib::randn>);
  module.def("identity", [](int size, nb::handle dtype) { return wrap(lib::identity(size, to_scalar(dtype))); });
  module.def("svd", [](nb::handle matrix) {
    const auto [u, sigma, v] = lib::svd(to_expr(matrix));
    return nb::make_tuple(wrap(u), wrap(sigma), wrap(v));
  });
  module.def("polar_decompose", [](nb::handle matrix) {
    const auto [rotation, stretch] = lib::polar_decompose(to_expr(matrix));
    return nb::make_tuple(wrap(rotation), wrap(stretch));
  });
  for (const auto& [name, function] : {std::pair{"sym_eig", &lib::sym_eig}, {"eig", &lib::eig}}) {
    module.def(name, [decompose = function](nb::handle matrix) {
      const auto [values, vectors] = decompose(to_expr(matrix));
      return nb::make_tuple(wrap(values), wrap(vectors));
    });
  }
  define(module, "solve", lib::solve, "matrix", "vector");
  module.def(
      "frexp",
      [](nb::handle x) {
        const auto [fraction, exponent] = lib::frexp(to_expr(x));
        return nb::make_tuple(wrap(fraction), wrap(exponent));
      },
      "x"_a);

  define(module, "make_complex", lang::make_complex, "real", "imag");
  define(module, "phase", lang::phase, "z");
  define(module, "ffs", lib::ffs, "x");
  define(module, "isnan", lib::isnan, "x");
  define(module, "isinf", lib::isinf, "x");
  define(module, "clamp", lib::clamp, "x", "xmin", "xmax");
  define(module, "mix", lib::mix, "x", "y", "a");
  define(module, "step", lib::step, "edge", "x");
  define(module, "smoothstep", lib::smoothstep, "edge0", "edge1", "x");
  define(module, "fract", lib::fract, "x");
  define(module, "sign", lib::sign, "x");
  define(module, "mod", lib::mod, "x", "y");
  define(module, "log2", lib::log2, "x");
  define(module, "radians", lib::radians, "x");
  define(module, "degrees", lib::degrees, "x");

  define(module, "distance", lib::distance, "x", "y");
  define(module, "reflect", lib::reflect, "x", "n");
  define(module, "refract", lib::refract, "x", "n", "eta");
  define(module, "vdir", lib::vdir, "ang");
  define(module, "rotation2d", lib::rotation2d, "ang");
  define(module, "translate", lib::translate, "dx", "dy", "dz");
  define(module, "scale", lib::scale, "sx", "sy", "sz");
  define(module, "rot_by_axis", lib::rot_by_axis, "axis", "ang");
  define(module, "rot_yaw_pitch_roll", lib::rot_yaw_pitch_roll, "yaw", "pitch", "roll");
  define(module, "rotation3d", lib::rotation3d, "ang_x", "ang_y", "ang_z");

  define(module, "cmul", lib::cmul, "z1", "z2");
  define(module, "cdiv", lib::cdiv, "z1", "z2");
  define(module, "cconj", lib::cconj, "z");
  define(module, "cinv", lib::cinv, "z");
  define(module, "csqrt", lib::csqrt, "z");
  define(module, "cexp", lib::cexp, "z");
  define(module, "clog", lib::clog, "z");
  define(module, "cpow", lib::cpow, "z", "n");
}

}  // namespace

void bind_library(nb::module_& module) {
  bind_language(module);
  bind_routines(module);
}

}  // namespace raddle::python
