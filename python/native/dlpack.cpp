#include "dlpack.h"

#include <fmt/format.h>
#include <nanobind/ndarray.h>

#include <utility>

#include "reject.h"

namespace raddle::python {
namespace {

using nb::dlpack::dltensor;
using Code = nb::dlpack::dtype_code;

/// DLManagedTensor.
struct Legacy {
  static constexpr const char* name = "dltensor";
  static constexpr const char* used_name = "used_dltensor";

  dltensor tensor;
  void* context = nullptr;
  void (*deleter)(Legacy*) = nullptr;
};

/// DLManagedTensorVersioned.
struct Versioned {
  static constexpr const char* name = "dltensor_versioned";
  static constexpr const char* used_name = "used_dltensor_versioned";
  static constexpr std::uint64_t read_only = 1;
  static constexpr std::uint64_t copied = 2;

  std::uint32_t major = 1;
  std::uint32_t minor = 0;
  void* context = nullptr;
  void (*deleter)(Versioned*) = nullptr;
  std::uint64_t flags = 0;
  dltensor tensor;
};

nb::dlpack::dtype dtype_of(Scalar scalar, bool is_complex) {
  Code code = is_float(scalar) ? Code::Float : is_signed_integer(scalar) ? Code::Int : Code::UInt;
  if (scalar == Scalar::u1) code = Code::Bool;
  if (scalar == Scalar::bf16) code = Code::Bfloat;
  if (is_complex) code = Code::Complex;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(byte_size(scalar) * (is_complex ? 16 : 8)), 1};
}

Scalar scalar_of(nb::dlpack::dtype dtype, bool is_complex) {
  for (int number = is_complex ? static_cast<int>(Scalar::f32) : 0; number < scalar_count; ++number) {
    if (dtype_of(static_cast<Scalar>(number), is_complex) == dtype) return static_cast<Scalar>(number);
  }
  reject(fmt::format("kernels cannot take an array of DLPack's type {} with {} bits", dtype.code, dtype.bits));
}

ForeignArray describe(const dltensor& tensor) {
  const bool is_complex = tensor.dtype.code == static_cast<std::uint8_t>(Code::Complex);
  ForeignArray array{.data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
                     .scalar = scalar_of(tensor.dtype, is_complex),
                     .is_complex = is_complex,
                     .extents = {tensor.shape, tensor.shape + tensor.ndim},
                     .byte_strides = std::vector<std::int64_t>(tensor.ndim)};
  std::uint64_t packed = 1;
  for (int axis = tensor.ndim; axis-- > 0;) {
    // Unsigned, which also recovers a negative stride from a producer that divided it that way.
    const std::uint64_t stride = tensor.strides != nullptr ? static_cast<std::uint64_t>(tensor.strides[axis]) : packed;
    array.byte_strides[axis] = static_cast<std::int64_t>(stride * (tensor.dtype.bits / 8));
    packed *= tensor.shape[axis];
  }
  return array;
}

template <class Managed>
Managed* contents(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Managed::name) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::name));
}

template <class Managed>
ForeignArray consume(nb::handle capsule, Managed* managed) {
  ForeignArray array = describe(managed->tensor);
  PyCapsule_SetName(capsule.ptr(), Managed::used_name);
  array.owner = std::shared_ptr<Managed>(managed, [](Managed* done) {
    if (done->deleter != nullptr) done->deleter(done);
  });
  return array;
}

template <class Managed>
nb::object lend(const View& view, Managed header) {
  struct Loan {
    Managed managed;
    View view;
    std::vector<std::int64_t> extents;
    std::vector<std::int64_t> strides;
  };
  auto loan = std::make_unique<Loan>(Loan{header, view, view.extents(), view.byte_strides()});
  const auto [scalar, shape] = view.element_type();
  const nb::dlpack::dtype dtype = dtype_of(scalar, shape.is_complex);
  if (shape.is_complex) {
    if (loan->strides.back() != byte_size(scalar)) reject("the real and imaginary parts lie apart; copy it instead");
    loan->strides.pop_back();
  } else {
    if (shape.rank > 0) loan->extents.push_back(shape.rows);
    if (shape.rank > 1) loan->extents.push_back(shape.columns);
  }
  for (std::int64_t& stride : loan->strides) {
    if (stride % (dtype.bits / 8) != 0) reject("its cells are not a whole number of elements apart; copy it instead");
    stride /= dtype.bits / 8;
  }
  const std::optional<Device>& device = view.device();
  const bool is_on_gpu = device && device->arch() == Arch::cuda;
  loan->managed.tensor = {.data = view.data(),
                          .device = {is_on_gpu ? nb::device::cuda::value : nb::device::cpu::value,
                                     is_on_gpu ? std::stoi(device->options().gpu) : 0},
                          .ndim = static_cast<std::int32_t>(loan->extents.size()),
                          .dtype = dtype,
                          .shape = loan->extents.data(),
                          .strides = loan->strides.data()};
  loan->managed.deleter = [](Managed* done) { delete static_cast<Loan*>(done->context); };
  PyObject* const capsule = PyCapsule_New(&loan->managed, Managed::name, [](PyObject* dying) {
    if (auto* const unused = contents<Managed>(dying)) unused->deleter(unused);
  });
  if (capsule == nullptr) throw nb::python_error();
  Loan* const kept = loan.release();
  kept->managed.context = kept;
  return nb::steal(capsule);
}

}  // namespace

ForeignArray ForeignArray::of(nb::handle capsule) {
  if (auto* const legacy = contents<Legacy>(capsule.ptr())) return consume(capsule, legacy);
  auto* const versioned = contents<Versioned>(capsule.ptr());
  if (versioned == nullptr) reject("__dlpack__ gave no DLPack capsule, or one that was already used");
  if (versioned->major != 1) reject(fmt::format("version {} of DLPack is not supported", versioned->major));
  ForeignArray array = consume(capsule, versioned);
  array.writable = (versioned->flags & Versioned::read_only) == 0;
  return array;
}

View ForeignArray::view(const std::optional<Device>& device, int element_rank) const {
  const auto make = [&](Shape shape, std::span<const std::int64_t> axes, std::span<const std::int64_t> strides) {
    return device ? View::wrap(*device, data, {scalar, shape}, axes, strides, writable, owner)
                  : View::borrow(data, {scalar, shape}, axes, strides, writable);
  };
  if (is_complex) {
    std::vector<std::int64_t> axes = extents;
    std::vector<std::int64_t> strides = byte_strides;
    axes.push_back(2);
    strides.push_back(byte_size(scalar));
    return make(Shape::complex(), axes, strides);
  }
  if (std::ssize(extents) < element_rank) {
    reject(fmt::format("the element needs {} axes, but the array has {}", element_rank, extents.size()));
  }
  const auto from_end = [&](int count) { return static_cast<int>(extents[extents.size() - count]); };
  Shape shape;
  if (element_rank == 1) shape = Shape::vector(from_end(1));
  if (element_rank == 2) shape = Shape::matrix(from_end(2), from_end(1));
  return make(shape, extents, byte_strides);
}

nb::object to_capsule(const View& view, bool is_versioned, bool is_copy) {
  if (is_versioned) {
    return lend(
        view, Versioned{.flags = (view.is_writable() ? 0 : Versioned::read_only) | (is_copy ? Versioned::copied : 0)});
  }
  if (!view.is_writable()) reject("it is read-only, which only version 1 of DLPack can say");
  return lend(view, Legacy{});
}

}  // namespace raddle::python
