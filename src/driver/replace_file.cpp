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
  const fs::file_status earlier = fs::status(path, ignored);
  const auto refuse = [&](const std::string& problem) { reject(fmt::format("cannot write '{}': {}", path, problem)); };
  if (fs::exists(earlier) && !fs::is_regular_file(earlier)) refuse("it is not a plain file");
  const std::string target = fs::exists(earlier) ? fs::canonical(path, ignored).string() : path;
  const std::string draft = fmt::format("{}.{:08x}.partial", target, std::random_device()());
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
