#pragma once

#include <memory>
#include <string_view>

namespace wootz::language {

struct Pipeline;

// The tokenizer that the text of a tokenizer.json of Hugging Face describes. It does not borrow the text.
std::shared_ptr<const Pipeline> json_pipeline(std::string_view json);

}  // namespace wootz::language
