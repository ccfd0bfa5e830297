#include "runtime/cuda/choice.h"

#include <fmt/core.h>

#include <atomic>
#include <charconv>

#include "raddle/core/error.h"
#include "runtime/cuda/api.h"

namespace raddle::runtime::cuda {

int choose_gpu(std::string_view wanted) {
  constexpr int none = -1;
  static std::atomic<int> in_use = none;

  int number = 0;
  if (!wanted.empty()) {
    const auto [end, problem] = std::from_chars(wanted.begin(), wanted.end(), number);
    if (problem != std::errc{} || end != wanted.end() || number < 0) {
      throw Error(ErrorKind::argument, fmt::format("a CUDA GPU is chosen by its number, not by '{}'", wanted));
    }
  }
  const Api& api = Api::get();
  if (!api.problem.empty()) throw Error(ErrorKind::device, "there is no CUDA device: " + api.problem);
  if (int device = 0; api.device_get(&device, number) != success) {
    throw Error(ErrorKind::device, fmt::format("there is no CUDA GPU number {}", number));
  }
  int earlier = none;
  if (in_use.compare_exchange_strong(earlier, number)) return number;
  if (wanted.empty() || earlier == number) return earlier;
  throw Error(ErrorKind::device, fmt::format("this process uses CUDA GPU {}, so it cannot use GPU {} too; start a "
                                             "process, such as an MPI rank, for each",
                                             earlier, number));
}

}  // namespace raddle::runtime::cuda
