#include "frontends/onnx/refusals.hpp"

namespace wootz::onnx {

void Refusals::add(std::string_view op_type, std::string_view node, std::string_view reason) {
  const auto [found, is_new] = index_.try_emplace(fmt::format("{}\n{}", op_type, reason), kinds_.size());
  if (is_new) kinds_.push_back({escaped(op_type), escaped(node), std::string(reason)});
  ++kinds_[found->second].count;
}

std::string Refusals::first() const {
  return fmt::format("{} in node '{}': {}", kinds_[0].op_type, kinds_[0].first_node, kinds_[0].reason);
}

void Refusals::report() const {
  if (empty()) return;
  std::string list;
  for (const Kind& kind : kinds_) {
    list += fmt::format("\n  {} in node '{}'{}: {}", kind.op_type, kind.first_node,
                        kind.count > 1 ? fmt::format(" and {} more", kind.count - 1) : "", kind.reason);
  }
  fail("the model cannot be compiled because of {}:{}",
       kinds_.size() == 1 ? "this operator" : fmt::format("these {} operators", kinds_.size()), list);
}

}  // namespace wootz::onnx
