#include "raddle/driver/interop.h"

#include <algorithm>
#include <vector>

#include "driver/observer.h"
#include "driver/program_state.h"
#include "driver/reject.h"
#include "driver/route.h"
#include "driver/transfer.h"
#include "runtime/bundle.h"

namespace raddle {
namespace {

/// A GPU's view among a launch's arguments, and its stand-in on the host.
struct Visitor {
  const View* original;
  Argument* argument;
  bool written;
  View copy;
};

std::vector<Visitor> find_visitors(const Program::State& program, std::span<Argument> arguments) {
  std::vector<Visitor> visitors;
  std::size_t array = program.captures.size();
  for (Argument& argument : arguments) {
    if (argument.view == nullptr || !*argument.view || array == program.arrays.size()) continue;
    const bool written = program.arrays[array++].written;
    if (argument.view->is_virtual()) continue;  // The launch refuses it.
    const View::State& view = argument.view->state();
    if (!view.is_on_host() && view.device != program.device) visitors.push_back({argument.view, &argument, written});
  }
  return visitors;
}

/// The CUDA devices of a process share one GPU and its default stream, so each can use the others' memory.
void launch_in_place(const Program& program, std::span<const Argument> arguments, std::span<Visitor> visitors,
                     std::span<Bits> results) {
  for (Visitor& visitor : visitors) {
    View::State view = visitor.original->state();
    if (!view.device || view.device->arch() != Arch::cuda) continue;
    if (visitor.written) prepare_for_write(*visitor.original);
    view.device = program.state().device;
    visitor.copy = View(std::make_shared<const View::State>(std::move(view)));
    visitor.argument->view = &visitor.copy;
  }
  program.launch(arguments, results);
}

runtime::Backend& backend_to_order(const Device& device) {
  driver::refuse_in_recording(device.state(),
                              "keep order with another library's stream; share its arrays first, and order the replay");
  return *device.state().backend;
}

}  // namespace

void wait_for_stream(const Device& device, void* stream) { backend_to_order(device).wait_for(stream); }
void make_stream_wait(const Device& device, void* stream) { backend_to_order(device).make_wait(stream); }

void prepare_for_write(const View& view) {
  if (!view.device()) return;
  driver::refuse_in_recording(view.device()->state(), "hold what other code writes; do that outside the recording");
  if (driver::is_observed(*view.device())) {
    driver::reject("a tape or forward mode cannot follow what other code writes; do that before or after it");
  }
  view.device()->state().before_write(&view.state());
}

void launch_with_copies(const Program& program, std::span<const Argument> arguments, std::span<Bits> results) {
  std::vector<Argument> own(arguments.begin(), arguments.end());
  std::vector<Visitor> visitors = find_visitors(program.state(), own);
  if (program.state().device.arch() == Arch::cuda) return launch_in_place(program, own, visitors, results);
  std::ranges::sort(visitors, {}, [](const Visitor& visitor) { return visitor.original->state().low; });

  runtime::Bundle bundle;
  std::vector<std::size_t> offsets;
  offsets.reserve(visitors.size());
  for (const Visitor& visitor : visitors) {
    const View::State& view = visitor.original->state();
    offsets.push_back(bundle.add(view.address, view.low, view.high));
  }
  std::vector<std::byte> image(bundle.bytes);
  for (std::size_t i = 0; i < visitors.size(); ++i) {
    const View::State& view = visitors[i].original->state();
    const runtime::Address address = runtime::address_of(image.data()) + offsets[i];
    if (view.device && view.low != view.high) {
      std::byte* const low = runtime::host_pointer(address - (view.address - view.low));
      view.device->state().backend->download(low, view.low, view.high - view.low);
    }
    visitors[i].copy = View::State::finish(
        {.address = address, .element = view.element, .layout = view.layout, .writable = view.writable});
    visitors[i].argument->view = &visitors[i].copy;
  }
  program.launch(own, results);

  for (const Visitor& visitor : visitors) {
    if (visitor.written) driver::copy_through_host(*visitor.original, visitor.copy);
  }
}

}  // namespace raddle
