#include "raddle/deploy/c_api.h"

#include <new>

#include "deploy/format.h"
#include "raddle/deploy/module.h"

struct raddle_module {
  raddle::deploy::Module module;
};

namespace raddle::deploy {
namespace {

thread_local std::string latest_error;

void require(bool holds, const char* problem) {
  if (!holds) throw Error(ErrorKind::argument, problem);
}

raddle_status status_of(const Error& error) {
  if (!error.locations().empty()) return RADDLE_CHECK_FAILED;
  if (error.kind() == ErrorKind::argument) return RADDLE_BAD_ARGUMENT;
  if (error.kind() == ErrorKind::device) return RADDLE_DEVICE_ERROR;
  return error.kind() == ErrorKind::internal ? RADDLE_INTERNAL_ERROR : RADDLE_CHECK_FAILED;
}

/// No exception may reach C.
template <class Work>
raddle_status guarded(const Work& work) {
  try {
    work();
    return RADDLE_OK;
  } catch (const Error& error) {
    latest_error = error.what();
    return status_of(error);
  } catch (const std::bad_alloc&) {
    latest_error = "out of memory";
    return RADDLE_DEVICE_ERROR;
  } catch (const std::exception& error) {
    latest_error = error.what();
    return RADDLE_INTERNAL_ERROR;
  }
}

LoadOptions to_options(const raddle_options* given) {
  if (given == nullptr) return {};
  LoadOptions options{.threads = given->threads, .random_seed = given->random_seed};
  if (given->target != nullptr) options.target = given->target;
  if (given->gpu != nullptr) options.gpu = given->gpu;
  if (given->on_print != nullptr) {
    options.on_print = [print = given->on_print, context = given->context](std::string_view text) {
      print(context, text.data(), text.size());
    };
  }
  return options;
}

Operand to_operand(const raddle_operand& given) {
  require(given.scalar >= 0 && given.scalar < std::ssize(numbered_scalars), "an operand has an unknown scalar type");
  require((given.flags & ~(RADDLE_WRITABLE | RADDLE_ON_GPU)) == 0, "an operand has unknown flags");
  require(given.rank == 0 || (given.rank > 0 && given.extents != nullptr), "an operand needs an extent for each axis");
  Operand operand{.scalar = numbered_scalars[given.scalar],
                  .data = given.data,
                  .extents = {given.extents, given.extents + given.rank},
                  .is_writable = (given.flags & RADDLE_WRITABLE) != 0,
                  .is_on_gpu = (given.flags & RADDLE_ON_GPU) != 0};
  if (given.byte_strides != nullptr) operand.byte_strides.assign(given.byte_strides, given.byte_strides + given.rank);
  return operand;
}

template <class Load>
raddle_status open(const void* source, raddle_module** module, const Load& load) {
  return guarded([&] {
    require(module != nullptr, "there is nowhere to put the module");
    *module = nullptr;
    require(source != nullptr, "the module's path or bytes are null");
    *module = new raddle_module{load()};
  });
}

}  // namespace
}  // namespace raddle::deploy

namespace deploy = raddle::deploy;

raddle_status raddle_open(const char* path, const raddle_options* options, raddle_module** module) {
  return deploy::open(path, module, [&] { return deploy::Module(path, deploy::to_options(options)); });
}

raddle_status raddle_open_bytes(const void* bytes, size_t size, const raddle_options* options, raddle_module** module) {
  return deploy::open(bytes, module, [&] {
    return deploy::Module::from_bytes({static_cast<const char*>(bytes), size}, deploy::to_options(options));
  });
}

void raddle_close(raddle_module* module) { delete module; }

const char* raddle_target(const raddle_module* module) {
  return module != nullptr ? module->module.target().c_str() : "";
}

raddle_status raddle_launch(const raddle_module* module, const char* kernel, const raddle_operand* operands,
                            size_t count) {
  return deploy::guarded([&] {
    deploy::require(module != nullptr && kernel != nullptr && (operands != nullptr || count == 0),
                    "the module, the kernel's name or the operands are null");
    std::vector<deploy::Operand> converted;
    converted.reserve(count);
    for (const raddle_operand& operand : std::span(operands, count)) converted.push_back(deploy::to_operand(operand));
    module->module.kernel(kernel).launch(converted);
  });
}

const char* raddle_error() { return deploy::latest_error.c_str(); }
