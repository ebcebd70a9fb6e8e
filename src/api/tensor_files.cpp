#include "api/tensor_files.hpp"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <functional>
#include <set>

#include "api/npy.hpp"
#include "api/positional_inputs.hpp"
#include "base/error.hpp"
#include "base/half.hpp"
#include "runtime/signature.hpp"

namespace wootz::api {
namespace {

Array read_input(const runtime::Port& port, const std::string& path) {
  Array array = read_npy(path);
  if (port.dtype != DType::bf16 || array.dtype != DType::f32) return array;
  Array narrow = Array::allocate(DType::bf16, array.shape);
  std::ranges::transform(array.elements<float>(), narrow.mutable_elements<uint16_t>().begin(),
                         [](float value) { return to_half_bits(DType::bf16, value); });
  return narrow;
}

// The next one by position, or else the only one that is left.
size_t input_for_unnamed(const std::string& path, const std::vector<size_t>& positional,
                         const std::vector<std::optional<Array>>& inputs) {
  const auto next = std::ranges::find_if(positional, [&](size_t i) { return !inputs[i]; });
  if (next != positional.end()) return *next;
  const auto is_missing = [](const std::optional<Array>& input) { return !input; };
  const auto left = std::ranges::count_if(inputs, is_missing);
  require(left > 0, "the model has no input left for '{}'; it takes {}", escaped(path), inputs.size());
  require(
      left == 1,
      "'{}' could be for any of {} inputs, which were exported as keyword arguments; use -i NAME=FILE.npy",
      escaped(path), left);
  return std::ranges::find_if(inputs, is_missing) - inputs.begin();
}

std::string file_stem(std::string_view name) {
  constexpr size_t max_length = 200;
  const auto is_harmless = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.';
  };
  std::string stem(name.substr(0, max_length));
  std::ranges::replace_if(stem, std::not_fn(is_harmless), '_');
  return stem.empty() || stem.starts_with('.') ? "_" + stem : stem;
}

}  // namespace

size_t find_input(const runtime::Entry& entry, std::string_view name) {
  std::string names;
  for (size_t i = 0; i < entry.inputs.size(); ++i) {
    if (entry.inputs[i].name == name) return i;
    names += (i > 0 ? ", " : "") + escaped(entry.inputs[i].name);
  }
  fail("the model has no input '{}'; it has {}", escaped(name), names.empty() ? "none" : names);
}

std::vector<std::optional<Array>> read_inputs(const runtime::Entry& entry,
                                              const std::vector<InputFile>& files) {
  std::vector<std::optional<Array>> inputs(entry.inputs.size());
  for (const auto& [name, path] : files) {
    if (name.empty()) continue;
    const size_t index = find_input(entry, name);
    require(!inputs[index], "input '{}' is given twice", escaped(name));
    inputs[index] = read_input(entry.inputs[index], path);
  }
  const std::vector<size_t> positional = positional_inputs(entry);
  for (const auto& [name, path] : files) {
    if (!name.empty()) continue;
    const size_t next = input_for_unnamed(path, positional, inputs);
    inputs[next] = read_input(entry.inputs[next], path);
  }
  return inputs;
}

std::vector<Array> all_inputs(const runtime::Entry& entry, const std::vector<std::optional<Array>>& inputs) {
  std::vector<Array> arrays;
  std::string missing;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const std::optional<Array>& input = inputs[i]) {
      arrays.push_back(*input);
    } else {
      missing += fmt::format("{}'{}' ({})", missing.empty() ? "" : ", ", escaped(entry.inputs[i].name),
                             type_text(entry.inputs[i]));
    }
  }
  require(missing.empty(), "no file was given for input {}; use -i NAME=FILE.npy", missing);
  return arrays;
}

std::vector<std::string> result_paths(const runtime::Entry& entry, const std::string& folder) {
  std::vector<std::string> paths;
  std::set<std::string> taken;
  const auto add = [&](const runtime::Port& port) {
    std::string stem = file_stem(port.name);
    // file_stem() lets no dash through, so this cannot take another result's name.
    if (!taken.insert(stem).second) stem += fmt::format("-{}", paths.size());
    paths.push_back(std::filesystem::path(folder) / (stem + ".npy"));
  };
  std::ranges::for_each(entry.outputs, add);
  for (const runtime::Port& port : entry.inputs) {
    if (port.mutated) add(port);
  }
  return paths;
}

void write_arrays(const std::vector<Array>& arrays, const std::vector<std::string>& paths) {
  invariant(arrays.size() == paths.size(), "each array has a path");
  std::deque<AtomicFile> files;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const std::filesystem::path folder = std::filesystem::path(paths[i]).parent_path();
    std::error_code error;
    if (!folder.empty()) std::filesystem::create_directories(folder, error);
    require(!error, "cannot create the folder '{}': {}", escaped(folder.native()), error.message());
    write_npy(arrays[i], files.emplace_back(paths[i]));
  }
  for (AtomicFile& file : files) file.commit();
}

}  // namespace wootz::api
