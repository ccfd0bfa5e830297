#include "runtime/vulkan/instance.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "raddle/core/error.h"
#include "runtime/fork.h"

namespace raddle::runtime::vulkan {
namespace {

constexpr const char* validation_layer = "VK_LAYER_KHRONOS_validation";
constexpr const char* inherited = "this process was forked after Vulkan had started; spawn it instead";

/// One more than the fork generation that started Vulkan, or 0.
std::atomic<std::uint32_t> starter = 0;  // NOLINT(*-avoid-non-const-global-variables): it describes the process.

struct Complaints {
  std::mutex mutex;
  std::string first;

  /// Never destroyed, as the layers may speak while the process exits.
  static Complaints& get() {
    static auto* const complaints = new Complaints;
    return *complaints;
  }
};

VKAPI_ATTR VkBool32 VKAPI_CALL note_complaint(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                              VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                                              const VkDebugUtilsMessengerCallbackDataEXT* data, void* /*context*/) {
  Complaints& complaints = Complaints::get();
  const std::scoped_lock lock(complaints.mutex);
  if (complaints.first.empty()) complaints.first = data->pMessage;
  return VK_FALSE;
}

std::string describe(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return "the GPU is out of memory";
    case VK_ERROR_INITIALIZATION_FAILED:
      return "the driver failed";
    case VK_ERROR_DEVICE_LOST:
      return "the device was lost, perhaps because a kernel went out of bounds or ran too long; start it again";
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return "no Vulkan driver is installed";
    case VK_ERROR_LAYER_NOT_PRESENT:
      return "the validation layers are installed, but do not load";
    default:
      return fmt::format("error {}", static_cast<int>(result));
  }
}

template <class Function>
Function find(PFN_vkGetInstanceProcAddr loader, VkInstance instance, const char* name) {
  return reinterpret_cast<Function>(loader(instance, name));
}

bool has_validation_layer(PFN_vkGetInstanceProcAddr loader) {
  const auto list = find<PFN_vkEnumerateInstanceLayerProperties>(loader, nullptr, "vkEnumerateInstanceLayerProperties");
  return std::ranges::any_of(listed<VkLayerProperties>(list), [](const VkLayerProperties& layer) {
    return std::string_view(layer.layerName) == validation_layer;
  });
}

VkResult create(PFN_vkGetInstanceProcAddr loader, Instance& instance) {
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Raddle", .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  const auto create_instance = find<PFN_vkCreateInstance>(loader, nullptr, "vkCreateInstance");
  if (!instance.is_validated) return create_instance(&info, nullptr, &instance.handle);

  const auto hazards = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  // That cache is a file that every process would share.
  const auto cache = VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHE_EXT;
  const VkValidationFeaturesEXT features{VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT, nullptr, 1, &hazards, 1, &cache};
  const std::array extensions{VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  info.pNext = &features;
  info.enabledLayerCount = 1;
  info.ppEnabledLayerNames = &validation_layer;
  info.enabledExtensionCount = extensions.size();
  info.ppEnabledExtensionNames = extensions.data();
  if (const VkResult result = create_instance(&info, nullptr, &instance.handle); result != VK_SUCCESS) return result;

  const VkDebugUtilsMessengerCreateInfoEXT listener{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
                                                    .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                                                                       VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
                                                    .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
                                                    .pfnUserCallback = note_complaint};
  VkDebugUtilsMessengerEXT messenger = nullptr;
  const auto listen =
      find<PFN_vkCreateDebugUtilsMessengerEXT>(loader, instance.handle, "vkCreateDebugUtilsMessengerEXT");
  return listen(instance.handle, &listener, nullptr, &messenger);
}

/// A driver's exit handlers would tear down what a forked child shares with its parent, so the child leaves before
/// them.
void skip_inherited_exit_handlers() {
  const auto leave = [](int status, void* /*unused*/) {
    std::fflush(nullptr);
    std::_Exit(status);
  };
  on_exit(leave, nullptr);
}

Instance start(bool wants_validation) {
  void* library = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return {.problem = "the Vulkan loader (libvulkan.so.1) is not installed"};
  const auto loader = reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(library, "vkGetInstanceProcAddr"));
  if (starter.exchange(fork_generation() + 1) == 0) pthread_atfork(nullptr, nullptr, skip_inherited_exit_handlers);

  Instance instance{.is_validated = wants_validation && has_validation_layer(loader)};
  if (const VkResult result = create(loader, instance); result != VK_SUCCESS) return {.problem = describe(result)};
#define RADDLE_BIND(function) instance.function = find<PFN_##function>(loader, instance.handle, #function);
  RADDLE_VULKAN_INSTANCE_FUNCTIONS(RADDLE_BIND)
#undef RADDLE_BIND
  instance.list_matrix_shapes =
      find<ListMatrixShapes>(loader, instance.handle, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
  return instance;
}

}  // namespace

const Instance& Instance::get(bool wants_validation) {
  if (is_inherited()) {
    static const Instance unusable{.problem = inherited};
    return unusable;
  }
  const ForkDelay delay;
  if (wants_validation) {
    static const Instance validated = start(true);
    return validated;
  }
  static const Instance plain = start(false);
  return plain;
}

bool is_inherited() {
  const std::uint32_t known = starter.load(std::memory_order_relaxed);
  return known != 0 && known != fork_generation() + 1;
}

void refuse_if_inherited() {
  if (is_inherited()) throw Error(ErrorKind::device, inherited);
}

void raise_complaints() {
  Complaints& complaints = Complaints::get();
  const std::scoped_lock lock(complaints.mutex);
  if (complaints.first.empty()) return;
  throw Error(ErrorKind::internal, "Vulkan's validation layers object: " + std::exchange(complaints.first, {}));
}

void fail(VkResult result, std::string_view action) {
  throw Error(ErrorKind::device, fmt::format("Vulkan could not {}: {}", action, describe(result)));
}

}  // namespace raddle::runtime::vulkan
