// Running saved kernels. This needs only `libraddle_runtime`; the manual is `docs/deploying.md`.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "raddle/core/error.h"
#include "raddle/core/types.h"

namespace raddle::deploy {

template <class T>
concept Number = std::is_arithmetic_v<T> && sizeof(T) <= sizeof(Bits);

template <Number T>
constexpr Scalar scalar_of() {
  if (std::is_floating_point_v<T>) return sizeof(T) == sizeof(float) ? Scalar::f32 : Scalar::f64;
  return std::is_same_v<std::remove_const_t<T>, bool> ? Scalar::u1 : integer_type(8 * sizeof(T), std::is_signed_v<T>);
}

/// The caller's memory for a value, an array or a result. A vector adds an axis, and a matrix two.
struct Operand {
  /// Row-major, unless `byte_strides` are given. It is writable unless `T` is const.
  template <Number T>
  static Operand of(T* data, std::vector<std::int64_t> extents, std::vector<std::int64_t> byte_strides = {}) {
    return {scalar_of<T>(), data, std::move(extents), std::move(byte_strides), !std::is_const_v<T>};
  }
  template <Number T>
  static Operand of(T& number) {
    return of(&number, {});
  }
  /// A `std::vector`, `std::array` or `std::span` of numbers.
  template <class Numbers>
    requires requires(Numbers& numbers) { std::data(numbers); }
  static Operand of(Numbers& numbers) {
    return of(std::data(numbers), {std::ssize(numbers)});
  }
  static Operand of(const Operand& operand) { return operand; }

  Scalar scalar = Scalar::f32;
  const void* data = nullptr;
  std::vector<std::int64_t> extents;
  std::vector<std::int64_t> byte_strides;
  bool is_writable = false;
  /// Whether an array is in CUDA's memory, with no work pending on it. A GPU copies any other in, and out again.
  bool is_on_gpu = false;
};

struct LoadOptions {
  /// A target's name, or "cpu", "cuda" or "vulkan". Empty for the fastest that this machine can run.
  std::string target;
  /// CPU threads; 0 for as many as the process may use. Never more than the module was saved for.
  int threads = 0;
  std::uint64_t random_seed = 0;
  /// Which Vulkan device, as in `DeviceOptions`.
  std::string gpu;
  /// Takes what kernels print; by default it goes to the standard output.
  std::function<void(std::string_view)> on_print;
};

class Kernel;

/// Saved kernels, ready to run, and the fields that they captured. A module is machine code, so trust it as you would a
/// shared library. Copies share all of it, and any thread may launch.
class Module {
 public:
  explicit Module(const std::string& path, const LoadOptions& options = {});
  static Module from_bytes(std::string_view bytes, const LoadOptions& options = {});

  /// The name of the one that was chosen.
  [[nodiscard]] const std::string& target() const;
  [[nodiscard]] std::vector<std::string> kernel_names() const;
  /// Throws if there is none of that name.
  [[nodiscard]] Kernel kernel(std::string_view name) const;

 private:
  friend class Kernel;
  struct State;
  explicit Module(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// Keeps its module alive.
class Kernel {
 public:
  struct Parameter {
    ValueType type;  ///< Of the value, or of the array's element.
    bool is_array = false;
    int rank = 0;
    bool is_written = false;
  };

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] std::vector<Parameter> parameters() const;
  [[nodiscard]] std::vector<ValueType> result_types() const;

  /// Takes an operand for each parameter, then one for each result. When it returns, those are written and the
  /// kernel's prints are delivered. It throws if a check in the kernel failed.
  void launch(std::span<const Operand> operands) const;
  /// The same, with whatever `Operand::of` takes.
  template <class... Operands>
  void operator()(Operands&&... operands) const {
    launch(std::initializer_list<Operand>{Operand::of(operands)...});
  }

 private:
  friend class Module;
  Kernel(Module module, std::size_t number) : module_(std::move(module)), number_(number) {}

  Module module_;
  std::size_t number_;
};

}  // namespace raddle::deploy
