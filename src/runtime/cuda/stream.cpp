#include "runtime/cuda/stream.h"

#include <algorithm>
#include <deque>

#include "runtime/cuda/queue.h"

namespace raddle::runtime::cuda {

CudaExecutable::CudaExecutable(CudaStream& default_stream, const CompiledKernel& kernel)
    : default_stream(default_stream),
      frame_bytes(kernel.frame_bytes),
      frame_slot(kernel.frame_slot),
      tasks(LoadedTask::load(Gpu::get(), kernel.tasks)) {}

void CudaExecutable::launch(std::span<Bits> slots) const { default_stream.launch(*this, slots); }
std::vector<double> CudaExecutable::time(std::span<Bits> slots) const { return default_stream.time(*this, slots); }

CudaEvent::CudaEvent() {
  const Api& api = Gpu::get().enter();
  cuda::Event event = nullptr;
  api.check(api.create_event(&event, 0), "make an event");
  handle_.reset(event);
}

void CudaEvent::Destroy::operator()(cuda::Event event) const { Gpu::get().enter().destroy_event(event); }

void CudaEvent::record(cuda::Stream stream) const {
  const Api& api = Gpu::get().enter();
  api.check(api.record_event(handle(), stream), "record an event");
}

bool CudaEvent::is_done() const {
  const Api& api = Gpu::get().enter();
  const Status status = api.query_event(handle());
  if (status != not_ready) api.check(status, "finish a kernel");
  return status == success;
}

void CudaEvent::synchronise() const {
  const Api& api = Gpu::get().enter();
  api.check(api.synchronise_event(handle()), "finish a kernel");
}

double CudaEvent::seconds_since(const runtime::Event& earlier) const {
  const Api& api = Gpu::get().enter();
  float milliseconds = 0;
  api.check(api.elapsed_time(&milliseconds, static_cast<const CudaEvent&>(earlier).handle(), handle()),
            "time a kernel");
  return milliseconds / 1e3;
}

CudaStream::Handle CudaStream::open(bool is_blocking) {
  constexpr unsigned non_blocking = 1;
  const Api& api = Gpu::get().enter();
  cuda::Stream stream = nullptr;
  api.check(api.create_stream(&stream, is_blocking ? 0 : non_blocking), "make a stream");
  return Handle(stream);
}

void CudaStream::Destroy::operator()(cuda::Stream stream) const { Gpu::get().enter().destroy_stream(stream); }

std::unique_ptr<CudaStream> CudaStream::make(Backend& backend) {
  auto stream = std::make_unique<CudaStream>(backend);
  stream->handle_ = open(true);
  ++Queue::get().blocking_streams;
  return stream;
}

CudaStream::~CudaStream() {
  if (!handle_) return;
  gpu_.enter().synchronise_stream(handle_.get());
  --Queue::get().blocking_streams;
}

cuda::Stream CudaStream::handle_of(const runtime::Stream* stream) {
  return stream != nullptr ? static_cast<const CudaStream*>(stream)->handle_.get() : Queue::stream;
}

std::unique_lock<LongMutex> CudaStream::lend_frame(const CudaExecutable& code, std::span<Bits> slots) {
  if (code.frame_bytes == 0) return {};
  std::unique_lock lock(frame_mutex_);
  if (!frame_ || frame_->size() < code.frame_bytes) frame_ = backend_.allocate(round_up(code.frame_bytes, 4096), 0);
  slots[code.frame_slot] = frame_->address();
  return lock;
}

void CudaStream::launch(const Executable& code, std::span<Bits> slots) {
  const auto& kernel = static_cast<const CudaExecutable&>(code);
  const std::unique_lock lock = lend_frame(kernel, slots);
  const Api& api = gpu_.enter();
  for_each_group(kernel.tasks, [&](std::span<const LoadedTask> group) {
    group.size() == 1 ? group.front().launch(api, slots, handle_.get()) : launch_group(api, group, slots);
  });
}

void CudaStream::launch_group(const Api& api, std::span<const LoadedTask> tasks, std::span<Bits> slots) {
  // By default the driver has eight queues to the GPU.
  constexpr std::size_t max_streams = 8;
  const std::size_t streams = std::min(tasks.size(), max_streams);
  const std::scoped_lock lock(branches_mutex_);
  // A blocking branch would wait for the default stream's share of the tasks.
  while (branches_.size() + 1 < streams) branches_.push_back(open(false));
  const std::span<const Handle> branches = std::span(branches_).first(streams - 1);

  for (const Handle& branch : branches) Queue::get().order(handle_.get(), branch.get());
  for (std::size_t number = 0; number < tasks.size(); ++number) {
    const std::size_t turn = number % streams;
    tasks[number].launch(api, slots, (turn == 0 ? handle_ : branches[turn - 1]).get());
  }
  for (const Handle& branch : branches) Queue::get().order(branch.get(), handle_.get());
}

std::vector<double> CudaStream::time(const CudaExecutable& code, std::span<Bits> slots) {
  const std::deque<CudaEvent> marks(code.tasks.size() + 1);
  {
    const std::unique_lock lock = lend_frame(code, slots);
    marks.front().record(handle_.get());
    for (std::size_t task = 0; task < code.tasks.size(); ++task) {
      code.tasks[task].launch(gpu_.api, slots, handle_.get());
      marks[task + 1].record(handle_.get());
    }
  }
  marks.back().synchronise();
  std::vector<double> times(code.tasks.size());
  for (std::size_t task = 0; task < times.size(); ++task) times[task] = marks[task + 1].seconds_since(marks[task]);
  return times;
}

void CudaStream::fill(const Fill& fill) {
  gpu_.api.check(gpu_.enter().fill_words(fill.to, fill.word, fill.words, handle_.get()), "fill memory");
}

void CudaStream::wait_for(const runtime::Event& event) {
  gpu_.api.check(gpu_.enter().wait_for_event(handle_.get(), static_cast<const CudaEvent&>(event).handle(), 0),
                 "order two streams");
}

}  // namespace raddle::runtime::cuda
