// The part of CUDA's driver API that we use. It is loaded at run time, so building needs no toolkit and running on the
// CPU needs no driver.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace raddle::runtime::cuda {

using Status = int;
using Pointer = std::uint64_t;
using Context = struct OpaqueContext*;
using Module = struct OpaqueModule*;
using Link = struct OpaqueLink*;
using Function = struct OpaqueFunction*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using GraphPlan = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using GraphInstance = struct OpaqueGraphInstance*;

inline constexpr Status success = 0;
inline constexpr Status out_of_memory = 2;
inline constexpr Status not_ready = 600;
/// Ours: what every call returns in a forked child.
inline constexpr Status inherited = -1;

// NOLINTBEGIN(performance-enum-size): the driver fixes these widths.
enum class Attribute : int {
  multiprocessors = 16,
  capability_major = 75,
  capability_minor = 76,
  most_shared_bytes = 97
};
enum class FunctionAttribute : int { most_dynamic_shared_bytes = 8 };
enum class JitInput : int { ptx = 1 };
enum class JitOption : int { max_registers = 0, error_log = 5, error_log_size = 6, threads = 34 };
enum class Limit : int { stack_size = 0 };
// NOLINTEND(performance-enum-size)

/// CUDA_KERNEL_NODE_PARAMS_v1, which the symbols with no `_v2` take.
struct KernelCall {
  Function function = nullptr;
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned shared_bytes = 0;
  void** parameters = nullptr;
  void** extra = nullptr;
};

/// CUDA_MEMSET_NODE_PARAMS_v1.
struct FillCall {
  Pointer to = 0;
  std::size_t pitch = 0;
  unsigned value = 0;
  unsigned element_bytes = 0;
  std::size_t width = 0;
  std::size_t height = 1;
};

struct Api {
  /// Loads and initialises the driver, once for the process.
  static const Api& get();

  /// Why there is no GPU to use; empty if there is one, and only then may the rest be called.
  std::string problem;
  /// As in 13000 for CUDA 13.0.
  int version = 0;

  /// Throws unless the call succeeded. `action` completes "CUDA could not...".
  void check(Status status, std::string_view action) const {
    if (status != success) fail(status, action);
  }
  [[noreturn]] void fail(Status status, std::string_view action) const;

  Status (*init)(unsigned flags);
  Status (*driver_version)(int* version);
  Status (*error_string)(Status, const char** text);
  Status (*device_get)(int* device, int ordinal);
  Status (*device_name)(char* name, int size, int device);
  Status (*device_attribute)(int* value, Attribute, int device);
  Status (*retain_primary_context)(Context*, int device);
  Status (*get_context)(Context*);
  Status (*set_context)(Context);
  Status (*get_limit)(std::size_t* value, Limit);
  Status (*set_limit)(Limit, std::size_t value);
  Status (*synchronise_context)();
  Status (*synchronise_stream)(Stream);
  Status (*create_event)(Event*, unsigned flags);
  Status (*record_event)(Event, Stream);
  Status (*synchronise_event)(Event);
  Status (*elapsed_time)(float* milliseconds, Event start, Event end);
  Status (*destroy_event)(Event);
  Status (*create_stream)(Stream*, unsigned flags);
  Status (*destroy_stream)(Stream);
  Status (*query_stream)(Stream);
  Status (*wait_for_event)(Stream, Event, unsigned flags);
  Status (*query_event)(Event);
  Status (*allocate)(Pointer*, std::size_t bytes);
  Status (*free)(Pointer);
  Status (*copy_to_device)(Pointer to, const void* from, std::size_t bytes);
  Status (*copy_to_host)(void* to, Pointer from, std::size_t bytes);
  Status (*fill_words)(Pointer to, unsigned word, std::size_t words, Stream);
  Status (*copy_on_device)(Pointer to, Pointer from, std::size_t bytes, Stream);
  Status (*create_link)(unsigned option_count, JitOption* options, void** values, Link*);
  Status (*add_to_link)(Link, JitInput, void* data, std::size_t bytes, const char* name, unsigned option_count,
                        JitOption* options, void** values);
  Status (*complete_link)(Link, void** image, std::size_t* bytes);
  Status (*destroy_link)(Link);
  Status (*load_module)(Module*, const void* image, unsigned option_count, JitOption* options, void** values);
  Status (*unload_module)(Module);
  Status (*find_function)(Function*, Module, const char* name);
  Status (*set_function_attribute)(Function, FunctionAttribute, int value);
  Status (*blocks_per_multiprocessor)(int* blocks, Function, int block_size, std::size_t shared_bytes);
  Status (*launch)(Function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                   unsigned block_z, unsigned shared_bytes, Stream, void** parameters, void** extra);

  /// Why the rest may not be called; empty if they may.
  std::string graph_problem;
  Status (*create_graph)(GraphPlan*, unsigned flags);
  Status (*destroy_graph)(GraphPlan);
  Status (*add_kernel_node)(GraphNode*, GraphPlan, const GraphNode* after, std::size_t count, const KernelCall*);
  Status (*add_fill_node)(GraphNode*, GraphPlan, const GraphNode* after, std::size_t count, const FillCall*, Context);
  Status (*instantiate_graph)(GraphInstance*, GraphPlan, unsigned long long flags);
  Status (*destroy_instance)(GraphInstance);
  Status (*update_kernel_node)(GraphInstance, GraphNode, const KernelCall*);
  Status (*launch_graph)(GraphInstance, Stream);
};

}  // namespace raddle::runtime::cuda
