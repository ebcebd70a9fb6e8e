#include "compiler/emit/source_files.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/split.hpp"
#include "compiler/emit/templates.hpp"
#include "compiler/toolchain/embedded.hpp"
#include "compiler/toolchain/kernel_flags.hpp"
#include "runtime/signature.hpp"

namespace wootz::emit {
namespace {

using runtime::Target;
using Files = std::map<std::string, std::string>;
using Placeholders = std::map<std::string_view, std::string>;

// In one pass, so that what fills a placeholder is never taken for one.
std::string fill(std::string_view form, const Placeholders& placeholders) {
  std::string text;
  const std::vector<std::string_view> pieces = split(form, '@');
  for (size_t i = 0; i < pieces.size(); ++i) text += i % 2 == 0 ? pieces[i] : placeholders.at(pieces[i]);
  return text;
}

// The embedded headers that the units include, directly or not.
Files needed_headers(const std::vector<std::string>& units) {
  Files headers;
  std::vector<std::string_view> unread(units.begin(), units.end());
  unread.push_back(templates::kernel_table);
  while (!unread.empty()) {
    const std::string_view source = unread.back();
    unread.pop_back();
    for (const auto& [path, text] : toolchain::embedded_headers()) {
      const bool included = source.find(fmt::format("#include \"{}\"", path)) != std::string_view::npos;
      if (included && headers.emplace(path, text).second) unread.push_back(text);
    }
  }
  return headers;
}

// The only place where a model's own names appear, apart from the kernels' comments.
std::string signatures(const runtime::Program& program) {
  std::string text;
  const auto add_ports = [&](std::string_view role, const std::vector<runtime::Port>& ports) {
    for (const runtime::Port& port : ports)
      text += fmt::format("//   {} '{}': {}\n", role, escaped(port.name), escaped(runtime::type_text(port)));
  };
  for (const runtime::Entry& entry : program.entries) {
    text += fmt::format("//\n// Entry point '{}'\n", escaped(entry.name));
    add_ports("input", entry.inputs);
    add_ports("output", entry.outputs);
  }
  if (!program.states.empty()) text += "//\n";
  for (const runtime::State& state : program.states)
    text +=
        fmt::format("// State '{}': {}\n", escaped(state.name), runtime::type_text(state.dtype, state.shape));
  return text;
}

// Names a namespace, and a library in CMake.
std::string variant_name(const EmittedModel& model, Target target) {
  std::string name = fmt::format("kernels_{}_{}", model.name, target);
  std::ranges::replace_if(name, [](char c) { return c == '-' || c == '+'; }, '_');
  return name;
}

struct Family {
  std::string_view macro;
  std::string_view cmake_pattern;
  std::vector<Target> targets;
};

std::vector<Family> families_of(const std::vector<Target>& targets) {
  std::vector<Family> families = {{"__x86_64__", "x86_64|amd64|AMD64"}, {"__aarch64__", "aarch64|arm64"}};
  for (const Target target : targets) families[is_aarch64(target) ? 1 : 0].targets.push_back(target);
  std::erase_if(families, [](const Family& family) { return family.targets.empty(); });
  return families;
}

std::string loader(const EmittedModel& model, Placeholders placeholders) {
  std::string& declarations = placeholders["DECLARATIONS"];
  std::string& rows = placeholders["ROWS"];
  for (const Family& family : families_of(model.targets)) {
    rows += fmt::format("#ifdef {}\n", family.macro);
    for (const Target target : family.targets) {
      const std::string variant = variant_name(model, target);
      declarations +=
          fmt::format("namespace wootz::{} {{ extern const abi::Kernel kernel_table[]; }}\n", variant);
      rows += fmt::format("      {{\"{}\", {}, wootz::{}::kernel_table}},\n", target,
                          model.program.kernels.size(), variant);
    }
    rows += "#endif\n";
  }
  placeholders["FINGERPRINT"] = kernel_fingerprint(model.units);
  return fill(templates::loader, placeholders);
}

std::string kernel_table(const runtime::Program& program) {
  std::string declarations;
  std::string rows;
  for (const std::string& symbol : program.kernels) {
    declarations += fmt::format("void {}(const abi::CpuCall& call, abi::Index task);\n", symbol);
    rows += fmt::format("    {},\n", symbol);
  }
  return fill(templates::kernel_table, {{"DECLARATIONS", declarations}, {"ROWS", rows}});
}

std::string cmake_lists(const EmittedModel& model, const Files& kernel_files, Placeholders placeholders) {
  for (const auto& [path, text] : kernel_files) placeholders["SOURCES"] += fmt::format("    {}\n", path);
  std::string& variants = placeholders["VARIANTS"];
  for (const Family& family : families_of(model.targets)) {
    variants += fmt::format("{}(CMAKE_SYSTEM_PROCESSOR MATCHES \"{}\")\n", variants.empty() ? "if" : "elseif",
                            family.cmake_pattern);
    for (const Target target : family.targets) {
      variants += fmt::format("  add_kernels({} {})\n", variant_name(model, target),
                              fmt::join(toolchain::target_flags(target), " "));
    }
  }
  placeholders["FLAGS"] = fmt::format("{}", fmt::join(toolchain::kernel_flags(), " "));
  placeholders["GCC_FLAGS"] = fmt::format("{}", fmt::join(toolchain::gcc_flags(), ";"));
  return fill(templates::cmake_lists, placeholders);
}

}  // namespace

std::string kernel_fingerprint(const std::vector<std::string>& units) {
  std::string code;
  for (const auto& [path, text] : needed_headers(units)) code += text;
  for (const std::string& unit : units) {
    for (const std::string_view line : split(unit, '\n')) {
      if (!line.starts_with("//")) code += line;
    }
  }
  return to_string(hash128(code));
}

Files source_files(const EmittedModel& model) {
  Placeholders placeholders = {{"NAME", model.name}, {"SIGNATURES", signatures(model.program)}};
  for (const Target target : model.targets)
    placeholders["TARGETS"] += fmt::format("{}{}", target == model.targets.front() ? "" : ", ", target);

  Files files = {{"kernels/table.cpp", kernel_table(model.program)}};
  for (size_t i = 0; i < model.units.size(); ++i)
    files[fmt::format("kernels/part{}.cpp", i)] = model.units[i];
  files.emplace("CMakeLists.txt", cmake_lists(model, files, placeholders));

  for (const auto& [path, text] : needed_headers(model.units)) files["include/" + path] = text;
  files[model.name + "_model.h"] = fill(templates::header, placeholders);
  files[model.name + "_model.cpp"] = loader(model, placeholders);
  files["main.cpp"] = fill(templates::example, placeholders);
  files["README.md"] = fill(templates::readme, placeholders);
  return files;
}

}  // namespace wootz::emit
