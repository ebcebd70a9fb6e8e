#pragma once

#include <set>
#include <unordered_map>

#include "compiler/codegen/generated_kernel.hpp"

namespace wootz::codegen {

// The distinct kernels of a program, so that sixty equal layers cost what one does.
class KernelSet {
 public:
  // The index of this kernel, or of an equal one. The kernel loses its text, since one copy is enough.
  uint32_t take(GeneratedKernel& kernel);

  // Takes the names of the model's modules and files out of symbols and comments.
  void strip();

  runtime::Features features() const { return features_; }
  const std::set<std::string_view>& tile_loops() const { return tile_loops_; }
  std::vector<std::string> symbols() const;
  // Translation units that define every kernel. How they are cut does not depend on the machine, so that a
  // cache can be shared.
  std::vector<std::string> units(std::string_view folder, const std::string& common_header) const;
  uint32_t unit_of(size_t kernel) const { return static_cast<uint32_t>(kernel % unit_count()); }

 private:
  size_t unit_count() const;

  struct Entry {
    std::string symbol;
    std::string header;
    std::string qualifiers;
    std::string definition;  // From its parameters on.
    std::string comment;
    size_t uses = 0;
  };
  std::vector<Entry> entries_;
  std::unordered_map<std::string, uint32_t> by_text_;
  runtime::Features features_;
  std::set<std::string_view> tile_loops_;
};

}  // namespace wootz::codegen
