#pragma once

#include <memory>
#include <optional>
#include <string>

#include "raddle/driver/module_builder.h"
#include "raddle/driver/program.h"
#include "raddle/embed/field.h"
#include "raddle/embed/function.h"
#include "raddle/embed/struct_members.h"

namespace raddle {
namespace embed {

/// One argument of a launch.
struct Passed {
  enum class Kind : std::uint8_t { value, array, field };
  Kind kind = Kind::value;
  ValueType type;
  const void* packed = nullptr;
  const View* view = nullptr;
};

/// A `Kernel` without its types: a program for each device and each set of layouts that it has been launched with.
class UntypedKernel {
 public:
  using Tracer = std::function<std::vector<lang::Expr>(Trace& trace, std::span<const Passed> examples)>;

  UntypedKernel(Tracer tracer, std::span<const ValueType> result_types, const Where& where);

  [[nodiscard]] UntypedKernel on(const Device& device) const;
  /// `results` says where to pack each.
  void launch(std::span<const Passed> arguments, std::span<void* const> results, const Where& where) const;
  void launch_adjoint(std::span<const Passed> arguments) const;
  [[nodiscard]] bool tune(std::span<const Passed> arguments) const;
  [[nodiscard]] std::string ir(std::span<const Passed> arguments) const;
  [[nodiscard]] std::string assembly(std::span<const Passed> arguments) const;
  [[nodiscard]] std::string remarks(std::span<const Passed> arguments) const;
  [[nodiscard]] KernelInstance instance(std::span<const Passed> arguments) const;

 private:
  struct Traces;
  [[nodiscard]] const Program& program_for(std::span<const Passed> arguments) const;

  std::shared_ptr<Traces> traces_;
  std::optional<Device> device_;
};

/// `View::borrow` of cells that are `byte_stride` apart, or packed if that is 0.
View borrow(const void* cells, const ValueType& element, std::size_t count, bool writable,
            std::int64_t byte_stride = 0);

/// What can be passed for an `Array`.
template <class T, int rank>
struct ArrayArgument {
  ArrayArgument(const Field<T, rank>& field) : view(field.view()) {}
  /// Its element type and rank are checked at launch.
  ArrayArgument(View view) : view(std::move(view)) {}
  /// A `std::vector`, `std::array` or `std::span`, borrowed until the launch returns.
  template <class Cells>
    requires(rank == 1) && std::is_constructible_v<std::span<const T>, Cells&>
  ArrayArgument(Cells&& cells)  // NOLINT(bugprone-forwarding-reference-overload): the constraint excludes copies.
      : view(borrow(std::data(cells), type_of<T>, std::size(cells), std::is_constructible_v<std::span<T>, Cells&>)) {}

  View view;
};

/// For each kind of parameter: what the host passes, as `width` arguments, and how the traced body receives it.
template <class P>
struct Parameter {
  static_assert(sizeof(P) == 0, "a kernel's parameters are Values, Arrays, Fields and packs of them");
};

template <class T>
struct Parameter<Value<T>> {
  using Host = T;
  static constexpr std::size_t width = 1;
  static void pass(const T& value, Passed*& next) { *next++ = {Passed::Kind::value, type_of<T>, &value}; }
  static Value<T> receive(Trace& trace, const Passed*& next) { return Value<T>(trace.value_parameter((next++)->type)); }
};

template <class T, int rank, class Index>
struct Parameter<Array<T, rank, Index>> {
  using Host = ArrayArgument<T, rank>;
  static constexpr std::size_t width = 1;
  static void pass(const Host& array, Passed*& next) {
    *next++ = {Passed::Kind::array, type_of<T>, nullptr, &array.view};
  }
  static Array<T, rank, Index> receive(Trace& trace, const Passed*& next) {
    return Array<T, rank, Index>(trace.array_parameter(Field<T, rank>(*(next++)->view).view()));
  }
};

template <class T, int rank>
struct Parameter<Field<T, rank>> {
  using Host = Field<T, rank>;
  static constexpr std::size_t width = 1;
  static void pass(const Host& field, Passed*& next) {
    *next++ = {Passed::Kind::field, type_of<T>, nullptr, &field.view()};
  }
  static Host receive(Trace& trace, const Passed*& next) {
    const View& example = *(next++)->view;
    return example.is_virtual() ? Host(example) : Host(example, trace.field_parameter(example));
  }
};

template <class P>
using ParameterOf = Parameter<std::remove_cvref_t<P>>;

}  // namespace embed

template <class Signature>
class Kernel;

/// A function that runs on a device. Its body runs once on the host, at the first launch, to record what it does; so
/// whatever it reads from the host is frozen then. Copies share the code, and any thread may launch.
template <class R, class... Parameters>
class Kernel<R(Parameters...)> {
  using Results = embed::Returned<R>;
  using Where = embed::Where;

 public:
  /// Runs on the device that its first field argument belongs to.
  template <std::invocable<Parameters...> Body>
  Kernel(Body body, const Where& where = Where::current()) : kernel_(tracer(std::move(body)), Results::types, where) {}
  template <std::invocable<Parameters...> Body>
  Kernel(const Device& device, Body body, const Where& where = Where::current())
      : Kernel(Kernel(std::move(body), where).on(device)) {}

  /// The same kernel, for launches on that device.
  [[nodiscard]] Kernel on(const Device& device) const { return Kernel(kernel_.on(device)); }

  /// Launches it. This waits only for results, or to give back host memory.
  Results::Host operator()(const embed::ParameterOf<Parameters>::Host&... arguments,
                           const Where& where = Where::current()) const {
    const auto launch = [&](auto&... results) {
      kernel_.launch(pass(arguments...), std::array<void*, sizeof...(results)>{&results...}, where);
    };
    if constexpr (std::is_void_v<R>) {
      launch();
    } else {
      typename Results::Host results{};
      std::apply(launch, embed::leaves_of(results));
      return results;
    }
  }

  /// Runs it backwards: see `Program::launch_adjoint`.
  void grad(const embed::ParameterOf<Parameters>::Host&... arguments) const {
    kernel_.launch_adjoint(pass(arguments...));
  }

  /// Makes later launches like this one faster, without launching it: see `Program::tune`.
  bool tune(const embed::ParameterOf<Parameters>::Host&... arguments) const {  // NOLINT(modernize-use-nodiscard)
    return kernel_.tune(pass(arguments...));
  }

  // What a launch with these arguments would run: the IR as traced, the assembly or PTX, and what became of each loop.
  [[nodiscard]] std::string ir(const embed::ParameterOf<Parameters>::Host&... arguments) const {
    return kernel_.ir(pass(arguments...));
  }
  [[nodiscard]] std::string assembly(const embed::ParameterOf<Parameters>::Host&... arguments) const {
    return kernel_.assembly(pass(arguments...));
  }
  [[nodiscard]] std::string remarks(const embed::ParameterOf<Parameters>::Host&... arguments) const {
    return kernel_.remarks(pass(arguments...));
  }

  /// The kernel as these arguments would trace it, for a `ModuleBuilder`.
  [[nodiscard]] KernelInstance instance(const embed::ParameterOf<Parameters>::Host&... arguments) const {
    return kernel_.instance(pass(arguments...));
  }

 private:
  explicit Kernel(embed::UntypedKernel kernel) : kernel_(std::move(kernel)) {}

  using Arguments = std::array<embed::Passed, (embed::ParameterOf<Parameters>::width + ... + 0)>;

  static Arguments pass(const embed::ParameterOf<Parameters>::Host&... arguments) {
    Arguments passed;
    [[maybe_unused]] embed::Passed* next = passed.data();
    (embed::ParameterOf<Parameters>::pass(arguments, next), ...);
    return passed;
  }

  static embed::UntypedKernel::Tracer tracer(std::function<R(Parameters...)> body) {
    return [body = std::move(body)]([[maybe_unused]] Trace& trace, std::span<const embed::Passed> examples) {
      [[maybe_unused]] const embed::Passed* next = examples.data();
      // Braces, so that the parameters are made in order.
      std::tuple<std::remove_cvref_t<Parameters>...> parameters{
          embed::ParameterOf<Parameters>::receive(trace, next)...};
      return Results::trace([&] { return std::apply(body, parameters); });
    };
  }

  embed::UntypedKernel kernel_;
};

template <class Body>
Kernel(Body) -> Kernel<typename embed::SignatureOf<Body>::type>;
template <class Body>
Kernel(Device, Body) -> Kernel<typename embed::SignatureOf<Body>::type>;

}  // namespace raddle
