#include "storage.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "convert.h"
#include "dlpack.h"
#include "raddle/driver/interop.h"
#include "raddle/driver/program.h"
#include "raddle/driver/tree.h"
#include "unlocked.h"

namespace raddle::python {
namespace {

using Integers = std::vector<std::int64_t>;
using HostArray = nb::ndarray<nb::c_contig, nb::device::cpu>;
using ConstHostArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

template <class T>
void append(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

std::string field_signature(const View& view) {
  std::string bytes = array_signature(view);
  for (const Layout::Axis& axis : view.layout().axes) {
    append(bytes, axis.origin);
    append(bytes, axis.digits.size());
    for (const Layout::Digit& digit : axis.digits) append(bytes, digit);
  }
  return bytes;
}

void check_size(const View& view, std::int64_t cells, std::size_t bytes) {
  const ValueType& element = view.element_type();
  if (std::cmp_not_equal(bytes, cells * element.shape.size() * byte_size(element.scalar))) {
    throw Error(ErrorKind::internal, "a host array has the wrong size for its view");
  }
}

void bind_view(nb::module_& module) {
  nb::class_<View>(module, "View")
      .def_static("allocate", [](const Device& device, const ValueType& element, const Integers& extents,
                                 const Integers& origins) { return View::allocate(device, element, extents, origins); })
      .def_static("from_capsule", [](nb::handle capsule, const Device& device,
                                     int element_rank) { return ForeignArray::of(capsule).view(device, element_rank); })
      .def_static("join", [](const std::vector<View>& components,
                             const ValueType& element) { return View::join(components, element.shape); })
      .def_prop_ro("element", [](const View& view) { return view.element_type(); })
      .def_prop_ro("device", [](const View& view) { return view.device(); })
      .def_prop_ro("extents", &View::extents)
      .def_prop_ro("origins", &View::origins)
      .def_prop_ro("is_virtual", &View::is_virtual)
      .def_prop_ro("is_sparse", &View::is_sparse)
      .def("to_capsule", to_capsule)
      .def("component", &View::component)
      .def("slice", &View::slice)
      .def("select", &View::select)
      .def("assign", &View::assign, WithoutGil())
      .def("copy_to",
           [](const View& view, const HostArray& host) {
             check_size(view, view.cell_count(), host.nbytes());
             const Unlocked unlocked;
             view.copy_to(host.data());
           })
      .def("copy_from",
           [](const View& view, const ConstHostArray& host) {
             check_size(view, view.cell_count(), host.nbytes());
             const Unlocked unlocked;
             view.copy_from(host.data());
           })
      .def("read",
           [](const View& view, const Integers& subscript) {
             const ValueType& element = view.element_type();
             std::string cell(static_cast<std::size_t>(element.shape.size()) * byte_size(element.scalar), '\0');
             {
               const Unlocked unlocked;
               view.read(subscript, cell.data());
             }
             return nb::bytes(cell.data(), cell.size());
           })
      .def("write",
           [](const View& view, const Integers& subscript, const nb::bytes& cell) {
             check_size(view, 1, cell.size());
             const void* const data = cell.data();
             const Unlocked unlocked;
             view.write(subscript, data);
           })
      .def("fill", [](const View& view, const nb::bytes& cell) {
        check_size(view, 1, cell.size());
        const void* const data = cell.data();
        const Unlocked unlocked;
        view.fill(data);
      });

  nb::class_<LayoutTree>(module, "LayoutTree")
      .def(nb::init<>())
      .def_ro_static("root", &LayoutTree::root)
      .def("dense", [](LayoutTree& tree, int parent, const std::vector<int>& axes,
                       const Integers& extents) { return tree.dense(parent, axes, extents); })
      .def("bitmasked", [](LayoutTree& tree, int parent, const std::vector<int>& axes,
                           const Integers& extents) { return tree.bitmasked(parent, axes, extents); })
      .def("pointer", [](LayoutTree& tree, int parent, const std::vector<int>& axes, const Integers& extents,
                         std::int64_t capacity) { return tree.pointer(parent, axes, extents, capacity); })
      .def("hash", [](LayoutTree& tree, int parent, const std::vector<int>& axes, const Integers& extents,
                      std::int64_t capacity) { return tree.hash(parent, axes, extents, capacity); })
      .def("dynamic", &LayoutTree::dynamic)
      .def("place", [](LayoutTree& tree, int level, const ValueType& element,
                       const Integers& origins) { return tree.place(level, element, origins); })
      .def("extents", &LayoutTree::extents)
      .def("allocate", &LayoutTree::allocate)
      .def_static("allocate_together", [](const Device& device, const std::vector<const LayoutTree*>& trees) {
        return LayoutTree::allocate_together(device, trees);
      });
}

}  // namespace

std::string array_signature(const View& view) {
  const ValueType& element = view.element_type();
  std::string bytes = {static_cast<char>(type_code(element)), static_cast<char>(element.shape.rank),
                       static_cast<char>(view.rank()), static_cast<char>(needs_wide_indices(view)),
                       static_cast<char>(view.is_virtual())};
  append(bytes, element.shape.rows);
  append(bytes, element.shape.columns);
  return bytes;
}

const Storage* allocated_storage(nb::handle object) {
  const Storage* const storage = instance<Storage>(object);
  if (storage != nullptr && !storage->view) object.attr("_allocate")();
  return storage;
}

void bind_storage(nb::module_& module) {
  bind_view(module);
  bind_sparse(module);
  bind_quantised(module);
  for (const auto& [name, order] :
       {std::pair{"wait_for_stream", &wait_for_stream}, {"make_stream_wait", &make_stream_wait}}) {
    module.def(name, [call = order](const Device& device, const nb::int_& stream) {
      call(device, PyLong_AsVoidPtr(stream.ptr()));
    });
  }
  module.def("plain_gpu", [](int number) { return Device(Arch::cuda, {.gpu = std::to_string(number)}); });
  nb::class_<StructStorage>(module, "StructStorage").def("__init__", [](StructStorage* self, bool is_field) {
    new (self) StructStorage{is_field};
  });
  nb::class_<Storage>(module, "Storage")
      .def("__init__", [](Storage* self, bool is_field) { new (self) Storage{is_field}; })
      .def("_view", [](nb::pointer_and_handle<Storage> self) { return allocated_storage(self.h)->view; })
      .def("_attach",
           [](Storage& self, const View& view) {
             self.view = view;
             const std::optional<Device>& device = view.device();
             self.device = device ? &*device : nullptr;
             self.signature = self.is_field ? field_signature(view) : array_signature(view);
           })
      .def("_detach", [](Storage& self) { self = {self.is_field}; });
}

}  // namespace raddle::python
