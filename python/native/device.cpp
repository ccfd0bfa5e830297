// Devices, their options and their profiler.
#include "device.h"

#include <fmt/core.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "convert.h"
#include "raddle/core/vulkan_devices.h"
#include "raddle/driver/profiler.h"
#include "reports.h"
#include "unlocked.h"

namespace raddle::python {
namespace {

thread_local std::vector<Device> entered;

void bind_options(nb::module_& module) {
  nb::class_<CacheOptions>(module, "CacheOptions")
      .def_rw("enabled", &CacheOptions::enabled)
      .def("set_folder", [](CacheOptions& self, const std::filesystem::path& folder) { self.folder = folder; })
      .def_rw("max_bytes", &CacheOptions::max_bytes);

  nb::class_<DeviceOptions>(module, "DeviceOptions")
      .def("__init__",
           [](DeviceOptions* self, nb::handle default_float, nb::handle default_integer) {
             new (self) DeviceOptions{.default_integer = to_scalar(default_integer),
                                      .default_float = to_scalar(default_float),
                                      .on_print = print_to_python,
                                      .on_warning = warn_in_python};
           })
      .def("has_defaults_of",
           [](const DeviceOptions& a, const DeviceOptions& b) {
             return a.default_float == b.default_float && a.default_integer == b.default_integer;
           })
      .def_rw("fast_math", &DeviceOptions::fast_math)
      .def_rw("random_seed", &DeviceOptions::random_seed)
      .def_rw("threads", &DeviceOptions::threads)
      .def_rw("verify_ir", &DeviceOptions::verify_ir)
      .def_rw("print_ir", &DeviceOptions::print_ir)
      .def_rw("bounds", &DeviceOptions::bounds)
      .def_rw("debug", &DeviceOptions::debug)
      .def_rw("max_call_depth", &DeviceOptions::max_call_depth)
      .def_rw("cache", &DeviceOptions::cache)
      .def_rw("profile", &DeviceOptions::profile)
      .def_rw("autotune", &DeviceOptions::autotune)
      .def_rw("gpu", &DeviceOptions::gpu)
      .def_rw("without", &DeviceOptions::without);
}

void bind_capabilities(nb::module_& module) {
  nb::enum_<Feature> features(module, "Feature");
  for (const Feature feature : all_features()) features.value(std::string(name(feature)).c_str(), feature);

  nb::class_<VulkanDevice>(module, "VulkanDevice")
      .def_ro("name", &VulkanDevice::name)
      .def_ro("is_software", &VulkanDevice::is_software)
      .def_ro("problem", &VulkanDevice::problem);
  module.def("vulkan_devices", &vulkan_devices);
}

void bind_profiler(nb::module_& module) {
  nb::class_<Timing>(module, "Timing")
      .def_ro("count", &Timing::count)
      .def_ro("total", &Timing::total)
      .def_ro("min", &Timing::min)
      .def_ro("max", &Timing::max)
      .def_prop_ro("mean", &Timing::mean);

  nb::class_<CompileTimes>(module, "CompileTimes")
      .def_ro("tracing", &CompileTimes::tracing)
      .def_ro("passes", &CompileTimes::passes)
      .def_ro("code_generation", &CompileTimes::code_generation)
      .def_ro("disk_cache_hits", &CompileTimes::disk_cache_hits)
      .def_ro("loading", &CompileTimes::loading);

  nb::class_<Profiler>(module, "Profiler")
      .def(nb::init<Device>())
      .def("kernel", &Profiler::kernel)
      .def("total_seconds", &Profiler::total_seconds)
      .def("table", &Profiler::table)
      .def("timeline", &Profiler::timeline)
      .def("clear", &Profiler::clear)
      .def("compile_times", &Profiler::compile_times)
      .def("compile_table", &Profiler::compile_table)
      .def("clear_compile_times", &Profiler::clear_compile_times)
      .def("allocated_bytes", &Profiler::allocated_bytes);
}

}  // namespace

const Device* entered_device() { return entered.empty() ? nullptr : &entered.back(); }

std::string describe(const Device& device) {
  return fmt::format("<{} device {} at {}>", nb::str(nb::cast(device.arch()).attr("name")).c_str(), device.name(),
                     static_cast<const void*>(&device.state()));
}

void bind_device(nb::module_& module) {
  nb::enum_<Arch>(module, "Arch")
      .value("cpu", Arch::cpu)
      .value("cuda", Arch::cuda)
      .value("interpreter", Arch::interpreter)
      .value("vulkan", Arch::vulkan);
  bind_capabilities(module);
  bind_options(module);
  nb::class_<Device>(module, "Device")
      .def(nb::init<Arch, const DeviceOptions&>())
      .def(nb::init<const Device&>())
      .def_prop_ro("_arch", &Device::arch)
      .def_prop_ro("_options", &Device::options)
      .def("__enter__",
           [](nb::pointer_and_handle<Device> self) {
             entered.push_back(*self.p);
             return nb::borrow(self.h);
           })
      .def("__exit__",
           [](const Device& device, const nb::args&) {
             // Generators may leave their blocks out of order.
             const auto last = std::ranges::find(entered.rbegin(), entered.rend(), device);
             if (last != entered.rend()) entered.erase(std::next(last).base());
           })
      .def_static("is_available", &Device::is_available)
      .def("name", &Device::name)
      .def("__repr__", describe)
      .def(
          "__eq__", [](const Device& a, const Device& b) { return a == b; }, nb::is_operator())
      .def("__hash__", [](const Device& device) { return std::hash<const void*>()(&device.state()) / 16; })
      .def("capabilities",
           [](const Device& device) {
             const Capabilities& all = device.capabilities();
             nb::list units;
             for (const auto& [input, rows, columns, depth] : all.matrix_units) {
               if (all.matrix_unit(input) == nullptr) continue;
               units.append(nb::make_tuple(static_cast<int>(input), nb::make_tuple(rows, columns, depth)));
             }
             return nb::make_tuple(
                 nb::make_tuple(all.subgroup_size, all.max_block_size, all.shared_bytes, all.processors), units);
           })
      .def("has", [](const Device& device, Feature feature) { return device.capabilities().has(feature); })
      .def("synchronise", &Device::synchronise, WithoutGil());
  module.def("entered_device", [] { return entered.empty() ? std::nullopt : std::optional(entered.back()); });
  bind_profiler(module);
}

}  // namespace raddle::python
