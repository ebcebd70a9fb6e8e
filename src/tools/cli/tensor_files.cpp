#include "tools/cli/tensor_files.hpp"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <set>

#include "base/error.hpp"
#include "formats/npy/conversion.hpp"
#include "formats/npy/npy.hpp"
#include "formats/npy/npz.hpp"
#include "runtime/signature.hpp"
#include "tools/cli/positional_inputs.hpp"

namespace wootz::cli {
namespace {

template <class Action>
auto reading(const std::string& path, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail("cannot read '{}': {}", escaped(path), error.what());
  }
}

int64_t most_elements(const runtime::Port& port) {
  int64_t count = 1;
  for (const runtime::Axis& axis : port.axes) {
    if (__builtin_mul_overflow(count, axis.max, &count)) return INT64_MAX;
  }
  return count;
}

// An array that has not been read yet: a .npy file, or a member of a .npz file.
struct StoredArray {
  std::string input;  // Empty: the first that is left.
  std::string path;
  Bytes file;
  std::shared_ptr<const npy::Npz> archive;
  std::string member;

  std::string label() const {
    return archive ? fmt::format("the array '{}' in '{}'", escaped(member), escaped(path))
                   : fmt::format("'{}'", escaped(path));
  }

  npy::NpyArray read_for(const runtime::Port& port) const {
    const auto [array, was_column_major] = reading(
        path, [&] { return archive ? archive->read(member, most_elements(port)) : npy::parse_npy(file); });
    try {
      return {npy::converted(array, port.dtype), was_column_major};
    } catch (const Error& error) {
      fail("input '{}' must be {}, but {} is {}, and {}", escaped(port.name), type_text(port), label(),
           runtime::type_text(array.dtype, array.shape), error.what());
    }
  }
};

// The input that each array of a .npz file is for, and the array's name. Positional ones are in order.
std::vector<std::pair<std::string, std::string>> members_for(const runtime::Entry& entry,
                                                             const npy::Npz& archive,
                                                             const std::string& input) {
  std::set<std::string> left(archive.names().begin(), archive.names().end());
  if (!input.empty()) {
    require(left.size() == 1 || left.contains(input),
            "it has {} arrays, and none is named '{}'; give it without a name, or save that array alone",
            left.size(), escaped(input));
    return {{input, left.size() == 1 ? *left.begin() : input}};
  }
  std::vector<std::pair<std::string, std::string>> members;
  for (const runtime::Port& port : entry.inputs) {
    if (left.erase(port.name) != 0) members.emplace_back(port.name, port.name);
  }
  for (int i = 0; left.erase(fmt::format("arr_{}", i)) != 0; ++i)
    members.emplace_back("", fmt::format("arr_{}", i));
  for (const std::string& name : left) find_input(entry, name);  // It fails, and lists the inputs.
  return members;
}

std::vector<StoredArray> arrays_in(const runtime::Entry& entry, const std::vector<InputFile>& files) {
  std::vector<StoredArray> arrays;
  for (const InputFile& given : files) {
    if (!given.name.empty()) find_input(entry, given.name);
    const Bytes file = read_file(given.path);
    if (!npy::Npz::is_one(file)) {
      arrays.push_back({given.name, given.path, file});
      continue;
    }
    reading(given.path, [&] {
      const auto archive = std::make_shared<const npy::Npz>(file);
      for (const auto& [input, member] : members_for(entry, *archive, given.name))
        arrays.push_back({input, given.path, file, archive, member});
    });
  }
  return arrays;
}

// The next one by position, or else the only one that is left.
size_t input_for_unnamed(const std::string& label, const std::vector<size_t>& positional,
                         const std::vector<std::optional<Array>>& inputs) {
  const auto next = std::ranges::find_if(positional, [&](size_t i) { return !inputs[i]; });
  if (next != positional.end()) return *next;
  const auto is_missing = [](const std::optional<Array>& input) { return !input; };
  const auto left = std::ranges::count_if(inputs, is_missing);
  require(left > 0, "the model has no input left for {}; it takes {}", label, inputs.size());
  require(left == 1,
          "{} could be for any of {} inputs, which were exported as keyword arguments; use -i NAME=FILE.npy",
          label, left);
  return std::ranges::find_if(inputs, is_missing) - inputs.begin();
}

// A file's order stands for the strides that NumPy would load it with. The call sees only the values.
void check_orders(const runtime::Entry& entry, const std::vector<std::optional<Array>>& inputs,
                  const std::vector<bool>& is_column_major) {
  if (std::ranges::all_of(entry.inputs, [](const runtime::Port& port) { return port.strides.empty(); }))
    return;
  std::vector<std::vector<int64_t>> strides(inputs.size());
  std::vector<TensorView> views;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Array>& input = inputs[i];
    if (!input) return;  // The sizes are not known yet.
    if (is_column_major[i]) strides[i] = npy::column_major_strides(*input);
    views.push_back({input->dtype, nullptr, input->shape, strides[i]});
  }
  std::vector<int64_t> sizes(entry.sizes.size());
  check_inputs(entry, views);
  evaluate_sizes(entry, views, sizes);
  check_strides(entry, views, sizes);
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
  std::vector<bool> is_column_major(inputs.size());
  const auto read = [&](const StoredArray& stored, size_t index) {
    const auto [array, was_column_major] = stored.read_for(entry.inputs[index]);
    inputs[index] = array;
    is_column_major[index] = was_column_major;
  };
  const std::vector<StoredArray> arrays = arrays_in(entry, files);
  for (const StoredArray& array : arrays) {
    if (array.input.empty()) continue;
    const size_t index = find_input(entry, array.input);
    require(!inputs[index], "input '{}' is given twice", escaped(array.input));
    read(array, index);
  }
  const std::vector<size_t> positional = positional_inputs(entry);
  for (const StoredArray& array : arrays) {
    if (array.input.empty()) read(array, input_for_unnamed(array.label(), positional, inputs));
  }
  check_orders(entry, inputs, is_column_major);
  return inputs;
}

std::vector<Array> all_inputs(const runtime::Entry& entry, const std::vector<std::optional<Array>>& inputs,
                              std::string_view remedy) {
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
  require(missing.empty(), "no file was given for input {}; {}", missing, remedy);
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

}  // namespace wootz::cli
