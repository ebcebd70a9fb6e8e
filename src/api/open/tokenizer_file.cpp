#include "api/open/tokenizer_file.hpp"

#include "api/open/language_model.hpp"
#include "base/file.hpp"
#include "language/tokenizer/json_pipeline.hpp"
#include "language/tokenizer/limits.hpp"

namespace wootz::api {
namespace {

// A safetensors file may start with a brace too, as part of a length that has zero bytes.
bool is_json_object(std::string_view start) {
  const size_t first = start.find_first_not_of("\ufeff \t\r\n");
  return first != std::string_view::npos && start[first] == '{' && start.find('\0') == std::string_view::npos;
}

}  // namespace

language::Tokenizer open_tokenizer(const std::string& path) {
  const ReadOnlyFile file(path);
  if (!is_json_object(file.read_start(64).text())) return language::Tokenizer(read_metadata(path));
  require(file.size() <= limits::tokenizer_json_bytes, "'{}' has {} bytes, and a tokenizer.json may have {}",
          escaped(path), file.size(), limits::tokenizer_json_bytes);
  const Bytes json = file.read(0, file.size());
  file.require_unchanged();
  try {
    return language::Tokenizer(language::json_pipeline(json.text()));
  } catch (const Error& error) {
    fail("{}: {}", escaped(path), error.what());
  }
}

}  // namespace wootz::api
