// Calling code that was not written in the kernel language.
#pragma once

#include <bit>
#include <string>

#include "raddle/embed/variable.h"
#include "raddle/lang/control.h"
#include "raddle/lang/external.h"

namespace raddle {
namespace embed {

/// A kernel holds a pointer as a `std::uint64_t`.
template <class T>
using Unpointed = std::conditional_t<std::is_pointer_v<T>, std::uint64_t, T>;

}  // namespace embed

template <class Signature>
class Foreign;

/// A function of host types, such as `Foreign<float(float, int)>`, that kernels can call. Vectors and matrices pass as
/// their components, and a vector result also stands for a struct or several outputs.
template <class R, class... Ts>
class Foreign<R(Ts...)> {
 public:
  /// A function of this process, for the CPU alone. It must not throw.
  explicit Foreign(R (*function)(Ts...)) : address_(std::bit_cast<std::uintptr_t>(function)) {
    static_assert((std::is_scalar_v<Ts> && ...), "a C function can take only scalars and pointers");
  }
  /// `module` is LLVM IR, as text or bitcode.
  static Foreign llvm(std::string module, std::string name) {
    return Foreign({External::Kind::llvm, std::move(name), std::move(module)});
  }
  static Foreign llvm_file(const std::string& path, std::string name) {
    return llvm(lang::read_module(path), std::move(name));
  }
  /// In LLVM's syntax: `assembly("bswap $0", "=r,0")`.
  static Foreign assembly(std::string code, std::string constraints) {
    return Foreign({External::Kind::assembly, std::move(constraints), std::move(code)});
  }
  static Foreign intrinsic(std::string name) { return Foreign({External::Kind::intrinsic, std::move(name)}); }

  /// The same, with the promise of `External::is_pure`.
  [[nodiscard]] Foreign pure() const {
    Foreign promised = *this;
    promised.code_.is_pure = true;
    return promised;
  }

  auto operator()(const embed::Shaped<embed::type_of<embed::Unpointed<Ts>>.shape>&... arguments,
                  const embed::Where& where = embed::Where::current()) const {
    std::vector<lang::Expr> all{lang::coerce(arguments.use(), embed::type_of<embed::Unpointed<Ts>>)...};
    embed::mark(where);
    if (code_.kind == External::Kind::address) all.insert(all.begin(), lang::constant(Scalar::u64, address_));
    if constexpr (std::is_void_v<R>) {
      lang::call_external(code_, all, {});
    } else {
      using Result = embed::Unpointed<R>;
      return Value<Result>(lang::call_external(code_, all, std::array{embed::type_of<Result>}).front());
    }
  }

 private:
  explicit Foreign(External code) : code_(std::move(code)) {}

  External code_;
  std::uintptr_t address_ = 0;
};

template <class R, class... Ts>
Foreign(R (*)(Ts...)) -> Foreign<R(Ts...)>;

/// Where a cell of a field or an array lies in the device's memory.
template <class T>
Value<std::uint64_t> address_of(const Ref<T>& cell, const embed::Where& where = embed::Where::current()) {
  embed::mark(where);
  return Value<std::uint64_t>(cell.source().place().address());
}

inline Value<int> global_thread_index(const embed::Where& where = embed::Where::current()) {
  embed::mark(where);
  return Value<int>(lang::global_thread_index());
}

}  // namespace raddle
