#include "compiler/toolchain/link_alone.hpp"

#include <elf.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

namespace wootz::toolchain {
namespace {

static_assert(std::endian::native == std::endian::little);

struct NeedsLinker {};

void or_decline(bool is_possible) {
  if (!is_possible) throw NeedsLinker();  // NOLINT(hicpp-exception-baseclass): it never leaves this file.
}

std::string_view part_of(std::string_view bytes, uint64_t offset, uint64_t size) {
  or_decline(offset <= bytes.size() && size <= bytes.size() - offset);
  return bytes.substr(offset, size);
}

template <class T>
std::vector<T> records_in(std::string_view bytes) {
  std::vector<T> records(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(records.data()), records.size() * sizeof(T));
  return records;
}

template <class T>
T record_at(std::string_view bytes, uint64_t offset) {
  T record = {};
  part_of(bytes, offset, sizeof record).copy(reinterpret_cast<char*>(&record), sizeof record);
  return record;
}

template <class T>
std::string bytes_of(const std::vector<T>& records) {
  return {reinterpret_cast<const char*>(records.data()), records.size() * sizeof(T)};
}

// With its terminator.
std::string_view string_at(std::string_view table, uint64_t offset) {
  return part_of(table, offset, table.find('\0', offset) + 1 - offset);
}

// Where the string starts.
uint32_t add_string(std::string& table, std::string_view terminated) {
  table += terminated;
  return static_cast<uint32_t>(table.size() - terminated.size());
}

// The low bits of a number that they can hold with its sign.
uint32_t signed_field(uint64_t number, int bits) {
  const uint64_t half = uint64_t{1} << (bits - 1);
  or_decline(number + half < 2 * half);
  return static_cast<uint32_t>(number & (2 * half - 1));
}

// The word at `place` once it refers to `target`. The two families number their relocations apart.
uint32_t relocated(uint32_t word, uint32_t type, uint64_t target, uint64_t place) {
  const auto with_page_offset = [&](int shift) {
    or_decline(target % (1U << shift) == 0);
    return (word & ~(0xfffU << 10)) | static_cast<uint32_t>((target & 0xfff) >> shift << 10);
  };
  switch (type) {
    case R_X86_64_PC32:
    case R_X86_64_PLT32:
    case R_AARCH64_PREL32: return signed_field(target - place, 32);
    case R_AARCH64_CALL26:
    case R_AARCH64_JUMP26: return (word & ~0x3ff'ffffU) | signed_field(target - place, 28) >> 2;
    case R_AARCH64_ADR_PREL_PG_HI21: {
      const uint32_t pages = signed_field((target >> 12) - (place >> 12), 21);
      return (word & 0x9f00'001fU) | (pages & 3) << 29 | pages >> 2 << 5;
    }
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC: return with_page_offset(0);
    case R_AARCH64_LDST16_ABS_LO12_NC: return with_page_offset(1);
    case R_AARCH64_LDST32_ABS_LO12_NC: return with_page_offset(2);
    case R_AARCH64_LDST64_ABS_LO12_NC: return with_page_offset(3);
    case R_AARCH64_LDST128_ABS_LO12_NC: return with_page_offset(4);
    default: throw NeedsLinker();  // NOLINT(hicpp-exception-baseclass)
  }
}

struct Section : Elf64_Shdr {
  std::string bytes;

  bool is_loaded() const { return (sh_flags & SHF_ALLOC) != 0; }
  uint32_t permissions() const {
    return PF_R | ((sh_flags & SHF_WRITE) != 0 ? PF_W : 0) | ((sh_flags & SHF_EXECINSTR) != 0 ? PF_X : 0);
  }
};

// The object's sections keep their numbers, so that its symbols need only addresses. The loader's come after
// them.
class LoneObject {
 public:
  explicit LoneObject(std::string_view object) : header_(record_at<Elf64_Ehdr>(object, 0)) {
    or_decline(object.starts_with(ELFMAG "\2\1") && header_.e_type == ET_REL);  // 64 bits, little-endian.
    or_decline(header_.e_machine == EM_X86_64 || header_.e_machine == EM_AARCH64);
    read_sections(object);
  }

  std::string link() && {
    // The loader's tables hold addresses, but their sizes do not depend on those.
    add_loader_sections();
    fill_loader_sections();
    lay_out();
    for (Elf64_Sym& symbol : symbols_) {
      if (is_defined(symbol)) symbol.st_value += sections_[symbol.st_shndx].sh_addr;
    }
    sections_[symbol_table_].bytes = bytes_of(symbols_);
    relocate();
    fill_loader_sections();
    return write();
  }

 private:
  static constexpr uint64_t smallest_page = 4096;
  static constexpr uint64_t largest_section = 1 << 30;
  // Three that are loaded, and then those of the dynamic section, the unwind index and the stack.
  static constexpr size_t most_segments = 6;

  struct Relocations {
    size_t section;
    std::vector<Elf64_Rela> entries;
  };

  Section& section(size_t index) {
    or_decline(index < sections_.size());
    return sections_[index];
  }
  std::string& section_names() { return section(header_.e_shstrndx).bytes; }

  bool is_defined(const Elf64_Sym& symbol) const {
    return symbol.st_shndx < header_.e_shnum && sections_[symbol.st_shndx].is_loaded() &&
           ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC;
  }

  void read_sections(std::string_view object) {
    or_decline(header_.e_shnum < SHN_LORESERVE / 2);
    const std::string_view table = part_of(object, header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr));
    for (const Elf64_Shdr& header : records_in<Elf64_Shdr>(table)) {
      Section& added = sections_.emplace_back(Section{header});
      if (header.sh_type != SHT_NOBITS) added.bytes = part_of(object, header.sh_offset, header.sh_size);
      added.sh_flags &= ~uint64_t{SHF_GROUP};
      if (header.sh_type == SHT_RELA)
        relocations_.push_back({header.sh_info, records_in<Elf64_Rela>(added.bytes)});
      if (header.sh_type == SHT_SYMTAB) symbol_table_ = sections_.size() - 1;
      if (added.is_loaded()) {
        check_loadable(added);
      } else if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_STRTAB &&
                 header.sh_type != SHT_PROGBITS) {
        // Any other form of relocations would be lost.
        or_decline(header.sh_type == SHT_RELA || header.sh_info == 0 || header.sh_type == SHT_GROUP);
        added = {};
      }
    }
    or_decline(symbol_table_ != 0 && sections_[0].sh_type == SHT_NULL &&
               section(header_.e_shstrndx).sh_type == SHT_STRTAB);
    symbols_ = records_in<Elf64_Sym>(sections_[symbol_table_].bytes);
    for (size_t i = 0; i < sections_.size(); ++i) {
      const Section& part = sections_[i];
      if (part.is_loaded() && !part.bytes.empty() &&
          string_at(section_names(), part.sh_name) == terminated(".eh_frame"))
        frames_ = i;
    }
  }

  static void check_loadable(const Section& loaded) {
    const uint32_t type = loaded.sh_type;
    or_decline(type == SHT_PROGBITS || type == SHT_X86_64_UNWIND ||
               (type == SHT_NOBITS && loaded.permissions() == (PF_R | PF_W)));
    or_decline((loaded.sh_flags & SHF_TLS) == 0 && loaded.permissions() != (PF_R | PF_W | PF_X));
    or_decline(loaded.sh_addralign <= smallest_page && loaded.sh_size <= largest_section);
  }

  static std::string terminated(const std::string& text) { return text + '\0'; }

  size_t add_section(const std::string& name, Elf64_Shdr header) {
    header.sh_name = add_string(section_names(), terminated(name));
    header.sh_flags |= SHF_ALLOC;
    header.sh_addralign = 8;
    sections_.push_back({header});
    return sections_.size() - 1;
  }

  void add_loader_sections() {
    const auto names = static_cast<uint32_t>(export_names_ = add_section(".dynstr", {.sh_type = SHT_STRTAB}));
    exports_ = add_section(
        ".dynsym", {.sh_type = SHT_DYNSYM, .sh_link = names, .sh_info = 1, .sh_entsize = sizeof(Elf64_Sym)});
    hash_ = add_section(".hash",
                        {.sh_type = SHT_HASH, .sh_link = static_cast<uint32_t>(exports_), .sh_entsize = 4});
    dynamic_ = add_section(
        ".dynamic",
        {.sh_type = SHT_DYNAMIC, .sh_flags = SHF_WRITE, .sh_link = names, .sh_entsize = sizeof(Elf64_Dyn)});
    if (frames_ == 0) return;
    sections_[frames_].bytes.append(4, '\0');  // An empty record ends them.
    frame_index_ = add_section(".eh_frame_hdr", {.sh_type = SHT_PROGBITS});
  }

  void fill_loader_sections() {
    std::string names(1, '\0');
    std::vector<Elf64_Sym> exports(1);
    for (Elf64_Sym symbol : symbols_) {
      const int visibility = ELF64_ST_VISIBILITY(symbol.st_other);
      if (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL || visibility == STV_HIDDEN) continue;
      or_decline(is_defined(symbol));
      symbol.st_name =
          add_string(names, string_at(section(sections_[symbol_table_].sh_link).bytes, symbol.st_name));
      exports.push_back(symbol);
    }
    sections_[export_names_].bytes = names;
    sections_[exports_].bytes = bytes_of(exports);

    // A unit has few kernels, so they share one bucket, whose chain runs from the last to the first.
    const auto count = static_cast<uint32_t>(exports.size());
    std::vector<uint32_t> hash = {1, count, count - 1, STN_UNDEF};
    for (uint32_t i = 1; i < count; ++i) hash.push_back(i - 1);
    sections_[hash_].bytes = bytes_of(hash);

    sections_[dynamic_].bytes = bytes_of<Elf64_Dyn>({{DT_HASH, {sections_[hash_].sh_addr}},
                                                     {DT_SYMTAB, {sections_[exports_].sh_addr}},
                                                     {DT_SYMENT, {sizeof(Elf64_Sym)}},
                                                     {DT_STRTAB, {sections_[export_names_].sh_addr}},
                                                     {DT_STRSZ, {names.size()}},
                                                     {DT_NULL, {0}}});
    if (frames_ != 0) sections_[frame_index_].bytes = index_of_frames();
  }

  uint64_t target_of(const Elf64_Rela& entry) const {
    const size_t index = ELF64_R_SYM(entry.r_info);
    or_decline(index < symbols_.size() && is_defined(symbols_[index]));
    return symbols_[index].st_value + entry.r_addend;
  }

  // The addresses of the functions in order, each with that of its record. A record has one relocation, 8
  // bytes in, which is to its function.
  std::string index_of_frames() const {
    const uint64_t base = sections_[frame_index_].sh_addr;
    const uint64_t frames = sections_[frames_].sh_addr;
    std::vector<std::pair<uint64_t, uint64_t>> records;
    for (const auto& [section, entries] : relocations_) {
      if (section != frames_) continue;
      for (const Elf64_Rela& entry : entries)
        records.emplace_back(target_of(entry), frames + entry.r_offset - 8);
    }
    std::ranges::sort(records);
    // Version 1, and the encodings of what follows: 32 bits from the field, unsigned, and from the index.
    std::vector<uint32_t> words = {0x3b'03'1b'01, signed_field(frames - (base + 4), 32),
                                   static_cast<uint32_t>(records.size())};
    for (const auto& [function, record] : records)
      words.insert(words.end(), {signed_field(function - base, 32), signed_field(record - base, 32)});
    return bytes_of(words);
  }

  // Puts a section at the end of the file. Zeros take memory after that, and no room there.
  void place(Section& next, Elf64_Phdr& segment) {
    const uint64_t alignment = std::clamp<uint64_t>(next.sh_addralign, 1, smallest_page);
    if (next.sh_type != SHT_NOBITS) next.sh_size = next.bytes.size();
    next.sh_offset = (segment.p_offset + segment.p_memsz + alignment - 1) / alignment * alignment;
    segment.p_memsz = next.sh_offset + next.sh_size - segment.p_offset;
    if (next.sh_type != SHT_NOBITS) segment.p_filesz = segment.p_memsz;
    if (next.is_loaded()) next.sh_addr = segment.p_vaddr + next.sh_offset - segment.p_offset;
    file_size_ = segment.p_offset + segment.p_filesz;
  }

  // The file has no padding between segments. Each skips a page of addresses instead, as with lld.
  void lay_out() {
    const uint64_t largest_page = header_.e_machine == EM_AARCH64 ? 65536 : 4096;
    for (const uint32_t permissions : {PF_R, PF_R | PF_X, PF_R | PF_W}) {
      Elf64_Phdr segment = {PT_LOAD, permissions, file_size_, file_size_ + segments_.size() * largest_page};
      segment.p_paddr = segment.p_vaddr;
      segment.p_align = largest_page;
      if (segments_.empty()) segment.p_memsz = sizeof(Elf64_Ehdr) + most_segments * sizeof(Elf64_Phdr);
      for (const bool is_zeros : {false, true}) {
        for (Section& next : sections_) {
          if (next.is_loaded() && next.permissions() == permissions &&
              (next.sh_type == SHT_NOBITS) == is_zeros)
            place(next, segment);
        }
      }
      if (segment.p_memsz > 0) segments_.push_back(segment);
    }
    Elf64_Phdr not_loaded = {.p_offset = file_size_};
    for (Section& next : sections_) {
      if (!next.is_loaded() && next.sh_type != SHT_NULL) place(next, not_loaded);
    }
    point_out(PT_DYNAMIC, sections_[dynamic_]);
    if (frames_ != 0) point_out(PT_GNU_EH_FRAME, sections_[frame_index_]);
    segments_.push_back({PT_GNU_STACK, PF_R | PF_W});
  }

  void point_out(uint32_t type, const Section& part) {
    segments_.push_back({type, part.permissions(), part.sh_offset, part.sh_addr, part.sh_addr, part.sh_size,
                         part.sh_size, part.sh_addralign});
  }

  void relocate() {
    for (const auto& [index, entries] : relocations_) {
      Section& patched = section(index);
      or_decline(index < header_.e_shnum && patched.is_loaded());
      for (const Elf64_Rela& entry : entries) {
        const uint32_t word =
            relocated(record_at<uint32_t>(patched.bytes, entry.r_offset), ELF64_R_TYPE(entry.r_info),
                      target_of(entry), patched.sh_addr + entry.r_offset);
        std::memcpy(&patched.bytes[entry.r_offset], &word, sizeof word);
      }
    }
  }

  std::string write() const {
    Elf64_Ehdr header = header_;
    header.e_type = ET_DYN;
    header.e_phoff = sizeof header;
    header.e_phentsize = sizeof(Elf64_Phdr);
    header.e_phnum = static_cast<uint16_t>(segments_.size());
    header.e_shoff = (file_size_ + 7) / 8 * 8;
    header.e_shnum = static_cast<uint16_t>(sections_.size());
    std::string file = bytes_of<Elf64_Ehdr>({header}) + bytes_of(segments_);
    file.resize(header.e_shoff);
    for (const Section& part : sections_) {
      if (!part.bytes.empty()) file.replace(part.sh_offset, part.bytes.size(), part.bytes);
    }
    return file + bytes_of(std::vector<Elf64_Shdr>(sections_.begin(), sections_.end()));
  }

  Elf64_Ehdr header_;  // Of the object.
  std::vector<Section> sections_;
  std::vector<Elf64_Sym> symbols_;
  std::vector<Relocations> relocations_;
  std::vector<Elf64_Phdr> segments_;
  uint64_t file_size_ = 0;
  // The numbers of sections, or zero.
  size_t symbol_table_ = 0, frames_ = 0, frame_index_ = 0;
  size_t exports_ = 0, export_names_ = 0, hash_ = 0, dynamic_ = 0;
};

}  // namespace

std::optional<std::string> link_alone(std::string_view object) {
  try {
    return LoneObject(object).link();
  } catch (const NeedsLinker&) {
    return std::nullopt;
  }
}

}  // namespace wootz::toolchain
