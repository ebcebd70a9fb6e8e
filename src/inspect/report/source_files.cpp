#include "inspect/report/source_files.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

namespace wootz::inspect {
namespace {

namespace fs = std::filesystem;
using Lines = std::map<int, std::string>;

// Empty if the file is not one to read.
Lines read_python_file(const std::string& path) {
  constexpr uintmax_t most_bytes = 1 << 20;
  std::error_code error;
  const fs::path target = fs::canonical(path, error);  // A link's own name says nothing.
  if (error || target.extension() != ".py" || !fs::is_regular_file(target, error) ||
      fs::file_size(target, error) > most_bytes) {
    return {};
  }
  Lines lines;
  std::ifstream file(target);
  int number = 0;
  for (std::string line; std::getline(file, line);) {
    if (line.ends_with('\r')) line.pop_back();
    lines[++number] = line;
  }
  return lines;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\f";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

// A frame without its code proves nothing.
bool has_lines(const Lines& file, const Lines& recorded) {
  return std::ranges::all_of(recorded, [&](const auto& line) {
    const auto found = file.find(line.first);
    return found != file.end() && !trimmed(line.second).empty() &&
           trimmed(found->second) == trimmed(line.second);
  });
}

}  // namespace

std::map<std::string, SourceFile> source_files(const ir::Provenance& provenance) {
  std::map<std::string, SourceFile> files;
  std::set<uint32_t> seen;
  for (const ir::SourceOp& source : provenance.sources()) {
    if (!seen.insert(source.stack).second) continue;
    for (const ir::Frame& frame : provenance.stack(source)) {
      std::string& line = files[frame.file].lines[frame.line];
      if (line.empty()) line = frame.code;
    }
  }
  for (auto& [path, file] : files) {
    Lines on_disk = read_python_file(path);
    if (has_lines(on_disk, file.lines)) file = {std::move(on_disk), true};
  }
  return files;
}

}  // namespace wootz::inspect
