#include "compiler/package_precision.hpp"

#include <algorithm>

#include "compiler/options.hpp"

namespace wootz::compiler {

void attach_precision(runtime::Program& program, Precision precision) {
  if (precision == Precision::none) return;
  program.attachments.push_back(
      {std::string(precision_attachment), Bytes::copy_of(precision_name(precision))});
}

std::string_view attached_precision(const runtime::Program& program) {
  const auto found = std::ranges::find(program.attachments, precision_attachment, &runtime::Attachment::name);
  return found == program.attachments.end() ? "" : found->bytes.text();
}

}  // namespace wootz::compiler
