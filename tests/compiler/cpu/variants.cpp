#include "compiler/cpu/variants.hpp"

#include <fmt/core.h>

#include "base/format.hpp"
#include "compiler/toolchain/toolchain.hpp"

namespace wootz::test {

using runtime::Target;

void Variant::run(const std::string& kernel, const std::vector<const void*>& buffers,
                  const std::vector<abi::Index>& sizes) const {
  library.kernel(kernel)({.buffers = const_cast<void* const*>(buffers.data()), .sizes = sizes.data()}, 0);
}

std::vector<Variant> build_variants(const std::vector<std::string>& units, std::string_view header) {
  std::vector<std::string> sources;
  sources.reserve(units.size());
  for (const std::string& unit : units) {
    sources.push_back(fmt::format("#include \"compiler/cpu/kernels/{}\"\nnamespace wootz::kernels {{\n{}}}\n",
                                  header, unit));
  }
  std::vector<Target> targets = runtime::host_family_targets();
  std::erase_if(targets, [](Target target) {
    return !host_runs(target) || target != without_unused_features(target, {});
  });

  std::vector<Variant> variants;
  for (const std::string compiler : {"", "g++"}) {
    const toolchain::Libraries libraries =
        toolchain::build_libraries(sources, targets, {.compiler = compiler});
    for (size_t i = 0; i < targets.size(); ++i) {
      const int lanes = targets[i] == Target::x86_64_v4 ? 16 : targets[i] == Target::x86_64_v3 ? 8 : 4;
      variants.push_back({fmt::format("{} by {}", targets[i], compiler.empty() ? "default" : compiler), lanes,
                          targets[i] != Target::x86_64, runtime::Library(libraries.shared_objects[i])});
    }
  }
  return variants;
}

std::string_view kernel_type(DType dtype) {
  constexpr std::string_view names[] = {"boolean", "u8",  "i8",   "i16", "i32",
                                        "i64",     "f16", "bf16", "f32", "f64"};
  return names[static_cast<size_t>(dtype)];
}

std::string kernel(std::string_view name, std::string_view body) {
  return fmt::format("WOOTZ_KERNEL void {}(const abi::CpuCall& call, Index) {{\n{}\n}}\n", name, body);
}

std::string map_kernel(std::string_view name, const std::vector<DType>& operands, DType result,
                       std::string_view expression) {
  std::string body = "for (Index i = 0; i < call.sizes[0]; i += lanes) {\n";
  for (size_t i = 0; i < operands.size(); ++i) {
    body += fmt::format("auto {} = load(({}*)call.buffers[{}] + i, All{{}});\n", "abc"[i],
                        kernel_type(operands[i]), i + 1);
  }
  body += fmt::format("store(({}*)call.buffers[0] + i, {}, All{{}});\n}}", kernel_type(result), expression);
  return kernel(name, body);
}

}  // namespace wootz::test
