// Ranks and domains, over a transport that is written in Python.
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "components.h"
#include "raddle/distributed/domain.h"
#include "unlocked.h"

namespace raddle::python {
namespace {

using Integers = std::vector<std::int64_t>;
using Bytes = std::span<const std::byte>;

class PythonTransport final : public Transport {
 public:
  explicit PythonTransport(nb::object methods)
      : methods_(std::move(methods)),
        rank_(nb::cast<int>(methods_.attr("rank"))),
        size_(nb::cast<int>(methods_.attr("size"))) {}
  ~PythonTransport() override {
    const nb::gil_scoped_acquire locked;
    methods_.reset();
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  void send(int to, Bytes message) override { call("send", to, message); }
  void receive(int from, std::span<std::byte> message) override { call("receive", from, message); }
  void wait() override { call("wait"); }
  void all_gather(Bytes own, std::span<std::byte> all) override { call("all_gather", own, all); }

 private:
  static int to_python(int rank) { return rank; }
  template <class Byte>
  static nb::object to_python(std::span<Byte> bytes) {
    char* const data = const_cast<char*>(reinterpret_cast<const char*>(bytes.data()));
    PyObject* const view =
        PyMemoryView_FromMemory(data, std::ssize(bytes), std::is_const_v<Byte> ? PyBUF_READ : PyBUF_WRITE);
    if (view == nullptr) throw nb::python_error();
    return nb::steal(view);
  }

  template <class... Arguments>
  void call(const char* method, const Arguments&... arguments) const {
    const nb::gil_scoped_acquire locked;
    try {
      methods_.attr(method)(to_python(arguments)...);
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
      throw Error(ErrorKind::device, fmt::format("MPI failed: {}", nb::str(error.value()).c_str()));
    }
  }

  nb::object methods_;
  int rank_;
  int size_;
};

std::pair<Integers, Integers> bounds(const Box& box) { return {box.begin, box.end}; }
std::vector<SplitCells> split(const std::vector<View>& views) { return {views.begin(), views.end()}; }
Halo halo(bool corners) { return corners ? Halo::whole : Halo::faces; }

template <class Reduce>
nb::list components(Scalar scalar, const Reduce& reduce) {
  nb::list numbers;
  for (const Bits bits : without_gil(reduce)) numbers.append(from_bits(scalar, bits));
  return numbers;
}

void bind_ranks(nb::module_& module) {
  nb::class_<Ranks>(module, "Ranks")
      .def(nb::init<>())
      .def("__init__",
           [](Ranks* self, nb::object methods) {
             new (self) Ranks(std::make_unique<PythonTransport>(std::move(methods)));
           })
      .def_prop_ro("rank", &Ranks::rank)
      .def_prop_ro("size", &Ranks::size)
      .def_prop_ro("local_rank", &Ranks::local_rank)
      .def_prop_ro("local_size", &Ranks::local_size)
      .def("barrier", &Ranks::barrier, WithoutGil())
      .def("_fail", &Ranks::fail, WithoutGil())
      .def("_reduce", [](const Ranks& ranks, const ValueType& type, nb::handle value, int combiner) {
        std::vector<Bits> own;
        for_each_component(type, value, [&](Bits bits) { own.push_back(bits); });
        return components(type.scalar, [&] { return ranks.reduce(type, own, static_cast<Opcode>(combiner)); });
      });
}

void bind_domain(nb::module_& module) {
  nb::class_<Exchange>(module, "Exchange")
      .def("interior", [](const Exchange& exchange) { return bounds(exchange.interior()); })
      .def("rim",
           [](const Exchange& exchange) {
             nb::list boxes;
             for (const Box& box : exchange.rim()) boxes.append(bounds(box));
             return boxes;
           })
      .def("finish", &Exchange::finish, WithoutGil());

  nb::class_<Domain>(module, "Domain")
      .def("__init__",
           [](Domain* self, const Ranks& ranks, const Integers& extents, std::vector<bool> periodic,
              std::vector<int> blocks) { new (self) Domain(ranks, extents, {std::move(periodic), std::move(blocks)}); })
      .def("blocks", &Domain::blocks)
      .def("owned_by", [](const Domain& domain, int rank) { return bounds(domain.owned_by(rank)); })
      .def("with_halo", [](const Domain& domain, const Integers& widths,
                           std::string_view element) { return bounds(domain.with_halo(widths, element)); })
      .def(
          "start_exchange",
          [](const Domain& domain, const std::vector<View>& fields, bool corners) {
            return domain.start_exchange(split(fields), halo(corners));
          },
          WithoutGil())
      .def("overlap",
           [](const Domain& domain, const std::vector<View>& fields, nb::handle work, bool corners) {
             const auto on_box = [&](const Box& box) {
               const nb::gil_scoped_acquire locked;
               work(box.begin, box.end);
             };
             const Unlocked unlocked;
             domain.overlap(split(fields), on_box, halo(corners));
           })
      .def("reduce",
           [](const Domain& domain, const View& field, int combiner) {
             return components(field.element_type().scalar,
                               [&] { return domain.reduce(field, static_cast<Opcode>(combiner)); });
           })
      .def("gather",
           [](const Domain& domain, const View& field, const nb::ndarray<nb::c_contig, nb::device::cpu>& cells,
              int root) {
             const Unlocked unlocked;
             domain.gather(field, {static_cast<std::byte*>(cells.data()), cells.nbytes()}, root);
           })
      .def("scatter", [](const Domain& domain, const View& field,
                         const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>& cells, int root) {
        const Unlocked unlocked;
        domain.scatter(field, {static_cast<const std::byte*>(cells.data()), cells.nbytes()}, root);
      });
}

}  // namespace

void bind_distributed(nb::module_& module) {
  bind_ranks(module);
  bind_domain(module);
}

}  // namespace raddle::python
