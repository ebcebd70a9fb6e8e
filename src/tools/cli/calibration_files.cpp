#include "tools/cli/calibration_files.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>

#include "tools/cli/tensor_files.hpp"

namespace wootz::cli {
namespace {

namespace fs = std::filesystem;

std::string extension_of(const fs::path& path) {
  std::string extension = path.extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

// Hidden ones, which editors and macOS leave about, are not among them.
std::vector<fs::path> array_files_under(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator item(folder, fs::directory_options::follow_directory_symlink, error);
       !error && item != end(item); item.increment(error)) {
    const std::string extension = extension_of(item->path());
    if (item->path().filename().native().starts_with('.')) {
      item.disable_recursion_pending();
    } else if (extension == ".npy" || extension == ".npz") {
      files.push_back(item->path());
    }
  }
  require(!error, "cannot read the folder '{}': {}", escaped(folder.native()), error.message());
  require(
      !files.empty(),
      "the calibration folder '{}' is empty: it has no .npy or .npz file; save each sample with numpy.savez",
      escaped(folder.native()));
  return files;
}

// The last place where `word` stands with no letter before or after it.
size_t find_word(std::string_view text, std::string_view word) {
  const auto is_letter = [&](size_t at) {
    return at < text.size() && std::isalpha(static_cast<unsigned char>(text[at])) != 0;
  };
  for (size_t at = text.rfind(word); at != text.npos; at = at == 0 ? text.npos : text.rfind(word, at - 1)) {
    if (!is_letter(at - 1) && !is_letter(at + word.size())) return at;
  }
  return text.npos;
}

// Gives the input that a path within the folder names, and puts a * in place of that name. Of several, it is
// the one that ends last, and then the longest, so that decoder_input_ids is not taken for input_ids.
std::string take_input_name(const runtime::Entry& entry, std::string& path) {
  std::string input;
  std::pair<size_t, size_t> best;  // Its end and its length.
  std::string names;
  for (const runtime::Port& port : entry.inputs) {
    const size_t at = find_word(path, port.name);
    if (const std::pair place(at + port.name.size(), port.name.size()); at != path.npos && place > best) {
      best = place;
      input = port.name;
    }
    names += (names.empty() ? "" : ", ") + escaped(port.name);
  }
  require(!input.empty(),
          "the path of the calibration file '{}' names none of the model's inputs ({}); save it as "
          "SAMPLE/INPUT.npy, or each sample as one .npz file",
          escaped(path), names);
  path.replace(best.first - best.second, best.second, "*");
  return input;
}

// The files of each sample, by a pattern of their paths.
std::map<std::string, std::vector<InputFile>> files_by_sample(const runtime::Entry& entry,
                                                              const fs::path& folder) {
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored)) return {{folder, {{"", folder}}}};
  std::map<std::string, std::vector<InputFile>> samples;
  for (const fs::path& file : array_files_under(folder)) {
    std::string pattern = file.lexically_relative(folder);
    const bool is_whole = entry.inputs.size() == 1 || extension_of(file) == ".npz";
    const std::string input = is_whole ? "" : take_input_name(entry, pattern);
    samples[folder / pattern].push_back({input, file});
  }
  return samples;
}

}  // namespace

std::vector<wootz::inspect::Sample> read_calibration(const runtime::Entry& entry, const std::string& path) {
  std::vector<wootz::inspect::Sample> samples;
  for (const auto& sample : files_by_sample(entry, path)) {
    std::string label = fmt::format("the calibration sample '{}'", escaped(sample.first));
    std::vector<Array> inputs = wootz::inspect::naming_sample(label, [&] {
      return all_inputs(entry, read_inputs(entry, sample.second), "each sample needs every input");
    });
    samples.push_back({std::move(label), 0, std::move(inputs)});
  }
  return samples;
}

}  // namespace wootz::cli
