#include "runtime/cuda/api.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <pthread.h>

#include <type_traits>

#include "raddle/core/error.h"

namespace raddle::runtime::cuda {
namespace {

std::string describe(const Api& api, Status status) {
  if (status == inherited) return "this process was forked after CUDA had started; spawn it instead";
  const char* text = nullptr;
  api.error_string(status, &text);
  return text != nullptr ? text : fmt::format("error {}", status);
}

template <class Bind>
void bind_essentials(Api& api, const Bind& bind) {
  bind(api.init, "cuInit");
  bind(api.driver_version, "cuDriverGetVersion");
  bind(api.error_string, "cuGetErrorString");
  bind(api.device_get, "cuDeviceGet");
  bind(api.device_name, "cuDeviceGetName");
  bind(api.device_attribute, "cuDeviceGetAttribute");
  bind(api.retain_primary_context, "cuDevicePrimaryCtxRetain");
  bind(api.get_context, "cuCtxGetCurrent");
  bind(api.set_context, "cuCtxSetCurrent");
  bind(api.get_limit, "cuCtxGetLimit");
  bind(api.set_limit, "cuCtxSetLimit");
  bind(api.synchronise_context, "cuCtxSynchronize");
  bind(api.synchronise_stream, "cuStreamSynchronize");
  bind(api.create_event, "cuEventCreate");
  bind(api.record_event, "cuEventRecord");
  bind(api.synchronise_event, "cuEventSynchronize");
  bind(api.elapsed_time, "cuEventElapsedTime");
  bind(api.destroy_event, "cuEventDestroy_v2");
  bind(api.create_stream, "cuStreamCreate");
  bind(api.destroy_stream, "cuStreamDestroy_v2");
  bind(api.query_stream, "cuStreamQuery");
  bind(api.wait_for_event, "cuStreamWaitEvent");
  bind(api.query_event, "cuEventQuery");
  bind(api.allocate, "cuMemAlloc_v2");
  bind(api.free, "cuMemFree_v2");
  bind(api.copy_to_device, "cuMemcpyHtoD_v2");
  bind(api.copy_to_host, "cuMemcpyDtoH_v2");
  bind(api.fill_words, "cuMemsetD32Async");
  bind(api.copy_on_device, "cuMemcpyDtoDAsync_v2");
  bind(api.create_link, "cuLinkCreate_v2");
  bind(api.add_to_link, "cuLinkAddData_v2");
  bind(api.complete_link, "cuLinkComplete");
  bind(api.destroy_link, "cuLinkDestroy");
  bind(api.load_module, "cuModuleLoadDataEx");
  bind(api.unload_module, "cuModuleUnload");
  bind(api.find_function, "cuModuleGetFunction");
  bind(api.set_function_attribute, "cuFuncSetAttribute");
  bind(api.blocks_per_multiprocessor, "cuOccupancyMaxActiveBlocksPerMultiprocessor");
  bind(api.launch, "cuLaunchKernel");
}

template <class Bind>
void bind_graphs(Api& api, const Bind& bind) {
  bind(api.create_graph, "cuGraphCreate");
  bind(api.destroy_graph, "cuGraphDestroy");
  bind(api.add_kernel_node, "cuGraphAddKernelNode");
  bind(api.add_fill_node, "cuGraphAddMemsetNode");
  bind(api.instantiate_graph, "cuGraphInstantiateWithFlags");
  bind(api.destroy_instance, "cuGraphExecDestroy");
  bind(api.update_kernel_node, "cuGraphExecKernelNodeSetParams");
  bind(api.launch_graph, "cuGraphLaunch");
}

Api load() {
  Api api{};
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    api.problem = "NVIDIA's driver (libcuda.so.1) is not installed";
    return api;
  }
  std::string* problem = &api.problem;
  const auto bind = [&](auto& function, const char* symbol) {
    function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(dlsym(library, symbol));
    if (function == nullptr) *problem = fmt::format("NVIDIA's driver is too old to have {}", symbol);
  };
  bind_essentials(api, bind);
  if (!api.problem.empty()) return api;
  problem = &api.graph_problem;
  bind_graphs(api, bind);

  int device = 0;
  Status status = api.init(0);
  if (status == success) status = api.driver_version(&api.version);
  if (status == success) status = api.device_get(&device, 0);
  if (status != success) api.problem = describe(api, status);
  return api;
}

template <class... Parameters>
Status refuse(Parameters... /*unused*/) {
  return inherited;
}

/// The driver's threads and locks are the parent's, so a child never reaches it, even from a destructor.
void disown(Api& api) {
  const auto unbind = [](auto& function, const char* /*symbol*/) { function = refuse; };
  bind_essentials(api, unbind);
  bind_graphs(api, unbind);
  if (api.problem.empty()) api.problem = describe(api, inherited);
}

}  // namespace

const Api& Api::get() {
  static Api api;
  [[maybe_unused]] static const int registered = [] {
    api = load();
    return pthread_atfork(nullptr, nullptr, [] { disown(api); });
  }();
  return api;
}

void Api::fail(Status status, std::string_view action) const {
  throw Error(ErrorKind::device, fmt::format("CUDA could not {}: {}", action, describe(*this, status)));
}

}  // namespace raddle::runtime::cuda
