// An entry is a file named by the digest of the build and the key. It holds the digest of that name and its contents,
// and then the contents, so one that is cut, altered or copied from elsewhere is recognised. It is written under
// another name and then renamed, so no reader sees part of one, and no locks are needed.
//
// Listing the folder after each write would cost more than a small compile. Instead each writer appends a byte to a
// ledger for each block that it adds, and whoever finds the ledger too long trims the folder and corrects the ledger.
#include "driver/disk_cache.h"

#include <fmt/core.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <vector>

#include "codegen/digest.h"
#include "runtime/backend.h"

// The linker puts this at the start of the library.
extern "C" __attribute__((visibility("hidden")))
const ElfW(Ehdr) __ehdr_start;  // NOLINT(*-reserved-identifier,*-naming)

namespace raddle::driver {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t block_bytes = 4096;
constexpr std::size_t digest_length = 64;
constexpr std::string_view extension = ".raddle";

std::uintmax_t blocks(std::uintmax_t bytes) { return runtime::round_up(bytes, block_bytes) / block_bytes; }

/// The library's notes, among them the linker's hash of all its code.
std::string build_identity() {
  const auto* image = reinterpret_cast<const char*>(&__ehdr_start);
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(image + __ehdr_start.e_phoff), __ehdr_start.e_phnum);
  std::string notes;
  for (const auto& segment : segments) {
    if (segment.p_type == PT_NOTE) notes.append(image + segment.p_vaddr, segment.p_memsz);
  }
  return notes;
}

std::string name_of(std::string_view key) { return codegen::digest(build_identity().append(key)).append(extension); }

std::string checksum(std::string name, std::string_view contents) { return codegen::digest(name.append(contents)); }

bool is_entry_or_draft(const fs::path& path) {
  const std::string stem = path.stem();
  return path.extension() == extension && stem.size() >= digest_length &&
         stem.find_first_not_of("0123456789abcdef", stem.size() - digest_length) == std::string::npos;
}

/// Empty if the user has no home.
fs::path default_folder() {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != 0)
    return fs::path(cache) / "raddle";
  const char* home = std::getenv("HOME");
  // NOLINTEND(concurrency-mt-unsafe)
  return home != nullptr && *home != 0 ? fs::path(home) / ".cache" / "raddle" : fs::path();
}

void write_file(const fs::path& path, std::ios::openmode mode, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary | mode);
  if (!(file << bytes << std::flush)) throw std::system_error(errno, std::generic_category());
}

}  // namespace

DiskCache::DiskCache(const CacheOptions& options, WarningHandler warn)
    : folder_(options.folder.empty() ? default_folder() : fs::absolute(options.folder)),
      max_blocks_(options.max_bytes / block_bytes),
      warn_(std::move(warn)) {}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const std::string name = name_of(key);
  std::ostringstream read;
  read << std::ifstream(folder_ / name, std::ios::binary).rdbuf();
  std::string entry = std::move(read).str();
  const std::string recorded = entry.substr(0, digest_length);
  if (recorded != checksum(name, entry.erase(0, digest_length))) return std::nullopt;
  // A cache that is read-only still serves.
  std::error_code ignored;
  fs::last_write_time(folder_ / name, fs::file_time_type::clock::now(), ignored);
  return entry;
}

void DiskCache::store(std::string_view key, std::string_view contents) {
  try {
    write(name_of(key), contents);
    account_for(digest_length + contents.size());
  } catch (const std::system_error& error) {
    if (has_warned_.exchange(true)) return;
    warn_(fmt::format("kernels cannot be cached in '{}': {}", folder_.string(), error.code().message()), {});
  }
}

void DiskCache::write(const std::string& name, std::string_view contents) const {
  // What it holds is run, so no one else may write there.
  if (fs::create_directories(folder_)) fs::permissions(folder_, fs::perms::owner_all);
  const fs::path draft = folder_ / fmt::format("{}.{}", gettid(), name);
  try {
    write_file(draft, std::ios::trunc, checksum(name, contents).append(contents));
    fs::rename(draft, folder_ / name);
  } catch (const std::system_error& error) {
    std::error_code ignored;
    fs::remove(draft, ignored);
    // Another process may have trimmed the draft away.
    if (error.code() != std::errc::no_such_file_or_directory) throw;
  }
}

void DiskCache::account_for(std::size_t bytes) const {
  const fs::path ledger = folder_ / "raddle.ledger";
  const bool is_known = fs::exists(ledger);
  write_file(ledger, std::ios::app, std::string(blocks(bytes), '\0'));
  if (!is_known || fs::file_size(ledger) > max_blocks_) fs::resize_file(ledger, trim());
}

std::uintmax_t DiskCache::trim() const {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t blocks;
    fs::path path;
  };
  std::vector<Entry> entries;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_)) {
    // The folder may hold the user's files too, and others may be deleting ours.
    if (!is_entry_or_draft(file.path())) continue;
    std::error_code gone;
    Entry entry{file.last_write_time(gone), blocks(file.file_size(gone)), file.path()};
    if (!gone) entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  // Leaving some room makes this rare.
  const std::uintmax_t goal = max_blocks_ - (max_blocks_ / 4);
  std::uintmax_t kept = 0;
  for (const Entry& entry : entries) {
    std::error_code gone;
    if (kept + entry.blocks <= goal) {
      kept += entry.blocks;
    } else {
      fs::remove(entry.path, gone);
    }
  }
  return kept;
}

}  // namespace raddle::driver
