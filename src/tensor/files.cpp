// A safetensors file is the length of a header, in 8 bytes; the header, in JSON; and every tensor's bytes, with no
// gaps.
#include "raddle/tensor/files.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "driver/replace_file.h"
#include "tensor/graph.h"

namespace raddle::tensor {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little);

constexpr std::int64_t length_bytes = 8;
constexpr std::int64_t most_header_bytes = 100'000'000;
constexpr const char* metadata_key = "__metadata__";

struct TypeName {
  Type type;
  std::string_view name;
};
constexpr TypeName type_names[] = {
    {Scalar::u1, "BOOL"},   {Scalar::i8, "I8"},   {Scalar::i16, "I16"}, {Scalar::i32, "I32"}, {Scalar::i64, "I64"},
    {Scalar::u8, "U8"},     {Scalar::u16, "U16"}, {Scalar::u32, "U32"}, {Scalar::u64, "U64"}, {Scalar::f16, "F16"},
    {Scalar::bf16, "BF16"}, {Scalar::f32, "F32"}, {Scalar::f64, "F64"}, {complex64, "C64"}};

class Reader {
 public:
  explicit Reader(const std::string& path) : path_(path), file_(path, std::ios::binary) {
    std::error_code failure;
    const auto file_bytes = static_cast<std::int64_t>(std::filesystem::file_size(path, failure));
    if (failure || !file_) refuse(failure ? failure.message() : std::generic_category().message(errno));
    std::int64_t header_bytes = 0;
    read(reinterpret_cast<char*>(&header_bytes), length_bytes);
    if (header_bytes <= 0 || header_bytes > most_header_bytes) refuse("it is not a safetensors file");
    if (header_bytes > file_bytes - length_bytes) refuse("it is cut short, or is not a safetensors file");
    std::string header(header_bytes, ' ');
    read(header.data(), header_bytes);
    try {
      parse(json::parse(header));
    } catch (const json::exception&) {
      refuse("its header is damaged");
    }
    check_coverage(file_bytes - length_bytes - header_bytes);
  }

  [[nodiscard]] const Metadata& metadata() const { return metadata_; }

  NamedTensors tensors(const Device& device) {
    NamedTensors tensors;
    std::string bytes;
    for (const Entry& entry : entries_) {
      bytes.resize(entry.range[1] - entry.range[0]);
      read(bytes.data(), std::ssize(bytes));
      if (entry.type == Scalar::u1 && std::ranges::any_of(bytes, [](unsigned char byte) { return byte > 1; })) {
        refuse(fmt::format("'{}' holds a bool that is neither 0 nor 1", entry.name));
      }
      tensors.emplace(entry.name, Tensor(device, entry.type, entry.shape, bytes.data()));
    }
    return tensors;
  }

 private:
  struct Entry {
    std::string name;
    Type type;
    Sizes shape;
    Sizes range;
  };

  [[noreturn]] void refuse(std::string_view why) const { reject(fmt::format("cannot load '{}': {}", path_, why)); }

  void read(char* bytes, std::int64_t count) {
    if (!file_.read(bytes, count)) refuse("it is cut short");
  }

  [[nodiscard]] Sizes counts_in(const json& list) const {
    const auto is_count = [](const json& number) {
      return number.is_number_unsigned() && number.get<Bits>() <= INT64_MAX;
    };
    if (!list.is_array() || !std::ranges::all_of(list.get_ref<const json::array_t&>(), is_count))
      refuse("its header is damaged");
    return list.get<Sizes>();
  }

  void parse(const json& header) {
    if (!header.is_object()) refuse("its header is damaged");
    for (const auto& item : header.items()) {
      if (item.key() != metadata_key) {
        entries_.push_back(entry_of(item.key(), item.value()));
      } else if (!item.value().is_null()) {
        metadata_ = item.value().get<Metadata>();
      }
    }
    std::ranges::sort(entries_, {}, &Entry::range);
  }

  [[nodiscard]] Entry entry_of(const std::string& name, const json& fields) const {
    const auto type_name = fields.at("dtype").get<std::string>();
    const auto* const known = std::ranges::find(type_names, type_name, &TypeName::name);
    if (known == std::end(type_names)) refuse(fmt::format("'{}' has the type {}, which Raddle lacks", name, type_name));
    Entry entry{name, known->type, counts_in(fields.at("shape")), counts_in(fields.at("data_offsets"))};
    try {
      check_shape(entry.shape);
    } catch (const Error& error) {
      refuse(error.message());
    }
    if (entry.range.size() != 2 || entry.range[1] - entry.range[0] != count_of(entry.shape) * entry.type.bytes()) {
      refuse(fmt::format("the bytes of '{}' do not match its shape {}", name, to_string(entry.shape)));
    }
    return entry;
  }

  void check_coverage(std::int64_t data_bytes) const {
    std::int64_t end = 0;
    for (const Entry& entry : entries_) {
      if (entry.range[0] != end) refuse(fmt::format("'{}' overlaps another tensor, or follows a gap", entry.name));
      end = entry.range[1];
    }
    if (end > data_bytes) refuse(fmt::format("it is cut short by {} bytes", end - data_bytes));
    if (end < data_bytes) refuse(fmt::format("it has {} bytes after its last tensor", data_bytes - end));
  }

  std::string path_;
  std::ifstream file_;
  std::vector<Entry> entries_;  ///< In the file's order.
  Metadata metadata_;
};

using Order = std::vector<const NamedTensors::value_type*>;

std::string header_for(const Order& order, const Metadata& metadata) {
  json header = json::object();
  if (!metadata.empty()) header[metadata_key] = metadata;
  for (std::int64_t start = 0; const auto* const named : order) {
    const auto& [name, tensor] = *named;
    if (name == metadata_key) reject(fmt::format("a tensor cannot be saved as '{}'", name));
    const auto* const known = std::ranges::find(type_names, tensor.type(), &TypeName::type);
    if (known == std::end(type_names)) {
      reject(fmt::format("safetensors has no {}, the type of '{}'", to_string(tensor.type()), name), ErrorKind::type);
    }
    const std::int64_t end = start + (tensor.size() * tensor.type().bytes());
    header[name] = {{"dtype", known->name}, {"shape", tensor.shape()}, {"data_offsets", Sizes{start, end}}};
    start = end;
  }
  try {
    const std::string text = header.dump();
    return text + std::string(-text.size() % length_bytes, ' ');
  } catch (const json::type_error&) {
    reject("names and metadata must be UTF-8");
  }
}

}  // namespace

void save(const std::string& path, const NamedTensors& tensors, const Metadata& metadata) {
  Order order;
  for (const auto& named : tensors) order.push_back(&named);
  // With the widest elements first, every tensor is aligned.
  std::ranges::sort(order, std::greater(), [](const auto* named) { return named->second.type().bytes(); });
  const std::string header = header_for(order, metadata);
  const std::int64_t header_bytes = std::ssize(header);
  if (header_bytes > most_header_bytes) reject("the names and metadata take more than 100 MB");

  driver::replace_file(path, [&](std::ostream& file) {
    file.write(reinterpret_cast<const char*>(&header_bytes), length_bytes) << header;
    std::string bytes;
    for (const auto* const named : order) {
      const Tensor& tensor = named->second;
      bytes.resize(tensor.size() * tensor.type().bytes());
      tensor.copy_to(bytes.data());
      if (!(file << bytes)) return;
    }
  });
}

NamedTensors load(const Device& device, const std::string& path) { return Reader(path).tensors(device); }

Metadata load_metadata(const std::string& path) { return Reader(path).metadata(); }

}  // namespace raddle::tensor
