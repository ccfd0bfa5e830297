#include "driver/replace_file.h"

#include <fmt/core.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <random>

#include "driver/reject.h"

namespace raddle::driver {

void replace_file(const std::string& path, const std::function<void(std::ostream&)>& write) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  std::error_code failure;
  const fs::file_status earlier = fs::status(path, failure);
  const auto refuse = [&](const std::string& problem) { reject(fmt::format("cannot write '{}': {}", path, problem)); };
  if (fs::exists(earlier) && !fs::is_regular_file(earlier)) refuse("it is not a plain file");
  if (!fs::status_known(earlier)) refuse(failure.message());
  fs::path target = path;
  while (fs::is_symlink(target, ignored)) target = target.parent_path() / fs::read_symlink(target, ignored);
  const fs::path draft = target.parent_path() / fmt::format("{:08x}.partial", std::random_device()());
  try {
    std::ofstream file(draft, std::ios::binary);
    if (file && fs::exists(earlier)) fs::permissions(draft, earlier.permissions(), ignored);
    if (file) write(file);
    if (file) file.close();
    if (!file || std::rename(draft.c_str(), target.c_str()) != 0) refuse(std::generic_category().message(errno));
  } catch (...) {
    fs::remove(draft, ignored);
    throw;
  }
}

}  // namespace raddle::driver
