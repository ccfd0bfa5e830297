#include "deploy/object_file.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>
#include <utility>

#include "raddle/core/error.h"
#include "runtime/backend.h"

namespace raddle::deploy {
namespace {

constexpr std::size_t page = 4096;
/// Far more than any task, and little enough for 32 bits to reach across.
constexpr std::size_t max_image_bytes = std::size_t{1} << 30;

void require(bool holds, std::string_view problem) {
  if (!holds) throw Error(ErrorKind::argument, fmt::format("the module's machine code {}", problem));
}

// An f16 travels in the low bits of a float's register.
float widen_f16(float half) {
  return static_cast<float>(bits_to_double(Scalar::f16, std::bit_cast<std::uint32_t>(half) & 0xffff));
}
float round_to_f16(float value) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits_from_double(Scalar::f16, value)));
}

template <class Signature>
runtime::Address address_of_routine(Signature* routine) {
  return reinterpret_cast<runtime::Address>(routine);
}

/// What LLVM calls in place of an instruction that the processor lacks, or of a long run of them.
runtime::Address find_routine(std::string_view name) {
  if (name == "memcpy") return address_of_routine(&std::memcpy);
  if (name == "memmove") return address_of_routine(&std::memmove);
  if (name == "memset") return address_of_routine(&std::memset);
  if (name == "fmaf") return address_of_routine<float(float, float, float)>(&::fmaf);
  if (name == "fma") return address_of_routine<double(double, double, double)>(&::fma);
  if (name == "__extendhfsf2") return address_of_routine(&widen_f16);
  if (name == "__truncsfhf2") return address_of_routine(&round_to_f16);
  throw Error(ErrorKind::argument, fmt::format("the module's machine code calls '{}', which is not provided", name));
}

/// An object's sections one after another, followed by a jump to each routine that it calls. Nothing in that depends
/// on where it is mapped.
class Object {
 public:
  explicit Object(std::string_view file) : file_(file) {
    const auto header = item<Elf64_Ehdr>(file, 0);
    require(file.starts_with(ELFMAG "\2\1") && header.e_type == ET_REL && header.e_machine == EM_X86_64,
            "is not an x86-64 ELF object");
    const std::string_view table = part(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    for (std::size_t number = 0; number < header.e_shnum; ++number) place(item<Elf64_Shdr>(table, number));
    for (const Section& section : sections_) {
      if (section.header.sh_type == SHT_SYMTAB) read_symbols(section.header);
    }
    for (const Section& section : sections_) {
      require(section.header.sh_type != SHT_REL, "has an unknown kind of relocation");
      if (section.header.sh_type == SHT_RELA) relocate(section.header);
    }
  }

  [[nodiscard]] const std::string& image() const { return image_; }

  [[nodiscard]] std::size_t find(std::string_view name) const {
    for (const Symbol& symbol : symbols_) {
      if (symbol.name == name && symbol.offset) return *symbol.offset;
    }
    throw Error(ErrorKind::argument, "the module's machine code has no entry point");
  }

 private:
  struct Section {
    Elf64_Shdr header;
    std::optional<std::size_t> offset;  ///< In the image.
  };
  struct Symbol {
    std::string_view name;
    std::optional<std::size_t> offset;
  };

  static std::string_view part(std::string_view bytes, std::size_t start, std::size_t size) {
    require(start <= bytes.size() && size <= bytes.size() - start, "is malformed");
    return bytes.substr(start, size);
  }
  template <class Item>
  static Item item(std::string_view items, std::size_t number) {
    Item value;
    part(items, number * sizeof value, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  [[nodiscard]] std::string_view contents(const Elf64_Shdr& header) const {
    return part(file_, header.sh_offset, header.sh_size);
  }
  [[nodiscard]] const Section& section(std::size_t number) const {
    require(number < sections_.size(), "is malformed");
    return sections_[number];
  }

  std::size_t append(std::string_view bytes, std::size_t alignment) {
    require(std::has_single_bit(alignment) && alignment <= page, "is malformed");
    const std::size_t start = runtime::round_up(image_.size(), alignment);
    require(start + bytes.size() <= max_image_bytes, "is too large");
    image_.resize(start);
    image_ += bytes;
    return start;
  }

  void place(const Elf64_Shdr& header) {
    sections_.push_back({header});
    if ((header.sh_flags & SHF_ALLOC) == 0) return;
    require((header.sh_flags & SHF_WRITE) == 0 && header.sh_type != SHT_NOBITS, "has variables of its own");
    sections_.back().offset = append(contents(header), std::max<std::size_t>(header.sh_addralign, 1));
  }

  std::size_t add_jump(runtime::Address to) {
    constexpr std::string_view jump_through_next_word{"\xff\x25\0\0\0\0", 6};
    const std::size_t start = append(jump_through_next_word, 2);
    image_.append(reinterpret_cast<const char*>(&to), sizeof to);
    return start;
  }

  void read_symbols(const Elf64_Shdr& table) {
    const std::string_view names = contents(section(table.sh_link).header);
    for (std::size_t number = 0; number < table.sh_size / sizeof(Elf64_Sym); ++number) {
      const auto entry = item<Elf64_Sym>(contents(table), number);
      require(entry.st_name < names.size(), "is malformed");
      const std::string_view rest = names.substr(entry.st_name);
      Symbol& symbol = symbols_.emplace_back(Symbol{rest.substr(0, rest.find('\0'))});
      if (entry.st_shndx == SHN_UNDEF) {
        if (number > 0) symbol.offset = add_jump(find_routine(symbol.name));
      } else if (entry.st_shndx != SHN_ABS) {
        const Section& home = section(entry.st_shndx);
        require(entry.st_value <= home.header.sh_size, "is malformed");
        if (home.offset) symbol.offset = *home.offset + entry.st_value;
      }
    }
  }

  void relocate(const Elf64_Shdr& table) {
    const Section& patched = section(table.sh_info);
    if (!patched.offset) return;
    for (std::size_t number = 0; number < table.sh_size / sizeof(Elf64_Rela); ++number) {
      const auto [position, info, addend] = item<Elf64_Rela>(contents(table), number);
      require(ELF64_R_TYPE(info) == R_X86_64_PC32 || ELF64_R_TYPE(info) == R_X86_64_PLT32,
              "has an unknown kind of relocation");
      const std::size_t symbol = ELF64_R_SYM(info);
      require(symbol < symbols_.size() && symbols_[symbol].offset, "is malformed");
      const std::size_t place = *patched.offset + position;
      const auto distance = static_cast<std::uint32_t>(*symbols_[symbol].offset + addend - place);
      part(contents(patched.header), position, sizeof distance);
      std::memcpy(&image_[place], &distance, sizeof distance);
    }
  }

  std::string_view file_;
  std::vector<Section> sections_;
  std::vector<Symbol> symbols_;
  std::string image_;
};

/// Never writable and executable at once.
std::shared_ptr<void> map_code(const std::string& image) {
  const std::size_t length = runtime::round_up(image.size() + 1, page);
  void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw Error(ErrorKind::device, "out of memory: the host cannot map a kernel's code");
  std::shared_ptr<void> mapping(start, [length](void* address) { munmap(address, length); });
  std::memcpy(start, image.data(), image.size());
  if (mprotect(start, length, PROT_READ | PROT_EXEC) != 0) {
    throw Error(ErrorKind::device, "the system does not let this process make memory executable");
  }
  return mapping;
}

}  // namespace

void link_objects(runtime::CompiledKernel& kernel) {
  auto mappings = std::make_shared<std::vector<std::shared_ptr<void>>>();
  for (runtime::CompiledTask& task : kernel.tasks) {
    const std::string file = std::exchange(task.code, {});
    const Object object(file);
    const runtime::Address start = runtime::address_of(mappings->emplace_back(map_code(object.image())).get());
    task.function = reinterpret_cast<runtime::cpu::TaskFunction>(start + object.find(task.symbol));
  }
  kernel.mapping = std::move(mappings);
}

}  // namespace raddle::deploy
