#include "language/tokenizer/attachment.hpp"

#include "base/error.hpp"
#include "language/tokenizer/json_pipeline.hpp"

namespace wootz::language {
namespace {

constexpr const char* keys_attachment = "llm.metadata";
constexpr const char* json_attachment = "tokenizer.json";

}  // namespace

Tokenizer make_tokenizer(const TokenizerSource& source) {
  if (source.json.size() == 0) return Tokenizer(source.metadata);
  try {
    return Tokenizer(json_pipeline(source.json.text(), source.metadata));
  } catch (const Error& error) {
    fail("cannot read tokenizer.json: {}", error.what());  // The user may have named only its folder.
  }
}

std::vector<runtime::Attachment> make_attachments(const TokenizerSource& source) {
  std::vector<runtime::Attachment> attachments;
  if (!source.metadata.keys_under("").empty())
    attachments.push_back({keys_attachment, source.metadata.alone()});
  if (source.json.size() > 0) attachments.push_back({json_attachment, source.json});
  return attachments;
}

TokenizerSource tokenizer_source_of(const runtime::Program& program) {
  TokenizerSource source;
  for (const auto& [name, bytes] : program.attachments) {
    if (name == keys_attachment) source.metadata = gguf::Metadata(bytes);
    if (name == json_attachment) source.json = bytes;
  }
  return source;
}

Tokenizer tokenizer_of(const runtime::Program& program) {
  const TokenizerSource source = tokenizer_source_of(program);
  require(source.has_tokenizer(), "the package has no tokenizer; compile it again with one");
  return make_tokenizer(source);
}

}  // namespace wootz::language
