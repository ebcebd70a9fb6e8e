#include "frontends/trace/signature.hpp"

#include <cstring>

#include "base/hash.hpp"

namespace wootz::trace {
namespace {

template <class T>
bool same_bytes(const std::vector<T>& a, const std::vector<T>& b) {
  static_assert(std::has_unique_object_representations_v<T>);
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0);
}

}  // namespace

bool same_structure(const Signature& a, const Signature& b) {
  return a.gpu == b.gpu && a.precision == b.precision && same_bytes(a.nodes, b.nodes) &&
         same_bytes(a.words, b.words);
}

uint64_t stable_hash(const Signature& signature) {
  std::string text =
      fmt::format("{} {} {}", signature.gpu - no_gpu, dims_text(signature.words), dims_text(signature.sizes));
  if (signature.precision != Precision::none)
    text += fmt::format(" {}", static_cast<int>(signature.precision));
  for (const Node& node : signature.nodes) {
    text += fmt::format(" {} {} {} {} {} {} {} {}", node.operation.name, node.dtype, node.operand_count,
                        node.attribute_count, node.size_count, node.overlap, node.is_output, node.is_written);
  }
  return hash128(text).low;
}

std::vector<NodeParts> parts_of_nodes(const Signature& signature) {
  std::vector<NodeParts> parts;
  std::span<const int64_t> words = signature.words;
  size_t first_size = 0;
  for (const Node& node : signature.nodes) {
    parts.push_back({words.first(node.operand_count), words.subspan(node.operand_count, node.attribute_count),
                     first_size});
    words = words.subspan(node.operand_count + node.attribute_count);
    first_size += node.size_count;
  }
  return parts;
}

}  // namespace wootz::trace
